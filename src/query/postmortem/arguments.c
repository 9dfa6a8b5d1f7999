#include "arguments.h"

#include <stdlib.h>

/* A number in decimal, or in hex after 0x. */
static uint64_t parse_word(struct span text)
{
    char digits[sizeof "-9223372036854775808"] = "";
    if (text.size && text.size < sizeof digits)
        memcpy(digits, text.data, text.size);
    return strtoull(digits, NULL, 0);
}

struct pointer pointer_of(const struct log_entry *note)
{
    return (struct pointer){parse_word(log_field(note, KEY_VALUE)),
                            log_field(note, KEY_MEMORY),
                            parse_word(log_field(note, KEY_BASE)),
                            log_field_number(note, KEY_SIZE),
                            log_field(note, KEY_STATE),
                            log_field_number(note, KEY_OFFSET)};
}

bool argument_word(const struct argument *argument, size_t index, uint64_t *word)
{
    char digits[2 * sizeof *word + 1] = "";
    if (argument->bytes == sizeof *word) {
        *word = argument->pointer.address;
        return !index && argument->value.size && span_starts_with(argument->value, "0x");
    }
    if (argument->bytes < sizeof *word ||
        !span_read(argument->value, index * 2 * sizeof *word, digits, 2 * sizeof *word))
        return false;
    *word = __builtin_bswap64(strtoull(digits, NULL, 16)); /* The bytes are in memory's order. */
    return true;
}

static void begin_list(struct query *query, struct argument_reader *reader,
                       const struct log_entry *note)
{
    struct span kernel = note->id.kernel;
    struct argument_list *list = query_alloc(query, sizeof *list + kernel.size + 1);
    *reader = (struct argument_reader){reader->tail, .list = list};
    if (!list)
        return;
    span_copy(list->kernel, kernel);
    list->id = (struct log_id){span_of(""), {list->kernel, kernel.size}, note->id.number};
    list->missing = log_field_number(note, KEY_LISTED);
    list->is_opaque = log_field_number(note, KEY_OPAQUE);
    *reader->tail = list;
    reader->tail = &list->next;
}

/* A note that has only the fields of `note`, copied to `texts`. */
static struct log_entry copy_fields(char *texts, const struct log_entry *note)
{
    span_copy(texts, note->text);
    return (struct log_entry){.text = {texts, note->text.size}};
}

static void add_argument(struct query *query, struct argument_reader *reader,
                         const struct log_entry *note)
{
    struct argument *added = query_alloc(query, sizeof *added + note->text.size);
    if (!(reader->argument = added))
        return;
    struct log_entry own = copy_fields(added->texts, note);
    added->index = log_field_number(&own, KEY_INDEX);
    added->bytes = log_field_number(&own, KEY_BYTES);
    added->name = log_field(&own, KEY_NAME);
    added->type = log_field(&own, KEY_TYPE);
    added->value = log_field(&own, KEY_VALUE);
    added->pointer = pointer_of(&own);
    QUEUE_APPEND(&reader->list->items, added);
    reader->list->missing -= reader->list->missing && added->value.size;
}

static void add_inner_pointer(struct query *query, struct argument *argument,
                              const struct log_entry *note)
{
    struct inner_pointer *added = query_alloc(query, sizeof *added + note->text.size);
    if (!added)
        return;
    struct log_entry own = copy_fields(added->texts, note);
    added->pointer = pointer_of(&own);
    QUEUE_APPEND(&argument->inner, added);
}

static bool is_of(const struct argument_list *list, const struct log_id *id)
{
    return list->id.number == id->number && id->kernel.size &&
           span_equal(list->id.kernel, id->kernel);
}

void arguments_read(struct query *query, struct argument_reader *reader,
                    const struct log_entry *note)
{
    if (note->note == NOTE_ARGUMENTS && reader->tail)
        begin_list(query, reader, note);
    if (note->note == NOTE_ARGUMENTS || !reader->list || !is_of(reader->list, &note->id))
        return;
    if (note->note == NOTE_ARGUMENT)
        add_argument(query, reader, note);
    else if (reader->argument && reader->argument->index == log_field_number(note, KEY_INDEX))
        add_inner_pointer(query, reader->argument, note);
    static const enum log_key keys[] = {KEY_TYPE, KEY_VALUE, MEMORY_KEYS};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        reader->list->hash = span_hash(log_field(note, keys[i]), reader->list->hash);
}

void arguments_release(struct query *query, struct argument_list *chain)
{
    for (struct argument_list *next; chain; chain = next) {
        for (struct argument *argument; (argument = STAILQ_FIRST(&chain->items));) {
            for (struct inner_pointer *inner; (inner = STAILQ_FIRST(&argument->inner));) {
                STAILQ_REMOVE_HEAD(&argument->inner, link);
                query_release(query, inner);
            }
            STAILQ_REMOVE_HEAD(&chain->items, link);
            query_release(query, argument);
        }
        next = chain->next;
        query_release(query, chain);
    }
}

const struct argument_list *arguments_find(const struct argument_list *chain,
                                           const struct log_id *id)
{
    while (chain && !is_of(chain, id))
        chain = chain->next;
    return chain;
}
