/* What a stream's checkpoints prove. */
#include <stdlib.h>

#include "recorder/ledger/stream.h"
#include "unit.h"

/* Three launches, each behind a checkpoint, of which the GPU has passed two. */
START_TEST(no_checkpoint_ends_a_launch_while_a_fault_is_queued)
{
    static uint64_t slots[CHECKPOINT_SLOTS] = {[1] = 1, [2] = 2};
    struct stream *stream = calloc(1, sizeof *stream);
    struct submission *launches[3];
    for (uint64_t event = 1; event <= 3; event++) {
        struct submission *launch = launches[event - 1] = submission_new(NULL, (struct facts){0});
        launch->event = launch->accepted = event;
        stream_add(stream, launch);
        stream_add_checkpoint(stream, &(struct checkpoint){event, event - 1, true}, event);
    }
    struct fault_cursors faults = {.put_behind = 1};
    struct submission_list ended = {0};
    struct buffer suspects = {0};
    stream_pass_checkpoints(stream, slots, &faults, &ended);
    ck_assert_ptr_eq(stream_head(stream), launches[0]);
    stream_list(stream, slots, &suspects);
    ck_assert_int_eq(launches[0]->state, SUBMISSION_OPEN);
    ck_assert_int_eq(launches[1]->state, SUBMISSION_OPEN);
    ck_assert_int_eq(launches[2]->state, SUBMISSION_QUEUED);

    faults.get_behind = 1;
    stream_pass_checkpoints(stream, slots, &faults, &ended);
    ck_assert_ptr_eq(stream_head(stream), launches[1]);
    stream_end_through(stream, UINT64_MAX, true, &ended);
    stream_free(stream);
    buffer_free(&suspects);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, no_checkpoint_ends_a_launch_while_a_fault_is_queued);
}
