#include "recorder/ledger/allocations.h"
#include "unit.h"

enum { AT = 1 << 20, SIZE = 4096, UNKNOWN = -1 };

static const struct stream_place own = {1, 0x10}, other = {1, 0x20};
static struct allocations all;
static uint64_t last_event;

static void allocate(uint64_t address, enum memory_kind kind, struct stream_place stream)
{
    allocations_add(&all,
                    &(struct event_allocation){address, SIZE, stream, kind, kind == MEMORY_DEVICE},
                    ++last_event);
}

static void release(uint64_t address, uint64_t size, enum free_order order,
                    struct stream_place stream)
{
    struct event_free event = {address, size, last_event, .stream = stream, .order = order};
    allocations_free(&all, &event, ++last_event);
}

static void wait_for(enum sync_scope scope, struct stream_place stream, uint64_t through)
{
    struct event_sync event = {stream.context, scope, .stream = stream.key, .through = through};
    allocations_sync(&all, &event, ++last_event);
}

static struct launch_moment launch(struct stream_place stream)
{
    last_event++;
    return (struct launch_moment){last_event - 1, last_event, stream};
}

static int state_at(uint64_t address, struct launch_moment moment)
{
    struct memory_place place = allocations_find(&all, address, 1, &moment);
    return place.size ? (int)place.state : UNKNOWN;
}

static void clear(void)
{
    allocations_clear(&all);
}

START_TEST(each_launch_sees_the_memory_of_its_own_time)
{
    struct launch_moment early = launch(own);
    allocate(AT, MEMORY_DEVICE, own);
    struct launch_moment before = launch(other);
    release(AT, 1, FREE_AFTER_WORK, own);
    struct launch_moment after = launch(own);
    ck_assert_int_eq(state_at(AT, early), UNKNOWN);
    ck_assert_int_eq(state_at(AT + SIZE - 1, before), STATE_LIVE);
    ck_assert_int_eq(state_at(AT + SIZE, before), UNKNOWN);
    ck_assert_int_eq(state_at(AT, after), STATE_FREED);
    allocate(AT, MEMORY_DEVICE, (struct stream_place){0});
    ck_assert_int_eq(state_at(AT, after), STATE_REUSED);
    ck_assert_int_eq(state_at(AT, launch(own)), STATE_LIVE);
}

START_TEST(a_queued_free_holds_for_other_streams_only_after_a_wait)
{
    allocate(AT, MEMORY_POOL, own);
    struct launch_moment ahead = launch(own), beside = launch(other);
    release(AT, 1, FREE_IN_STREAM, own);
    wait_for(SYNC_STREAM, other, last_event);
    wait_for(SYNC_CONTEXT, own, beside.posted);
    struct launch_moment behind = launch(own), racing = launch(other);
    wait_for(_i ? SYNC_CONTEXT : SYNC_STREAM, own, last_event);
    ck_assert_int_eq(state_at(AT, launch(other)), STATE_FREED);
    allocate(AT, MEMORY_POOL, own);
    ck_assert_int_eq(state_at(AT, ahead), STATE_LIVE);
    ck_assert_int_eq(state_at(AT, beside), STATE_FREED_LATER);
    ck_assert_int_eq(state_at(AT, behind), STATE_FREED);
    ck_assert_int_eq(state_at(AT, racing), STATE_FREE_QUEUED);
    ck_assert_uint_eq(all.queued.count, 0);
}

START_TEST(a_new_stream_with_an_old_handle_is_not_behind_the_free)
{
    allocate(AT, MEMORY_POOL, own);
    release(AT, 1, FREE_IN_STREAM, own);
    allocations_end_stream(&all, own, ++last_event);
    wait_for(SYNC_STREAM, own, last_event);
    ck_assert_int_eq(state_at(AT, launch(own)), STATE_FREE_QUEUED);
}

START_TEST(events_that_overtake_each_other_free_nothing_falsely)
{
    allocate(AT, MEMORY_DEVICE, own);
    struct event_free late = {AT, 1, .begun = last_event};
    allocate(AT, MEMORY_DEVICE, own);
    allocations_free(&all, &late, ++last_event);
    ck_assert_int_eq(state_at(AT, launch(own)), STATE_LIVE);

    uint64_t begun = last_event;
    release(AT, 1, FREE_AFTER_WORK, own);
    ck_assert_int_eq(state_at(AT, (struct launch_moment){begun, ++last_event, own}), STATE_LIVE);
}

START_TEST(an_unmap_frees_all_its_mappings_and_waits_for_nothing)
{
    for (uint64_t i = 0; i < 100; i++)
        allocate(AT + i * SIZE, MEMORY_MAPPED, own);
    struct launch_moment before = launch(own);
    release(AT + SIZE, 97 * SIZE + 1, FREE_AT_ONCE, own);
    for (uint64_t i = 0; i < 100; i++)
        ck_assert_int_eq(state_at(AT + i * SIZE, launch(own)), i == 98  ? UNKNOWN
                                                               : i % 99 ? STATE_FREED
                                                                        : STATE_LIVE);
    ck_assert_int_eq(state_at(AT + SIZE, before), STATE_FREED_LATER);
}

START_TEST(a_context_ends_its_own_memory_and_a_graphs_is_never_freed)
{
    allocate(AT, MEMORY_DEVICE, own);
    allocate(AT + SIZE, MEMORY_GRAPH, own);
    release(AT + SIZE, 1, FREE_IN_STREAM, own);
    allocations_end_context(&all, 1, ++last_event, 0);
    ck_assert_int_eq(state_at(AT, launch(own)), STATE_FREED);
    ck_assert_int_eq(state_at(AT + SIZE, launch(own)), STATE_LIVE);
    all.has_gaps = true;
    ck_assert_int_eq(state_at(AT, launch(own)), UNKNOWN);
}

START_TEST(old_frees_are_forgotten_with_their_streams)
{
    for (uint64_t i = 0; i < 10 * MOST_FREED; i++) {
        allocate(AT + i * SIZE, MEMORY_POOL, own);
        release(AT + i * SIZE, 1, FREE_IN_STREAM, (struct stream_place){1, i});
    }
    ck_assert_uint_eq(all.live_count + all.freed_count, MOST_FREED);
    ck_assert_uint_eq(all.queued.count, MOST_FREED);
    ck_assert_int_eq(state_at(AT, launch(own)), UNKNOWN);
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, clear);
    tcase_add_test(tests, each_launch_sees_the_memory_of_its_own_time);
    tcase_add_loop_test(tests, a_queued_free_holds_for_other_streams_only_after_a_wait, 0, 2);
    tcase_add_test(tests, a_new_stream_with_an_old_handle_is_not_behind_the_free);
    tcase_add_test(tests, events_that_overtake_each_other_free_nothing_falsely);
    tcase_add_test(tests, an_unmap_frees_all_its_mappings_and_waits_for_nothing);
    tcase_add_test(tests, a_context_ends_its_own_memory_and_a_graphs_is_never_freed);
    tcase_add_test(tests, old_frees_are_forgotten_with_their_streams);
}
