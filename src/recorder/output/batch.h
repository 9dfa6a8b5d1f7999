/* A stretch of the log on its way from records to the echo and to a gzip member. */
#ifndef CUSCRIBE_BATCH_H
#define CUSCRIBE_BATCH_H

#include "log/write/pack.h"
#include "render.h"

/* Less text than this compresses poorly as a gzip member, so it is held until more comes. */
enum { SMALLEST_MEMBER = 32 * 1024 };

/* TEXT_PER_BATCH is large enough to compress well, and small enough to stay in a core's cache. */
enum { TEXT_PER_BATCH = 512 * 1024 };

/* A batch is rendered once for each of these. The application waits only for its echo, so on few
 * cores the log can come later. */
enum product { PRODUCT_ECHO, PRODUCT_LOG, PRODUCTS };

/* One record in `batch.records`, followed by its payload. */
struct batch_entry {
    struct calls calls;
    uint32_t launch_id;
    uint32_t before[PRODUCTS]; /* The sizes of the `ready` texts when the record was added. */
};

/* A zeroed struct is ready for batch_reset(). */
struct batch {
    struct buffer records;
    struct buffer launch_ids;
    size_t last_launch_id;
    const char *launch; /* The address from which that id was copied, or NULL. */
    /* Notes and joined lines, which are already text, and go between the records' lines. */
    struct texts ready;
    size_t expected_text;
    uint64_t record_calls;
    /* The batch is empty, and running it only maps the memory that a full one needs. */
    bool is_warm_up;
};

/* One product of a batch. A zeroed struct is ready for use. */
struct batch_result {
    struct texts texts;
    bool is_packed;
    struct log_member member;
};

/* What one thread reuses from batch to batch. A zeroed struct is ready for use. */
struct batch_tools {
    struct renderer renderer;
    struct buffer text;
    struct log_packer *packer;
};

void batch_reset(struct batch *batch, enum echo_mode echo_mode);
void batch_free(struct batch *batch);

/* Allocates the memory of an empty batch that is likely to hold about `size` bytes. */
void batch_reserve(struct batch *batch, size_t size);

/* The slow path of batch_add(). */
void batch_set_launch(struct batch *batch, const char *launch);

/* Call before batch_add() if a launch may have been retired, whose id's address can be reused. */
static inline void batch_forget_launch(struct batch *batch)
{
    batch->launch = NULL;
}

/* The id `launch` is copied, as the launch may be retired before the batch is run. This is inline
 * since the one thread that adds every record limits a flood. */
__attribute__((always_inline)) static inline void batch_add(struct batch *batch,
                                                            const struct calls *calls,
                                                            const uint64_t *payload,
                                                            const char *launch)
{
    enum { TAG_ESTIMATE = 32, PREFETCH_DISTANCE = 1024 };
    if (launch != batch->launch)
        batch_set_launch(batch, launch);
    size_t count = (size_t)__builtin_popcount(calls->lanes);
    size_t size = calls_payload_size(calls);
    size_t id_size = batch->launch_ids.size - batch->last_launch_id;
    struct batch_entry head = {*calls,
                               (uint32_t)batch->last_launch_id,
                               {[PRODUCT_ECHO] = (uint32_t)batch->ready.echo.size,
                                [PRODUCT_LOG] = (uint32_t)batch->ready.log.size}};
    batch->record_calls += count;
    batch->expected_text +=
        count * (TAG_ESTIMATE + id_size + calls->site->traits->output_estimate) + size;

    struct batch_entry *entry =
        (struct batch_entry *)buffer_reserve(&batch->records, sizeof *entry + size);
    if (!entry)
        return;
    /* These cache lines were last read by a worker's core, and are slow to come back. */
    __builtin_prefetch((char *)entry + PREFETCH_DISTANCE, 1);
    batch->records.size += sizeof *entry + size;
    *entry = head;
    span_copy((char *)(entry + 1), (struct span){(const char *)payload, size});
}

bool batch_is_empty(const struct batch *batch);

static inline bool batch_is_full(const struct batch *batch)
{
    return batch->expected_text + batch->ready.log.size + batch->ready.echo.size >= TEXT_PER_BATCH;
}

/* The bytes that the batch holds. */
size_t batch_size(const struct batch *batch);

/* Fills in `result`: its `texts.echo`, or else its `texts.log`, whose `failed` tells that memory
 * ran out. If there is enough text for the log, it goes to `member` and `is_packed` is set. Two
 * threads may make the two products of one batch at once. */
void batch_run(struct batch *batch, enum product product, struct batch_tools *tools,
               struct batch_result *result);

void batch_result_free(struct batch_result *result);
void batch_tools_free(struct batch_tools *tools);

#endif
