/* Turns the driver's messages about failed device asserts into notes. */
#ifndef CUSCRIBE_ASSERTS_H
#define CUSCRIBE_ASSERTS_H

#include "code_store.h"
#include "recorder/ledger/suspects.h"
#include "sink.h"

/* A zeroed struct is ready for use. */
struct assert_tracker {
    bool knows_suspects;        /* `suspects` is up to date; see pipeline_launches_changed(). */
    submission_vector suspects; /* `kept`, and the kernels in flight that may have started. */
    /* The suspects of faulted contexts, each held with submission_hold(). */
    submission_vector kept;
    uint32_t kept_context; /* The id of the last context whose suspects were kept. */
    struct buffer message;
    struct code_store code;
    uint64_t last_author; /* A hash of the id of the last launch whose facts were noted. */
};

/* Keeps the suspects of a faulted context; call it before they are retired. A launch call can
 * return the error long before a wait makes the driver print the asserts. */
void asserts_keep_suspects(struct assert_tracker *asserts, const struct ledger *ledger,
                           const struct context *context);

void asserts_forget_context(struct assert_tracker *asserts, const struct context *context);

/* Takes what libcuda printed to stderr, in pieces of any size. */
void asserts_add_text(struct assert_tracker *asserts, struct sink *sink, const char *text,
                      size_t size);

#endif
