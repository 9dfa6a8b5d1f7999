/* The kernels, and images that name them. */
#include <unistd.h>

#include "player.h"
#include "support/fake_cubin.h"

#define GAMMA "_ZN2ns5gammaIiEEvT_"

/* Each launch counts itself, so that its lines can start with the tag that they should get. */
static void say(const struct gpu *gpu, const char *kernel, atomic_uint *launches, uint64_t lines)
{
    static _Thread_local unsigned launch; /* A stream's thread runs one grid at a time. */
    const unsigned *b = gpu->block;
    const unsigned *t = gpu->thread;
    if (!(b[0] | b[1] | b[2] | t[0] | t[1] | t[2]))
        launch = ++*launches;
    for (unsigned line = 0; line < lines; line++)
        gpu->printf_at("say", line % 2 ? FAKE_TEXT_SIZE - 16 : 32,
                       "%s#%u b(%u,%u,%u) t(%u,%u,%u) %u\n", kernel, launch, b[0], b[1], b[2], t[0],
                       t[1], t[2], line);
}

#define SAY(kernel, lines)       \
    static atomic_uint launches; \
    say(gpu, kernel, &launches, lines)

KERNEL(alpha)
{
    SAY("alpha", argument);
}

KERNEL(beta)
{
    SAY("beta", argument);
}

KERNEL(_ZN2ns5gammaIiEEvT_)
{
    SAY("ns::gamma", argument);
}

KERNEL(quiet)
{
}

static bool is_first_of_block(const struct gpu *gpu, unsigned block)
{
    return gpu->block[0] == block && !gpu->thread[0];
}

KERNEL(parent)
{
    SAY("parent", 1);
    if (!gpu->thread[0])
        gpu->launch(gpu->block[0] < argument ? "alpha" : "beta", 2, 4, 1);
}

static atomic_bool is_released;

STEP(release)
{
    is_released = true;
}

KERNEL(hang)
{
    SAY("hang", argument);
    while (is_first_of_block(gpu, 1) && !is_released)
        gpu->pause();
}

/* The argument is the error. */
KERNEL(fault)
{
    SAY("fault", 1);
    if (is_first_of_block(gpu, 1))
        gpu->fault((CUresult)argument);
}

KERNEL(torn)
{
    if (gpu->block[0] == 1)
        gpu->fault_in_next_printf();
    SAY("torn", 1);
}

/* The argument is how many milliseconds its first warp pauses in the middle of its record. */
KERNEL(slow)
{
    if (!gpu->block[0] && gpu->thread[0] < 32)
        gpu->pause_in_next_printf((unsigned)argument);
    SAY("slow", 1);
    gpu->pause_in_next_printf(0);
}

/* Runs until it is released, and never prints. */
KERNEL(busy)
{
    while (!is_released)
        gpu->pause();
}

/* The argument is in milliseconds. */
KERNEL(nap)
{
    usleep((useconds_t)(1000 * argument));
}

static struct {
    char function[64];
    unsigned offset;
    uint64_t address;
} warp_error;

/* warp_error FUNCTION OFFSET ADDRESS: gives the fault of `crash` an instruction and an address. */
STEP(warp_error)
{
    snprintf(warp_error.function, sizeof warp_error.function, "%s", words.at[0]);
    warp_error.offset = (unsigned)number(words.at[1], 0);
    warp_error.address = number(words.at[2], 0);
}

/* Fails as `fault` does, but cannot print. */
KERNEL(crash)
{
    if (*warp_error.function)
        gpu->fault_at((CUresult)argument, warp_error.function, warp_error.offset,
                      warp_error.address);
    gpu->fault((CUresult)argument);
}

static atomic_uint arrivals, lonely;

/* Launches of one thread each, in groups of `argument`, wait for their group: for a second or so.
 */
KERNEL(gather)
{
    uint64_t wanted = (arrivals++ / argument + 1) * argument;
    for (unsigned pauses = 0; arrivals < wanted && pauses < 2000; pauses++)
        gpu->pause();
    lonely += arrivals < wanted;
}

/* How many launches of `gather` gave up. */
STEP(count_lonely)
{
    fprintf(stderr, "lonely: %u\n", lonely);
}

KERNEL(asserts)
{
    SAY("asserts", 1);
    if (gpu->block[0] == 1 && gpu->thread[0] >= 2)
        gpu->fail_assert("index < size", "bounds.cu", 41);
}

KERNEL(spell)
{
    char word[32];
    snprintf(word, sizeof word, "%u,%u\n", gpu->block[0], gpu->thread[0]);
    for (const char *letter = word; *letter; letter++)
        gpu->printf("%c", *letter);
}

static const char *format;

/* Sets what `custom` prints. */
STEP(format)
{
    format = words.text;
}

KERNEL(custom)
{
    for (uint64_t i = 0; i < argument; i++)
        gpu->printf(format, gpu->thread[0], gpu->block[0]);
}

/* As Triton's device_print does. */
KERNEL(scores)
{
    gpu->printf("pid (%u, 0, 0) idx (%u) s: %f\n", gpu->block[0], gpu->thread[0],
                4.0 * gpu->block[0] + 0.5 * gpu->thread[0]);
}

KERNEL(kinds)
{
    int count = gpu->printf("%5d|%-8.3f|%s|%c|%#lx|%*d|%e|%%\n", -42, 3.14159, "text", 'c',
                            1UL << 40, 4, 7, 1e-9);
    gpu->printf("%d %d %s\n", count, gpu->printf(NULL), NULL);
}

/* Lanes take turns at the rows of a matrix. All make every call, which keeps them in step. */
KERNEL(turns)
{
    unsigned lane = gpu->thread[0];
    gpu->printf("%s", lane ? "" : "\33[1;32mtile\33[0m\n");
    for (unsigned i = 0; i < 16; i++) {
        char cell[8];
        snprintf(cell, sizeof cell, "%3u", i);
        gpu->printf("%s", lane == i % 4 ? cell : "");
        gpu->printf("%s", lane == argument && i % 4 == 3 ? "\n" : "");
    }
}

KERNEL(long_string)
{
    char *string = calloc(argument + 1, 1);
    gpu->printf("<%s>\n", memset(string, 's', argument));
    free(string);
}

/* Lines that do not compress. */
KERNEL(noise)
{
    static unsigned seed, count;
    for (uint64_t i = 0; i < argument; i++)
        gpu->printf("%u %08x%08x\n", count++, rand_r(&seed), rand_r(&seed));
}

#define PRINTER(symbol, ...)                                      \
    {                                                             \
        .name = symbol, .calls = {__VA_ARGS__}, .is_kernel = true \
    }
static const struct fake_function functions[] = {
    {.name = "say", .calls = {"vprintf"}, .line = 10},
    {.name = "custom", .calls = {"vprintf"}, .is_kernel = true, .line = 30},
    {.name = "quiet", .is_kernel = true},
    PRINTER("alpha", "say"),
    PRINTER("beta", "say"),
    PRINTER(GAMMA, "say"),
    PRINTER("parent", "say", "alpha", "beta", "cudaLaunchDeviceV2"),
    PRINTER("hang", "say"),
    PRINTER("fault", "say"),
    PRINTER("torn", "say"),
    PRINTER("slow", "say"),
    {.name = "busy", .is_kernel = true},
    {.name = "nap", .is_kernel = true},
    {.name = "crash", .is_kernel = true, .line = 50},
    {.name = "gather", .is_kernel = true},
    PRINTER("asserts", "say", "__assertfail"),
    PRINTER("spell", "vprintf"),
    PRINTER("turns", "vprintf"),
    PRINTER("kinds", "vprintf"),
    PRINTER("long_string", "vprintf"),
    PRINTER("noise", "vprintf"),
    {.name = "scores", .calls = {"vprintf"}, .is_kernel = true, .line = 40},
};

void build_cubin(struct buffer *cubin, unsigned sm)
{
    fake_cubin(cubin, sm, functions, sizeof functions / sizeof *functions);
}

void build_ptx(struct buffer *ptx)
{
    buffer_puts(ptx, ".version 7.0\n.target sm_75\n.address_size 64\n.extern .func vprintf();\n");
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
        if (functions[i].is_kernel)
            buffer_printf(ptx, ".visible .entry %s()\n{\n}\n", functions[i].name);
    buffer_append(ptx, "", 1);
}

const char *kernel_symbol(const char *name)
{
    return is(name, "gamma") ? GAMMA : name;
}
