#include "end_events.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "base/vector.h"
#include "core_abort.h"
#include "shim/session/session.h"

/* MOST_PENDING is several times the launches that the driver lets a stream hold, so a stream has
 * that many end events only if the monitor is starved. */
enum { MOST_PENDING = 4096 };

struct end_event {
    TAILQ_ENTRY(end_event) link;
    CUevent event;
    /* When `event` completes, the launches that the driver had by event number `through` have
     * ended. */
    uint64_t through;
    bool is_movable;
};

TAILQ_HEAD(end_event_list, end_event);

/* A CUDA event stays with its polled_stream until the monitor frees that stream, which no other
 * thread does. So if an event is recorded anew while the monitor queries it, its completion still
 * proves what it stood for before. */
struct polled_stream {
    struct context_life life;
    uint64_t key;
    bool is_closed;
    struct end_event_list pending; /* Oldest first. */
    size_t pending_count;
    struct end_event_list spare; /* Completed, and free to be recorded again. */
};

/* The monitor may not destroy events, so those of a freed stream become the spare ones of a
 * polled_stream with this key, from which every stream of the context takes. */
enum { POOL_KEY = 0 };

struct bell end_event_bell;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table streams;

static uint64_t identity_of(struct context_life life, uint64_t key)
{
    uint64_t words[] = {(uintptr_t)life.context, life.number, key};
    return table_hash(words, sizeof words, 0);
}

/* Finds or adds the stream, under `lock`. NULL if memory ran out. */
static struct polled_stream *ensure_stream(struct context_life life, uint64_t key)
{
    struct polled_stream *stream = table_ensure(&streams, identity_of(life, key), sizeof *stream);
    if (stream && !stream->life.context) {
        *stream = (struct polled_stream){life, .key = key};
        TAILQ_INIT(&stream->pending);
        TAILQ_INIT(&stream->spare);
    }
    return stream;
}

/* NULL if the stream has no pending event. */
static struct end_event *newest_of(struct polled_stream *stream)
{
    return TAILQ_LAST(&stream->pending, end_event_list);
}

static struct end_event *add_pending(struct polled_stream *stream, struct end_event *event)
{
    TAILQ_INSERT_TAIL(&stream->pending, event, link);
    stream->pending_count++;
    return event;
}

/* Chooses the CUDA event to record next: either sets `*moved` to the stream's newest pending event,
 * or takes a spare one and returns it. If neither, the caller makes a new one. */
static struct end_event *take_event(struct context_life life, uint64_t key, CUevent *moved)
{
    pthread_mutex_lock(&lock);
    struct polled_stream *stream = table_get(&streams, identity_of(life, key));
    const struct end_event *newest = stream ? newest_of(stream) : NULL;
    struct polled_stream *lender = stream && !TAILQ_EMPTY(&stream->spare)
                                       ? stream
                                       : table_get(&streams, identity_of(life, POOL_KEY));
    struct end_event *spare = NULL;
    if (newest && (newest->is_movable || stream->pending_count >= MOST_PENDING))
        *moved = newest->event;
    else if (lender && (spare = TAILQ_FIRST(&lender->spare)))
        TAILQ_REMOVE(&lender->spare, spare, link);
    pthread_mutex_unlock(&lock);
    return spare;
}

/* The monitor may have found `moved` complete, and made it spare, since take_event(). */
static struct end_event *find_moved(struct polled_stream *stream, CUevent moved)
{
    struct end_event *event = newest_of(stream);
    if (event && event->event == moved)
        return event;
    TAILQ_FOREACH (event, &stream->spare, link)
        if (event->event == moved) {
            TAILQ_REMOVE(&stream->spare, event, link);
            return add_pending(stream, event);
        }
    return NULL;
}

/* Hands an event that was just recorded to the monitor. `own` is NULL for an event that was moved.
 * False if memory ran out. */
static bool add_to_stream(struct context_life life, uint64_t key, struct end_event *own,
                          struct end_event facts)
{
    pthread_mutex_lock(&lock);
    struct polled_stream *stream = ensure_stream(life, key);
    bool was_idle = stream && !stream->pending_count;
    if (stream)
        own = own ? add_pending(stream, own) : find_moved(stream, facts.event);
    if (stream && own) {
        facts.link = own->link;
        *own = facts;
    }
    pthread_mutex_unlock(&lock);
    if (was_idle)
        bell_ring(&end_event_bell);
    return stream != NULL;
}

void end_event_record(const struct stream_ref *target, bool is_movable)
{
    struct channel *channel = session_channel();
    struct context_life life = context_current_life(target->context);
    struct end_event facts = {.through = session_last_event(), .is_movable = is_movable};
    struct end_event *own = take_event(life, target->key, &facts.event);
    CUresult result = CUDA_SUCCESS;
    struct saved_context saved = driver_enter(target->context->handle);
    if (own)
        facts.event = own->event;
    else if (!facts.event)
        result = (own = malloc(sizeof *own))
                     ? driver.cuEventCreate(&facts.event, CU_EVENT_DISABLE_TIMING)
                     : CUDA_ERROR_OUT_OF_MEMORY;
    if (result == CUDA_SUCCESS)
        result = driver.cuEventRecord(facts.event, target->handle);
    driver_leave(saved);
    if (result == CUDA_SUCCESS && add_to_stream(life, target->key, own, facts))
        return;
    if (own && facts.event)
        driver.cuEventDestroy_v2(facts.event);
    free(own);
    if (!driver_error_is_fatal(result))
        channel->lacks_end_events = true;
}

/* EVENT_STREAM_GONE is posted under `lock`, so that the monitor cannot post under the old key after
 * the recorder has dropped that key. */
void end_events_close_stream(struct cuda_context *context, uint64_t key)
{
    struct context_life life = context_current_life(context);
    pthread_mutex_lock(&lock);
    uint64_t gone = POST(EVENT_STREAM_GONE, (&(struct event_gone){context->id, key}));
    struct polled_stream *stream = gone ? table_remove(&streams, identity_of(life, key)) : NULL;
    if (stream) {
        stream->key = destroyed_stream_key(gone);
        stream->is_closed = true;
        if (!table_put(&streams, identity_of(life, stream->key), stream))
            session_channel()->lacks_end_events = true;
    }
    pthread_mutex_unlock(&lock);
}

/* A copy of the stream's oldest or newest pending event; all zeroes if it has none. */
static struct end_event peek(struct polled_stream *stream, bool is_newest)
{
    pthread_mutex_lock(&lock);
    struct end_event event = {0};
    if (stream->pending_count)
        event = is_newest ? *newest_of(stream) : *TAILQ_FIRST(&stream->pending);
    pthread_mutex_unlock(&lock);
    return event;
}

static bool poll_one(struct polled_stream *stream, bool is_newest)
{
    struct end_event asked = peek(stream, is_newest);
    if (!asked.event || driver.cuEventQuery(asked.event) != CUDA_SUCCESS)
        return false;
    core_abort_if_faulted(CUDA_SUCCESS);
    pthread_mutex_lock(&lock);
    for (struct end_event *done;
         (done = TAILQ_FIRST(&stream->pending)) && done->through <= asked.through;) {
        TAILQ_REMOVE(&stream->pending, done, link);
        stream->pending_count--;
        TAILQ_INSERT_HEAD(&stream->spare, done, link);
    }
    POST(EVENT_SYNC, (&(struct event_sync){stream->life.context->id, SYNC_STREAM, .is_query = true,
                                           .stream = stream->key, .through = asked.through}));
    pthread_mutex_unlock(&lock);
    return true;
}

static void free_events(const struct end_event_list *list)
{
    for (struct end_event *each = TAILQ_FIRST(list), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        free(each);
    }
}

/* Frees a stream that is closed and has nothing pending, or whose context has ended. A context that
 * has ended took its CUDA events along. */
static void free_if_done(struct polled_stream *stream, bool has_context)
{
    pthread_mutex_lock(&lock);
    bool is_done = !has_context || (stream->is_closed && !stream->pending_count);
    if (is_done)
        table_remove(&streams, identity_of(stream->life, stream->key));
    struct polled_stream *pool =
        is_done && has_context ? ensure_stream(stream->life, POOL_KEY) : NULL;
    if (pool)
        TAILQ_CONCAT(&pool->spare, &stream->spare, link);
    pthread_mutex_unlock(&lock);
    if (!is_done)
        return;
    free_events(&stream->pending);
    free_events(&stream->spare);
    free(stream);
}

/* The caller holds the stream's context. */
static enum end_events poll_events(struct polled_stream *stream)
{
    const struct cuda_context *context = stream->life.context;
    if (context->owner->has_faulted)
        return END_EVENTS_NONE;
    struct saved_context saved = driver_enter(context->handle);
    bool has_completed = poll_one(stream, true);
    for (size_t i = 0; i < MOST_PENDING && poll_one(stream, false); i++)
        has_completed = true;
    free_if_done(stream, true);
    driver_leave(saved);
    return has_completed ? END_EVENTS_COMPLETED : END_EVENTS_PENDING;
}

static enum end_events poll_stream(struct polled_stream *stream)
{
    struct context_life life = stream->life;
    bool is_held = context_hold(life.context);
    enum end_events found = END_EVENTS_PENDING;
    if (context_life_is_over(life)) {
        free_if_done(stream, false);
        found = END_EVENTS_NONE;
    } else if (is_held && !context_was_replaced(life.context, life.context->handle)) {
        found = poll_events(stream);
    }
    if (is_held)
        context_release(life.context);
    return found;
}

enum end_events end_events_poll(void)
{
    VECTOR(struct polled_stream *) due = {0};
    pthread_mutex_lock(&lock);
    size_t cursor = 0;
    for (struct polled_stream *each; (each = table_next(&streams, &cursor));)
        if (each->pending_count || each->is_closed || context_life_is_over(each->life))
            vector_push(&due, each);
    pthread_mutex_unlock(&lock);

    enum end_events found = END_EVENTS_NONE;
    VECTOR_EACH (each, &due) {
        enum end_events own = poll_stream(*each);
        found = own > found ? own : found;
    }
    vector_free(&due);
    return found;
}
