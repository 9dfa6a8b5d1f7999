/* Takes the input for a format, a NUL and a payload. The format serves as a kernel's name too. */
#include <assert.h>
#include <stdlib.h>

#include "base/span.h"
#include "conversion.h"
#include "fuzz.h"
#include "printf/format.h"
#include "symbols/names.h"

#define ADD_SEED(text) add_seed(text, sizeof(text))

void make_seeds(void)
{
    ADD_SEED("%d %-5hhx %s %%\n\0"
             "1234567812345678text");
    ADD_SEED("%+08.3f %e %.10G %a\0"
             "1234567@1234567?1234567A1234567@");
    ADD_SEED("%*.*s %c %p %n %zu %y %\0"
             "\5\0\0\0\2\0\0\0"
             "1234567812345678123456781234567812345678text");
    ADD_SEED("%hd %Ld %#o %12.9g %%\n\0"
             "123456781234567?1234567?1234567?");
    ADD_SEED("_ZN12_GLOBAL__N_16kernelIfEEvPT_");
    ADD_SEED("_ZZ4mainENKUliE_clEi");
}

/* What the device would copy for this format. */
static size_t scanned_size(const char *text, size_t size)
{
    size_t bytes = 0;
    uint32_t state = 0;
    for (size_t i = 0; i < size; i++) {
        size_t stars = scan_stars(state);
        enum argument argument = scan_step(&state, (unsigned char)text[i]);
        if (argument == ARGUMENT_NONE)
            continue;
        bytes += 4 * stars;
        bytes += argument == ARGUMENT_INT ? 4 : bytes % 8 + 8;
    }
    return bytes;
}

static void try_name(const char *text, size_t size)
{
    /* A few hundred bytes can keep the C++ runtime's demangler busy for minutes. */
    char *symbol = strndup(text, size < 64 ? size : 64);
    char *name = name_short(symbol);
    assert(*name && !strpbrk(name, " #\n"));
    free(name);
    free(symbol);
}

static void compare_plain(const struct format *format, const uint8_t *payload, size_t count)
{
    size_t room = format_plain_room(format, count), size = count * sizeof(uint64_t);
    if (!room)
        return;
    uint64_t *words = memcpy(malloc(size + 1), payload, size);
    char *text = malloc(room);
    char *end = format_put_plain(text, format, words, 1, count);
    struct buffer expected = {0};
    format_render(format, payload, size, &expected);
    assert(end ? span_equal((struct span){text, (size_t)(end - text)}, span_of_buffer(&expected))
               : format_facts(format)->has_strings);
    buffer_free(&expected);
    free(text);
    free(words);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data;
    size_t length = strnlen(text, size);
    size_t payload_at = length < size ? length + 1 : size;
    struct format *format = format_new(text, length);
    const struct format_facts *facts = format_facts(format);
    assert(facts->argument_bytes == scanned_size(text, length));

    struct buffer out = {0};
    bool is_cut = format_render(format, data + payload_at, size - payload_at, &out);
    assert(out.size <= FORMAT_OUTPUT_LIMIT + sizeof CUT_NOTICE);
    assert(!is_cut || memmem(out.data, out.size, CUT_NOTICE, strlen(CUT_NOTICE)));
    assert(!facts->ends_line || out.data[out.size - 1] == '\n');
    compare_plain(format, data + payload_at, (size - payload_at) / sizeof(uint64_t));
    buffer_free(&out);
    format_free(format);
    try_name(text, length);
    return 0;
}
