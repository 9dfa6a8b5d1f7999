#include "fault.h"

#include <stdlib.h>

#include "log/escape.h"

void fault_notes_add(struct query *query, struct fault_notes *notes, const struct log_record *note)
{
    enum log_note type = note->entry.note;
    if (type == NOTE_BAD_ADDRESS && !notes->address)
        notes->address = query_keep(query, note);
    else if (type == NOTE_INSTRUCTION && !notes->instruction)
        notes->instruction = query_keep(query, note);
    else if (type == NOTE_SITE && notes->site_count < LONGEST_CHAIN &&
             (notes->sites[notes->site_count] = query_keep(query, note)))
        notes->site_count++;
}

static bool parse_hex(struct span text, uint64_t *value)
{
    char digits[sizeof "0xffffffffffffffff"] = "", *end = digits;
    if (text.size > 2 && text.size < sizeof digits && memcmp(text.data, "0x", 2) == 0)
        *value = strtoull(memcpy(digits, text.data, text.size), &end, 16);
    return end > digits && end == digits + text.size;
}

struct fault_address fault_address_of(const struct kept *note)
{
    uint64_t value;
    if (!note || !parse_hex(log_field(&note->entry, KEY_ADDRESS), &value))
        return (struct fault_address){0};
    struct span space = log_field(&note->entry, KEY_SPACE);
    return (struct fault_address){.is_known = true,
                                  .is_exact = log_field_number(&note->entry, KEY_EXACT),
                                  .is_pointer = span_is(space, "global"),
                                  .value = value,
                                  .access = log_field(&note->entry, KEY_ACCESS),
                                  .space = space};
}

static struct site_chain read_sites(struct query *query, const struct fault_notes *notes)
{
    struct inline_chain chain = {0};
    for (; chain.count < notes->site_count; chain.count++) {
        const struct log_entry *note = &notes->sites[chain.count]->entry;
        buffer_clear(&query->value);
        log_unescape(&query->value, log_field(note, KEY_FILE));
        struct span file = query_span(query, &query->value);
        const char *path = query_format(query, "%.*s", SPAN_ARGS(file)).data;
        chain.places[chain.count] =
            (struct source_place){path, basename(path), (unsigned)log_field_number(note, KEY_LINE),
                                  log_field_number(note, KEY_MODIFIED)};
    }
    return sites_of(query, notes->instruction->process, &chain);
}

struct fault_instruction fault_instruction_of(struct query *query, const struct fault_notes *notes)
{
    if (!notes->instruction)
        return (struct fault_instruction){0};
    const struct log_entry *entry = &notes->instruction->entry;
    return (struct fault_instruction){
        .kernel = span_is(entry->id.kernel, "?") ? span_of("") : entry->id.kernel,
        .signature = log_field(entry, KEY_NAME),
        .function = log_field(entry, KEY_FUNCTION),
        .offset = log_field_number(entry, KEY_OFFSET),
        .site = log_field(entry, KEY_SITE),
        .sites = read_sites(query, notes),
        .is_stack_overflow = span_is(log_field(entry, KEY_FAULT), "stack-overflow"),
        .is_ours = log_field_number(entry, KEY_OURS)};
}
