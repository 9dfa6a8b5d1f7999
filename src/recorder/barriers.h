/* A barrier is an action that must wait until the records written before it have been read, such as
 * the answer to a sync or the retiring of a launch. Barriers pass in order. */
#ifndef CUSCRIBE_BARRIERS_H
#define CUSCRIBE_BARRIERS_H

#include "pipeline.h"

struct barrier {
    STAILQ_ENTRY(barrier) link;
    enum event_type type;
    uint64_t event; /* The event whose answer the application may be waiting for, or 0. */
    uint32_t context;
    bool is_for_reader;
    struct submission_list ended;
    union {
        uint32_t id; /* For EVENT_MODULE_GONE and EVENT_GRAPH_GONE. */
        bool to_disk;
        struct event_error error;
    };
};

struct barriers {
    struct pipeline *pipeline;
    STAILQ_HEAD(, barrier) queue;
    struct barrier *newest; /* Valid while `queue` is not empty. */
    /* The newest barrier that can pass once each drain has reached its `barrier_limit`; NULL if no
     * limits are set. */
    struct barrier *last_covered;
    uint64_t newest_event;
    bool has_exit;
    /* A reader of the running log has asked for it to be brought up to date. Its barrier has
     * passed, and the reader awaits the answer. */
    bool owes_reader;
};

void barriers_init(struct barriers *barriers, struct pipeline *pipeline);

/* Queues a copy of `barrier`, which takes over the submissions in `ended`, unless that is NULL. */
void barriers_add(struct barriers *barriers, struct barrier barrier, struct submission_list *ended);

/* Adds a barrier that retires the submissions in `ended`, if there are any. */
void barriers_add_ended(struct barriers *barriers, const struct context *context,
                        struct submission_list *ended);

/* Reads every stream's checkpoints, and adds barriers to retire the launches that have ended. */
void barriers_poll_checkpoints(struct barriers *barriers);

/* Passes the barriers whose records have been read, or with `force` all, and answers the
 * application. Stops after an EVENT_EXIT, and returns its number; otherwise returns 0. */
uint64_t barriers_pass(struct barriers *barriers, bool force);

/* Wakes the application's threads that wait for `event` or an earlier one. */
void barriers_answer(const struct barriers *barriers, uint64_t event);

#endif
