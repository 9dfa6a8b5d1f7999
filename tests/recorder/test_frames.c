#include <string.h>

#include "recorder/output/frames.h"
#include "unit.h"

static struct frames frames;

/* A Python frame in a file of its own, whose line is its id. `kept` is a stack that is in use. */
static void post(uint64_t id, uint64_t caller, uint32_t generation, enum frame_tree tree,
                 uint64_t kept)
{
    struct event_frame event = {id, caller, id, 0, generation, (uint16_t)tree, FRAME_PYTHON};
    if (frames_need_collecting(&frames, &event)) {
        frames_keep(&frames, kept);
        frames_collect(&frames, &event);
    }
    struct buffer names = {0};
    buffer_printf(&names, "%lu.py%cf%c", (unsigned long)id, 0, 0);
    frames_add(&frames, &event, (struct span){names.data, names.size});
    buffer_free(&names);
}

static bool is_cut(uint64_t id)
{
    struct buffer log = {0};
    frames_forget_notes(&frames);
    ck_assert(frames_note(&frames, id, &log, 0));
    bool has_gap = strstr(buffer_string(&log), " cut=1");
    buffer_free(&log);
    return has_gap;
}

START_TEST(two_generations_are_kept_and_what_is_in_use)
{
    enum { ROOT = 1, IN_USE, CAPTURED, FIRST = 100, EACH = 500, GENERATIONS = 100 };
    post(ROOT, 0, 0, TREE_OF_LAUNCHES, 0);
    post(IN_USE, ROOT, 0, TREE_OF_LAUNCHES, 0);
    post(CAPTURED, 0, 0, TREE_OF_CAPTURES, 0);
    for (uint32_t i = 0; i < GENERATIONS * EACH; i++)
        post(FIRST + i, i % EACH ? FIRST + i - i % EACH : 0, i / EACH, TREE_OF_LAUNCHES, IN_USE);
    ck_assert_uint_eq(frames.by_id.count, 2 * EACH + 3);
    ck_assert_uint_eq(frames.files.count, frames.by_id.count);
    ck_assert(!is_cut(IN_USE) && !is_cut(CAPTURED));
    ck_assert(!is_cut(FIRST + (GENERATIONS - 1) * EACH - 1));
    ck_assert(is_cut(FIRST + 1));
}

START_TEST(a_frame_whose_caller_never_came_is_cut)
{
    post(11, 10, 0, TREE_OF_LAUNCHES, 0);
    ck_assert(is_cut(11));
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, two_generations_are_kept_and_what_is_in_use);
    tcase_add_test(tests, a_frame_whose_caller_never_came_is_cut);
}
