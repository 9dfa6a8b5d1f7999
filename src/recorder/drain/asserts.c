#include "asserts.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "recorder/output/fact_notes.h"
#include "recorder/output/launch_notes.h"

/* FILE:LINE: FUNCTION: block: [X,Y,Z], thread: [X,Y,Z] Assertion `TEXT` failed. */
#define BEFORE_BLOCK ": block: ["
#define ENDING "` failed.\n"

struct assert_message {
    const char *file;
    unsigned long line;
    const char *function;
    uint32_t block[3];
    uint32_t thread[3];
    const char *text;
};

/* Splits `message`, without its ENDING, into its parts, in place. */
static bool parse(char *message, struct assert_message *failure)
{
    char *indices = strstr(message, BEFORE_BLOCK);
    int length = 0;
    uint32_t *b = failure->block;
    uint32_t *t = failure->thread;
    // NOLINTNEXTLINE(cert-err34-c): `length` stays 0 unless all of it matched.
    if (!indices ||
        sscanf(indices, BEFORE_BLOCK "%u,%u,%u], thread: [%u,%u,%u] Assertion `%n", b, b + 1, b + 2,
               t, t + 1, t + 2, &length) != 6 ||
        !length)
        return false;
    failure->text = indices + length;
    *indices = '\0';

    char *earlier_line = strrchr(message, '\n');
    failure->file = message = earlier_line ? earlier_line + 1 : message;
    for (char *colon = message; (colon = strchr(colon, ':')); colon++) {
        char *end;
        failure->line = strtoul(colon + 1, &end, 10);
        if (isdigit((unsigned char)colon[1]) && end[0] == ':' && end[1] == ' ') {
            *colon = '\0';
            failure->function = end + 2;
            return true;
        }
    }
    return false;
}

static bool has_thread(const struct launch *launch, const struct assert_message *failure)
{
    /* A grid of 0 means an unknown shape. */
    for (int axis = 0; axis < 3 && launch->shape.grid[0]; axis++)
        if (failure->block[axis] >= launch->shape.grid[axis] ||
            failure->thread[axis] >= launch->shape.block[axis])
            return false;
    return true;
}

static bool has_code(struct assert_tracker *asserts, const struct launch *launch,
                     const struct assert_message *failure, enum assert_fit least)
{
    return least == FIT_CANNOT_ASSERT || !launch->kernel ||
           code_store_fit_assert(&asserts->code, launch->shape.kernel, launch->kernel->symbol,
                                 failure->file, failure->text) >= least;
}

/* Whether the failing block and thread can belong to the launch. They can also belong to a grid of
 * any shape that its kernel launches from the device. */
static bool can_have_thread(struct assert_tracker *asserts, const struct launch *launch,
                            const struct assert_message *failure)
{
    return has_thread(launch, failure) ||
           (launch->kernel && code_store_launches_grids(&asserts->code, launch->shape.kernel,
                                                        failure->file, failure->text));
}

/* Appends the submissions of `context`, or with NULL of all contexts, whose kernels may have
 * started. */
static void list_started(const struct ledger *ledger, const struct context *context,
                         submission_vector *started)
{
    struct suspect_set suspects = {0};
    suspects_list(ledger, context, &suspects);
    VECTOR_EACH (each, &suspects.submissions)
        if ((*each)->state == SUBMISSION_OPEN && (*each)->operation == OPERATION_KERNEL)
            vector_push(started, *each);
    started->failed |= suspects.submissions.failed;
    vector_free(&suspects.submissions);
}

static struct author find_among(struct assert_tracker *asserts,
                                const struct assert_message *failure, enum assert_fit least)
{
    struct author author = {0};
    struct submission **list = asserts->suspects.items;
    for (size_t i = 0; i < asserts->suspects.count; i++) {
        /* An opaque graph can run any kernel. */
        if (list[i]->nodes && list[i]->nodes->layout.is_opaque)
            return (struct author){.count = 2};
        for (size_t node = 0; node < submission_size(list[i]); node++) {
            struct launch launch = submission_peek(list[i], node);
            bool adds_nothing = author.count > 1 && launch.kernel == author.kernel;
            if (adds_nothing || launch.shape.is_disabled ||
                !can_have_thread(asserts, &launch, failure) ||
                !has_code(asserts, &launch, failure, least))
                continue;
            author_add(&author, list[i], node);
            if (!author.kernel)
                return author;
        }
    }
    return author;
}

/*
 * The driver's message does not name the kernel. The candidates are the launches in flight that
 * have the failing thread. Those whose code has this assert are preferred, and then those with any
 * assert, as its strings can be made at run time. The function's name in the message proves
 * nothing: a device function can share a kernel's name.
 */
static struct author find_author(struct assert_tracker *asserts,
                                 const struct assert_message *failure)
{
    for (enum assert_fit least = FIT_THIS_ASSERT;; least--) {
        struct author author = find_among(asserts, failure, least);
        if (author.count || least == FIT_CANNOT_ASSERT)
            return author;
    }
}

static void note_author(struct assert_tracker *asserts, struct sink *sink,
                        const struct author *author, const struct buffer *id)
{
    uint64_t hash = table_hash(id->data, id->size, 0);
    if (author->count != 1 || hash == asserts->last_author)
        return;
    asserts->last_author = hash;
    struct launch launch = submission_peek(author->submission, author->index);
    note_facts(sink->output, &launch);
    note_before(sink->output, sink->ledger, author->submission, author->index);
}

static void note_failure(struct assert_tracker *asserts, struct sink *sink,
                         const struct assert_message *failure)
{
    if (!asserts->knows_suspects) {
        vector_free(&asserts->suspects);
        VECTOR_EACH (each, &asserts->kept)
            vector_push(&asserts->suspects, *each);
        list_started(sink->ledger, NULL, &asserts->suspects);
        if (asserts->suspects.failed) /* Some of the suspects would pass for all of them. */
            vector_free(&asserts->suspects);
    }
    asserts->knows_suspects = true;
    struct author author = find_author(asserts, failure);
    struct buffer id = {0};
    output_note(
        sink->output, NOTE_ASSERT,
        FIELDS(field_text(KEY_ID, author_format_id(&author, &id)),
               field_triple(KEY_BLOCK, failure->block), field_triple(KEY_THREAD, failure->thread),
               field_text(KEY_FILE, failure->file), field_number(KEY_LINE, failure->line),
               field_text(KEY_FUNCTION, failure->function), field_text(KEY_TEXT, failure->text)));
    note_author(asserts, sink, &author, &id);
    ledger_count(sink->ledger, COUNTER_ASSERTS);
    buffer_free(&id);
}

static void drop_kept(struct assert_tracker *asserts)
{
    VECTOR_EACH (each, &asserts->kept)
        submission_release(*each);
    vector_free(&asserts->kept);
    asserts->knows_suspects = false;
}

void asserts_forget_context(struct assert_tracker *asserts, const struct context *context)
{
    if (asserts->kept_context == context->id)
        drop_kept(asserts);
}

void asserts_keep_suspects(struct assert_tracker *asserts, const struct ledger *ledger,
                           const struct context *context)
{
    size_t first_new = asserts->kept.count;
    asserts->kept_context = context->id;
    list_started(ledger, context, &asserts->kept);
    for (size_t i = first_new; i < asserts->kept.count; i++)
        submission_hold(asserts->kept.items[i]);
    if (asserts->kept.failed) /* Some of the suspects would pass for all of them. */
        drop_kept(asserts);
}

void asserts_add_text(struct assert_tracker *asserts, struct sink *sink, const char *text,
                      size_t size)
{
    struct buffer *message = &asserts->message;
    const size_t ending = strlen(ENDING);
    if (message->size > LOG_TEXT_LIMIT)
        buffer_clear(message);
    buffer_append(message, text, size);
    if (message->size < ending ||
        memcmp(message->data + message->size - ending, ENDING, ending) != 0)
        return;
    message->data[message->size - ending] = '\0';
    struct assert_message failure;
    if (parse(message->data, &failure))
        note_failure(asserts, sink, &failure);
    buffer_clear(message);
}
