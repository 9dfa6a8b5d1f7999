#include "argument_notes.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/words.h"

/* The room of a list. A slow but healthy job can have any number of lists of a wait, and under
 * --max-size the arguments must not push the suspects out. */
enum { ROOM_OF_CRASH = 16 << 20, ROOM_OF_WAIT = 256 << 10, ROOM_UNDER_CAP = 8 << 10 };

/* What a note takes besides its id and value, roughly. */
enum { NOTE_OVERHEAD = 128 };

/* Linux maps nothing below this address. */
enum { LOWEST_ADDRESS = 1 << 16 };

struct argument_writer argument_writer_open(struct output *output, const struct ledger *ledger,
                                            const char *why)
{
    size_t room = output->may_drop_notes        ? ROOM_UNDER_CAP
                  : strcmp(why, "waiting") == 0 ? ROOM_OF_WAIT
                                                : ROOM_OF_CRASH;
    return (struct argument_writer){output, ledger, strcmp(why, "exit") == 0 ? 0 : room,
                                    .may_read_maps = strcmp(why, "died") != 0};
}

void argument_writer_close(struct argument_writer *writer)
{
    vector_free(&writer->host);
    table_free(&writer->signatures, signature_free);
    buffer_free(&writer->id);
    buffer_free(&writer->value);
}

/* Only private, readable mappings count: the driver's own are shared or inaccessible. */
static void read_maps(struct argument_writer *writer)
{
    char path[64], *line = NULL;
    size_t capacity = 0;
    snprintf(path, sizeof path, "/proc/%d/maps", writer->output->application);
    FILE *file = fopen(path, "re");
    while (file && getline(&line, &capacity, file) > 0) {
        char *at;
        struct host_mapping mapping = {.start = strtoull(line, &at, 16)};
        mapping.stop = *at == '-' ? strtoull(at + 1, &at, 16) : 0;
        if (strlen(at) > 4 && at[1] == 'r' && at[4] == 'p' && !strstr(at, "/dev/"))
            vector_push(&writer->host, mapping);
    }
    free(line);
    if (file)
        fclose(file);
    writer->may_read_maps = false;
}

static int by_mapping(const void *address, const void *mapping)
{
    const struct host_mapping *own = mapping;
    return (*(const uint64_t *)address >= own->stop) - (*(const uint64_t *)address < own->start);
}

static bool is_host_memory(struct argument_writer *writer, uint64_t address)
{
    if (address < LOWEST_ADDRESS || writer->ledger->allocations.has_gaps)
        return false;
    if (writer->may_read_maps)
        read_maps(writer);
    return writer->host.count && bsearch(&address, writer->host.items, writer->host.count,
                                         sizeof *writer->host.items, by_mapping);
}

/* What an address points to. `memory` is NULL if that is unknown. */
struct pointee {
    const char *memory;
    struct memory_place place;
};

/* Memory that is no longer pinned may well be in ordinary use. */
static bool is_unpinned(struct memory_place place)
{
    return place.state == STATE_FREED &&
           (place.kind == MEMORY_PINNED || place.kind == MEMORY_REGISTERED);
}

static struct pointee find_pointee(struct argument_writer *writer, uint64_t address, uint64_t size,
                                   const struct launch_moment *launch)
{
    static const char *const names[MEMORY_KINDS] = {
        [MEMORY_DEVICE] = "device",       [MEMORY_MANAGED] = "managed",
        [MEMORY_PINNED] = "pinned",       [MEMORY_REGISTERED] = "registered",
        [MEMORY_POOL] = "stream-ordered", [MEMORY_MAPPED] = "mapped",
        [MEMORY_GRAPH] = "graph",         [MEMORY_VARIABLE] = "variable",
        [MEMORY_IMPORTED] = "imported"};
    struct memory_place place =
        allocations_find(&writer->ledger->allocations, address, size, launch);
    if ((!place.size || is_unpinned(place)) && is_host_memory(writer, address))
        return (struct pointee){.memory = "host"};
    return (struct pointee){place.size ? names[place.kind] : NULL, place};
}

/* A pointer just past a live allocation is the end of a range, as C++ passes them, and not wild. */
static struct pointee pointee_of_argument(struct argument_writer *writer, uint64_t address,
                                          const struct launch_moment *launch)
{
    struct pointee pointee = find_pointee(writer, address, 1, launch);
    struct pointee before =
        pointee.place.size || !address ? pointee : find_pointee(writer, address - 1, 1, launch);
    return before.place.size && before.place.state == STATE_LIVE ? before : pointee;
}

/* For a word that is not declared a pointer. A program that is not position-independent, as many a
 * Python is not, has its code and heap at addresses that are also common sizes and strides. */
static struct pointee guess_pointee(struct argument_writer *writer, uint64_t word,
                                    const struct launch_moment *launch)
{
    struct pointee pointee = pointee_of_argument(writer, word, launch);
    return pointee.place.size || word > UINT32_MAX ? pointee : (struct pointee){0};
}

/* Writes a note that has `fields`, and then the MEMORY_KEYS of log_schema.h. */
static void note_with_pointee(struct argument_writer *writer, enum log_note type,
                              const struct note_field *fields, struct pointee pointee)
{
    static const char *const states[] = {[STATE_LIVE] = "live",
                                         [STATE_FREED] = "freed",
                                         [STATE_FREED_LATER] = "freed-later",
                                         [STATE_FREE_QUEUED] = "free-queued",
                                         [STATE_REUSED] = "reused"};
    const struct memory_place *place = &pointee.place;
    uint64_t now = clock_now();
    struct buffer *log = &output_texts(writer->output)->log;
    log_note_begin(log, type, output_time(writer->output, now), fields);
    log_note_end(log,
                 FIELDS(field_text(KEY_MEMORY, pointee.memory),
                        field_if(place->size, field_hex(KEY_BASE, place->base)),
                        field_nonzero(KEY_SIZE, place->size),
                        field_if(place->size, field_text(KEY_STATE, states[place->state])),
                        field_if(type == NOTE_MEMORY && place->state != STATE_LIVE,
                                 field_number(KEY_AGE, (now - place->freed_time) / MICROSECOND))));
    size_t size = NOTE_OVERHEAD + writer->id.size + writer->value.size;
    writer->room -= size < writer->room ? size : writer->room;
}

void note_fault_memory(struct output *output, const struct ledger *ledger, uint64_t address,
                       uint64_t size)
{
    struct argument_writer writer = argument_writer_open(output, ledger, "error");
    const struct launch_moment now = {.begun = UINT64_MAX, .posted = UINT64_MAX};
    struct pointee pointee = find_pointee(&writer, address, 1, &now);
    if (!pointee.memory)
        pointee = find_pointee(&writer, address, size, &now);
    if (pointee.memory)
        note_with_pointee(&writer, NOTE_MEMORY, FIELDS(field_hex(KEY_VALUE, address)), pointee);
    argument_writer_close(&writer);
}

/* A signature counts only if it agrees with the driver on the parameters' number and sizes. Triton
 * appends up to MOST_SCRATCH_POINTERS of its own. */
static bool fit_signature(struct signature *signature, const struct layout *layout, bool is_triton)
{
    enum { MOST_SCRATCH_POINTERS = 2 };
    size_t declared = signature->parameters.count;
    if (declared > layout->count ||
        layout->count - declared > (is_triton ? MOST_SCRATCH_POINTERS : 0))
        return false;
    for (size_t i = 0; i < layout->count; i++) {
        if (i >= declared && !signature_add(signature, span_of(""), span_of(TRITON_SCRATCH_TYPE)))
            return false;
        size_t size = type_of(signature->parameters.items[i].type).size;
        if (size && size != layout->parameters[i].size)
            return false;
    }
    return true;
}

void read_kernel_signature(struct output *output, const struct ledger *ledger,
                           struct kernel *kernel, const struct layout *layout,
                           struct signature *signature)
{
    const struct bare_cubin *cubin = table_get(&ledger->layouts.cubins, layout->cubin);
    const char *name = kernel_signature(kernel);
    const char *head = NULL;
    if (kernel->name->is_of_transfer) {
        for (size_t i = 0; i < layout->count; i++)
            signature_add(signature, span_of(i ? "from" : "to"), span_of("void*"));
    } else if (name && strchr(name, '(')) {
        signature_read_cxx(signature, span_of(name));
    } else if (cubin &&
               (head = triton_cache_find(&output->triton_cache, cubin->triton_cache, kernel->symbol,
                                         cubin->event.hash, cubin->event.size))) {
        signature_read_ttir(signature, span_of(head));
    }
    if (!fit_signature(signature, layout, head))
        signature_clear(signature);
}

/* NULL if the names and types are unknown. */
static const struct declared_parameter *declarations_of(struct argument_writer *writer,
                                                        const struct launch *launch,
                                                        const struct layout *layout)
{
    uint64_t key = table_hash(&launch->shape.kernel, sizeof(uint64_t), (uintptr_t)layout);
    struct signature *signature = table_get(&writer->signatures, key);
    if (!signature && launch->kernel &&
        (signature = table_ensure(&writer->signatures, key, sizeof *signature)))
        read_kernel_signature(writer->output, writer->ledger, launch->kernel, layout, signature);
    return signature ? signature->parameters.items : NULL;
}

/* A float gets the fewest digits that read back as the same float. */
static double shortest_of_float(float value)
{
    char text[32];
    for (int digits = 1; digits <= 9; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtof(text, NULL) == value)
            break;
    }
    return strtod(text, NULL);
}

static const char *format_value(struct buffer *text, struct type type, const uint64_t *words,
                                size_t size)
{
    union {
        uint64_t word;
        double wide;
        float narrow;
    } value = {*words};
    buffer_clear(text);
    if (size > sizeof value) {
        for (size_t i = 0; i < size; i++)
            buffer_printf(text, "%02x", ((const uint8_t *)words)[i]);
    } else if (type.form == TYPE_SIGNED) {
        size_t unused_bits = 8 * (sizeof value - size);
        buffer_printf(text, "%" PRId64, (int64_t)(value.word << unused_bits) >> unused_bits);
    } else if (type.form == TYPE_UNSIGNED) {
        buffer_printf(text, "%" PRIu64, value.word);
    } else if (type.form == TYPE_FLOAT) {
        buffer_puts(text, words_shortest(size == sizeof value ? value.wide
                                                              : shortest_of_float(value.narrow))
                              .text);
    } else {
        buffer_printf(text, "0x%" PRIx64, value.word);
    }
    return buffer_string(text);
}

struct argument_bytes {
    size_t index;
    struct declared_parameter declared;
    const uint64_t *words;
    size_t size, kept;
};

static void note_argument(struct argument_writer *writer, const char *id,
                          const struct argument_bytes *argument, const struct launch_moment *launch)
{
    const uint64_t *words = argument->words;
    struct type type = type_of(argument->declared.type);
    struct pointee pointee = {0};
    bool is_whole = argument->kept == argument->size;
    if (is_whole && type.form == TYPE_POINTER)
        pointee = pointee_of_argument(writer, *words, launch);
    else if (is_whole && argument->size == sizeof *words && type.form != TYPE_FLOAT)
        pointee = guess_pointee(writer, *words, launch);
    if (is_whole && !pointee.memory && type.form == TYPE_POINTER)
        pointee.memory = *words ? "unknown" : "null";
    buffer_clear(&writer->value);
    const char *value = is_whole ? format_value(&writer->value, type, words, argument->size) : "";
    note_with_pointee(writer, NOTE_ARGUMENT,
                      FIELDS(field_text(KEY_ID, id), field_number(KEY_INDEX, argument->index),
                             field_text(KEY_NAME, argument->declared.name),
                             field_text(KEY_TYPE, argument->declared.type),
                             field_number(KEY_BYTES, argument->size),
                             field_nonempty(KEY_VALUE, value)),
                      pointee);
    buffer_clear(&writer->value);
    for (size_t i = 0; argument->size > sizeof *words && i < argument->kept / sizeof *words; i++)
        if ((pointee = guess_pointee(writer, words[i], launch)).memory)
            note_with_pointee(
                writer, NOTE_POINTER,
                FIELDS(field_text(KEY_ID, id), field_number(KEY_INDEX, argument->index),
                       field_number(KEY_OFFSET, i * sizeof *words), field_hex(KEY_VALUE, words[i])),
                pointee);
}

/* A replay is posted before the driver gets it, and other launches say when their call began. */
static struct launch_moment moment_of(const struct submission *submission, uint32_t begun)
{
    uint32_t lag = submission->nodes ? 0 : (uint32_t)submission->event - begun;
    return (struct launch_moment){
        submission->event - lag, submission->event, {submission->context, submission->stream}};
}

const char *doubt_of_transfers(const struct ledger *ledger, const struct submission *submission)
{
    if (!submission->nodes)
        return NULL;
    const struct graph_transfers *transfers = &submission->nodes->layout.transfers;
    struct launch_moment moment = moment_of(submission, 0);
    bool has_unknown = transfers->has_unknown;
    for (const struct address_range *each = transfers->ranges;
         each < transfers->ranges + transfers->count; each++) {
        struct memory_place place = allocations_find(&ledger->allocations, each->start, 1, &moment);
        /* After an update, the graph may no longer use the range. */
        if (place.size && place.state == STATE_FREED && !is_unpinned(place) &&
            !transfers->has_unknown)
            return "freed";
        has_unknown |= place.state != STATE_LIVE || each->end - place.base > place.size;
    }
    return has_unknown ? "unchecked" : NULL;
}

static void note_launch_arguments(struct argument_writer *writer, const struct launch *launch,
                                  const struct fact *fact)
{
    const struct layout *layout = layouts_find(&writer->ledger->layouts, fact);
    if (!layout)
        return;
    struct argument_block head;
    memcpy(&head, fact->value, sizeof head);
    const struct nodes *nodes = launch->submission->nodes;
    const struct declared_parameter *declared = declarations_of(writer, launch, layout);
    const char *id = launch_format_id(launch, &writer->id);
    bool is_opaque = writer->ledger->allocations.has_gaps ||
                     (nodes && (nodes->layout.is_opaque || writer->has_doubtful_transfers));
    note_with_pointee(writer, NOTE_ARGUMENTS,
                      FIELDS(field_text(KEY_ID, id), field_number(KEY_LISTED, layout->count),
                             field_nonzero(KEY_OPAQUE, is_opaque)),
                      (struct pointee){0});
    struct launch_moment moment = moment_of(launch->submission, head.begun);
    for (size_t i = 0, used = 0; i < layout->count && writer->room; i++) {
        size_t size = layout->parameters[i].size;
        struct argument_bytes argument = {i,
                                          declared ? declared[i] : (struct declared_parameter){0},
                                          fact->value + (sizeof head + used) / sizeof *fact->value,
                                          size, argument_bytes_kept(size, used)};
        note_argument(writer, id, &argument, &moment);
        used += whole_words(argument.kept);
    }
}

void note_arguments(struct argument_writer *writer, struct submission *submission)
{
    writer->has_doubtful_transfers = doubt_of_transfers(writer->ledger, submission);
    for (size_t i = 0; i < submission_size(submission) && writer->room; i++) {
        struct launch launch = submission_peek(submission, i);
        if (!launch.shape.is_disabled)
            note_launch_arguments(writer, &launch, submission_arguments(submission, i));
    }
}

void note_arguments_of_one(struct output *output, const struct ledger *ledger,
                           struct submission *submission, size_t index)
{
    struct argument_writer writer = argument_writer_open(output, ledger, "error");
    struct launch launch = submission_peek(submission, index);
    note_launch_arguments(&writer, &launch, submission_arguments(submission, index));
    argument_writer_close(&writer);
}
