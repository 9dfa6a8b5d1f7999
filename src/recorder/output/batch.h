/* A stretch of the log on its way from records to a gzip member. */
#ifndef CUSCRIBE_BATCH_H
#define CUSCRIBE_BATCH_H

#include "log/write/pack.h"
#include "render.h"

/* Less text than this makes a poor member, and waits for more. */
enum { SMALLEST_MEMBER = 32 * 1024 };

/* A zeroed struct is ready for batch_reset(). */
struct batch {
    struct buffer records;
    struct buffer launch_ids;
    size_t last_launch_id;
    struct texts ready; /* Notes and joined lines, rendered already; they go between the records. */
    size_t expected_text;
    uint64_t record_calls;
    bool is_rehearsal; /* It is empty, and running it maps the memory that a full one needs. */

    struct texts result;
    bool is_packed;
    struct log_member member;
};

/* One thread's tools. A zeroed struct is ready for use. */
struct batch_tools {
    struct renderer renderer;
    struct buffer text;
    struct log_packer *packer;
};

void batch_reset(struct batch *batch, enum echo_mode echo_mode);
void batch_free(struct batch *batch);

/* For an empty batch that is likely to be filled. */
void batch_make_room(struct batch *batch);

/* For the calls added next. It is copied, as the launch may be retired before the batch is run. */
void batch_set_launch(struct batch *batch, const char *launch);
void batch_add(struct batch *batch, const struct calls *calls, const uint64_t *payload);

bool batch_is_empty(const struct batch *batch);
bool batch_is_full(const struct batch *batch);

/* Fills in `result`. If there is enough text for the log, it goes to `member` and `is_packed` is
 * set. `result.log.failed` tells that memory ran out. */
void batch_run(struct batch *batch, struct batch_tools *tools);

void batch_tools_free(struct batch_tools *tools);

#endif
