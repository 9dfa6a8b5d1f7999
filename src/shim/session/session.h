/*
 * This process's link to its recorder.
 *
 * The shim's locks, outermost first. Only those up to 3 are ever held across a driver call.
 *   0. only under --print-arg or a watch: a context's lock on brackets (buffers/kernels.h),
 *      and then any one other lock of that folder
 *   1. a launch lock (context/launch_lock.h), which a waiter steals after a timeout
 *   2. a context's setup_lock, which only threads that need the same set-up wait for; or the lock
 *      for changing a stack limit
 *   3. a ring's scratch_lock, across waits that are bounded
 *   4. the list of contexts, or the lock of sync_report_fault()
 *   5. the locks of bindings, modules, streams, graphs, events, end events and parameter layouts;
 *      never two at once
 *   6. posting to the recorder
 * stdout's lock is only tried, and may be taken with either of the first two.
 * A hold (context/lifetime.h) is no lock: only a call that ends the context or module waits for it.
 */
#ifndef CUSCRIBE_SHIM_SESSION_SESSION_H
#define CUSCRIBE_SHIM_SESSION_SESSION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "events.h"
#include "protocol/channel.h"

extern struct channel *_Atomic shared_channel;
extern atomic_bool is_session_open;

/* `is_in_hook` is true while this thread runs one of our hooks. */
extern _Thread_local bool is_in_hook __attribute__((tls_model("initial-exec")));

/* The memory shared with the recorder; NULL until the session begins, and in a forked child. The
 * channel stays mapped after the log is closed, so a thread that has seen it never gets NULL. */
static inline struct channel *session_channel(void)
{
    return shared_channel;
}

/* Whether events are still recorded. Another thread's exit() can close the session at any
 * moment. */
static inline bool session_is_open(void)
{
    return is_session_open;
}

void session_begin(struct channel *channel, int id);

/* Posts EVENT_EXIT as the last event, and returns its number. */
uint64_t session_close(void);

/* Declares that there will be no session: start-up failed, or this is a forked child. */
void session_abandon(void);

/* True after session_close() or session_abandon(). */
bool session_is_over(void);

/* Whether another thread's exit() has closed the log or shut the driver down. Any set-up of ours
 * then fails, and since no kernel will run, the failure needs no warning. */
bool session_is_exiting(void);

/* False if the recorder is dead, or has stalled and shown no heartbeat since. */
bool session_has_recorder(struct channel *channel);

/* Call in each round of a wait for the recorder: false once the recorder is dead or stalled.
 * `watchdog` starts zeroed. */
bool session_is_worth_waiting(struct channel *channel, struct watchdog *watchdog);

/* Posts `head` and `tail` as one event, and returns its number; 0 if it had to be dropped. */
uint64_t session_post(enum event_type type, const void *head, size_t head_size, const void *tail,
                      size_t tail_size);

#define POST(type, event) session_post(type, event, sizeof *(event), NULL, 0)

/* A faster session_post() for EVENT_LAUNCH. */
uint64_t session_post_launch(const struct event_launch *event, struct facts facts);

uint64_t session_last_event(void);

/* Tells the user, once, and the log that output may have gone past us. */
void session_note_missed(const char *why);

static inline void session_note_no_memory(void)
{
    session_note_missed("out of memory in the application");
}

#endif
