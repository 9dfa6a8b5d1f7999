/* Takes the input for the content of a ring, and reads it to the end as the recorder would. */
#include <assert.h>

#include "fuzz.h"
#include "standin/rig.h"

enum { RING_SIZE = 2048 };

/* The arguments leave no padding, which would hold whatever was on the stack. */
static void print_numbers(void *argument)
{
    for (int round = 0; round < 3; round++)
        device_printf("%d%c %8.3f %llx\n", round, ':', lane_id() / 3.0, grid_id());
    __cuscribe_mark((uintptr_t)argument);
}

static void print_strings(void *string)
{
    device_printf(lane_id() % 2 ? "%s %.*s" : "%-9s|%*s\n", string, 3, "a second string");
}

static uint64_t fixed_time(void)
{
    return UINT64_C(1700000000000000000);
}

static void add_ring(uint32_t lanes, void (*body)(void *argument), bool has_fault)
{
    static char text[] = "text";
    struct rig *rig = rig_new(RING_SIZE);
    rig->state.drops_when_full = 1;
    struct warp warp = rig_warp(rig, lanes, body, text);
    warp.clock = fixed_time;
    for (int i = 0; i < 3; i++) {
        warp.faults_before_sealing = has_fault && i == 1;
        warp_run(&warp);
    }
    add_seed(rig_data(rig), rig->counters.claimed);
    rig_free(rig);
}

void make_seeds(void)
{
    for (int has_fault = 0; has_fault < 2; has_fault++) {
        add_ring(1, print_numbers, has_fault);
        add_ring(0x80000005, print_numbers, has_fault);
        add_ring(0x0000000f, print_strings, has_fault);
        add_ring(0x55555555, print_strings, has_fault);
    }
}

static void look_ahead(struct ring_reader *reader)
{
    struct buffer copy = {0};
    struct ring_record record;
    uint64_t distance = 0;
    for (uint32_t step; (step = ring_peek(reader, distance, &copy, &record)); distance += step)
        assert(record.slot < SITE_SLOTS && record.warp < WARP_SIZE);
    assert(!distance || ring_look_ahead(reader, 0, distance) == RING_SEALED);
    buffer_free(&copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct rig *rig = rig_new(RING_SIZE);
    memcpy(rig_data(rig), data, size < RING_SIZE ? size : RING_SIZE);
    look_ahead(&rig->reader);

    struct buffer text = {0};
    uint64_t calls;
    int steps = 0;
    while (rig_take(rig, &text) || ring_skip(&rig->reader, (enum skip_goal)(size % 3), &calls)) {
        /* A mark names one position, so no ring can keep the reader going round. */
        steps++;
        assert(steps <= 2 * RING_SIZE / RECORD_UNIT);
        buffer_clear(&text);
    }
    buffer_free(&text);
    rig_free(rig);
    return 0;
}
