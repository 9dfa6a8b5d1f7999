/* Runs a grid, a warp at a time, and is all that its kernel can call. */
#include <dlfcn.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "internal.h"
#include "pack.h"
#include "warp.h"

enum { CALL_OFFSET = 0x20, WAIT_MICROSECONDS = 500 };

struct grid {
    const struct work *work;
    CUcontext context;
    struct warp warp;
    struct buffer children;
};

static _Thread_local struct grid *grid;

static int print(CUfunction caller, unsigned offset, const char *format, const uint64_t *packed)
{
    if (grid->warp.state)
        return __cuscribe_vprintf(format, packed, (uintptr_t)caller->memory + offset);
    active_lanes();
    return format ? fifo_push(&grid->context->fifo, false, format, packed) : -1;
}

static int print_in_kernel(const char *format, ...)
{
    uint64_t packed[MOST_PACKED_WORDS];
    PACK_ARGUMENTS(packed, format);
    return print(grid->work->function, CALL_OFFSET, format, packed);
}

static int print_at(const char *function, unsigned offset, const char *format, ...)
{
    uint64_t packed[MOST_PACKED_WORDS];
    PACK_ARGUMENTS(packed, format);
    CUfunction caller = module_symbol(grid->work->function->module, function);
    return print(caller ? caller : grid->work->function, offset, format, packed);
}

static void fault(CUresult error)
{
    active_lanes(); /* The other lanes finish the calls that they are in. */
    grid->context->error = error;
    warp_fault();
}

/* As libcuda does, asks the kernel module for the multiprocessors' errors. The reply is filled in
 * beforehand, and tests/e2e/uvm.c makes the call succeed. */
static void fault_at(CUresult error, const char *function, unsigned offset, uint64_t address)
{
    enum { SM_WORDS = 6, FAULTING_SM = 7, WARP_NUMBER = 5 << 16 };
    uint64_t reply[1 + 100 * SM_WORDS + 2] = {UINT64_C(100) << 32};
    uint64_t *sm = &reply[1 + FAULTING_SM * SM_WORDS];
    sm[0] = (uint64_t)(WARP_NUMBER | (error == CUDA_ERROR_MISALIGNED_ADDRESS ? 0x0f : 0x0e)) << 32;
    sm[3] = address;
    sm[4] = (uintptr_t)module_symbol(grid->work->function->module, function)->memory + offset;
    uint64_t call[] = {0, 0x83de030c, (uintptr_t)reply, sizeof reply - has_quirk("short-reply")};
    ioctl(-1, 0xc020462a, call);
    fault(error);
}

static void fault_in_next_printf(void)
{
    grid->warp.faults_before_sealing = true;
}

static void pause_in_next_printf(unsigned milliseconds)
{
    grid->warp.pause_before_sealing = milliseconds;
}

static void push_assert(const char *format, ...)
{
    uint64_t packed[MOST_PACKED_WORDS];
    PACK_ARGUMENTS(packed, format);
    fifo_push(&grid->context->fifo, true, format, packed);
}

static void fail_assert_in(const char *function, const char *expression, const char *file,
                           unsigned line)
{
    push_assert("%s:%u: %s: block: [%d,%d,%d], thread: [%d,%d,%d] Assertion `%s` failed.\n", file,
                line, function, block_x(), block_y(), block_z(), thread_x(), thread_y(), thread_z(),
                expression);
    fault(CUDA_ERROR_ASSERT);
}

static void fail_assert(const char *expression, const char *file, unsigned line)
{
    fail_assert_in(grid->work->function->name, expression, file, line);
}

/* The real driver has a thread that drains the FIFO while a kernel runs for long. */
static void wait_a_while(void)
{
    if (lane_id() != (uint32_t)__builtin_ctz(active_lanes()))
        return;
    usleep(WAIT_MICROSECONDS);
    fifo_flush(&grid->context->fifo);
    if (grid->context->error)
        warp_fault();
}

static void await_primary(void)
{
    await_turn(grid->work);
    if (grid->context->error)
        warp_fault();
}

static void launch_child(const char *kernel, unsigned blocks, unsigned threads, uint64_t argument)
{
    struct work child = {.function = module_symbol(grid->work->function->module, kernel),
                         .grid = {blocks, 1, 1},
                         .block = {threads, 1, 1},
                         .grid_id = --grid->context->device->last_child_id,
                         .argument = argument};
    buffer_append(&grid->children, &child, sizeof child);
}

static void run_thread(void *unused)
{
    struct gpu gpu = {.block = {block_x(), block_y(), block_z()},
                      .thread = {thread_x(), thread_y(), thread_z()},
                      .printf = print_in_kernel,
                      .printf_at = print_at,
                      .fail_assert = fail_assert,
                      .fail_assert_in = fail_assert_in,
                      .fault = fault,
                      .fault_at = fault_at,
                      .fault_in_next_printf = fault_in_next_printf,
                      .pause_in_next_printf = pause_in_next_printf,
                      .pause = wait_a_while,
                      .await_primary = await_primary,
                      .launch = launch_child};
    grid->work->function->body(&gpu, grid->work->argument);
}

static void run_block(struct warp *warp, uint32_t threads)
{
    for (warp->index = 0; warp->index * WARP_SIZE < threads; warp->index++) {
        uint32_t left = threads - warp->index * WARP_SIZE;
        warp->lanes = left < WARP_SIZE ? (1U << left) - 1 : UINT32_MAX;
        if (!grid->context->error && !warp_run(warp) && !grid->context->error)
            grid->context->error = CUDA_ERROR_ILLEGAL_ADDRESS;
    }
}

// NOLINTNEXTLINE(misc-no-recursion): child grids have children.
void grid_run(const struct work *work)
{
    CUmodule module = work->function->module;
    struct grid own = {.work = work,
                       .context = module->context,
                       .warp = {.body = run_thread,
                                .state = module->state,
                                .grid_id = work->grid_id,
                                .entry = (uintptr_t)work->function->memory,
                                .width = work->block[0],
                                .height = work->block[1]}};
    grid = &own;
    uint32_t *block = own.warp.block;
    for (block[2] = 0; block[2] < work->grid[2]; block[2]++)
        for (block[1] = 0; block[1] < work->grid[1]; block[1]++)
            for (block[0] = 0; block[0] < work->grid[0]; block[0]++)
                run_block(&own.warp, work->block[0] * work->block[1] * work->block[2]);
    grid = NULL;
    for (size_t at = 0; at < own.children.size; at += sizeof *work)
        grid_run((const void *)(own.children.data + at));
    buffer_free(&own.children);
}

static atomic_uint markers;

CUresult standinCountMarkers(unsigned *count)
{
    *count = markers;
    return CUDA_SUCCESS;
}

static void mark(const struct gpu *gpu, uint64_t ticket)
{
    markers++;
    __cuscribe_mark(ticket);
}

/* Two streams that carry out one order at once can both store a word, and the later store changes
 * nothing. TSan does not compare values, so here they take turns. It still sees a kernel that runs
 * ahead of its binding. */
static void bind(const struct gpu *gpu, uint64_t unused)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&turn);
    __cuscribe_bind(grid->work->order);
    pthread_mutex_unlock(&turn);
}

static void probe(const struct gpu *gpu, uint64_t address)
{
    __cuscribe_probe((struct probe *)address);
}

static void probe_twin(const struct gpu *gpu, uint64_t address)
{
    __cuscribe_probe_twin((struct probe *)address);
}

/* As on a GPU, reading freed memory is a fault. */
static void read_buffer(void (*kernel)(struct buffer_request request))
{
    const struct buffer_request *request = &grid->work->request;
    const struct lease_state *lease = (const struct lease_state *)request->lease_state;
    if (request->count && !request->is_notice_only && !(lease && lease->ended >= request->lease) &&
        !block_x() && !thread_x() &&
        !is_readable((const char *)request->address,
                     (size_t)request->count * request->element_size))
        grid->context->error = CUDA_ERROR_ILLEGAL_ADDRESS;
    kernel(*request);
}

static void print_buffer(const struct gpu *gpu, uint64_t unused)
{
    read_buffer(__cuscribe_print_buffer);
}

static void check_buffer(const struct gpu *gpu, uint64_t unused)
{
    read_buffer(__cuscribe_check_buffer);
}

kernel_body *find_kernel_body(const char *name)
{
    if (strcmp(name, BUFFERS_PRINT) == 0)
        return print_buffer;
    if (strcmp(name, BUFFERS_CHECK) == 0)
        return check_buffer;
    if (strcmp(name, TAP_MARKER) == 0)
        return mark;
    if (strcmp(name, TAP_BIND) == 0)
        return bind;
    if (strcmp(name, TAP_PROBE) == 0)
        return probe;
    if (strcmp(name, TAP_PROBE_TWIN) == 0)
        return probe_twin;
    return (kernel_body *)dlsym(RTLD_DEFAULT, name);
}
