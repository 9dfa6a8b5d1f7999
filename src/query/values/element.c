#include "element.h"

#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <strings.h>

#include "log/escape.h"

enum {
    NUMBER_SIZE_LIMIT = 400, /* %f of the largest double fits. */
    EXACT_DIGITS = 15,       /* So many digits, and ten to their power, are exact in a double. */
};

static char char_at(struct span text, size_t place)
{
    return (char)(place < text.size ? text.data[place] : 0);
}

static bool is_digit(char c, bool hex)
{
    return (c >= '0' && c <= '9') || (hex && isxdigit((unsigned char)c));
}

static size_t skip_digits(struct span text, size_t place, bool hex)
{
    while (is_digit(char_at(text, place), hex))
        place++;
    return place;
}

static size_t skip_sign(struct span text, size_t place)
{
    return place + (char_at(text, place) == '-' || char_at(text, place) == '+');
}

static bool is_nan_or_inf(struct span text)
{
    int first = char_at(text, 0) | ' ';
    return (first == 'n' || first == 'i') && text.size >= 3 &&
           !strncasecmp(text.data, first == 'n' ? "nan" : "inf", 3) &&
           !isalnum((unsigned char)char_at(text, 3)) && char_at(text, 3) != '_';
}

size_t number_size(struct span text)
{
    size_t start = skip_sign(text, 0);
    if (!is_digit(char_at(text, start), false))
        return is_nan_or_inf(span_from(text, start)) ? start + 3 : 0;
    bool hex = char_at(text, start) == '0' && (char_at(text, start + 1) | ' ') == 'x' &&
               is_digit(char_at(text, start + 2), true);
    size_t end = skip_digits(text, hex ? start + 2 : start, hex);
    if (char_at(text, end) == '.' && is_digit(char_at(text, end + 1), hex))
        end = skip_digits(text, end + 1, hex);
    if ((char_at(text, end) | ' ') == (hex ? 'p' : 'e') &&
        is_digit(char_at(text, skip_sign(text, end + 1)), false))
        end = skip_digits(text, skip_sign(text, end + 1), false);
    return end;
}

/* The fast path for a plain decimal of up to EXACT_DIGITS characters. Both operands of its division
 * are exact, so it rounds as strtod() does. */
static bool parse_short(struct span text, struct number *number)
{
    uint64_t digits = 0, scale = 0;
    size_t start = skip_sign(text, 0);
    if (text.size - start > EXACT_DIGITS)
        return false;
    for (size_t place = start; place < text.size; place++) {
        char c = text.data[place];
        if (c != '.' && !is_digit(c, false))
            return false;
        digits = c == '.' ? digits : digits * 10 + (uint64_t)(c - '0');
        scale = c == '.' ? 1 : scale * 10;
    }
    double size = scale ? (double)digits / (double)scale : (double)digits;
    *number = (struct number){text.data[0] == '-' ? -size : size, !scale};
    return true;
}

struct number number_parse(struct span text)
{
    struct number number;
    if (parse_short(text, &number))
        return number;
    char copy[NUMBER_SIZE_LIMIT];
    *(char *)mempcpy(copy, text.data,
                     text.size < NUMBER_SIZE_LIMIT ? text.size : NUMBER_SIZE_LIMIT - 1) = '\0';
    if (!strpbrk(copy, strpbrk(copy, "xX") ? ".pP" : ".eEnN")) {
        long double whole = strtold(copy, NULL);
        if (whole >= INT64_MIN && whole <= UINT64_MAX)
            return (struct number){whole, true};
    }
    return (struct number){strtod(copy, NULL), false};
}

/* Each take_ function consumes what it names from the front of `rest`, or returns false. */

static inline bool take_text(struct span *rest, const char *text)
{
    if (!span_starts_with(*rest, text))
        return false;
    *rest = span_from(*rest, strlen(text));
    return true;
}

static bool take_through(struct span *rest, const char *stop, struct span *before)
{
    const char *found = memmem(rest->data, rest->size, stop, strlen(stop));
    if (!found)
        return false;
    *before = (struct span){rest->data, (size_t)(found - rest->data)};
    *rest = span_from(*rest, before->size + strlen(stop));
    return true;
}

static inline bool take_count(struct span *rest, uint32_t *count)
{
    const char *at = rest->data, *end = at + rest->size;
    while (at < end && *at == ' ')
        at++;
    const char *digits = at;
    uint64_t sum = 0;
    for (; at < end && sum <= INT32_MAX && *at >= '0' && *at <= '9'; at++)
        sum = sum * 10 + (uint64_t)(*at - '0');
    *count = (uint32_t)sum;
    *rest = (struct span){at, (size_t)(end - at)};
    return at > digits && sum <= INT32_MAX;
}

/* Takes a list such as `1,  2)`, through `close`. The list may be empty. */
static inline bool take_list(struct span *rest, char close, uint32_t *list, uint32_t most,
                             uint32_t *count)
{
    struct span own = *rest;
    uint32_t taken = 0;
    for (; own.size && own.data[0] != close; taken++)
        if (taken == most || (taken && !take_text(&own, ",")) || !take_count(&own, &list[taken]))
            return false;
    *count = taken;
    *rest = span_from(own, own.size > 0);
    return own.size;
}

static bool take_triple(struct span *rest, uint32_t triple[3])
{
    uint32_t count;
    return take_list(rest, ')', triple, 3, &count) && count == 3;
}

static bool is_separator(char c)
{
    return c == ' ' || c == ':' || c == '=';
}

/* Strips the spaces around `label`, and the colon or equals sign that follows it. */
static struct span trim_label(struct span label)
{
    while (take_text(&label, " ")) {
    }
    while (label.size && is_separator(label.data[label.size - 1]))
        label.size--;
    return label.size ? label : span_of("value");
}

static bool set_digits(struct element *element, struct span text)
{
    element->digits = span_is(text, "true")    ? span_of("1")
                      : span_is(text, "false") ? span_of("0")
                                               : text;
    return text.size && number_size(element->digits) == element->digits.size;
}

static void set_thread(struct element *element, const uint32_t thread[3])
{
    element->per_thread = true;
    element->rank = 3;
    for (int axis = 0; axis < 3; axis++)
        element->index[axis] = thread[2 - axis];
}

/* One print of several arrays gives `LABEL: (operand 1)`, which becomes `LABEL.1`. */
static struct span number_operand(struct span label, struct buffer *scratch)
{
    struct span rest = label, name;
    uint32_t operand;
    if (label.data[label.size - 1] != ')' || !take_through(&rest, "(operand", &name) ||
        !take_count(&rest, &operand))
        return label;
    buffer_clear(scratch);
    span_append(scratch, trim_label(name));
    buffer_printf(scratch, ".%u", operand);
    return span_of_buffer(scratch);
}

/* `pid (0, 1, 0) idx ( 3, 12) LABEL: VALUE`, also from the Triton backend of Pallas. */
static bool parse_triton(struct span rest, struct buffer *scratch, struct element *element)
{
    if (!take_triple(&rest, element->block) || !take_text(&rest, " idx (") ||
        !take_list(&rest, ')', element->index, ELEMENT_RANK_LIMIT, &element->rank))
        return false;
    const char *space = memrchr(rest.data, ' ', rest.size);
    size_t before = space ? (size_t)(space + 1 - rest.data) : 0;
    element->label = number_operand(trim_label((struct span){rest.data, before}), scratch);
    return set_digits(element, span_from(rest, before));
}

/* `msg='LABEL' BlockIdx=(0, 0, 0), ThreadIdx=(0, 0, 0): buffer=NAME, index=3, dtype=T value=VALUE`,
 * with no buffer and index for a variable. */
static bool parse_tilelang(struct span rest, struct element *element)
{
    struct span message, name, type;
    uint32_t thread[3];
    if (!take_through(&rest, "' BlockIdx=(", &message) || !take_triple(&rest, element->block) ||
        !take_text(&rest, ", ThreadIdx=(") || !take_triple(&rest, thread) ||
        !take_text(&rest, ": "))
        return false;
    if (take_text(&rest, "buffer=")) {
        if (!take_through(&rest, ", index=", &name) || !take_count(&rest, element->index))
            return false;
        element->rank = 1;
        if (!message.size || span_starts_with(message, "buffer<")) /* The user gave no message. */
            message = name;
    } else {
        set_thread(element, thread);
    }
    element->label = trim_label(message);
    return take_through(&rest, " value=", &type) && set_digits(element, rest);
}

/* `LABEL [3, 12]: VALUE`, from the Mosaic GPU backend of Pallas. `a[3]: VALUE` is a plain line. */
static bool parse_mosaic(const struct log_entry *line, struct element *element)
{
    const char *bracket = memrchr(line->text.data, '[', line->text.size);
    if (!bracket || !line->has_block || (bracket > line->text.data && !is_separator(bracket[-1])))
        return false;
    size_t before = (size_t)(bracket - line->text.data);
    struct span rest = span_from(line->text, before + 1);
    element->label = trim_label((struct span){line->text.data, before});
    memcpy(element->block, line->block, sizeof element->block);
    return take_list(&rest, ']', element->index, ELEMENT_RANK_LIMIT, &element->rank) &&
           take_text(&rest, ": ") &&
           set_digits(element, (struct span){rest.data, number_size(rest)});
}

bool element_parse_framework(const struct log_entry *line, struct buffer *scratch,
                             struct element *element)
{
    struct span rest = line->text;
    *element = (struct element){0};
    if (take_text(&rest, "pid ("))
        return parse_triton(rest, scratch, element);
    if (take_text(&rest, "msg='"))
        return parse_tilelang(rest, element);
    return parse_mosaic(line, element);
}

static bool is_in_word(char c)
{
    return (c >= '0' && c <= '9') || ((c | ' ') >= 'a' && (c | ' ') <= 'z') || c == '_';
}

/* The size of the word, escape or single byte that `text` starts with. Words and escapes are taken
 * whole so that their digits are not read as numbers. */
static size_t token_size(struct span text)
{
    size_t size = 1;
    if (is_in_word(text.data[0]))
        while (size < text.size && is_in_word(text.data[size]))
            size++;
    return span_starts_with(text, "\\x") && text.size >= ESCAPE_SIZE ? ESCAPE_SIZE : size;
}

static bool take_colour(struct span *rest)
{
    struct span parameters;
    return take_text(rest, "\\x1b[") && take_through(rest, "m", &parameters);
}

/* Appends ELEMENT_BLANK in place of a number and its padding. Padding varies with the number's
 * length, and would give one array several labels. */
static void put_blank(struct buffer *label)
{
    while (label->size && label->data[label->size - 1] == ' ')
        label->size--;
    char last = (char)(label->size ? label->data[label->size - 1] : '(');
    if (is_in_word(last) || last == ':' || last == ',' || last == '}')
        buffer_puts(label, " ");
    buffer_puts(label, ELEMENT_BLANK);
}

static bool may_start_number(char c)
{
    return (c >= '0' && c <= '9') || c == '-' || c == '+' || (c | ' ') == 'n' || (c | ' ') == 'i';
}

static bool is_wanted(struct span digits, int place, int field, const struct element *element)
{
    if (field == FIELD_FIRST_NAN)
        return !element->field && (digits.data[digits.size - 1] | ' ') == 'n';
    return field == FIELD_LAST || field == place;
}

static bool parse_plain(const struct log_entry *line, int field, struct buffer *label,
                        struct element *element)
{
    *element = (struct element){0};
    memcpy(element->block, line->block, sizeof element->block);
    set_thread(element, line->thread);
    buffer_clear(label);
    int place = 0;
    bool follows_word = false; /* The dash of `0-31` is no sign. */
    for (struct span rest = line->text; rest.size;) {
        if (take_colour(&rest) || !rest.size)
            continue;
        struct span token = {
            rest.data, follows_word || !may_start_number(rest.data[0]) ? 0 : number_size(rest)};
        if (!token.size) {
            token.size = token_size(rest);
            if (token.size == 1)
                buffer_append(label, token.data, 1);
            else
                span_append(label, token);
        } else {
            put_blank(label);
            if (is_wanted(token, ++place, field, element)) {
                element->digits = token;
                element->field = place;
            }
        }
        follows_word = token.data[0] != '\\' && is_in_word(token.data[token.size - 1]);
        rest = span_from(rest, token.size);
    }
    element->label = span_of_buffer(label);
    return element->field;
}

/* Whether Triton or TileLang printed `text`. If such a line holds only a message, the block's index
 * in it must not be taken for a plain line's value. */
static bool is_frameworks(struct span text)
{
    uint32_t block[3];
    struct span message;
    return (take_text(&text, "pid (") && take_triple(&text, block)) ||
           (take_text(&text, "msg='") && take_through(&text, "' BlockIdx=(", &message));
}

bool element_parse(const struct log_entry *line, int field, struct buffer *scratch,
                   struct element *element)
{
    if (field <= 0 && element_parse_framework(line, scratch, element))
        return true;
    return line->has_thread && (field > 0 || !is_frameworks(line->text)) &&
           parse_plain(line, field, scratch, element);
}
