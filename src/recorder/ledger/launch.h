/* Launches, graph nodes and submissions. A submission is one call by the host: a launch, a copy, a
 * memset, or a replay of a graph, which has a launch for each kernel node. */
#ifndef CUSCRIBE_RECORDER_LEDGER_LAUNCH_H
#define CUSCRIBE_RECORDER_LEDGER_LAUNCH_H

#include <sys/queue.h>

#include "arguments.h"
#include "base/buffer.h"
#include "base/span.h"
#include "events.h"
#include "kernels.h"

/* How many launches of each kind one submission makes. */
struct launch_counts {
    uint64_t all;
    uint64_t printing;
    uint64_t fifo; /* Those of `printing` that use the driver's FIFO, and that --kernel keeps. */
    bool uses_ring;
    bool may_use_fifo;
};

void launch_counts_add(struct launch_counts *counts, const struct launch_shape *shape,
                       const struct kernel *kernel);

/* A graph's enabled nodes that share one short name. A replay takes `count` launch numbers for them
 * at once. */
struct name_group {
    struct kernel_name *name;
    uint64_t count;
};

struct node {
    struct launch_shape shape;
    struct kernel *kernel; /* NULL if unknown. */
    /* The index of the node's name_group, and its rank there from 1. `rank` is 0 if it is in no
     * group. */
    size_t group;
    uint64_t rank;
    struct facts facts;
};

/* A graph's kernel nodes, which all its replays share until the application changes one. */
struct nodes {
    size_t holders;
    struct graph_layout layout;
    struct launch_counts counts;
    struct name_group *groups;
    size_t group_count;
    struct table by_bracket;
    size_t count;
    struct node at[]; /* The bytes of the nodes' facts follow the array. */
};

/* Parses `descriptions`, the tail of an event_graph. The caller is the one holder. NULL if memory
 * ran out or the tail is malformed. */
struct nodes *nodes_new(struct kernels *kernels, const struct graph_layout *layout,
                        struct span descriptions);

/* The node whose FACT_BRACKET has this id, or NULL. */
static inline const struct node *nodes_bracketed(const struct nodes *nodes, uint32_t bracket)
{
    return table_get(&nodes->by_bracket, bracket);
}

/* Drops one hold on `nodes`, which may be NULL, and frees them with the last. */
void nodes_release(struct nodes *nodes);

enum origin { ORIGIN_HOST, ORIGIN_GRAPH, ORIGIN_DEVICE, ORIGIN_UNKNOWN };

/* A submission only moves down this list, with one exception: stream_list() chooses anew between
 * SUBMISSION_QUEUED and SUBMISSION_OPEN each time, from the stream's checkpoints. */
enum submission_state {
    SUBMISSION_QUEUED,  /* Behind a checkpoint that the GPU had not written at the last poll. */
    SUBMISSION_OPEN,    /* Waiting, running or finished: nothing proves which. */
    SUBMISSION_ENDED,   /* Proven by a wait, a checkpoint or an end event. */
    SUBMISSION_REFUSED, /* The driver's call failed, so the launch never ran. */
};

struct launch {
    struct submission *submission;
    struct kernel *kernel; /* NULL if unknown. */
    uint64_t number;       /* 0 if unknown. */
    struct launch_shape shape;
    struct facts node_facts;   /* Empty unless the launch is a graph node. */
    STAILQ_ENTRY(launch) link; /* In `submission->launches`. */
    char *id;
    uint64_t calls;
    uint64_t fifo_slots;
    uint32_t open_warps; /* Warps for which the joiner holds a line without its newline. */
    uint32_t journals;   /* Blocks whose calls the joiner holds in a journal. */
    bool is_noted;
};

/* The grid ids that a launch can have: those above `after`, up to `through`. See grids.h. */
struct id_range {
    uint64_t after;
    uint64_t through; /* UINT64_MAX until the driver's call has returned. */
    uint64_t grid_id; /* 0 until one id is proved to be the launch's. */
    bool has_marker;
    bool raced;
    bool is_counted; /* The launch is included in its kernel's `counted_launches`. */
    bool is_listed;
    LIST_ENTRY(submission) link; /* In `grids.id_ranges`, if `is_listed`. */
};

struct submission {
    TAILQ_ENTRY(submission) link; /* In a list of its stream, and later in an `ended` list. */
    size_t holders;
    uint32_t context;
    uint32_t device;
    uint64_t stream; /* 0 for a grid that the host was not seen to launch. */
    uint64_t event;
    /* The number of the event by which the driver's call had returned; UINT64_MAX until then. */
    uint64_t accepted;
    uint64_t time;
    /* Numbers the time between two flush points, in which stock CUDA's FIFO would fill. */
    uint64_t window;
    uint64_t stock_fifo;
    uint32_t mark;
    enum origin origin;
    /* suspects_list() sets these three. `stream_head` is the `event` of the oldest submission that
     * it listed for the stream, which tells apart two streams that had one handle. */
    enum submission_state state;
    uint64_t stream_head;
    bool is_stream_destroyed;

    enum operation operation;
    uint64_t bytes;      /* Of a copy or a memset; 0 if unknown. */
    uint64_t checkpoint; /* The number of the checkpoint directly ahead of the submission, or 0. */
    bool is_dependent;
    bool can_print;
    bool may_use_fifo;
    struct id_range id_range;
    struct facts facts; /* The facts of the host's call. Their bytes follow `numbered_after`. */
    /* The arguments of each launch, unless `facts` has them; NULL if none are known. */
    struct argument_set *arguments;

    /* `launch` is the only launch of a plain submission, and the first in `launches`. A replay's
     * launches are allocated when first needed, and added to `launches` and `by_key`. */
    struct launch launch;
    STAILQ_HEAD(, launch) launches;
    uint32_t graph;
    struct nodes *nodes;
    struct table by_key;
    /* For each name_group, the launch number before its first node's; UINT64_MAX if unknown. */
    uint64_t numbered_after[];
};

struct submission_list {
    TAILQ_HEAD(submission_queue, submission) items;
    size_t count;
};

/* The initializer of the empty list `list`. A list points into itself, so it cannot be copied. */
#define SUBMISSION_LIST(list)                   \
    {                                           \
        TAILQ_HEAD_INITIALIZER((list).items), 0 \
    }

static inline struct submission *list_first(const struct submission_list *list)
{
    return TAILQ_FIRST(&list->items);
}

void list_append(struct submission_list *list, struct submission *submission);
void list_remove(struct submission_list *list, struct submission *submission);

/* `nodes` is NULL unless the submission is a replay. `facts` is copied. The caller is the one
 * holder. NULL if memory ran out. */
struct submission *submission_new(struct nodes *nodes, struct facts facts);

/* Drops one hold on the submission, and frees it with the last. */
void submission_release(struct submission *submission);

/* Keeps the submission readable after it is retired, until a matching submission_release(). */
struct submission *submission_hold(struct submission *submission);

/* The number of launches in the submission, disabled nodes included. */
size_t submission_size(const struct submission *submission);

/* A temporary description of launch `index`. It allocates nothing, and a graph node's has no
 * counts. */
struct launch submission_peek(struct submission *submission, size_t index);

/* For a launch that was posted ahead of its arguments. The first that arrive are kept. */
void submission_add_arguments(struct submission *submission, struct facts arguments);

/* The FACT_ARGUMENTS of launch `index`, or NULL. */
const struct fact *submission_arguments(const struct submission *submission, size_t index);

/* The lasting struct of launch `index`, on which its counts are kept. NULL if memory ran out. */
struct launch *submission_launch(struct submission *submission, size_t index);

/* The launch that collects a replay's lines under `grid_id` while their node is unproved. NULL if
 * there is none and `may_add` is false, or if memory ran out. */
struct launch *submission_placeholder(struct submission *replay, uint64_t grid_id,
                                      struct kernel *kernel, bool may_add);

/* In the functions below, `launch` may be NULL for an unknown launch. */

#define UNKNOWN_LAUNCH_ID "?#?"

/* Returns KERNEL#N, which replaces the content of `text`; UNKNOWN_LAUNCH_ID if memory ran out. */
const char *launch_format_id(const struct launch *launch, struct buffer *text);

/* Returns KERNEL#N, and caches it in `launch`, which therefore must not come from
 * submission_peek(). */
const char *launch_id(struct launch *launch);

/* Whether --kernel, --launch and --stop-at keep the launch. An unknown kernel or number passes. */
bool launch_is_wanted(const struct launch *launch);

#endif
