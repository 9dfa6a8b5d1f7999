#include "buffer_spec.h"

#include <ctype.h>
#include <stdlib.h>

#define NONE UINT64_MAX

static const struct element_type types[] = {
    {"i8", 1, ELEMENT_SIGNED, 0, {NONE, NONE}},
    {"i16", 2, ELEMENT_SIGNED, 0, {NONE, NONE}},
    {"i32", 4, ELEMENT_SIGNED, 0, {NONE, NONE}},
    {"i64", 8, ELEMENT_SIGNED, 0, {NONE, NONE}},
    {"u8", 1, ELEMENT_UNSIGNED, 0, {NONE, NONE}},
    {"u16", 2, ELEMENT_UNSIGNED, 0, {NONE, NONE}},
    {"u32", 4, ELEMENT_UNSIGNED, 0, {NONE, NONE}},
    {"u64", 8, ELEMENT_UNSIGNED, 0, {NONE, NONE}},
    {"f16", 2, ELEMENT_FLOAT, 10, {0x7c00, 0x7c00}},
    {"bf16", 2, ELEMENT_FLOAT, 7, {0x7f80, 0x7f80}},
    {"f32", 4, ELEMENT_FLOAT, 23, {0x7f800000, 0x7f800000}},
    {"f64", 8, ELEMENT_FLOAT, 52, {0x7ff0000000000000, 0x7ff0000000000000}},
    {"f8e4m3", 1, ELEMENT_FLOAT, 3, {0x7e, NONE}},
    {"f8e5m2", 1, ELEMENT_FLOAT, 2, {0x7c, 0x7c}},
};

enum { TYPE_COUNT = sizeof types / sizeof *types };

const struct element_type *shape_type(const struct buffer_shape *shape)
{
    bool is_valid = shape->type < TYPE_COUNT && shape->rank - 1 < MOST_DIMENSIONS;
    for (uint32_t axis = 0; is_valid && axis < shape->rank; axis++)
        is_valid = shape->dimensions[axis];
    return is_valid ? &types[shape->type] : NULL;
}

/* Takes a decimal number off `*at`. One that is too large gives UINT64_MAX. */
static bool take_number(const char **at, uint64_t *number)
{
    char *end;
    if (!isdigit((unsigned char)**at))
        return false;
    *number = strtoull(*at, &end, 10);
    *at = end;
    return true;
}

const char *shape_parse(const char *text, bool is_watch, struct buffer_shape *shape)
{
    static const char dimensions[] = "1 to 7 sizes above 0 behind the type, as in f32[16,8]";
    const char *at = text + strcspn(text, "[");
    *shape = (struct buffer_shape){.count = 1};
    while (shape->type < TYPE_COUNT &&
           !span_is((struct span){text, (size_t)(at - text)}, types[shape->type].name))
        shape->type++;
    if (shape->type == TYPE_COUNT)
        return "one of the types i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64, "
               "f8e4m3 and f8e5m2";
    uint64_t most = is_watch ? MOST_WATCHED_BYTES / types[shape->type].size : MOST_PRINTED_ELEMENTS;
    for (char opening = '['; *at == opening; opening = ',') {
        uint64_t size;
        at += 1 + strspn(at + 1, " ");
        if (!take_number(&at, &size) || !size || shape->rank == MOST_DIMENSIONS)
            return dimensions;
        if (size > most / shape->count)
            return is_watch ? "at most 1 GiB to watch" : "at most 16,777,216 elements to print";
        shape->dimensions[shape->rank++] = (uint32_t)size;
        shape->count *= (uint32_t)size;
    }
    return shape->rank && strcmp(at, "]") == 0 ? NULL : dimensions;
}

enum { DOUBLE_FRACTION_BITS = 52, DOUBLE_BIAS = 1023, DOUBLE_EXPONENTS = 0x7ff };

/* Works on bits alone, so that no floating-point mode can flush a subnormal number. */
static uint64_t widen_float(const struct element_type *type, uint64_t bits)
{
    const uint64_t infinity = (uint64_t)DOUBLE_EXPONENTS << DOUBLE_FRACTION_BITS;
    int sign_at = 8 * (int)type->size - 1;
    uint64_t sign = bits >> sign_at << 63;
    enum change_kind kind = kind_of_value(bits, type->size, type->special);
    if (kind != CHANGE_ANY)
        return sign | infinity | (uint64_t)(kind == CHANGE_TO_NAN) << (DOUBLE_FRACTION_BITS - 1);
    uint64_t magnitude = bits & ~(UINT64_C(1) << sign_at);
    if (!magnitude)
        return sign;
    int bias = (1 << (sign_at - type->fraction_bits - 1)) - 1;
    int exponent = DOUBLE_BIAS - bias;
    /* Shifts a subnormal number until it has the implicit bit of a normal one. */
    for (; !(magnitude >> type->fraction_bits); magnitude <<= 1)
        exponent--;
    return sign | ((magnitude << (DOUBLE_FRACTION_BITS - type->fraction_bits)) +
                   ((uint64_t)exponent << DOUBLE_FRACTION_BITS));
}

uint64_t element_widen(const struct element_type *type, uint64_t bits)
{
    unsigned unused = 64 - 8 * type->size;
    if (type->form == ELEMENT_SIGNED)
        return (uint64_t)((int64_t)(bits << unused) >> unused);
    bits = bits << unused >> unused;
    return type->form == ELEMENT_FLOAT && unused ? widen_float(type, bits) : bits;
}

/* The processor widens the commonest type far faster than element_widen(). */
void elements_widen(const struct element_type *type, const uint64_t *bits, size_t count,
                    uint64_t *wide)
{
    bool is_single = type->form == ELEMENT_FLOAT && type->size == sizeof(float);
    for (size_t i = 0; i < count; i++) {
        union {
            uint32_t bits;
            float number;
        } single = {(uint32_t)bits[i]};
        union {
            double number;
            uint64_t bits;
        } widened = {single.number};
        wide[i] = is_single ? widened.bits : element_widen(type, bits[i]);
    }
}

const char *element_conversion(const struct element_type *type)
{
    return type->form == ELEMENT_FLOAT ? "%.17g" : type->form == ELEMENT_SIGNED ? "%lld" : "%llu";
}

/* CUDA allows a kernel 32,764 bytes of parameters. */
enum { MOST_PARAMETER_OFFSET = 32764 };

static bool parse_argument(const char *text, struct buffer_spec *spec)
{
    uint64_t index = 0, offset = 0;
    const char *at = text;
    if (!take_number(&at, &index)) {
        while (isalnum((unsigned char)*at) || *at == '_' || (*at == '.' && at > text))
            at++;
        if (at == text || at - text >= BUFFER_NAME_SIZE)
            return false;
        memcpy(spec->name, text, (size_t)(at - text));
    }
    if (*at == '+' && (at++, !take_number(&at, &offset)))
        return false;
    spec->index = (uint32_t)index;
    spec->offset = (uint32_t)offset;
    return !*at && index <= MOST_PARAMETER_OFFSET && offset <= MOST_PARAMETER_OFFSET;
}

/* The colons are found from the right, since a kernel's name can hold `::`. */
static const char *parse_spec(struct span text, bool is_watch, struct buffer_spec *spec)
{
    static const char form[] = "KERNEL:ARG:TYPE[DIMS], as in gather:1:i64[64]";
    char copy[sizeof spec->text] = "";
    *spec = (struct buffer_spec){.is_watch = is_watch};
    if (text.size >= sizeof copy)
        return "at most 383 bytes";
    memcpy(spec->text, text.data, text.size);
    memcpy(copy, text.data, text.size);
    for (size_t i = 0; i < text.size; i++)
        if (iscntrl((unsigned char)copy[i]))
            return form;
    char *shape = strrchr(copy, ':');
    char *argument = shape ? memrchr(copy, ':', (size_t)(shape - copy)) : NULL;
    if (!argument || argument == copy)
        return form;
    *shape++ = *argument++ = '\0';
    if (strlen(copy) >= sizeof spec->kernel)
        return "a KERNEL of at most 255 bytes";
    if (strchr(copy, '#'))
        return "a KERNEL without #N; --launch chooses among its launches";
    memcpy(spec->kernel, copy, strlen(copy));
    if (!parse_argument(argument, spec))
        return "an ARG that is an index from 0, a name, or INDEX+BYTES";
    return shape_parse(shape, is_watch, &spec->shape);
}

const char *buffer_specs_add(struct buffer_specs *specs, const char *text, bool is_watch)
{
    for (uint32_t added = 0;; text++) {
        struct span own = {text, strcspn(text, ";")};
        if (added == MOST_SPECS / 2)
            return "at most 8 specs";
        struct buffer_spec *spec = &specs->at[specs->count + added];
        const char *expected = parse_spec(own, is_watch, spec);
        if (expected)
            return expected;
        spec->number = ++added;
        if (!*(text += own.size)) {
            specs->count += added;
            return NULL;
        }
    }
}
