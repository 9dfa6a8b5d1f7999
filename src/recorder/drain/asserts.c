#include "asserts.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "recorder/output/caller_notes.h"

/* FILE:LINE: FUNCTION: block: [X,Y,Z], thread: [X,Y,Z] Assertion `TEXT` failed. */
#define BEFORE_BLOCK ": block: ["
#define ENDING "` failed.\n"

struct failed_assert {
    const char *file;
    unsigned long line;
    const char *function;
    uint32_t block[3];
    uint32_t thread[3];
    const char *text;
};

/* Cuts the message, which has lost its ENDING, into its parts. */
static bool parse(char *message, struct failed_assert *failure)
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

static bool has_thread(const struct launch *launch, const struct failed_assert *failure)
{
    for (int axis = 0; axis < 3 && launch->shape.grid[0]; axis++) /* Else it is not known. */
        if (failure->block[axis] >= launch->shape.grid[axis] ||
            failure->thread[axis] >= launch->shape.block[axis])
            return false;
    return true;
}

static bool has_code(struct asserts *asserts, const struct launch *launch,
                     const struct failed_assert *failure, enum assert_fit least)
{
    return least == FIT_CANNOT_ASSERT || !launch->kernel ||
           assert_code_fit(&asserts->code, launch->shape.kernel, launch->kernel->symbol,
                           failure->file, failure->text) >= least;
}

/* A grid that a kernel launches from the device has a shape of its own. */
static bool can_have_thread(struct asserts *asserts, const struct launch *launch,
                            const struct failed_assert *failure)
{
    return has_thread(launch, failure) ||
           (launch->kernel && assert_code_launches_grids(&asserts->code, launch->shape.kernel,
                                                         failure->file, failure->text));
}

static bool may_have_run_code(const struct submission *submission)
{
    return submission->state == SUBMISSION_OPEN && submission->operation == OPERATION_KERNEL;
}

static struct author find_among(struct asserts *asserts, const struct failed_assert *failure,
                                enum assert_fit least)
{
    const struct suspects *suspects = &asserts->suspects;
    struct author author = {0};
    struct submission **list = (struct submission **)suspects->submissions.data;
    for (size_t i = 0; i < suspects->submissions.size / sizeof(void *); i++) {
        /* The kept ones come first, and their state has changed since they were chosen. */
        if (i >= asserts->kept.size / sizeof(void *) && !may_have_run_code(list[i]))
            continue;
        if (list[i]->nodes && list[i]->nodes->layout.is_opaque) /* It can hold any kernel. */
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

/* The driver does not name the kernel. It is the one in flight that has such a thread; of several,
 * the one whose code has this assert, or else any assert, as the strings can be made at run time.
 * The function's name in the message proves nothing: a device function can share a kernel's. */
static struct author find_author(struct asserts *asserts, const struct failed_assert *failure)
{
    for (enum assert_fit least = FIT_THIS_ASSERT;; least--) {
        struct author author = find_among(asserts, failure, least);
        if (author.count || least == FIT_CANNOT_ASSERT)
            return author;
    }
}

static void note_author(struct asserts *asserts, struct output *output, const struct author *author,
                        const struct buffer *id)
{
    uint64_t hash = table_hash(id->data, id->size, 0);
    if (author->count != 1 || hash == asserts->last_author)
        return;
    asserts->last_author = hash;
    struct launch launch = submission_peek(author->submission, author->index);
    note_caller(output, &launch);
}

static void note_failure(struct asserts *asserts, struct sink *sink,
                         const struct failed_assert *failure)
{
    if (!asserts->knows_suspects) {
        buffer_clear(&asserts->suspects.submissions);
        buffer_append(&asserts->suspects.submissions, asserts->kept.data, asserts->kept.size);
        suspects_list(sink->ledger, NULL, &asserts->suspects);
    }
    asserts->knows_suspects = true;
    struct author author = find_author(asserts, failure);
    struct buffer id = {0};
    author_spell(&author, &id);

    struct buffer *note = output_note(sink->output, NOTE_ASSERT);
    log_note_text(note, KEY_ID, id.size ? buffer_string(&id) : launch_id(NULL));
    log_note_triple(note, KEY_BLOCK, failure->block);
    log_note_triple(note, KEY_THREAD, failure->thread);
    log_note_text(note, KEY_FILE, failure->file);
    log_note_number(note, KEY_LINE, failure->line);
    log_note_text(note, KEY_FUNCTION, failure->function);
    log_note_text(note, KEY_TEXT, failure->text);
    log_note_end(note);
    note_author(asserts, sink->output, &author, &id);
    ledger_count(sink->ledger, INCIDENT_ASSERT);
    buffer_free(&id);
}

static void drop_kept(struct asserts *asserts)
{
    for (size_t i = 0; i < asserts->kept.size / sizeof(void *); i++)
        submission_release(((struct submission **)asserts->kept.data)[i]);
    buffer_clear(&asserts->kept);
    asserts->knows_suspects = false;
}

void asserts_forget_context(struct asserts *asserts, const struct context *context)
{
    if (asserts->kept_context == context->id)
        drop_kept(asserts);
}

void asserts_keep_suspects(struct asserts *asserts, const struct ledger *ledger,
                           const struct context *context)
{
    struct suspects suspects = {0};
    asserts->kept_context = context->id;
    suspects_list(ledger, context, &suspects);
    struct submission **list = (struct submission **)suspects.submissions.data;
    bool is_whole = !suspects.submissions.failed;
    for (size_t i = 0; is_whole && i < suspects.submissions.size / sizeof(void *); i++) {
        if (!may_have_run_code(list[i]))
            continue;
        struct submission *copy =
            buffer_reserve(&asserts->kept, sizeof(void *)) ? submission_hold(list[i]) : NULL;
        if ((is_whole = copy))
            buffer_append(&asserts->kept, &copy, sizeof(void *));
    }
    if (!is_whole) /* Some of the suspects would look like all of them. */
        drop_kept(asserts);
    buffer_free(&suspects.submissions);
}

void asserts_add_text(struct asserts *asserts, struct sink *sink, const char *text, size_t size)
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
    struct failed_assert failure;
    if (parse(message->data, &failure))
        note_failure(asserts, sink, &failure);
    buffer_clear(message);
}
