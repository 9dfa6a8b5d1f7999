#include "buffer_lines.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/words.h"
#include "recorder/output/launch_notes.h"

/* Never freed, since batches point to `site`. There is one for each label and shape. */
struct described_buffer {
    struct event_buffer event;
    const struct element_type *type;
    struct site site; /* Prints one element as `LABEL[I][J] = VALUE`. */
};

void buffer_lines_describe(struct sink *sink, const struct event_buffer *event)
{
    const struct element_type *type = shape_type(&event->shape);
    struct buffer text = {0};
    for (const char *at = event->label; at < event->label + sizeof event->label && *at; at++)
        buffer_append(&text, *at == '%' ? "%%" : at, *at == '%' ? 2 : 1);
    for (uint32_t axis = 0; type && axis < event->shape.rank; axis++)
        buffer_puts(&text, "[%u]");
    buffer_printf(&text, " = %s\n", type ? element_conversion(type) : "");
    struct format *format = type && !text.failed ? format_new(text.data, text.size) : NULL;
    struct described_buffer *buffer =
        format ? table_ensure(&sink->buffers, event->id, sizeof *buffer) : NULL;
    if (buffer && !buffer->type) {
        *buffer = (struct described_buffer){
            *event, type,
            .site = {format, format_facts(format), text.size, .location = buffer->event.site,
                     .width = WARP_SIZE, .height = 1, .has_no_threads = true,
                     .is_exact = sink->channel->options.exact}};
        buffer->event.label[sizeof event->label - 1] = '\0';
        buffer->event.site[sizeof event->site - 1] = '\0';
    } else {
        format_free(format);
    }
    buffer_free(&text);
}

uint32_t buffer_lines_bracket(const struct ring_record *record)
{
    return record->words ? (uint32_t)record->payload[0] : 0;
}

static void split_index(const struct buffer_shape *shape, uint32_t index,
                        uint32_t indices[MOST_DIMENSIONS])
{
    for (uint32_t axis = shape->rank; axis--; index /= shape->dimensions[axis])
        indices[axis] = index % shape->dimensions[axis];
}

static void step_index(const struct buffer_shape *shape, uint32_t indices[MOST_DIMENSIONS])
{
    for (uint32_t axis = shape->rank; axis-- && ++indices[axis] == shape->dimensions[axis];)
        indices[axis] = 0;
}

static uint64_t join_halves(const uint32_t halves[2])
{
    return (uint64_t)halves[1] << 32 | halves[0];
}

/* Makes the payload that a printf of the buffer's format would have had, so that a flood of
 * elements is rendered by the workers like any other. A record's elements are consecutive. */
static void add_elements(struct sink *sink, const struct described_buffer *buffer,
                         const struct ring_record *record, struct launch *launch,
                         uint64_t microseconds)
{
    const struct buffer_shape *shape = &buffer->event.shape;
    uint32_t count = (uint32_t)__builtin_popcount(record->lanes);
    uint32_t index_words = (shape->rank + 1) / 2;
    enum { MOST_INDEX_WORDS = (MOST_DIMENSIONS + 1) / 2 };
    uint64_t payload[WARP_SIZE * (MOST_INDEX_WORDS + 1)];
    uint32_t indices[2 * MOST_INDEX_WORDS] = {0};
    split_index(shape, (uint32_t)(record->payload[0] >> 32), indices);
    for (uint32_t lane = 0; lane < count; lane++, step_index(shape, indices))
        for (size_t word = 0; word < index_words; word++)
            payload[word * count + lane] = join_halves(&indices[2 * word]);
    elements_widen(buffer->type, record->payload + count, count,
                   &payload[(size_t)index_words * count]);
    struct calls calls = {&buffer->site, microseconds, .lanes = record->lanes,
                          .words = index_words + 1};
    ledger_count_delivered(sink->ledger, launch, count, 0);
    output_calls(sink->output, &calls, payload, launch_id(launch));
    if (sink->joiner->stop.is_watching)
        stop_at_watch_calls(&sink->joiner->stop, launch, &calls, payload);
}

static void add_line(struct sink *sink, const struct described_buffer *buffer,
                     struct launch *launch, uint64_t microseconds, struct buffer *text)
{
    if (span_starts_with(span_of(buffer->event.site), "watch:"))
        sink->watches_with_lines |=
            1U << strtoul(buffer->event.site + strlen("watch:"), NULL, 10) % 32;
    struct log_prefix prefix = {0};
    log_prefix_set(&prefix,
                   &(struct log_tag){microseconds, launch_id(launch), NULL, buffer->event.site});
    struct texts *out = output_texts(sink->output);
    struct span line = span_of_buffer(text);
    if (out->echo_mode == ECHO_PLAIN)
        buffer_printf(&out->echo, "%.*s\n", SPAN_ARGS(line));
    render_line(&prefix, NULL, line.data, line.size, true, false, out);
    out->calls++;
    out->log.failed |= text->failed;
    ledger_count_delivered(sink->ledger, launch, 1, 0);
    stop_at_watch_line(&sink->joiner->stop, launch, line);
    buffer_free(&prefix.text);
    buffer_free(text);
}

static void put_notice(struct buffer *text, const struct described_buffer *buffer,
                       struct buffer_notice_payload notice)
{
    static const char *const reasons[BUFFER_NOTICES] = {
        [NOTICE_NULL] = "the pointer is null",
        [NOTICE_HOST] = "it is a host pointer, or points into no GPU allocation",
        [NOTICE_FREED] = "its memory was freed or closed",
        [NOTICE_MISALIGNED] = "the pointer is misaligned for this type",
        [NOTICE_ELSEWHERE] = "its memory is another GPU's or context's, or is closed to this GPU",
        [NOTICE_UNFOLLOWED] =
            "its memory is a variable's, a graph's or imported, and can go unseen",
        [NOTICE_UNREADABLE] = "the launch's arguments could not be read that far",
        [NOTICE_NO_ROOM] = "there is no room to follow one more buffer",
        [NOTICE_STALE] = "the graph's node was given another pointer after its capture"};
    if (notice.notice == NOTICE_CUT)
        buffer_printf(text, "%s is cut at the end of its allocation, after %" PRIu32 " of %s",
                      buffer->event.label, notice.kept,
                      words_count(buffer->event.shape.count, "element").text);
    else
        buffer_printf(text, "%s is not read, because %s", buffer->event.label,
                      reasons[notice.notice]);
}

static void put_index(struct buffer *text, const struct described_buffer *buffer, uint32_t index)
{
    uint32_t indices[MOST_DIMENSIONS];
    split_index(&buffer->event.shape, index, indices);
    for (uint32_t axis = 0; axis < buffer->event.shape.rank; axis++)
        buffer_printf(text, "[%" PRIu32 "]", indices[axis]);
}

/* A NaN or an infinity that is not new is given by its bits, so that --stop-at and `tile
 * --first-nan` find only the line in which one appears. */
static void put_value(struct buffer *text, const struct element_type *type, uint64_t bits,
                      bool is_new)
{
    uint64_t wide = element_widen(type, bits);
    double number;
    memcpy(&number, &wide, sizeof number);
    if (!is_new && kind_of_value(bits, type->size, type->special) != CHANGE_ANY)
        buffer_printf(text, "0x%" PRIx64, bits);
    else if (type->form == ELEMENT_FLOAT)
        buffer_puts(text, words_shortest(number).text);
    else if (type->form == ELEMENT_SIGNED)
        buffer_printf(text, "%" PRId64, (int64_t)wide);
    else
        buffer_printf(text, "%" PRIu64, wide);
}

/* When the change was made, for its line; empty if it is that of `launch`. A replay's own launch
 * has no kernel, and a node is not named if another could write beside it. */
static const char *when_changed(const struct buffer_change *change, const struct launch *launch)
{
    const struct nodes *nodes = launch ? launch->submission->nodes : NULL;
    if (nodes && (launch->kernel ? change->is_earlier || nodes->layout.has_parallel_writers
                                 : !change->is_earlier))
        return " in a graph, outside the launches that are covered,";
    return change->is_earlier ? " between launches" : "";
}

static void put_change(struct buffer *text, const struct described_buffer *buffer,
                       const struct buffer_change *change, const char *when)
{
    const struct element_type *type = buffer->type;
    uint64_t old_bits = join_halves(change->old_bits), new_bits = join_halves(change->new_bits);
    buffer_printf(text, "%s changed%s in %s, first ", buffer->event.label, when,
                  words_count(change->counts[CHANGE_ANY], "element").text);
    put_index(text, buffer, change->firsts[CHANGE_ANY]);
    buffer_puts(text, " from ");
    put_value(text, type, old_bits, false);
    buffer_puts(text, " to ");
    put_value(text, type, new_bits,
              kind_of_value(old_bits, type->size, type->special) !=
                  kind_of_value(new_bits, type->size, type->special));
    for (enum change_kind kind = CHANGE_TO_NAN; kind < CHANGE_KINDS; kind++) {
        uint32_t count = change->counts[kind];
        if (!count)
            continue;
        const char *noun = kind == CHANGE_TO_NAN ? count == 1 ? "NaN" : "NaNs"
                           : count == 1          ? "infinity"
                                                 : "infinities";
        buffer_printf(text, "; %s new %s, first ", words_number(count).text, noun);
        put_index(text, buffer, change->firsts[kind]);
        /* --stop-at tells case apart, and people write both NaN and nan. */
        buffer_puts(text, kind == CHANGE_TO_NAN ? " is nan" : "");
    }
}

/* Whether a graph's node still has the pointers that it was captured with, which are the ones that
 * our kernels beside it print. */
static bool has_captured_pointers(const struct launch *launch)
{
    const struct fact *fact = launch ? facts_find(launch->node_facts, FACT_BRACKET) : NULL;
    if (!fact)
        return true;
    const struct node *node = nodes_bracketed(launch->submission->nodes, (uint32_t)fact->value[0]);
    const struct fact *arguments =
        submission_arguments(launch->submission, (size_t)(node - launch->submission->nodes->at));
    struct printed_pointer pointer;
    struct span pointers = {(const char *)fact->value, fact->size};
    for (size_t at = sizeof(struct fact_bracket); span_read(pointers, at, &pointer, sizeof pointer);
         at += sizeof pointer) {
        uint64_t now;
        if (arguments_read_word(arguments, pointer.at, &now) && now != pointer.value)
            return false;
    }
    return true;
}

static bool is_well_formed(enum buffer_record kind, const struct ring_record *record)
{
    static const size_t sizes[BUFFER_RECORDS] = {sizeof(struct buffer_element),
                                                 sizeof(struct buffer_change),
                                                 sizeof(struct buffer_notice_payload)};
    return record->words * sizeof(uint64_t) == sizes[kind] &&
           (kind == BUFFER_ELEMENT || record->lanes == 1);
}

bool buffer_lines_add(struct sink *sink, uint64_t site, const struct ring_record *record,
                      struct launch *launch, uint64_t microseconds)
{
    const struct described_buffer *buffer = table_get(&sink->buffers, site / BUFFER_RECORDS);
    enum buffer_record kind = (enum buffer_record)(site % BUFFER_RECORDS);
    if (!buffer || !is_well_formed(kind, record))
        return false;
    union {
        struct buffer_change change;
        struct buffer_notice_payload notice;
    } own;
    memcpy(&own, record->payload, record->words * sizeof(uint64_t));
    if (kind == BUFFER_NOTICE &&
        (own.notice.notice == NOTICE_NONE || own.notice.notice >= BUFFER_NOTICES))
        return false;
    bool is_disabled = launch && launch->shape.is_disabled;
    if (kind != BUFFER_CHANGE && !has_captured_pointers(launch)) {
        /* One notice stands for the whole buffer. */
        is_disabled |= kind == BUFFER_ELEMENT ? record->payload[0] >> 32 : own.notice.kept;
        own.notice.notice = NOTICE_STALE;
        kind = BUFFER_NOTICE;
    }
    if (kind != BUFFER_CHANGE && is_disabled)
        return true;
    const char *when = kind == BUFFER_CHANGE ? when_changed(&own.change, launch) : "";
    if (*when && (own.change.is_earlier || launch->kernel))
        launch = NULL;
    note_launch(sink->output, launch);
    struct buffer text = {0};
    if (kind == BUFFER_ELEMENT)
        add_elements(sink, buffer, record, launch, microseconds);
    else if (kind == BUFFER_CHANGE)
        put_change(&text, buffer, &own.change, when);
    else
        put_notice(&text, buffer, own.notice);
    if (kind != BUFFER_ELEMENT)
        add_line(sink, buffer, launch, microseconds, &text);
    output_advance(sink->output);
    return true;
}
