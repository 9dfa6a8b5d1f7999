/* The ring keeps calls made = delivered + filtered + lost, whatever happens at either end. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "standin/rig.h"
#include "unit.h"

/* ThreadSanitizer cannot follow lanes from stack to stack, so there a warp has one. */
#if defined(__SANITIZE_THREAD__)
#define LANES 1
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define LANES 1
#endif
#endif
#ifndef LANES
#define LANES 5
#endif

enum { TINY_RING = 1024, ROOMY_RING = 1 << 16, PRODUCERS = 8, ROUNDS = 500 };
enum { CALLS = PRODUCERS * LANES * ROUNDS, ALL_LANES = (1 << LANES) - 1 };

static const char padding[] = "abcdefghijklmnopqrstuvwxyz";

static struct rig *rig;
static struct buffer text;

static void tear_down(void)
{
    rig_free(rig);
    buffer_free(&text);
}

static _Atomic uint64_t now;
static _Atomic uint64_t clock_step;

/* Slow enough by default that no busy machine can make a live reader look stalled. */
static uint64_t fake_clock(void)
{
    uint64_t step = clock_step;
    return atomic_fetch_add(&now, step ? step : 8000);
}

static void print_rounds(void *rounds)
{
    for (int round = 0; round < *(int *)rounds; round++)
        device_printf("%u %u %d %s\n", block_x(), lane_id(), round, padding + round % 26);
}

static struct warp producer_warp(uint32_t block, int *rounds)
{
    struct warp warp = rig_warp(rig, ALL_LANES, print_rounds, rounds);
    warp.block[0] = block;
    warp.clock = fake_clock;
    return warp;
}

static void produce(uint32_t block, int rounds)
{
    struct warp warp = producer_warp(block, &rounds);
    warp_run(&warp);
}

static void produce_and_fault(uint32_t block)
{
    struct warp warp = producer_warp(block, &(int){1});
    warp.faults_before_sealing = true;
    ck_assert(!warp_run(&warp));
}

static pthread_t producers[PRODUCERS];
static _Atomic int running;

static void *producer_main(void *block)
{
    produce((uintptr_t)block, ROUNDS);
    running--;
    return NULL;
}

static void start_producers(void)
{
    running = PRODUCERS;
    for (uintptr_t i = 0; i < PRODUCERS; i++)
        ck_assert_int_eq(pthread_create(&producers[i], NULL, producer_main, (void *)i), 0);
}

static void join_producers(void)
{
    for (int i = 0; i < PRODUCERS; i++)
        pthread_join(producers[i], NULL);
}

static void drain_until_producers_end(void)
{
    while (running) {
        rig_drain(rig, &text);
        sched_yield();
    }
    join_producers();
    rig_drain(rig, &text);
}

/* Each line is one that was printed, and each thread's come once and in order. */
static void assert_lines_are_true(void)
{
    long next_round[PRODUCERS][LANES] = {{0}};
    uint64_t lines = 0;
    buffer_string(&text);
    for (char *at = text.data; at < text.data + text.size; at = strchr(at, '\n') + 1, lines++) {
        unsigned long block = strtoul(at, &at, 10);
        unsigned long lane = strtoul(at, &at, 10);
        long round = strtol(at, &at, 10);
        const char *tail = padding + round % 26;
        if (block >= PRODUCERS || lane >= LANES || round < next_round[block][lane] ||
            memcmp(at + 1, tail, strlen(tail)) != 0 || at[1 + strlen(tail)] != '\n')
            ck_abort_msg("wrong line: block %lu, lane %lu, round %ld", block, lane, round);
        next_round[block][lane] = round + 1;
    }
    ck_assert_uint_eq(lines, rig->delivered);
    ck_assert_uint_eq(rig->undescribed, 0);
}

START_TEST(many_producers_lose_nothing)
{
    rig = rig_new(_i ? ROOMY_RING : TINY_RING);
    start_producers();
    drain_until_producers_end();
    assert_lines_are_true();
    ck_assert_uint_eq(rig->delivered, CALLS);
    ck_assert(!rig->reader.control->has_losses);
    ck_assert_uint_eq(rig->reader.head, rig->counters.head);
}
END_TEST

START_TEST(dropped_and_filtered_calls_are_all_counted)
{
    rig = rig_new(TINY_RING);
    rig->state.drops_when_full = 1;
    rig_filter(rig, 0, 2, PRODUCERS);
    start_producers();
    while (!load_shared(&rig->reader.control->has_losses))
        sched_yield();
    drain_until_producers_end();
    assert_lines_are_true();
    ck_assert_uint_eq(rig_filtered(rig), 2 * LANES * ROUNDS);
    ck_assert_uint_gt(rig_lost(rig, LOSS_RING_FULL), 0);
    ck_assert_uint_eq(rig->delivered + rig_filtered(rig) + rig_lost(rig, LOSS_RING_FULL), CALLS);
}
END_TEST

START_TEST(producers_give_up_on_a_stalled_reader_and_count_it)
{
    rig = rig_new(TINY_RING);
    clock_step = RIG_TIMEOUT / 100;
    start_producers();
    join_producers();
    rig_drain(rig, &text);
    assert_lines_are_true();
    ck_assert_uint_gt(rig->delivered, 0);
    ck_assert_uint_eq(rig->delivered + rig_lost(rig, LOSS_STALLED), CALLS);
}
END_TEST

START_TEST(a_stall_costs_one_wait_and_ends_when_the_reader_returns)
{
    rig = rig_new(TINY_RING);
    clock_step = RIG_TIMEOUT / 1000;
    produce(0, 100);
    ck_assert_uint_ge(now, RIG_TIMEOUT);
    ck_assert_uint_lt(now, 2 * RIG_TIMEOUT);
    rig_drain(rig, &text);
    uint64_t lost = rig_lost(rig, LOSS_STALLED);
    ck_assert_uint_eq(rig->delivered + lost, 100 * LANES);

    now += clock_step;
    clock_step = 0;
    rig->delivered = 0;
    start_producers();
    drain_until_producers_end();
    ck_assert_uint_eq(rig_lost(rig, LOSS_STALLED), lost);
    ck_assert_uint_eq(rig->delivered, CALLS);
}
END_TEST

/* Shows signs of life for ten times the device's timeout before it takes anything. */
static uint64_t clock_of_a_slow_reader(void)
{
    if (now < 10 * RIG_TIMEOUT)
        rig_release(rig);
    else
        rig_drain(rig, &text);
    return atomic_fetch_add(&now, RIG_TIMEOUT / 10);
}

START_TEST(a_slow_reader_is_waited_for)
{
    rig = rig_new(TINY_RING);
    struct warp warp = producer_warp(0, &(int){40});
    warp.clock = clock_of_a_slow_reader;
    warp_run(&warp);
    rig_drain(rig, &text);
    assert_lines_are_true();
    ck_assert_uint_eq(rig->delivered, 40 * LANES);
}
END_TEST

static void print_too_much(UNUSED void *argument)
{
    static char string[TINY_RING + 1];
    device_printf("%s", memset(string, 's', TINY_RING));
}

START_TEST(a_call_larger_than_the_ring_is_counted_against_its_grid)
{
    rig = rig_new(TINY_RING);
    struct warp warp = rig_warp(rig, ALL_LANES, print_too_much, NULL);
    for (int i = 0; i < 3; i++, warp.grid_id += LOSS_SLOTS)
        warp_run(&warp);
    const struct loss_slot *losses = rig->reader.control->losses;
    ck_assert_uint_eq(losses[RIG_GRID].grid_id, RIG_GRID);
    ck_assert_uint_eq(losses[RIG_GRID].calls[LOSS_TOO_LARGE],
                      checked_count(LANES, rig->state.salt));
    ck_assert_uint_eq(losses[LOSS_SLOTS].grid_id, 0);
    ck_assert_uint_eq(losses[LOSS_SLOTS].calls[LOSS_TOO_LARGE],
                      checked_count(2 * LANES, rig->state.salt));
    produce(0, 1);
    rig_drain(rig, &text);
    ck_assert_uint_eq(rig->delivered, LANES);
}
END_TEST

static void mark_often(UNUSED void *argument)
{
    for (int ticket = 0; ticket <= TINY_RING / RECORD_UNIT; ticket++)
        __cuscribe_mark(ticket);
}

START_TEST(markers_fill_the_ring_exactly_and_a_lost_one_is_flagged)
{
    rig = rig_new(TINY_RING);
    clock_step = RIG_TIMEOUT / 10;
    struct warp warp = rig_warp(rig, 1, mark_often, NULL);
    warp.clock = fake_clock;
    warp_run(&warp);
    rig_drain(rig, &text);
    ck_assert_uint_eq(rig->records, TINY_RING / RECORD_UNIT);
    ck_assert(rig->reader.control->has_lost_marker);
}
END_TEST

/* As the recorder does once the GPU has stopped. Returns the calls that it stepped over. */
static uint64_t drain_past_damage(void)
{
    uint64_t lost = 0;
    for (uint64_t calls = 0;
         rig_drain(rig, &text), ring_skip(&rig->reader, SKIP_TO_THE_END, &calls);)
        lost += calls;
    return lost;
}

START_TEST(half_written_records_are_stepped_over_and_counted)
{
    rig = rig_new(ROOMY_RING);
    produce(0, 1);
    produce_and_fault(1);
    produce_and_fault(2);
    produce(3, 2);
    produce_and_fault(4);
    produce_and_fault(5);
    rig_drain(rig, &text);
    ck_assert_uint_eq(rig->delivered, LANES);
    ck_assert_int_eq(ring_look_ahead(&rig->reader, 0, RECORD_UNIT), RING_UNFINISHED);
    ck_assert_int_eq(ring_look_ahead(&rig->reader, 0, ROOMY_RING), RING_SEALED);
    ck_assert_uint_eq(drain_past_damage(), 4 * LANES);
    assert_lines_are_true();
    ck_assert_uint_eq(rig->delivered, 3 * LANES);
}
END_TEST

START_TEST(no_call_relies_on_a_description_that_a_fault_left_unfinished)
{
    rig = rig_new(ROOMY_RING);
    produce_and_fault(0);
    produce(1, 2);
    ck_assert_uint_eq(drain_past_damage(), LANES);
    assert_lines_are_true();
    ck_assert_uint_eq(rig->delivered, 2 * LANES);
}
END_TEST

START_TEST(an_unfinished_last_record_is_waited_for_while_the_gpu_runs)
{
    rig = rig_new(ROOMY_RING);
    produce_and_fault(0);
    uint64_t calls;
    ck_assert(!ring_skip(&rig->reader, SKIP_TO_SEALED, &calls));
    ck_assert_uint_eq(ring_skip_to(&rig->reader, rig->counters.head), LANES);
}
END_TEST

START_TEST(records_of_an_earlier_lap_are_not_taken_again)
{
    rig = rig_new(TINY_RING);
    for (int lap = 0; lap < 200; lap++) {
        produce(0, 1 + lap % 2);
        ck_assert_uint_eq(drain_past_damage(), 0);
    }
    ck_assert_uint_eq(rig->delivered, 300 * LANES);
}
END_TEST

START_TEST(the_head_may_wrap)
{
    rig = rig_new(TINY_RING);
    uint64_t units = (UINT64_C(1) << HEAD_UNIT_BITS) - 100;
    rig->counters.head = rig->reader.head = (UINT64_MAX - 10) << HEAD_UNIT_BITS | units;
    rig->counters.claimed = rig->counters.tail = rig->reader.position = units * RECORD_UNIT;
    start_producers();
    drain_until_producers_end();
    assert_lines_are_true();
    ck_assert_uint_eq(rig->delivered, CALLS);
}
END_TEST

/* A wild kernel fills a stretch with zeros, ones or noise. */
START_TEST(overwritten_records_are_counted_exactly)
{
    enum { RECORDS = 60 };
    unsigned seed = _i;
    rig = rig_new(ROOMY_RING);
    size_t starts[RECORDS + 1];
    for (int i = 0; i <= RECORDS; i++) {
        starts[i] = rig->counters.claimed;
        produce(0, i < RECORDS);
    }
    int first = 1 + rand_r(&seed) % (RECORDS - 1);
    int end = first + 1 + rand_r(&seed) % (RECORDS - first);
    for (size_t at = starts[first]; at < starts[end]; at++)
        rig_data(rig)[at] = (char)(_i % 3 == 2 ? rand_r(&seed) : -(_i % 3));
    uint64_t lost = drain_past_damage();
    lost += ring_skip_to(&rig->reader, rig->counters.head);
    ck_assert_uint_eq(lost, (end - first) * LANES);
    ck_assert_uint_eq(rig->delivered + lost, RECORDS * LANES);
}
END_TEST

/* The seal survives here, so the reader believes a header that lies about its lanes or size. */
START_TEST(one_flipped_bit_in_a_header_costs_no_later_record_without_a_count)
{
    enum {
        RECORDS = 100,
        FIRST_BIT = 64,
        END_BIT = 8 * offsetof(struct record, fields) + FIELD_TIME
    };
    for (int bit = FIRST_BIT; bit < END_BIT; bit++) {
        if (rig)
            rig_free(rig);
        rig = rig_new(ROOMY_RING);
        produce(0, 1);
        char *header = rig_data(rig) + rig->counters.claimed;
        produce(1, RECORDS - 1);
        header[bit / 8] = (char)(header[bit / 8] ^ 1 << bit % 8);
        uint64_t lost = drain_past_damage();
        lost += ring_skip_to(&rig->reader, rig->counters.head);
        long excess = (long)(rig->delivered + rig->undescribed + lost) - RECORDS * LANES;
        ck_assert_msg(labs(excess) <= 1, "bit %d puts the sum off by %ld", bit, excess);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, tear_down);
    tcase_add_loop_test(tests, many_producers_lose_nothing, 0, 2);
    tcase_add_test(tests, dropped_and_filtered_calls_are_all_counted);
    tcase_add_test(tests, producers_give_up_on_a_stalled_reader_and_count_it);
    tcase_add_test(tests, a_stall_costs_one_wait_and_ends_when_the_reader_returns);
    tcase_add_test(tests, a_slow_reader_is_waited_for);
    tcase_add_test(tests, a_call_larger_than_the_ring_is_counted_against_its_grid);
    tcase_add_test(tests, markers_fill_the_ring_exactly_and_a_lost_one_is_flagged);
    tcase_add_test(tests, half_written_records_are_stepped_over_and_counted);
    tcase_add_test(tests, no_call_relies_on_a_description_that_a_fault_left_unfinished);
    tcase_add_test(tests, an_unfinished_last_record_is_waited_for_while_the_gpu_runs);
    tcase_add_test(tests, records_of_an_earlier_lap_are_not_taken_again);
    tcase_add_test(tests, the_head_may_wrap);
    tcase_add_loop_test(tests, overwritten_records_are_counted_exactly, 0, 12);
    tcase_add_test(tests, one_flipped_bit_in_a_header_costs_no_later_record_without_a_count);
}
