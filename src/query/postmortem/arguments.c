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
    struct argument_list *list = reader->list = store_alloc(query, reader->store, sizeof *list);
    reader->argument = NULL;
    if (!list)
        return;
    list->id = (struct log_id){span_of(""), *store_intern(query, reader->store, note->id.kernel),
                               note->id.number};
    list->missing = log_field_number(note, KEY_LISTED);
    list->is_opaque = log_field_number(note, KEY_OPAQUE);
    *reader->tail = list;
    reader->tail = &list->next;
}

static struct pointer keep_pointer(struct query *query, struct store *store,
                                   const struct log_entry *note)
{
    struct pointer pointer = pointer_of(note);
    pointer.memory = *store_intern(query, store, pointer.memory);
    pointer.state = *store_intern(query, store, pointer.state);
    return pointer;
}

static void add_argument(struct query *query, struct argument_reader *reader,
                         const struct log_entry *note)
{
    struct store *store = reader->store;
    struct argument *added = store_alloc(query, store, sizeof *added);
    if (!(reader->argument = added))
        return;
    added->index = log_field_number(note, KEY_INDEX);
    added->bytes = log_field_number(note, KEY_BYTES);
    added->name = *store_intern(query, store, log_field(note, KEY_NAME));
    added->type = *store_intern(query, store, log_field(note, KEY_TYPE));
    added->value = store_copy(query, store, log_field(note, KEY_VALUE));
    added->pointer = keep_pointer(query, store, note);
    QUEUE_APPEND(&reader->list->items, added);
    reader->list->missing -= reader->list->missing && added->value.size;
}

static void add_inner_pointer(struct query *query, struct argument_reader *reader,
                              const struct log_entry *note)
{
    struct inner_pointer *added = store_alloc(query, reader->store, sizeof *added);
    if (!added)
        return;
    added->pointer = keep_pointer(query, reader->store, note);
    QUEUE_APPEND(&reader->argument->inner, added);
}

static bool is_of(const struct argument_list *list, const struct log_id *id)
{
    return id->kernel.size && log_id_equal(&list->id, id);
}

void arguments_read(struct query *query, struct argument_reader *reader,
                    const struct log_entry *note)
{
    enum log_note type = note->note;
    if (type == NOTE_INFLIGHT || type == NOTE_BEFORE || type == NOTE_LAUNCH_FAILED ||
        type == NOTE_LEFT_OUT || type == NOTE_RESUMED)
        *reader = (struct argument_reader){0};
    if (!reader->tail)
        return;
    bool is_full = reader->store->bytes >= reader->room;
    if (type == NOTE_ARGUMENTS && !is_full)
        begin_list(query, reader, note);
    if ((type != NOTE_ARGUMENT && type != NOTE_POINTER) || !reader->list ||
        !is_of(reader->list, &note->id))
        return;
    if (is_full)
        reader->list->is_opaque = true;
    else if (type == NOTE_ARGUMENT)
        add_argument(query, reader, note);
    else if (reader->argument && reader->argument->index == log_field_number(note, KEY_INDEX))
        add_inner_pointer(query, reader, note);
    static const enum log_key keys[] = {KEY_TYPE, KEY_VALUE, MEMORY_KEYS};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        reader->list->hash = span_hash(log_field(note, keys[i]), reader->list->hash);
}

const struct argument_list *arguments_find(const struct argument_list *chain,
                                           const struct log_id *id)
{
    while (chain && !is_of(chain, id))
        chain = chain->next;
    return chain;
}
