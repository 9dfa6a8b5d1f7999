#include "fault.h"

#include <stdlib.h>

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

struct fault_instruction fault_instruction_of(const struct kept *note)
{
    if (!note)
        return (struct fault_instruction){0};
    const struct log_entry *entry = &note->entry;
    return (struct fault_instruction){
        .kernel = span_is(entry->id.kernel, "?") ? span_of("") : entry->id.kernel,
        .signature = log_field(entry, KEY_NAME),
        .function = log_field(entry, KEY_FUNCTION),
        .offset = log_field_number(entry, KEY_OFFSET),
        .site = log_field(entry, KEY_SITE),
        .is_stack_overflow = span_is(log_field(entry, KEY_FAULT), "stack-overflow"),
        .is_ours = log_field_number(entry, KEY_OURS)};
}
