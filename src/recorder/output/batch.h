/* A stretch of the log on its way from records to the echo and to a gzip member. */
#ifndef CUSCRIBE_BATCH_H
#define CUSCRIBE_BATCH_H

#include "log/write/pack.h"
#include "render.h"

/* Less text than this compresses poorly as a gzip member, so it is held until more comes. */
enum { SMALLEST_MEMBER = 32 * 1024 };

/* TEXT_PER_BATCH is large enough to compress well, and small enough to stay in a core's cache. */
enum { TEXT_PER_BATCH = 512 * 1024 };

/* A zeroed struct is ready for batch_reset(). */
struct batch {
    struct buffer records;
    struct buffer launch_ids;
    size_t last_launch_id;
    /* Notes and joined lines, which are already text, and go between the records' lines. */
    struct texts ready;
    size_t expected_text;
    uint64_t record_calls;
    /* The batch is empty, and running it only maps the memory that a full one needs. */
    bool is_warm_up;
};

/* A batch is rendered once for each of these. The application waits only for its echo, so on few
 * cores the log can come later. */
enum product { PRODUCT_ECHO, PRODUCT_LOG, PRODUCTS };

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

/* The id `launch` is copied, as the launch may be retired before the batch is run. */
void batch_add(struct batch *batch, const struct calls *calls, const uint64_t *payload,
               const char *launch);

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
