#include "printed.h"

#include <math.h>
#include <strings.h>

#include "base/lanes.h"
#include "log/escape.h"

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
    for (; at < end && sum < UINT32_MAX && *at >= '0' && *at <= '9'; at++)
        sum = sum * 10 + (uint64_t)(*at - '0');
    *count = (uint32_t)sum;
    *rest = (struct span){at, (size_t)(end - at)};
    return at > digits && sum < UINT32_MAX;
}

/* Takes a list such as `1,  2)`, through its parenthesis. The list may be empty. */
static inline bool take_list(struct span *rest, uint32_t *list, uint32_t most, uint32_t *count)
{
    struct span own = *rest;
    uint32_t taken = 0;
    for (; own.size && own.data[0] != ')'; taken++)
        if (taken == most || (taken && !take_text(&own, ",")) || !take_count(&own, &list[taken]))
            return false;
    *count = taken;
    *rest = span_from(own, own.size > 0);
    return own.size;
}

static inline bool take_triple(struct span *rest, uint32_t triple[3])
{
    uint32_t count = 0;
    return take_list(rest, triple, 3, &count) && count == 3;
}

/* Classes of punctuation, as bits. */
enum {
    SPACE = 1,
    ASSIGNS = 2,
    OPENS = 4,
    CLOSES = 8,
    PARTS = 16, /* Stands between the values of a row. */
    ARROW = 32,
    POINT = 64,           /* A number can end in one, as `2.` does. */
    NO_PUNCTUATION = 128, /* Only classes_between() gives this one. */
};

static inline unsigned class_of(char c)
{
    static const uint8_t table[256] = {
        [' '] = SPACE,  ['\t'] = SPACE, [':'] = ASSIGNS, ['='] = ASSIGNS,
        ['['] = OPENS,  ['('] = OPENS,  ['{'] = OPENS,   [']'] = CLOSES,
        [')'] = CLOSES, ['}'] = CLOSES, [','] = PARTS,   [';'] = PARTS,
        ['|'] = PARTS,  ['-'] = ARROW,  ['>'] = ARROW,   ['.'] = POINT,
    };
    return table[(unsigned char)c];
}

static inline bool is_of(char c, unsigned classes)
{
    return class_of(c) & classes;
}

static inline struct span trim_start(struct span text, unsigned classes)
{
    while (text.size && is_of(text.data[0], classes))
        text = span_from(text, 1);
    return text;
}

static inline struct span trim_end(struct span text, unsigned classes)
{
    while (text.size && is_of(text.data[text.size - 1], classes))
        text.size--;
    return text;
}

static inline struct span trim(struct span text)
{
    return trim_start(trim_end(text, SPACE), SPACE);
}

static inline bool is_all(struct span text, unsigned classes)
{
    return !trim_start(text, classes).size;
}

static inline char last_of(struct span text)
{
    return (char)(text.size ? text.data[text.size - 1] : 0);
}

struct span label_trim(struct span label)
{
    return trim_start(trim_end(label, SPACE | ASSIGNS), SPACE);
}

static void set_name(struct printed *printed, struct span name)
{
    name = label_trim(name);
    printed->label = name.size ? name : span_of("value");
    printed->is_named = true;
}

/* The wrappers that frameworks put around a label, an index and a value. */

static inline bool take_triton_block(struct span *rest, uint32_t block[3])
{
    *rest = trim_start(*rest, SPACE);
    return take_text(rest, "pid (") && take_triple(rest, block);
}

static inline bool take_tilelang_block(struct span *rest, struct span *message, uint32_t block[3])
{
    return take_text(rest, "msg='") && take_through(rest, "' BlockIdx=(", message) &&
           take_triple(rest, block);
}

bool printed_block(struct span text, uint32_t block[3])
{
    struct span rest = text, message;
    uint32_t stated[3];
    if (!take_triton_block(&rest, stated) && !take_tilelang_block(&text, &message, stated))
        return false;
    memcpy(block, stated, sizeof stated);
    return true;
}

bool printed_may_be_frameworks(struct span text)
{
    return span_starts_with(trim_start(text, SPACE), "pid (") || span_starts_with(text, "msg='") ||
           memchr(text.data, ']', text.size);
}

static bool set_only_value(struct printed *printed, struct span text)
{
    text = span_is(text, "true") ? span_of("1") : span_is(text, "false") ? span_of("0") : text;
    printed->row = 1;
    return text.size && number_find(text, 0).size == text.size &&
           vector_push(&printed->numbers, (struct printed_number){.digits = text});
}

/* One print of several arrays gives `LABEL: (operand 1)`, which becomes `LABEL.1`. */
static void number_operand(struct printed *printed)
{
    struct span rest = printed->label, name;
    uint32_t operand;
    if (last_of(rest) != ')' || !take_through(&rest, "(operand", &name) ||
        !take_count(&rest, &operand))
        return;
    set_name(printed, name);
    span_assign(&printed->label_memory, printed->label);
    buffer_printf(&printed->label_memory, ".%u", operand);
    printed->label = span_of_buffer(&printed->label_memory);
}

/* unwrap_triton() and unwrap_tilelang() return true if they read the whole line. If it has their
 * wrapper around other text, they leave that text, so that the block is not taken for values. */

/* `pid (0, 1, 0) idx ( 3, 12) LABEL: VALUE`, also from the Triton backend of Pallas. */
static bool unwrap_triton(struct printed *printed)
{
    struct span rest = printed->text;
    uint32_t block[3];
    if (!take_triton_block(&rest, block))
        return false;
    printed->has_index =
        take_text(&rest, " idx (") && take_list(&rest, printed->index, RANK_LIMIT, &printed->rank);
    printed->text = rest = trim_start(rest, SPACE);
    size_t start = rest.size;
    while (start && !is_of(rest.data[start - 1], SPACE | ASSIGNS))
        start--;
    if (!printed->has_index || !set_only_value(printed, span_from(rest, start)))
        return false;
    set_name(printed, (struct span){rest.data, start});
    number_operand(printed);
    return true;
}

/* `msg='LABEL' BlockIdx=(0, 0, 0), ThreadIdx=(0, 0, 0): buffer=NAME, index=3, dtype=T value=VALUE`,
 * with no buffer and index for a variable. */
static bool unwrap_tilelang(struct printed *printed)
{
    struct span rest = printed->text, message, name, type;
    uint32_t block[3];
    if (!take_tilelang_block(&rest, &message, block) || !take_text(&rest, ", ThreadIdx=(") ||
        !take_triple(&rest, printed->thread))
        return false;
    printed->has_thread = true;
    printed->text = rest;
    if (take_text(&rest, ": buffer=") && take_through(&rest, ", index=", &name) &&
        take_count(&rest, printed->index)) {
        printed->has_index = true;
        printed->rank = 1;
        if (!message.size || span_starts_with(message, "buffer<")) /* The user gave no message. */
            message = name;
    }
    if (!take_through(&rest, " value=", &type) || !set_only_value(printed, rest))
        return false;
    set_name(printed, message);
    return true;
}

/* `ROW] = tile(shape=(4,6), storage=shared)` */
static void unwrap_warp(struct printed *printed)
{
    struct span rest = printed->text, row;
    if (last_of(rest) == ')' && take_through(&rest, "] = tile(shape=(", &row)) {
        printed->text.size = row.size + 1;
        printed->ends_tensor = true;
    }
}

/* `ROW], device='cuda:0')`, and what else torch and NumPy put after the values. */
static void unwrap_torch(struct printed *printed)
{
    static const char *const keys[] = {"device='",       "dtype=",  "grad_fn=<",
                                       "requires_grad=", "shape=(", "size=("};
    struct span text = printed->text;
    const char *bracket =
        last_of(text) == ')' || last_of(text) == ',' ? memrchr(text.data, ']', text.size) : NULL;
    if (!bracket)
        return;
    size_t size = (size_t)(bracket + 1 - text.data), at = 0;
    struct span rest = trim_start(span_from(text, size), SPACE | PARTS);
    for (int depth = 1; depth && at < rest.size; at++)
        depth += (rest.data[at] == '(') - (rest.data[at] == ')');
    for (size_t i = 0; at == rest.size && i < sizeof keys / sizeof *keys; i++)
        if (span_starts_with(rest, keys[i]))
            printed->text.size = size;
}

/* `LABEL smem_ptr[32b](0x7f00) o (_4,_6):(_1,_4):`, where a swizzle adds more ` o ` parts. */
static void unwrap_cute(struct printed *printed)
{
    struct span rest = printed->text, label, part, shape;
    if (last_of(rest) != ':' || !take_through(&rest, "ptr[", &label) ||
        !take_through(&rest, ") o ", &part))
        return;
    while (take_through(&rest, " o ", &part)) {
    }
    if (!take_through(&rest, ":", &shape) || !rest.size)
        return;
    while (label.size && !is_of(last_of(label), SPACE | ASSIGNS))
        label.size--;
    printed->text = trim(label);
    printed->cute_shape = shape;
}

/* Drops the escapes for colours, and a carriage return at the end. */
static struct span without_colours(struct span text, struct buffer *memory)
{
    if (!memchr(text.data, '\\', text.size))
        return text;
    buffer_clear(memory);
    for (const char *escape; (escape = memchr(text.data, '\\', text.size));) {
        size_t before = (size_t)(escape - text.data);
        size_t style = style_sequence_size(span_from(text, before), "\\x1b[");
        span_append(memory, (struct span){text.data, before + !style});
        text = span_from(text, before + (style ? style : 1));
    }
    span_append(memory, text);
    text = span_of_buffer(memory);
    text.size -= span_ends_with(text, "\\x0d") ? ESCAPE_SIZE : 0;
    return text;
}

/* Telling the word NaN from the value. Whatever may be a value is taken for one. */

static inline bool ends_with_word(struct span text, const char *word)
{
    size_t size = strlen(word);
    return text.size >= size && (last_of(text) | ' ') == word[size - 1] &&
           !strncasecmp(text.data + text.size - size, word, size) &&
           !is_in_word(last_of((struct span){text.data, text.size - size}));
}

/* `/home/nan`, `src/nan.py` or `src/nan/x`, but not `0.5/nan/1.5`. */
static bool is_in_path(struct span before, struct span after)
{
    if (last_of(before) != '/')
        return false;
    if (after.size > 1 && (after.data[0] == '/' || after.data[0] == '.') &&
        is_in_word(after.data[1]) && number_find(span_from(after, 1), 0).data != after.data + 1)
        return true;
    size_t start = before.size - 1;
    while (start && is_in_word(before.data[start - 1]))
        start--;
    return start && start + 1 < before.size && before.data[start - 1] == '/' &&
           number_find(span_from(before, start), 0).data != before.data + start;
}

/* Whether `digits`, a number in `text`, is the word NaN or inf in a name, a path or a phrase. */
static bool is_mention(struct span text, struct span digits)
{
    if ((digits.data[0] | ' ') != 'n' && (digits.data[0] | ' ') != 'i')
        return false;
    struct span before = {text.data, (size_t)(digits.data - text.data)},
                after = span_from(text, before.size + digits.size), lead = trim_end(before, SPACE);
    if (last_of(lead) == '=')
        return false;
    if (is_in_path(before, after) || ends_with_word(lead, "no") ||
        ends_with_word(lead, "check for") || ends_with_word(lead, "checking for"))
        return true;
    if (span_starts_with(after, "=") && !span_starts_with(after, "=="))
        return !lead.size || !strchr("+-*/<>:", last_of(lead));
    if (span_starts_with(after, "s")) /* A plural, unless it may be seconds from `%fs`. */
        return digits.data[0] < 'a' || !lead.size ||
               (last_of(lead) >= '0' && last_of(lead) <= '9') || span_starts_with(after, "s=") ||
               span_starts_with(after, "s:");
    /* printf() never spells it `NaN`. */
    return (!lead.size || (span_is(digits, "NaN") && last_of(lead) != ':')) &&
           (span_starts_with(after, " check") || span_starts_with(after, " count"));
}

/* Telling indices from values. */

/* The text between number `i` and the one before it. With `i` past the last, the rest of the
 * line. */
static inline struct span gap(const struct printed *printed, size_t i)
{
    const struct printed_number *numbers = printed->numbers.items;
    const char *start =
                   i ? numbers[i - 1].digits.data + numbers[i - 1].digits.size : printed->text.data,
               *end = i < printed->numbers.count ? numbers[i].digits.data
                                                 : printed->text.data + printed->text.size;
    return (struct span){start, (size_t)(end - start)};
}

/* The classes of all characters outside the numbers. They rule out most forms of line at once. */
static unsigned classes_between(const struct printed *printed)
{
    unsigned classes = 0;
    for (size_t i = 0; i <= printed->numbers.count; i++) {
        struct span between = gap(printed, i);
        for (size_t at = 0; at < between.size; at++)
            classes |= class_of(between.data[at]) ? class_of(between.data[at]) : NO_PUNCTUATION;
    }
    return classes;
}

/* Whether number `i` can be an index. If so, its `index` is set. */
static bool read_index(struct printed *printed, size_t i)
{
    struct printed_number *number = &printed->numbers.items[i];
    struct span rest = number->digits;
    return take_count(&rest, &number->index) && !rest.size;
}

/* Makes an index of `rank` numbers from `first` on, if they can be one. */
static bool mark_index(struct printed *printed, size_t first, size_t rank)
{
    if (rank > RANK_LIMIT - 1)
        return false; /* A row's columns may take the last axis. */
    for (size_t axis = 0; axis < rank; axis++)
        if (!read_index(printed, first + axis))
            return false;
    for (size_t axis = 0; axis < rank; axis++) {
        printed->numbers.items[first + axis].rank = (uint8_t)rank;
        printed->numbers.items[first + axis].axis = (uint8_t)axis;
    }
    return true;
}

/* A parenthesis opens an index only at the start of the line or right after a name. */
static bool opens_index(struct span before, bool starts_line)
{
    before = trim_end(before, SPACE);
    if (last_of(before) != '(')
        return last_of(before) == '[';
    before.size--;
    return is_in_word(last_of(before)) || (starts_line && is_all(before, SPACE));
}

static bool continues_index(struct span between)
{
    between = trim(between);
    return span_is(between, ",") || span_is(between, "][") || span_is(between, ")(");
}

/* Whether `after` closes an index and leads straight to a value, as `] = ` and `): [` do. */
static bool closes_index(struct span after)
{
    after = trim_start(after, SPACE);
    if (!take_text(&after, "]") && !take_text(&after, ")"))
        return false;
    struct span link = trim(trim_end(after, SPACE | OPENS));
    return link.size ? is_all(link, SPACE | ASSIGNS | ARROW) || span_is(link, "is")
                     : is_all(after, SPACE);
}

/* Whether `after` closes an index and gives it something that is no number, as `] += a[` and
 * `] = 7fc00000` do. A colon does so only where no number follows. */
static bool assigns_text(struct span after, bool ends_line)
{
    after = trim_start(after, SPACE);
    if (!take_text(&after, "]") && !take_text(&after, ")"))
        return false;
    after = trim_start(after, SPACE);
    if (after.size && strchr("+-*/", after.data[0]))
        after = span_from(after, 1);
    return (take_text(&after, "=") || (ends_line && take_text(&after, ":"))) && !is_all(after, ~0u);
}

/* `a[2][3] = `, `a(2,3) = ` or `a: [2, 3]: `, any number of times. In `c[1] = a[2] * b[3] = 0.5`
 * the value is that of `c`. */
static bool mark_bracketed(struct printed *printed)
{
    bool found = false, awaits_value = false;
    for (size_t first = 0, end, count = printed->numbers.count; first < count; first = end) {
        end = first + 1;
        if ((end == count && is_all(gap(printed, end), SPACE)) ||
            !opens_index(gap(printed, first), !first)) {
            awaits_value = false;
            continue;
        }
        while (end < count && continues_index(gap(printed, end)))
            end++;
        struct span after = gap(printed, end);
        if (awaits_value && is_in_word(last_of(trim_end(gap(printed, first), OPENS)))) {
            awaits_value = end < count && mark_index(printed, first, end - first);
            for (size_t i = first; awaits_value && i < end; i++)
                printed->numbers.items[i].is_operand = true;
        } else if (end < count && closes_index(after)) {
            found |= mark_index(printed, first, end - first);
            awaits_value = false;
        } else {
            awaits_value =
                assigns_text(after, end == count) && mark_index(printed, first, end - first);
            found |= awaits_value;
        }
    }
    return found;
}

static inline bool follows_word(const struct printed *printed, size_t i, const char *word)
{
    return ends_with_word(trim_end(gap(printed, i), SPACE | ASSIGNS), word);
}

static bool follows_column(const struct printed *printed, size_t i)
{
    return follows_word(printed, i, "col") || follows_word(printed, i, "column");
}

/* `row 2 col 3`, in either order. */
static void mark_row_and_column(struct printed *printed)
{
    for (size_t i = 0; i + 2 < printed->numbers.count; i++) {
        if (follows_word(printed, i, "row") && follows_column(printed, i + 1)) {
            mark_index(printed, i, 2);
        } else if (follows_column(printed, i) && follows_word(printed, i + 1, "row") &&
                   mark_index(printed, i, 2)) {
            printed->numbers.items[i].axis = 1;
            printed->numbers.items[i + 1].axis = 0;
        }
    }
}

/* Whether numbers `i` - 1 and `i` are neighbours in a row of values. */
static inline bool continues_row(const struct printed *printed, size_t i)
{
    struct span between = gap(printed, i);
    take_text(&between, ".");
    return is_all(between, SPACE | PARTS) && !printed->numbers.items[i - 1].rank;
}

/* In `  12-100  13` the dash is a sign, which shows in that all the line's last numbers fill fields
 * of one width. In `lanes 0-31` it is none. */
static void sign_integers(struct printed *printed)
{
    struct printed_number *numbers = printed->numbers.items;
    size_t count = printed->numbers.count, start = count - 1;
    size_t width = gap(printed, start).size + numbers[start].digits.size;
    while (start && gap(printed, start).size + numbers[start].digits.size == width &&
           (span_is(gap(printed, start), "-") || is_all(gap(printed, start), SPACE)))
        start--;
    if (start + 1 == count)
        return;
    struct span before = gap(printed, start), lead = trim_end(before, SPACE);
    size_t size = numbers[start].digits.size;
    if (size > width || before.size - lead.size + size < width ||
        (lead.size && (count - start < 3 || !is_of(last_of(lead), ASSIGNS | OPENS))))
        return;
    for (size_t i = start + 1; i < count; i++)
        if (span_is(gap(printed, i), "-"))
            numbers[i].digits = (struct span){numbers[i].digits.data - 1, width};
}

static uint32_t count_of(struct span text, char c)
{
    uint32_t count = 0;
    for (size_t at = 0; at < text.size; at++)
        count += text.data[at] == c;
    return count;
}

/* A row ends its line, and is bare, or follows an index, a colon, an equals sign or a bracket. In
 * `a=(1,2) b=(3,4)` neither list is a row, so that both are read alike. */
static void find_row(struct printed *printed)
{
    size_t count = printed->numbers.count, start = count - 1;
    struct span after = gap(printed, count);
    if (!is_all(after, SPACE | PARTS | CLOSES | POINT))
        return;
    while (start && continues_row(printed, start))
        start--;
    struct span before = gap(printed, start);
    printed->is_bare = !start && !printed->has_index && is_all(before, SPACE | PARTS | OPENS);
    if (!printed->is_bare && (count - start < 2 || printed->rank == RANK_LIMIT))
        return;
    bool is_led = is_of(last_of(trim_end(before, SPACE)), ASSIGNS | OPENS) ||
                  (start && printed->numbers.items[start - 1].rank);
    for (size_t i = 1; is_led && i < start; i++)
        is_led = !continues_row(printed, i);
    if (!printed->is_bare && !is_led)
        return;
    printed->row = start;
    printed->opened = count_of(span_from(before, trim_end(before, SPACE | OPENS).size), '[');
    printed->closed = count_of(after, ']');
}

/* `[0 1 ... 8 9]`, or a part of it that was wrapped. After `0 1 ...` alone, no place is in doubt.
 */
static void find_abridged_row(struct printed *printed)
{
    size_t count = printed->numbers.count;
    bool has_dots = false;
    for (size_t i = 1; i < count; i++) {
        struct span between = gap(printed, i);
        if (!is_all(between, SPACE | PARTS | POINT))
            return;
        has_dots |= between.size > 2 && has_ellipsis(between);
    }
    struct span before = gap(printed, 0), after = gap(printed, count);
    bool is_bare = is_all(before, SPACE | PARTS | OPENS | POINT);
    if (!is_all(after, SPACE | PARTS | CLOSES | POINT) ||
        !(is_bare || is_of(last_of(trim_end(before, SPACE)), ASSIGNS | OPENS)))
        return;
    uint32_t opened = count_of(span_from(before, trim_end(before, SPACE | OPENS).size), '[');
    if (!has_dots && !(is_bare && has_ellipsis(before)) && !(opened && has_ellipsis(after)))
        return;
    printed->is_abridged = true;
    printed->is_bare = is_bare;
    printed->row = 0;
    printed->opened = opened;
    printed->closed = count_of(after, ']');
}

/* `2: ROW` or `row 2: ROW` */
static void mark_row_number(struct printed *printed)
{
    size_t row = printed->row;
    if (!row || row == printed->numbers.count || printed->numbers.items[row - 1].rank ||
        !is_all(gap(printed, row), SPACE | ASSIGNS | OPENS))
        return;
    if (follows_word(printed, row - 1, "row") || (row == 1 && is_all(gap(printed, 0), SPACE)))
        mark_index(printed, row - 1, 1);
}

/* Labels. */

/* Appends LABEL_BLANK in place of a number and its padding. Padding varies with the number's
 * length, and would give one array several labels. */
static void put_blank(struct buffer *label)
{
    label->size = trim_end(span_of_buffer(label), SPACE).size;
    char last = last_of(span_of_buffer(label));
    if (is_in_word(last) || last == ':' || last == ',' || last == '}')
        buffer_puts(label, " ");
    buffer_puts(label, LABEL_BLANK);
}

/* Whether the line is only a name, maybe an index, and then one value or one row. */
static bool has_only_name(const struct printed *printed)
{
    size_t count = printed->numbers.count;
    if (!count || printed->is_bare)
        return false;
    size_t rank = printed->numbers.items[0].rank;
    if (rank == count)
        return false;
    for (size_t i = 1; i <= rank; i++)
        if (!is_all(gap(printed, i), ~0u) && !closes_index(gap(printed, i)))
            return false;
    return printed->row < count ? printed->row == rank : rank && rank + 1 == count;
}

static void set_label(struct printed *printed, const struct line_form *form)
{
    if (!form->indices && has_only_name(printed)) {
        set_name(printed, trim_end(gap(printed, 0), SPACE | OPENS));
        return;
    }
    struct buffer *label = &printed->label_memory;
    size_t count = printed->numbers.count;
    buffer_clear(label);
    for (size_t i = 0; i < count && i <= printed->row; i++) {
        span_append(label, gap(printed, i));
        put_blank(label);
    }
    if (printed->row + 1 < count)
        buffer_puts(label, " ...");
    span_append(label, gap(printed, count));
    printed->label = span_of_buffer(label);
}

static void read_text(struct printed *printed, const struct line_form *form)
{
    struct span text = printed->text;
    for (struct span digits = number_find(text, 0); digits.size;
         digits = number_find(text, (size_t)(digits.data - text.data) + digits.size))
        if (!is_mention(text, digits))
            vector_push(&printed->numbers, (struct printed_number){.digits = digits});
    unsigned classes = classes_between(printed);
    if (printed->numbers.count > 1 && classes & ARROW)
        sign_integers(printed);
    printed->row = printed->numbers.count;
    bool finds_indices = !form->field && !form->has_indices && !printed->has_index;
    if (form->has_indices && form->indices < printed->numbers.count)
        mark_index(printed, 0, form->indices);
    else if (finds_indices && !(classes & OPENS && mark_bracketed(printed)) &&
             classes & NO_PUNCTUATION)
        mark_row_and_column(printed);
    if (!form->field && printed->numbers.count)
        find_row(printed);
    if (finds_indices && classes & POINT && printed->numbers.count &&
        !printed->numbers.items[0].rank)
        find_abridged_row(printed);
    if (finds_indices)
        mark_row_number(printed);
    set_label(printed, form);
}

/* A line of --watch: `LABEL changed in N elements, first [I] from A to B; N new NaNs, first [J] is
 * nan`. Its numbers are no array's, but for that NaN, which is element J of `LABEL`. Without one,
 * the line is only words. */
static bool unwrap_watch(struct printed *printed)
{
    struct span rest = printed->text, name, skipped;
    if (rest.size < strlen("x changed in 1 element, first [0] from 0 to 1") ||
        !memchr(rest.data, '[', rest.size) || !take_through(&rest, " changed ", &name) ||
        !take_through(&rest, " element", &skipped) ||
        !(take_text(&rest, "s, first [") || take_text(&rest, ", first [")) ||
        !take_through(&rest, "] from ", &skipped))
        return false;
    if (!take_through(&rest, " new NaN", &skipped)) {
        printed->label = printed->text;
        printed->row = 0;
        for (size_t at = 0; at + 3 <= printed->text.size; at++)
            if (strncasecmp(printed->text.data + at, "nan", 3) == 0)
                return false;
        return true;
    }
    uint32_t rank = 0;
    take_through(&rest, "first ", &skipped);
    while (rank < RANK_LIMIT && take_text(&rest, "[") && take_count(&rest, &printed->index[rank]) &&
           take_text(&rest, "]"))
        rank++;
    if (!take_text(&rest, " is ") || !span_starts_with(rest, "nan"))
        return false;
    set_name(printed, name);
    printed->has_index = true;
    printed->rank = rank;
    return set_only_value(printed, (struct span){rest.data, strlen("nan")});
}

bool printed_parse(struct printed *printed, struct span text, const struct line_form *form)
{
    printed->text = trim_end(without_colours(text, &printed->text_memory), SPACE);
    printed->numbers.count = printed->cute_shape.size = 0;
    printed->is_named = printed->is_bare = printed->is_abridged = printed->ends_tensor = false;
    printed->has_index = printed->has_thread = false;
    printed->opened = printed->closed = printed->rank = 0;
    if (form->field) {
        read_text(printed, form);
    } else if (!unwrap_triton(printed) && !unwrap_tilelang(printed) && !unwrap_watch(printed)) {
        unwrap_warp(printed);
        unwrap_torch(printed);
        unwrap_cute(printed);
        read_text(printed, form);
    }
    return !printed->numbers.failed && !printed->text_memory.failed &&
           !printed->label_memory.failed;
}

/* Every spelling of NaN has those three letters, or else the `#` of Microsoft's `1.#IND`. */
static bool may_have_nan(struct span text)
{
    char padded[sizeof(lanes) + 2] = {0};
    if (text.size < sizeof padded) {
        span_copy(padded, text);
        text = (struct span){padded, sizeof padded};
    }
    lanes found = {0};
    for (size_t at = 0, size = text.size - 2; at < size; at += sizeof found) {
        lanes before = lanes_at((struct span){text.data, size}, at) | ' ',
              middle = lanes_at((struct span){text.data + 1, size}, at) | ' ',
              after = lanes_at((struct span){text.data + 2, size}, at) | ' ';
        found |= (lanes)((middle == '#') | ((before == 'n') & (middle == 'a') & (after == 'n')));
    }
    return lanes_any(found);
}

bool printed_finds_nan(struct printed *printed, struct span text)
{
    if (may_have_nan(text) && printed_parse(printed, text, &(struct line_form){0}))
        VECTOR_EACH (number, &printed->numbers)
            if (isnan(number_parse(number->digits).value))
                return true;
    return false;
}

void printed_free(struct printed *printed)
{
    vector_free(&printed->numbers);
    buffer_free(&printed->text_memory);
    buffer_free(&printed->label_memory);
}
