#include "array.h"

#include <langinfo.h>
#include <locale.h>
#include <math.h>
#include <stdarg.h>

#include "text.h"

enum {
    DEFAULT_COLUMNS = 120,
    MOST_ROWS = 64,
    WRAPPED_COLUMNS = 64, /* Elements in a row of a one-dimensional array's heat map. */
    WRAPPED_VALUES = 8,   /* Elements in a row of a one-dimensional array's table. */
    SHADES = 4,
    TICK_SPACING = 8,
};

__attribute__((format(printf, 2, 3))) static void add(struct words *words, const char *format, ...)
{
    size_t used = strlen(words->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(words->text + used, sizeof words->text - used, format, arguments);
    va_end(arguments);
}

struct words words_value(long double value, bool is_integer)
{
    struct words words = {""};
    add(&words, is_integer ? "%.0Lf" : "%.6Lg", isnan(value) ? NAN : value);
    return words;
}

struct words words_exact(long double value, bool is_integer)
{
    return is_integer || isnan(value) ? words_value(value, true) : words_shortest((double)value);
}

struct words words_shape(const struct shape *shape)
{
    struct words words = {""};
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        add(&words, "%s%" PRIu64, axis ? "x" : "", shape->axes[axis].size);
    return shape->rank ? words : (struct words){"scalar"};
}

struct words words_location(const struct location *location)
{
    struct words words = {""};
    if (location->has_thread)
        add(&words, "t(%s)%s", words_triple(location->thread).text, location->has_index ? " " : "");
    if (!location->has_index)
        return words;
    add(&words, "idx(");
    for (uint32_t axis = 0; axis < location->rank; axis++)
        add(&words, "%s%u", axis ? "," : "", location->index[axis]);
    add(&words, ")");
    return words;
}

void print_block(FILE *out, const struct location *location)
{
    if (location->has_block)
        fprintf(out, " b(%s)", words_triple(location->block).text);
}

struct words words_position(const struct shape *shape, uint64_t position, uint32_t axes)
{
    struct words words = {""};
    uint32_t place[PLACE_SIZE];
    shape_place(shape, position, place);
    for (uint32_t axis = 0; axis < axes; axis++)
        add(&words, "%s%u", axis ? "," : "", place[shape->axes[axis].part]);
    return words;
}

void json_value(struct json *json, const char *key, long double value, bool known, bool is_integer)
{
    if (!known)
        json_null(json, key);
    else if (is_integer && isfinite(value) && !signbit(value))
        json_number(json, key, (uint64_t)value); /* Several times faster than words_exact(). */
    else
        (isfinite(value) ? json_literal : json_string)(json, key,
                                                       words_exact(value, is_integer).text);
}

void json_location(struct json *json, const struct location *location)
{
    json_triple(json, "thread", location->thread, location->has_thread);
    if (!location->has_index) {
        json_null(json, "index");
        return;
    }
    json_open(json, "index", '[');
    for (uint32_t axis = 0; axis < location->rank; axis++)
        json_number(json, NULL, location->index[axis]);
    json_close(json, ']');
}

bool array_view_parse(const char *name, enum array_view *view)
{
    *view = !strcmp(name, "table") ? VIEW_TABLE : !strcmp(name, "map") ? VIEW_MAP : VIEW_AUTO;
    return *view || !strcmp(name, "auto");
}

/* An array laid out in rows and columns. A one-dimensional array is `wrapped` into several rows. */
struct array_layout {
    const struct tile *tile;
    bool wrapped;
    uint64_t rows, columns;
    int margin;
};

static struct words row_name(const struct array_layout *layout, uint64_t row)
{
    const struct shape *shape = &layout->tile->shape;
    return words_position(shape, row * layout->columns, layout->wrapped ? 1 : shape->rank - 1);
}

static struct words column_name(const struct array_layout *layout, uint64_t column)
{
    const struct shape *shape = &layout->tile->shape;
    struct words words = {""};
    add(&words, "%s%" PRIu64, layout->wrapped && layout->rows > 1 ? "+" : "",
        column + (layout->wrapped && layout->rows > 1 ? 0 : shape->axes[shape->rank - 1].first));
    return words;
}

static struct array_layout layout_of(const struct tile *tile, uint64_t wrap)
{
    uint64_t last = tile->shape.axes[tile->shape.rank - 1].size;
    struct array_layout layout = {tile, .wrapped = tile->shape.rank == 1};
    layout.columns = layout.wrapped && last > wrap ? wrap : last;
    layout.rows = (tile->count + layout.columns - 1) / layout.columns;
    layout.margin = (int)strlen(row_name(&layout, layout.rows - 1).text);
    return layout;
}

static void print_axes(FILE *out, const struct shape *shape)
{
    if (!shape->axes[0].name)
        return;
    fprintf(out, "%saxes:", style(STYLE_DIM));
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        fprintf(out, " %s", shape->axes[axis].name ? shape->axes[axis].name : "idx");
    fprintf(out, "%s\n", style(STYLE_PLAIN));
}

static enum style style_of(long double value)
{
    return isnan(value) ? STYLE_BAD : isinf(value) ? STYLE_WARNING : STYLE_PLAIN;
}

/* Capitals make NaN and inf stand out among digits where there is no colour. */
static struct words cell_text(const struct tile *tile, uint64_t position)
{
    long double value = tile->values[position];
    struct words words = {""};
    add(&words, "%s%s", tile->states[position] == TILE_DISPUTED ? "!" : "",
        !tile->states[position] ? "."
        : isnan(value)          ? "NaN"
        : isinf(value)          ? (value < 0 ? "-INF" : "INF")
                                : words_value(value, !tile->spread.has_reals).text);
    return words;
}

static int cell_width(const struct array_layout *layout)
{
    size_t width = strlen(column_name(layout, layout->columns - 1).text);
    for (uint64_t position = 0; position < layout->tile->count; position++) {
        size_t size = strlen(cell_text(layout->tile, position).text);
        width = size > width ? size : width;
    }
    return (int)width + 1;
}

static void print_table(FILE *out, const struct array_layout *layout)
{
    const struct tile *tile = layout->tile;
    int width = cell_width(layout);
    fprintf(out, "%s%*s ", style(STYLE_DIM), layout->margin, "");
    for (uint64_t column = 0; column < layout->columns; column++)
        fprintf(out, "%*s", width, column_name(layout, column).text);
    fprintf(out, "%s\n", style(STYLE_PLAIN));
    for (uint64_t at = 0; at < tile->count; at++) {
        if (at % layout->columns == 0)
            print_styled(out, STYLE_DIM, "%*s ", layout->margin,
                         row_name(layout, at / layout->columns).text);
        print_styled(out, tile->states[at] ? style_of(tile->values[at]) : STYLE_DIM, "%*s", width,
                     cell_text(tile, at).text);
        if ((at + 1) % layout->columns == 0 || at + 1 == tile->count)
            putc('\n', out);
    }
}

static const char *shade(int level)
{
    static const char *const shades[][SHADES] = {{".", ":", "o", "#"}, {"░", "▒", "▓", "█"}};
    return shades[strcmp(nl_langinfo(CODESET), "UTF-8") == 0][level];
}

/* How much a value stands out in a heat map: a NaN most, then an infinity, then an outlier. */
static int prominence(const struct tile *tile, long double value)
{
    return isnan(value) ? 3 : isinf(value) ? 2 : value < tile->scale[0] || value > tile->scale[1];
}

/* Prints the cell for size[0] rows by size[1] columns of elements, shaded by their mean. A single
 * NaN, inf or outlier takes the whole cell, so that it is not averaged away. */
static void print_map_cell(FILE *out, const struct array_layout *layout, uint64_t row,
                           uint64_t column, const uint64_t size[2])
{
    const struct tile *tile = layout->tile;
    long double sum = 0, worst = tile->scale[0], count = 0;
    for (uint64_t y = row; y < row + size[0]; y++) {
        for (uint64_t x = column; x < column + size[1] && x < layout->columns; x++) {
            uint64_t at = y * layout->columns + x;
            if (at >= tile->count || !tile->states[at])
                continue;
            if (prominence(tile, tile->values[at]) > prominence(tile, worst))
                worst = tile->values[at];
            sum += isfinite(tile->values[at]) ? tile->values[at] : 0;
            count++;
        }
    }
    if (!isfinite(worst)) {
        print_styled(out, style_of(worst), "%c", isnan(worst) ? 'N' : worst < 0 ? '-' : '+');
    } else if (prominence(tile, worst)) {
        print_styled(out, STYLE_BOLD, "%c", worst < tile->scale[0] ? 'v' : '^');
    } else {
        long double range = tile->scale[1] - tile->scale[0];
        int level =
            count > 0 && range > 0 ? (int)((sum / count - tile->scale[0]) / range * SHADES) : 0;
        fputs(count > 0 ? shade(level < 0 ? 0 : level < SHADES ? level : SHADES - 1) : " ", out);
    }
}

static void print_legend(FILE *out, const struct tile *tile, const uint64_t size[2])
{
    const struct spread *spread = &tile->spread;
    if (spread->finite) {
        fprintf(out, "%s ", words_value(tile->scale[0], !spread->has_reals).text);
        for (int level = 0; level < SHADES; level++)
            fputs(shade(level), out);
        fprintf(out, " %s   %s%s", words_value(tile->scale[1], !spread->has_reals).text,
                spread->least < tile->scale[0] ? "v far below   " : "",
                spread->most > tile->scale[1] ? "^ far above   " : "");
    }
    fprintf(out, "N NaN   + inf   - -inf%s\n", tile->missing ? "   blank: not printed" : "");
    if (size[0] * size[1] > 1)
        fprintf(out,
                "each cell is the mean of %" PRIu64 "x%" PRIu64
                " elements, or any NaN, inf or outlier\n",
                size[0], size[1]);
}

static void print_heat_map(FILE *out, const struct array_layout *layout, uint64_t room)
{
    uint64_t size[] = {(layout->rows + MOST_ROWS - 1) / MOST_ROWS, 1};
    while (layout->columns > size[1] * room)
        size[1] *= 2;
    /* The locale picks the shading characters. It is set only now, because --grep must match bytes,
     * not characters. */
    setlocale(LC_CTYPE, "");
    fprintf(out, "%s%*s ", style(STYLE_DIM), layout->margin, "");
    for (uint64_t column = 0, stride = TICK_SPACING * size[1]; column < layout->columns;
         column += stride)
        fprintf(out, "%-*s", column + stride < layout->columns ? TICK_SPACING : 0,
                column_name(layout, column).text);
    fprintf(out, "%s\n", style(STYLE_PLAIN));
    for (uint64_t row = 0; row < layout->rows; row += size[0]) {
        print_styled(out, STYLE_DIM, "%*s ", layout->margin, row_name(layout, row).text);
        for (uint64_t column = 0; column < layout->columns; column += size[1])
            print_map_cell(out, layout, row, column, size);
        putc('\n', out);
    }
    print_legend(out, layout->tile, size);
}

/* The terminal's columns that are left beside the rows' names. */
static uint64_t room_beside(const struct array_layout *layout)
{
    struct winsize terminal;
    int room = (terminal_size(&terminal) ? terminal.ws_col : DEFAULT_COLUMNS) - layout->margin - 1;
    return room > TICK_SPACING ? (uint64_t)room : TICK_SPACING;
}

static bool table_fits(const struct array_layout *layout)
{
    uint64_t room = room_beside(layout);
    return layout->rows <= MOST_ROWS && layout->columns <= room &&
           layout->columns * (uint64_t)cell_width(layout) <= room;
}

void print_array(FILE *out, const struct tile *tile, enum array_view view)
{
    if (!tile->shape.rank) {
        fprintf(out, "%s\n", words_exact(tile->values[0], !tile->spread.has_reals).text);
        return;
    }
    print_axes(out, &tile->shape);
    struct array_layout table = layout_of(tile, WRAPPED_VALUES),
                        map = layout_of(tile, WRAPPED_COLUMNS);
    if (view == VIEW_TABLE || (view == VIEW_AUTO && table_fits(&table)))
        print_table(out, &table);
    else
        print_heat_map(out, &map, room_beside(&map));
}
