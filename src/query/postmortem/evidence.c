#include "evidence.h"

enum { FIRST_CAPACITY = 32, MOST_ASSERTS = 256, MOST_REFUSALS = 64 };

/* The memory of all lists together. It holds 190 streams that are as full as the recorder lists
 * them, and all the arguments that the recorder has room for in a crash. */
enum { SUSPECT_BYTES = 12 << 20, ARGUMENT_BYTES = 24 << 20, REFUSED_ARGUMENT_BYTES = 1 << 20 };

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
    static const enum log_key keys[] = {KEY_NAME,  KEY_GRID,    KEY_BLOCK,    KEY_OP,
                                        KEY_NODES, KEY_RUNNING, KEY_TRANSFERS};
    uint64_t key = span_hash(work->kernel, 0);
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        key = span_hash(work_field(work, keys[i]), key);
    return key;
}

static const struct work *intern_work(struct query *query, struct store *store, struct span kernel,
                                      struct span fields)
{
    uint64_t key = span_hash(fields, span_hash(kernel, 0));
    struct work *work = store_item(query, store, key, sizeof *work);
    if (work && !work->fields.data) {
        work->kernel = store_copy(query, store, kernel);
        work->fields = store_copy(query, store, fields);
        work->kind = work_kind_of(&(struct log_entry){.text = work->fields});
        work->arguments = template_arguments(work_field(work, KEY_NAME));
        work->row_key = row_key_of(work);
    }
    return work;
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
    struct suspect *items = query_grow(query, suspects->items, suspects->count * sizeof *items,
                                       capacity * sizeof *items);
    if (!items)
        return false;
    suspects->items = items;
    suspects->capacity = capacity;
    return true;
}

struct suspect *suspects_add(struct query *query, struct suspects *suspects,
                             const struct log_entry *inflight)
{
    split_fields(inflight->text, &query->key, &query->value);
    struct span kernel = inflight->id.kernel.size ? inflight->id.kernel : span_of("?");
    struct suspect added = {
        intern_work(query, &suspects->shared, kernel, query_span(query, &query->key)),
        store_intern(query, &suspects->shared, query_span(query, &query->value)),
        .number = inflight->id.number};
    if (query->error || !make_room(query, suspects))
        return NULL;
    suspects->items[suspects->count] = added;
    return &suspects->items[suspects->count++];
}

const struct argument_list *suspect_arguments(const struct suspect *suspect)
{
    struct log_id id = suspect_id(suspect);
    return suspect->work->kind == WORK_REPLAY ? suspect->arguments
                                              : arguments_find(suspect->arguments, &id);
}

static void clear_list(struct query *query, struct inflight_list *list)
{
    store_clear(query, &list->arguments);
    store_clear(query, &list->launches.shared);
    query_release(query, list->launches.items);
    *list = (struct inflight_list){0};
}

static void add_suspect(struct query *query, struct evidence *evidence, struct inflight_list *list,
                        const struct log_entry *note)
{
    size_t of_suspects = 0, of_other_arguments = 0;
    for (size_t cause = 0; cause < INFLIGHT_CAUSES; cause++) {
        const struct inflight_list *each = &evidence->lists[cause];
        of_suspects += each->launches.count * sizeof(struct suspect) + each->launches.shared.bytes;
        of_other_arguments += each == list ? 0 : each->arguments.bytes;
    }
    if (!list->launches.count)
        list->microseconds = note->microseconds;
    struct suspect *added =
        of_suspects < SUSPECT_BYTES ? suspects_add(query, &list->launches, note) : NULL;
    list->unlisted += !added;
    if (added && of_other_arguments < ARGUMENT_BYTES)
        evidence->argument_reader = (struct argument_reader){
            &added->arguments, &list->arguments, .room = ARGUMENT_BYTES - of_other_arguments};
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
    } else {
        add_suspect(query, evidence, list, note);
    }
}

static void add_refusal(struct evidence *evidence)
{
    struct argument_list **tail = &evidence->refused;
    size_t count = 0;
    for (; *tail; count++)
        tail = &(*tail)->next;
    if (count < MOST_REFUSALS)
        evidence->argument_reader = (struct argument_reader){tail, &evidence->refused_arguments,
                                                             .room = REFUSED_ARGUMENT_BYTES};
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
    arguments_read(query, &evidence->argument_reader, &note->entry);
    if (type == NOTE_LAUNCH_FAILED)
        add_refusal(evidence);
    else if (type == NOTE_MEMORY && !evidence->memory)
        evidence->memory = query_keep(query, note);
    else if (type == NOTE_INFLIGHT || type == NOTE_LEFT_OUT)
        add_to_list(query, evidence, &note->entry);
    else if (type == NOTE_ERROR)
        add_error(evidence);
    else if (type == NOTE_ASSERT)
        add_assert(query, evidence, note);
    else if (type == NOTE_DUMPED && !evidence->dumped)
        evidence->dumped = query_keep(query, note);
    else if (type == NOTE_BAD_STRING && !evidence->bad_string)
        evidence->bad_string = query_keep(query, note);
    else if (type == NOTE_BAD_ADDRESS || type == NOTE_INSTRUCTION || type == NOTE_SITE)
        fault_notes_add(query, &evidence->fault, note);
    evidence->has_history |= type == NOTE_BEFORE;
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
