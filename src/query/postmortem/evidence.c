#include "evidence.h"

#include <inttypes.h>

#include "callers.h"

enum { FIRST_CAPACITY = 32, MOST_ASSERTS = 256, MOST_REFUSALS = 64 };

static const enum log_note annotation_notes[ANNOTATION_KINDS] = {
    [ANNOTATION_CALLER] = NOTE_CALLER,
};

/* `signature` ends in `NAME<ARGUMENTS>(PARAMETERS)`. It is read backwards, since the return type
 * before NAME can hold brackets too. */
static struct span template_arguments(struct span signature)
{
    size_t end = 0;
    int parentheses = 0, angles = 0;
    for (size_t at = signature.size; at--;) {
        char c = signature.data[at];
        parentheses += (c == ')') - (c == '(');
        if (parentheses || c == '(')
            continue;
        if (!end && c != '>')
            break;
        end = end ? end : at + 1;
        if (!(angles += (c == '>') - (c == '<')))
            return (struct span){signature.data + at, end - at};
    }
    return span_of("");
}

static uint64_t row_key_of(const struct work *work)
{
    static const enum log_key keys[] = {KEY_NAME, KEY_GRID,  KEY_BLOCK,
                                        KEY_OP,   KEY_NODES, KEY_RUNNING};
    uint64_t key = span_hash(work->kernel, 0);
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        key = span_hash(work_field(work, keys[i]), key);
    return key;
}

/* The function's address seeds the hash, to keep the key apart from those of other kinds
 * of item. */
static const struct work *intern_work(struct query *query, struct span kernel, struct span fields)
{
    uint64_t key = span_hash(fields, span_hash(kernel, (uintptr_t)intern_work));
    struct work *work = query_item(query, key, sizeof *work);
    if (work && !work->fields.data) {
        work->kernel = query_format(query, "%.*s", SPAN_ARGS(kernel));
        work->fields = query_format(query, "%.*s", SPAN_ARGS(fields));
        work->kind = work_kind_of(&(struct log_entry){.text = work->fields});
        work->arguments = template_arguments(work_field(work, KEY_NAME));
        work->row_key = row_key_of(work);
    }
    return work;
}

static const struct span *intern_stream(struct query *query, struct span fields)
{
    uint64_t key = span_hash(fields, (uintptr_t)intern_stream);
    struct span *stream = query_item(query, key, sizeof *stream);
    if (stream && !stream->data)
        *stream = query_format(query, "%.*s", SPAN_ARGS(fields));
    return stream;
}

static void split_fields(struct span fields, struct buffer *of_work, struct buffer *of_stream)
{
    buffer_clear(of_work);
    buffer_clear(of_stream);
    for (struct span rest = fields, key, value; log_take_field(&rest, &key, &value);
         fields = rest) {
        bool is_of_stream = span_equal(key, log_keys[KEY_DEVICE].name) ||
                            span_equal(key, log_keys[KEY_STREAM].name);
        if (!span_equal(key, log_keys[KEY_ID].name))
            buffer_append(is_of_stream ? of_stream : of_work, fields.data, fields.size - rest.size);
    }
}

static bool make_room(struct query *query, struct suspects *suspects)
{
    if (suspects->count < suspects->capacity)
        return true;
    size_t capacity = suspects->capacity ? 2 * suspects->capacity : FIRST_CAPACITY;
    struct suspect *items = query_alloc(query, capacity * sizeof *items);
    if (!items)
        return false;
    if (suspects->count)
        memcpy(items, suspects->items, suspects->count * sizeof *items);
    query_release(query, suspects->items);
    *suspects = (struct suspects){items, suspects->count, capacity};
    return true;
}

void suspects_add(struct query *query, struct suspects *suspects, const struct log_entry *inflight)
{
    split_fields(inflight->text, &query->key, &query->value);
    struct span kernel = inflight->id.kernel.size ? inflight->id.kernel : span_of("?");
    struct suspect added = {intern_work(query, kernel, query_span(query, &query->key)),
                            intern_stream(query, query_span(query, &query->value)),
                            .number = inflight->id.number};
    if (added.work && added.stream && make_room(query, suspects))
        suspects->items[suspects->count++] = added;
}

const struct argument_list *suspect_arguments(const struct suspect *suspect)
{
    struct log_id id = suspect_id(suspect);
    return suspect->work->kind == WORK_REPLAY ? suspect->arguments
                                              : arguments_find(suspect->arguments, &id);
}

static void clear_list(struct query *query, struct inflight_list *list)
{
    for (size_t i = 0; i < list->launches.count; i++)
        arguments_release(query, list->launches.items[i].arguments);
    struct suspects emptied = {list->launches.items, .capacity = list->launches.capacity};
    *list = (struct inflight_list){.launches = emptied};
}

/* `note` is an `inflight` or a `left-out` note. Any other notes may lie between those of a list. */
static void add_to_list(struct query *query, struct evidence *evidence,
                        const struct log_entry *note)
{
    enum inflight_cause cause = inflight_cause_of(note);
    struct inflight_list *list = &evidence->lists[cause];
    if (list->has_ended && cause == INFLIGHT_ERROR)
        return;
    if (list->has_ended && cause != INFLIGHT_DIED)
        clear_list(query, list);
    if (evidence->decisive != INFLIGHT_ERROR)
        evidence->decisive = cause;

    list->has_ended = list->has_counts = note->note == NOTE_LEFT_OUT;
    if (note->note == NOTE_LEFT_OUT) {
        list->listed += log_field_number(note, KEY_LISTED);
        list->queued += log_field_number(note, KEY_QUEUED);
        list->unlisted += log_field_number(note, KEY_UNLISTED);
        return;
    }
    if (!list->launches.count)
        list->microseconds = note->microseconds;
    size_t index = list->launches.count;
    suspects_add(query, &list->launches, note);
    if (index < list->launches.count)
        evidence->argument_reader.tail = &list->launches.items[index].arguments;
}

static void add_refusal(struct evidence *evidence)
{
    struct argument_list **tail = &evidence->refused;
    size_t count = 0;
    for (; *tail; count++)
        tail = &(*tail)->next;
    evidence->argument_reader.tail = count < MOST_REFUSALS ? tail : NULL;
}

/* An error with nothing in flight has no list, and must not be given that of the next error. */
static void add_error(struct evidence *evidence)
{
    if (evidence->decisive == INFLIGHT_ERROR)
        evidence->lists[INFLIGHT_ERROR].has_ended = true;
    evidence->decisive = INFLIGHT_ERROR;
}

bool inflight_is_exhaustive(const struct inflight_list *list)
{
    return list->has_counts && list->launches.count == list->listed && !list->unlisted;
}

static uint64_t annotations_key(const struct log_process *process, const struct log_id *id)
{
    uint64_t parts[] = {(uintptr_t)annotations_key, process->place, id->number};
    return span_hash(id->kernel, table_hash(parts, sizeof parts, 0));
}

/* Attaches `note` to the launch that its `id` names. The id decides, and not the note before it,
 * since a replay's `inflight` note is followed by notes about each of the graph's nodes. */
static void annotate(struct query *query, const struct log_record *note)
{
    for (size_t kind = 0; kind < ANNOTATION_KINDS; kind++) {
        if (note->entry.note != annotation_notes[kind])
            continue;
        struct annotations *annotations =
            query_item(query, annotations_key(note->process, &note->entry.id), sizeof *annotations);
        if (annotations)
            query_replace(query, &annotations->notes[kind], note);
    }
}

const struct annotations *annotations_of(struct query *query, const struct log_process *process,
                                         const struct log_id *id)
{
    static const struct annotations none;
    const struct annotations *found = table_get(&query->items, annotations_key(process, id));
    return found ? found : &none;
}

/* The `before` notes of one launch, by their `ahead` less one. */
struct predecessors {
    struct kept *notes[LOG_MOST_BEFORE];
    struct argument_list *arguments[LOG_MOST_BEFORE];
};

static uint64_t predecessors_key(const struct log_process *process, struct span id)
{
    return span_hash(id, (uintptr_t)predecessors_key + process->place);
}

static void add_predecessor(struct query *query, struct evidence *evidence,
                            const struct log_record *note)
{
    uint64_t index = log_field_number(&note->entry, KEY_AHEAD) - 1;
    uint64_t key = predecessors_key(note->process, log_field(&note->entry, KEY_OF));
    struct predecessors *found =
        index < LOG_MOST_BEFORE ? query_item(query, key, sizeof *found) : NULL;
    /* A new list replaces all of an earlier one. */
    for (size_t i = index; found && i < LOG_MOST_BEFORE; i++) {
        query_replace(query, &found->notes[i], i == index ? note : NULL);
        arguments_release(query, found->arguments[i]);
        found->arguments[i] = NULL;
    }
    evidence->argument_reader =
        (struct argument_reader){.tail = found ? &found->arguments[index] : NULL};
}

void evidence_list_before(struct query *query, const struct log_process *process,
                          const struct suspect *subject, struct suspects *before)
{
    struct span text = query_format(query, "%s%.*s#%" PRIu64,
                                    subject->work->kind == WORK_REPLAY ? LOG_REPLAY_PREFIX : "",
                                    SPAN_ARGS(subject->work->kernel), subject->number);
    const struct predecessors *found = table_get(&query->items, predecessors_key(process, text));
    for (size_t i = LOG_MOST_BEFORE; found && i--;) {
        size_t index = before->count;
        if (found->notes[i])
            suspects_add(query, before, &found->notes[i]->entry);
        if (index < before->count)
            before->items[index].arguments = found->arguments[i];
    }
}

static uint64_t assert_key(const struct log_record *note)
{
    static const enum log_key fields[] = {KEY_ID, KEY_FILE, KEY_LINE, KEY_TEXT};
    uint64_t key = note->process->place;
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        key = span_hash(log_field(&note->entry, fields[i]), key);
    return key;
}

struct failed_assert *evidence_find_assert(struct query *query, const struct log_record *note)
{
    return table_get(&query->items, assert_key(note));
}

struct log_entry assert_thread(const struct log_entry *note)
{
    struct log_entry line = {0};
    line.has_block = log_parse_triple(log_field(note, KEY_BLOCK), line.block);
    line.has_thread = log_parse_triple(log_field(note, KEY_THREAD), line.thread);
    return line;
}

static void add_assert(struct query *query, struct evidence *evidence,
                       const struct log_record *note)
{
    struct failed_assert *failed = evidence_find_assert(query, note);
    if (!failed && evidence->assert_count < MOST_ASSERTS &&
        (failed = query_item(query, assert_key(note), sizeof *failed))) {
        failed->note = query_keep(query, note);
        QUEUE_APPEND(&evidence->asserts, failed);
        evidence->assert_count++;
    }
    struct log_entry thread = assert_thread(&note->entry);
    if (failed)
        repeats_add(&failed->repeats, &thread);
    else
        evidence->asserts_left_out++;
}

void evidence_add(struct query *query, struct evidence *evidence, const struct incident *incident,
                  const struct log_record *note)
{
    enum log_note type = note->entry.note;
    /* Arguments belong to the last launch that was noted, which these notes may move or free. */
    if (type == NOTE_INFLIGHT || type == NOTE_LEFT_OUT || type == NOTE_RESUMED)
        evidence->argument_reader = (struct argument_reader){0};
    if (type == NOTE_ARGUMENTS || type == NOTE_ARGUMENT || type == NOTE_POINTER)
        arguments_read(query, &evidence->argument_reader, &note->entry);
    else if (type == NOTE_LAUNCH_FAILED)
        add_refusal(evidence);
    else if (type == NOTE_MEMORY && !evidence->memory)
        evidence->memory = query_keep(query, note);
    else if (type == NOTE_INFLIGHT || type == NOTE_LEFT_OUT)
        add_to_list(query, evidence, &note->entry);
    else if (type == NOTE_ERROR)
        add_error(evidence);
    else if (type == NOTE_ASSERT)
        add_assert(query, evidence, note);
    else if (type == NOTE_BEFORE)
        add_predecessor(query, evidence, note);
    else if (type == NOTE_DUMPED && !evidence->dumped)
        evidence->dumped = query_keep(query, note);
    else if (type == NOTE_FRAME)
        callers_add_frame(query, note);
    else if (type == NOTE_BAD_STRING && !evidence->bad_string)
        evidence->bad_string = query_keep(query, note);
    else if (type == NOTE_BAD_ADDRESS || type == NOTE_INSTRUCTION || type == NOTE_SITE)
        fault_notes_add(query, &evidence->fault, note);
    else
        annotate(query, note);
    evidence->has_callers |= type == NOTE_CALLER;
    if (!incident->is_waiting)
        clear_list(query, &evidence->lists[INFLIGHT_WAITING]);
}

void evidence_apply_filter(struct query *query, struct evidence *evidence)
{
    struct matcher matcher = {0};
    matcher_set(&matcher, &query->filter.tags);

    struct suspects *launches = &evidence->lists[evidence->decisive].launches;
    size_t kept = 0;
    for (size_t i = 0; i < launches->count; i++) {
        struct log_entry note = {.note = NOTE_INFLIGHT, .id = suspect_id(&launches->items[i])};
        if (matcher_passes(&matcher, &note))
            launches->items[kept++] = launches->items[i];
    }
    launches->count = kept;

    struct failed_assert *next = STAILQ_FIRST(&evidence->asserts);
    STAILQ_INIT(&evidence->asserts);
    for (struct failed_assert *failed; (failed = next);) {
        next = STAILQ_NEXT(failed, link);
        if (matcher_passes(&matcher, &failed->note->entry))
            QUEUE_APPEND(&evidence->asserts, failed);
        else
            evidence->assert_count--;
    }
    matcher_free(&matcher);
}
