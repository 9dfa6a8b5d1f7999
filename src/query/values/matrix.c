#include "matrix.h"

#include <stdio.h>

enum {
    BLOCK_THREADS = 1024, /* The most that CUDA allows. */
    CUTE_RANK_LIMIT = 4,  /* print_tensor() prints no values beyond it. */
};

/* What one thread is printing. */
struct matrix {
    uint64_t block;  /* The value of `matrices->blocks` at the thread's latest line. */
    uint64_t serial; /* Of that line. */
    struct heading heading;
    bool is_borrowed; /* Another thread printed the heading. */

    bool is_open; /* A further row would belong to this matrix. */
    struct matrix_row next;
    uint64_t rows, width;
    bool is_loop;        /* Its first two rows came from one site. */
    uint32_t depth;      /* Square brackets that are still open. */
    uint32_t cute_rank;  /* 0 unless CuTe's heading began the matrix. */
    uint64_t cute_count; /* The values that are still to come. */

    bool is_abridged;
    char abridged_label[HEADING_SIZE_LIMIT + sizeof LABEL_ABRIDGED];
};

static void set_heading(struct heading *heading, struct span label, struct span site)
{
    site = span_from(site, site.size > HEADING_SIZE_LIMIT ? site.size - HEADING_SIZE_LIMIT : 0);
    heading->label_size = (size_t)(span_copy(heading->label, label) - heading->label);
    heading->site_size = (size_t)(span_copy(heading->site, site) - heading->site);
}

static bool has_word(struct span text)
{
    for (size_t at = 0; at < text.size; at++)
        if (is_in_word(text.data[at]) || text.data[at] & 0x80)
            return true;
    return false;
}

static enum heading_kind heading_kind_of(const struct printed *printed)
{
    if (printed->is_named || printed->has_index || printed->row < printed->numbers.count ||
        printed->label.size > HEADING_SIZE_LIMIT)
        return HEADING_NONE;
    if (span_ends_with(printed->text, ":") || span_ends_with(printed->text, "="))
        return HEADING_COLON;
    size_t count = printed->numbers.count;
    bool has_no_value = count && printed->numbers.items[count - 1].rank;
    for (size_t i = count; i--;) {
        const struct printed_number *number = &printed->numbers.items[i];
        if ((number->rank && !has_no_value) ||
            memchr(number->digits.data, '.', number->digits.size) ||
            !number_parse(number->digits).is_integer)
            return HEADING_NONE;
    }
    return printed->numbers.count ? HEADING_COUNTS : HEADING_WORDS;
}

/* Counts the modes and the elements of a shape such as `((_2,_2),6)`. */
static void read_cute_shape(struct matrix *matrix, struct span shape)
{
    uint64_t size = 0;
    matrix->cute_rank = 1;
    matrix->cute_count = 1;
    for (size_t at = 0, depth = 0; at <= shape.size; at++) {
        char c = (char)(at < shape.size ? shape.data[at] : ' ');
        bool is_digit = c >= '0' && c <= '9';
        matrix->cute_count *= !is_digit && size ? size : 1;
        size = is_digit ? size * 10 + (uint64_t)(c - '0') : 0;
        depth += (size_t)((c == '(') - (c == ')'));
        matrix->cute_rank += c == ',' && depth == 1;
    }
    if (matrix->cute_rank > CUTE_RANK_LIMIT)
        matrix->cute_rank = 0;
}

/* CuTe's heading has a label only if the user printed one, before it or on the line above. */
static void add_cute_heading(struct matrix *matrix, const struct log_entry *line,
                             const struct printed *printed)
{
    struct span label = label_trim(printed->label);
    if (label.size && label.size <= HEADING_SIZE_LIMIT)
        set_heading(&matrix->heading, label, line->site);
    else if (matrix->rows || matrix->heading.kind < HEADING_WORDS)
        set_heading(&matrix->heading, span_of("tensor"), line->site);
    matrix->heading.kind = HEADING_COLON;
    read_cute_shape(matrix, printed->cute_shape);
}

/* Any line with a word or a value ends the thread's matrix, and may head the next. */
static void add_other_line(struct matrices *matrices, struct matrix *matrix,
                           const struct log_entry *line, const struct printed *printed)
{
    struct heading *heading = &matrix->heading;
    matrix->cute_rank = 0;
    if (printed->cute_shape.size)
        add_cute_heading(matrix, line, printed);
    else if ((heading->kind = heading_kind_of(printed)))
        set_heading(heading, label_trim(printed->label), line->site);
    heading->serial = matrix->serial;
    if (heading->kind >= HEADING_WORDS && !matrix->cute_rank)
        matrices->latest = *heading;
    matrix->is_open = matrix->is_borrowed = false;
    matrix->rows = 0;
}

/* An empty line, or one of only punctuation, ends a matrix but keeps its heading. CuTe parts the
 * planes of a tensor by such lines: dashes on its third axis, and equals signs on its fourth. */
static void add_rule(struct matrix *matrix, struct span text)
{
    uint32_t *index = matrix->next.index, axis = span_starts_with(text, "=") ? 3 : 2;
    if (!matrix->is_open)
        return;
    if (matrix->cute_rank > axis && text.size) {
        index[axis]++;
        memset(index, 0, axis * sizeof *index);
    } else if (matrix->next.array.layout == LAYOUT_ROWS && index[1] && !text.size) {
        index[0]++; /* The newline of a row that was logged without one. */
        index[1] = 0;
    } else if (!matrix->depth) {
        matrix->is_open = false;
    }
}

/* A thread with no sure heading of its own takes one that another thread of its block printed since
 * its last line, as where thread 0 prints the heading and each thread prints a row. */
static void borrow_heading(const struct matrices *matrices, struct matrix *matrix, uint64_t since)
{
    bool is_free =
        matrix->is_borrowed || (!matrix->is_open && matrix->heading.kind < HEADING_WORDS);
    if (!is_free || matrices->latest.serial <= since)
        return;
    matrix->heading = matrices->latest;
    matrix->is_borrowed = true;
    matrix->is_open = false;
}

/* With no heading to go by, a matrix ends where the width changes, or where a loop at one site is
 * followed by another site. */
static bool continues(const struct matrix *matrix, const struct log_entry *line, size_t width)
{
    if (!matrix->is_open || matrix->depth || matrix->heading.kind || matrix->next.index[1] ||
        matrix->is_abridged)
        return matrix->is_open;
    return width == matrix->width &&
           (!matrix->is_loop || span_equal(line->site, matrix->next.array.site));
}

static void start_array(struct matrices *matrices, struct matrix *matrix,
                        const struct log_entry *line, struct array_id array)
{
    uint64_t key = table_hash(line->thread, sizeof line->thread,
                              2 * array.rank + (array.layout == LAYOUT_ROWS));
    uint64_t *steps = table_ensure(
        &matrices->steps, span_hash(array.label, span_hash(array.site, key)), sizeof *steps);
    matrices->failed |= !steps;
    matrix->next = (struct matrix_row){array, steps ? ++*steps : 1,
                                       .column_axis = matrix->cute_rank ? matrix->cute_rank > 1
                                                                        : array.rank - 1};
}

/* `...` does not tell how many values it stands for. So from there on, those of `array` go to a
 * flat array of their own, in the order printed. */
static void abridge(struct matrices *matrices, struct matrix *matrix, const struct log_entry *line,
                    struct array_id array)
{
    char *label = matrix->abridged_label;
    char *end = span_copy(span_copy(label, array.label), span_of(LABEL_ABRIDGED));
    array.label = (struct span){label, (size_t)(end - label)};
    array.rank = 1;
    matrix->cute_rank = 0;
    matrix->is_abridged = true;
    start_array(matrices, matrix, line, array);
}

static void open_matrix(struct matrices *matrices, struct matrix *matrix,
                        const struct log_entry *line, const struct printed *printed)
{
    struct heading *heading = &matrix->heading;
    matrix->width = printed->numbers.count;
    if (!printed->is_bare) {
        set_heading(heading, printed->label, line->site);
        heading->kind = HEADING_NONE;
    } else if (!heading->kind) {
        char label[sizeof "rows of 18446744073709551615"];
        snprintf(label, sizeof label, "rows of %zu", printed->numbers.count);
        set_heading(heading, span_of(label), line->site);
    }
    bool is_nested = printed->opened > 1 || printed->ends_tensor || printed->is_abridged;
    uint32_t stated = matrix->cute_rank ? matrix->cute_rank : is_nested ? printed->opened : 0;
    struct array_id array = {.label = {heading->label, heading->label_size},
                             .site = {heading->site, heading->site_size},
                             .layout = stated ? LAYOUT_TENSOR : LAYOUT_ROWS,
                             .rank = stated ? stated : 2,
                             .is_last_field = true};
    matrix->is_abridged = false;
    (printed->is_abridged ? abridge : start_array)(matrices, matrix, line, array);
    matrix->is_open = true;
    matrix->is_loop = false;
    matrix->rows = matrix->depth = 0;
}

/* A row that reopens N of the nested brackets starts the next slice N axes before the last. */
static void place_nested_row(struct matrix *matrix, const struct printed *printed)
{
    uint32_t *index = matrix->next.index, last = matrix->next.column_axis;
    if (matrix->rows && printed->opened && last) {
        uint32_t axis = printed->opened < last ? last - printed->opened : 0;
        index[axis]++;
        memset(index + axis + 1, 0, (last - axis) * sizeof *index);
    }
    uint32_t depth = matrix->depth + printed->opened;
    matrix->depth = depth > printed->closed ? depth - printed->closed : 0;
    matrix->is_open = matrix->depth;
}

static void add_row(struct matrix *matrix, const struct log_entry *line,
                    const struct printed *printed, struct matrix_row *row)
{
    struct matrix_row *next = &matrix->next;
    size_t width = printed->numbers.count;
    bool is_nested = next->array.layout == LAYOUT_TENSOR && !matrix->cute_rank;
    if (is_nested)
        place_nested_row(matrix, printed);
    *row = *next;
    if (is_nested || !line->ended_by_newline || !next->column_axis) {
        next->index[next->column_axis] += (uint32_t)width;
    } else {
        next->index[0]++;
        next->index[1] = 0;
    }
    if (++matrix->rows == 2)
        matrix->is_loop = span_equal(line->site, next->array.site);
    matrix->cute_count -= width < matrix->cute_count ? width : matrix->cute_count;
    if (matrix->cute_rank ? !matrix->cute_count : is_nested && !matrix->is_open) {
        matrix->is_open = false;
        matrix->cute_rank = 0;
        matrix->heading.kind = HEADING_NONE;
    }
}

/* A lone number is a row only in brackets, as the rest of a row, or as a whole line under a sure
 * heading. A row with a label starts a matrix only if it leaves nested brackets open. */
static bool is_row(const struct matrix *matrix, const struct log_entry *line,
                   const struct printed *printed)
{
    if (printed->opened > RANK_LIMIT)
        return false;
    if (!printed->is_bare)
        return printed->is_named && !printed->row && printed->label.size <= HEADING_SIZE_LIMIT &&
               (printed->opened > 1 || printed->ends_tensor || printed->is_abridged);
    return printed->numbers.count > 1 || printed->opened > 1 || printed->ends_tensor ||
           (matrix->is_open && (matrix->depth || matrix->next.index[1])) ||
           (matrix->heading.kind == HEADING_COLON && line->ended_by_newline);
}

static struct matrix *matrix_of(struct matrices *matrices, const uint32_t thread[3])
{
    if (matrices->threads.count > (size_t)4 * BLOCK_THREADS) /* Only a made-up log gets here. */
        table_free(&matrices->threads, free);
    struct matrix *matrix = table_ensure(&matrices->threads, thread_number(thread), sizeof *matrix);
    matrices->failed |= !matrix;
    if (matrix && matrix->block != matrices->blocks) {
        matrix->block = matrices->blocks;
        matrix->heading.kind = HEADING_NONE;
        matrix->is_open = matrix->is_borrowed = false;
        matrix->serial = matrix->rows = matrix->cute_rank = 0;
    }
    return matrix;
}

bool matrices_add(struct matrices *matrices, const struct log_entry *line, uint64_t serial,
                  const struct printed *printed, struct matrix_row *row)
{
    struct matrix *matrix = matrix_of(matrices, line->thread);
    if (!matrix)
        return false;
    if (!printed->numbers.count && !printed->cute_shape.size && !has_word(printed->text)) {
        if (!matrix->is_open || !has_ellipsis(printed->text))
            add_rule(matrix, printed->text);
        else if (!matrix->is_abridged)
            abridge(matrices, matrix, line, matrix->next.array);
        return false;
    }
    if (printed->is_bare)
        borrow_heading(matrices, matrix, matrix->serial);
    matrix->serial = serial;
    if (!is_row(matrix, line, printed)) {
        add_other_line(matrices, matrix, line, printed);
        return false;
    }
    if (!printed->is_bare || (printed->opened > 1 && !matrix->depth) ||
        !continues(matrix, line, printed->numbers.count))
        open_matrix(matrices, matrix, line, printed);
    else if (printed->is_abridged && !matrix->is_abridged)
        abridge(matrices, matrix, line, matrix->next.array);
    add_row(matrix, line, printed, row);
    return true;
}

void matrices_start_block(struct matrices *matrices)
{
    matrices->blocks++;
    matrices->latest.serial = 0;
    if (matrices->steps.count)
        table_free(&matrices->steps, free);
    if (matrices->threads.count > (size_t)2 * BLOCK_THREADS)
        table_free(&matrices->threads, free);
}

void matrices_free(struct matrices *matrices)
{
    table_free(&matrices->threads, free);
    table_free(&matrices->steps, free);
}
