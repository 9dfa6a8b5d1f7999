/* A launch, and the submission (one launch call, or one replay of a graph) that it is part of. */
#ifndef CUSCRIBE_RECORDER_LAUNCH_H
#define CUSCRIBE_RECORDER_LAUNCH_H

#include "base/buffer.h"
#include "nodes.h"

enum origin { ORIGIN_HOST, ORIGIN_GRAPH, ORIGIN_DEVICE, ORIGIN_UNKNOWN };

/* A submission only ever moves down this list, but for going back from QUEUED. */
enum submission_state {
    SUBMISSION_QUEUED,  /* Behind a checkpoint that its stream had not reached when last asked. */
    SUBMISSION_OPEN,    /* It may be waiting, running or over. */
    SUBMISSION_ENDED,   /* Proven. */
    SUBMISSION_REFUSED, /* By the driver, so it never ran. */
};

struct launch {
    struct submission *submission;
    struct kernel *kernel; /* NULL if unknown. */
    uint64_t number;       /* 0 if unknown. */
    struct launch_shape shape;
    struct facts node_facts; /* Empty unless the launch is a graph node. */
    struct launch *next;     /* Of its submission's launches that have been asked for. */
    char *id;
    uint64_t calls;
    uint64_t fifo_slots;
    uint32_t open_warps; /* With a line that awaits its newline. */
    uint32_t journals;   /* Of blocks whose calls are held back; see output/journal.h. */
    bool is_noted;
};

/* How a launch is tied to its grid id; see grids.h. */
struct bracket {
    uint64_t after;
    uint64_t through; /* UINT64_MAX until the driver's call has returned. */
    uint64_t grid_id; /* 0 until it is certain. */
    bool has_marker;
    bool raced;
    bool is_counted; /* In its kernel's `counted_launches`. */
    bool is_listed;
    struct submission *lower;
    struct submission *higher;
};

struct submission {
    struct submission *next; /* In its stream, and later among the ended. */
    struct submission *previous;
    size_t holders;
    uint32_t context;
    uint32_t device;
    uint64_t stream; /* 0 for a grid that the host was not seen to launch. */
    uint64_t event;
    uint64_t accepted; /* The event by which the driver had it; UINT64_MAX until then. */
    uint64_t time;
    uint64_t period; /* Names the time between two flush points, in which stock's FIFO fills. */
    uint64_t stock_fifo;
    uint32_t mark;
    enum origin origin;
    enum submission_state state;
    enum operation operation;
    uint64_t bytes;  /* Of a copy or a memset; 0 if unknown. */
    uint64_t ticket; /* Of the checkpoint directly ahead of it, or 0. */
    bool is_dependent;
    bool can_print;
    bool may_use_fifo;
    struct bracket bracket;
    struct facts facts; /* Of the launch call. Their bytes follow `numbered_after`. */

    /* A plain submission is this one launch. A replay's follow it, as they are asked for. */
    struct launch launch;
    struct launch *last_launch;
    uint32_t graph;
    struct nodes *nodes;
    struct table by_key;
    uint64_t numbered_after[]; /* For each group of namesakes; UINT64_MAX if unknown. */
};

struct submission_list {
    struct submission *first;
    struct submission *last;
    size_t count;
};

void list_append(struct submission_list *list, struct submission *submission);
void list_remove(struct submission_list *list, struct submission *submission);

/* `nodes` is NULL for a plain one. NULL if memory ran out. */
struct submission *submission_new(struct nodes *nodes, struct facts facts);
void submission_release(struct submission *submission);

/* Keeps the submission readable after it is retired, until a matching submission_release(). */
struct submission *submission_hold(struct submission *submission);

/* Its launches, disabled nodes included. */
size_t submission_size(const struct submission *submission);

/* What is known of one of them, for those who only describe it. */
struct launch submission_peek(struct submission *submission, size_t index);

/* The one on which counts are kept. NULL if memory ran out. */
struct launch *submission_launch(struct submission *submission, size_t index);

/* Stands in for the node of a replay that has this grid id, as long as that cannot be told. Without
 * `may_add`, only one that exists. */
struct launch *submission_stand_in(struct submission *replay, uint64_t grid_id,
                                   struct kernel *kernel, bool may_add);

/* These take NULL for a launch of which nothing is known. */

/* Appends KERNEL#N. */
void launch_spell(const struct launch *launch, struct buffer *out);

/* The same, kept with the launch. Not for the result of submission_peek(). */
const char *launch_id(struct launch *launch);

/* Whether --kernel, --launch and --stop-at keep it. A kernel or number that is unknown passes. */
bool launch_is_wanted(const struct launch *launch);

#endif
