/* Stacks form a tree, in which a frame's id is a hash of that frame and all its callers. So a stack
 * that has been seen before costs one look-up. Where Python is running, its frames take the place
 * of the interpreter's native frames and of all outside those. */
#include "blame.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/table.h"
#include "events.h"
#include "native.h"
#include "nvtx.h"
#include "python.h"
#include "shim/context/streams.h"
#include "shim/session/session.h"

/* A stack that is deeper than these limits loses its outer frames. */
enum { MOST_NATIVE = 128, MOST_PYTHON = 128, MOST_GAPS = 2 };

/* The posted frames are forgotten after FRAMES_PER_GENERATION, which bounds the memory that endless
 * new stacks take, here and in the recorder. */
enum { FRAMES_PER_GENERATION = 1 << 18 };

static uintptr_t interpreter;

/* `stacks_lock` guards the trees and the arrays below. The arrays are static because they are too
 * large for some threads' stacks. */
static pthread_mutex_t stacks_lock = PTHREAD_MUTEX_INITIALIZER;

static struct posted_tree {
    struct table posted;
    uint32_t generation;
} trees[FRAME_TREES];

static struct native_frame native[MOST_NATIVE];
static struct python_frame python[MOST_PYTHON + 1]; /* A frame in the last place shows a cut. */

/* The stack, outermost first. */
static size_t depth;
static struct stack_frame {
    uint64_t id;
    enum frame_kind kind;
    unsigned index; /* In `native` or `python`. */
} frames[MOST_NATIVE + MOST_PYTHON + MOST_GAPS];

static void find_interpreter(void)
{
    interpreter = python_find();
}

/* Appends a frame to `frames`, and returns its id, which is never 0. */
static uint64_t add_frame(uint64_t caller, enum frame_kind kind, size_t index, uint64_t key)
{
    uint64_t mixed = (caller ^ key) * UINT64_C(0x9e3779b97f4a7c15);
    uint64_t id = (mixed ^ mixed >> 32) | 1;
    frames[depth++] = (struct stack_frame){id, kind, (unsigned)index};
    return id;
}

/* Returns the innermost frame's id. `which` seeds the ids, so that no frame is in both trees. */
static uint64_t walk(enum frame_tree which)
{
    bool is_cut;
    size_t python_count = python_stack(python, MOST_PYTHON + 1);
    size_t native_count =
        native_stack(native, MOST_NATIVE, python_count ? interpreter : 0, &is_cut);
    uint64_t id = which;
    depth = 0;
    if (python_count > MOST_PYTHON) {
        id = add_frame(id, FRAME_GAP, 0, FRAME_GAP);
        python_count = MOST_PYTHON;
    }
    for (size_t i = python_count; i--;)
        id = add_frame(id, FRAME_PYTHON, i, python[i].key);
    if (is_cut)
        id = add_frame(id, FRAME_GAP, 0, FRAME_GAP);
    for (size_t i = native_count; i--;)
        id = add_frame(id, FRAME_NATIVE, i, native[i].key);
    return depth ? id : 0;
}

static bool post_frame(enum frame_tree which, size_t at)
{
    struct posted_tree *tree = &trees[which];
    const struct stack_frame *frame = &frames[at];
    struct event_frame event = {.id = frame->id,
                                .caller = at ? frame[-1].id : 0,
                                .generation = tree->generation,
                                .tree = (uint16_t)which,
                                .kind = (uint16_t)frame->kind};
    struct buffer names = {0};
    if (frame->kind == FRAME_PYTHON) {
        event.place = python_describe(&python[frame->index], &names);
    } else if (frame->kind == FRAME_NATIVE) {
        const struct native_object *object = native[frame->index].object;
        event.place = native[frame->index].address - object->bias;
        event.version = object->version;
        buffer_append(&names, object->path, strlen(object->path) + 1);
    }
    bool is_posted =
        !names.failed && session_post(EVENT_FRAME, &event, sizeof event, names.data, names.size);
    buffer_free(&names);
    return is_posted && table_put(&tree->posted, event.id, tree);
}

/* After a failure the recorder lacks the innermost frame, and notes the stack as cut. */
static void post_new_frames(enum frame_tree which)
{
    struct posted_tree *tree = &trees[which];
    if (tree->posted.count + depth > FRAMES_PER_GENERATION) {
        table_free(&tree->posted, NULL);
        tree->generation++;
    }
    size_t known = depth;
    while (known && !table_get(&tree->posted, frames[known - 1].id))
        known--;
    while (known < depth && post_frame(which, known))
        known++;
}

/* Walks the calling thread's stack, posts the frames that the recorder lacks, and returns the
 * innermost frame's id. */
static uint64_t stack_record(enum frame_tree which)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_interpreter);
    pthread_mutex_lock(&stacks_lock);
    uint64_t id = walk(which);
    post_new_frames(which);
    pthread_mutex_unlock(&stacks_lock);
    return id;
}

/* No hook sees a graph node die, so `captures` is emptied when it has MOST_CAPTURES entries. */
enum { MOST_CAPTURES = 1 << 20 };

/* `kernel` guards against a node handle that the driver has since given to a node that was not
 * captured. */
struct captured_node {
    uint64_t kernel;
    uint64_t stack;
    size_t ranges_size;
    char ranges[];
};

static pthread_mutex_t captures_lock = PTHREAD_MUTEX_INITIALIZER;
static struct table captures;

void blame_add_launch_facts(struct fact_builder *facts)
{
    uint64_t stack = stack_record(TREE_OF_LAUNCHES);
    if (stack)
        fact_add(facts, FACT_STACK, &stack, sizeof stack);
    char ranges[NVTX_NAMES_SIZE];
    size_t size = nvtx_open_ranges(ranges);
    if (size)
        fact_add(facts, FACT_RANGES, ranges, size);
}

void blame_capture(CUstream stream, uint64_t kernel)
{
    CUgraphNode node = stream_capture_of(stream).newest_node;
    if (!node)
        return;
    uint64_t stack = stack_record(TREE_OF_CAPTURES);
    char ranges[NVTX_NAMES_SIZE];
    size_t size = nvtx_open_ranges(ranges);
    pthread_mutex_lock(&captures_lock);
    free(table_remove(&captures, (uintptr_t)node));
    if (captures.count == MOST_CAPTURES)
        table_free(&captures, free);
    struct captured_node *capture =
        table_ensure(&captures, (uintptr_t)node, sizeof *capture + size);
    if (capture) {
        *capture = (struct captured_node){kernel, stack, size};
        memcpy(capture->ranges, ranges, size);
    }
    pthread_mutex_unlock(&captures_lock);
}

void blame_add_capture_facts(struct fact_builder *facts, CUgraphNode node, uint64_t kernel)
{
    pthread_mutex_lock(&captures_lock);
    const struct captured_node *capture = table_get(&captures, (uintptr_t)node);
    if (capture && capture->kernel == kernel && capture->stack)
        fact_add(facts, FACT_STACK, &capture->stack, sizeof capture->stack);
    /* Even if empty, to replace the ranges of an earlier capture when a graph is updated. */
    if (capture && capture->kernel == kernel)
        fact_add(facts, FACT_RANGES, capture->ranges, capture->ranges_size);
    pthread_mutex_unlock(&captures_lock);
}
