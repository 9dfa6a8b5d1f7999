/* cuscribe map: a picture of which blocks of a launch printed. */
#include "map.h"

#include <langinfo.h>
#include <locale.h>

#include "cli/args/reading.h"

enum { FLAG_WIDTH = FLAG_OWN, FLAG_HEIGHT };
enum {
    DEFAULT_COLUMNS = 68,
    DEFAULT_ROWS = 30,
    SIZE_LIMIT = 600,
    SIDE_ROOM = 12, /* Terminal columns or rows that are kept for labels and the legend. */
    SMALLEST_SIZE = 8,
};
enum { SHADES = 4, TICK_SPACING = 16 };
enum glyph { GLYPH_NONE, GLYPH_FEW, GLYPH_MOST, GLYPH_SHADE, GLYPH_EVEN = GLYPH_SHADE + 1 };

void map_json(struct json *json, const char *key, const struct map *map)
{
    json_open(json, key, '{');
    json_id(json, &map->launch->entry.id);
    json_process(json, map->launch->process);
    json_triple(json, "grid", map->grid.size, map->grid.known);
    json_triple(json, "origin", map->origin, true);
    json_triple(json, "size", map->part.size, true);
    json_number(json, "lines", map->total.lines);
    struct block_run runs[BLOCK_SET_RUNS];
    struct block_set with = map_blocks(map, true, runs);
    json_block_set(json, "with_lines", &with, &map->grid);
    struct block_set without = map_blocks(map, false, runs);
    json_block_set(json, "without_lines", &without, &map->grid);
    json_triple(json, "cell_size", map->step, true);
    json_triple(json, "cells", map->layout.size, true);
    for (int of_lines = 0; of_lines < 2; of_lines++) {
        json_open(json, of_lines ? "cell_lines" : "cell_blocks", '[');
        for (uint64_t i = 0; i < grid_count(&map->layout); i++)
            json_number(json, NULL, of_lines ? map->cells[i].lines : map->cells[i].blocks);
        json_close(json, ']');
    }
    json_close(json, '}');
}

struct map_scale {
    double least, most; /* Lines per block, over the cells in which every block printed. */
    bool has[GLYPH_SHADE + 1];
};

static double density(const struct cell *cell)
{
    return (double)cell->lines / (double)cell->blocks;
}

/* How many of a cell's blocks printed: none, under half, most, or all (GLYPH_SHADE). */
static enum glyph coverage_of(const struct map *map, uint64_t cell)
{
    uint64_t blocks = map->cells[cell].blocks, capacity = map_capacity(map, cell);
    if (blocks == capacity)
        return GLYPH_SHADE;
    return !blocks ? GLYPH_NONE : 2 * blocks < capacity ? GLYPH_FEW : GLYPH_MOST;
}

static struct map_scale scale_of(const struct map *map)
{
    struct map_scale scale = {0};
    for (uint64_t i = 0; i < grid_count(&map->layout); i++) {
        enum glyph coverage = coverage_of(map, i);
        scale.has[coverage] = true;
        if (coverage != GLYPH_SHADE)
            continue;
        if (scale.most == 0 || density(&map->cells[i]) < scale.least)
            scale.least = density(&map->cells[i]);
        if (density(&map->cells[i]) > scale.most)
            scale.most = density(&map->cells[i]);
    }
    return scale;
}

static void print_glyph(FILE *out, int glyph, int copies)
{
    static const char *const unicode[] = {"·", "o", "O", "░", "▒", "▓", "█"};
    static const char *const ascii[] = {".", "o", "O", "-", "=", "#", "@"};
    const char *const *glyphs = strcmp(nl_langinfo(CODESET), "UTF-8") == 0 ? unicode : ascii;
    enum style chosen = glyph == GLYPH_NONE   ? STYLE_DIM
                        : glyph < GLYPH_SHADE ? STYLE_BAD
                                              : STYLE_NAME;
    print_styled(out, chosen, "%s%s", glyphs[glyph], copies > 1 ? glyphs[glyph] : "");
}

static int glyph_of(const struct map *map, const struct map_scale *scale, uint64_t number)
{
    const struct cell *cell = &map->cells[number];
    enum glyph coverage = coverage_of(map, number);
    if (coverage != GLYPH_SHADE)
        return (int)coverage;
    if (scale->least == scale->most)
        return GLYPH_EVEN;
    int shade = (int)(SHADES * (density(cell) - scale->least) / (scale->most - scale->least));
    return GLYPH_SHADE + (shade < SHADES ? shade : SHADES - 1);
}

static void print_key(FILE *out, int glyph, const char *meaning, const char *verb)
{
    fprintf(out, "  ");
    print_glyph(out, glyph, 1);
    fprintf(out, " %s %s\n", meaning, verb);
}

static void print_legend(FILE *out, const struct map *map, const struct map_scale *scale,
                         const char *verb)
{
    bool single = map_capacity(map, 0) == 1;
    if (!single && map_is_wrapped(map))
        fprintf(out, "each cell is %u blocks:\n", map->step[0]);
    else if (!single)
        fprintf(out, "each cell is %u x %u x %u blocks:\n", map->step[0], map->step[1],
                map->step[2]);
    if (scale->has[GLYPH_NONE])
        print_key(out, GLYPH_NONE, single ? "nothing" : "none", verb);
    if (scale->has[GLYPH_FEW])
        print_key(out, GLYPH_FEW, "under half", verb);
    if (scale->has[GLYPH_MOST])
        print_key(out, GLYPH_MOST, "half or more, but not all,", verb);
    if (scale->most == 0)
        return;
    fprintf(out, "  ");
    bool even = scale->least == scale->most;
    for (int shade = 0; shade < (even ? 1 : SHADES); shade++)
        print_glyph(out, even ? GLYPH_EVEN : GLYPH_SHADE + shade, 1);
    fprintf(out, " %s%s, ", single ? "" : "all ", verb);
    if (!even)
        fprintf(out, "%.6g to ", scale->least);
    fprintf(out, "%.6g %s a block\n", scale->most, scale->most == 1 ? "line" : "lines");
}

static void print_ruler(FILE *out, const struct map *map, int margin, int copies)
{
    bool wrapped = map_is_wrapped(map);
    uint32_t cells = map->layout.size[0] < map->row_size ? map->layout.size[0] : map->row_size;
    fprintf(out, "%s%*s ", style(STYLE_DIM), margin, wrapped ? "x" : "y\\x");
    for (uint32_t column = 0, spacing = TICK_SPACING / (uint32_t)copies; column < cells;
         column += spacing) {
        int used = wrapped ? fprintf(out, "+%u", column * map->step[0])
                           : fprintf(out, "%u", map->origin[0] + column * map->step[0]);
        fprintf(out, "%*s", column + spacing < cells ? TICK_SPACING - used : 0, "");
    }
    fprintf(out, "%s\n", style(STYLE_PLAIN));
}

static void print_row_label(FILE *out, const struct map *map, uint64_t cell, int margin)
{
    uint32_t place[3], first[3];
    grid_block(&map->layout, cell, place);
    for (int axis = 0; axis < 3; axis++)
        first[axis] = map->origin[axis] + place[axis] * map->step[axis];
    if (map->part.size[2] > 1 && !place[1])
        fprintf(out, "z=%u%s\n", first[2], map->step[2] > 1 ? " on" : "");
    print_styled(out, STYLE_DIM, "%*u ", margin, first[!map_is_wrapped(map)]);
}

static void print_cells(FILE *out, const struct map *map, const char *verb)
{
    /* A map of up to SQUARE_CELLS across gets two columns a cell, so that cells look square. */
    enum { SQUARE_CELLS = 32, SMALLEST_MARGIN = 3 };
    /* The locale picks the glyphs. It is set only now, because --grep must match bytes, not
     * characters. */
    setlocale(LC_CTYPE, "");
    struct map_scale scale = scale_of(map);
    int margin = snprintf(NULL, 0, "%u", map->grid.size[!map_is_wrapped(map)]);
    margin = margin > SMALLEST_MARGIN ? margin : SMALLEST_MARGIN;
    int copies = map->layout.size[0] <= SQUARE_CELLS && map->step[0] == 1 ? 2 : 1;
    print_ruler(out, map, margin, copies);
    uint64_t count = grid_count(&map->layout);
    for (uint64_t cell = 0; cell < count; cell++) {
        if (cell % map->row_size == 0)
            print_row_label(out, map, cell, margin);
        print_glyph(out, glyph_of(map, &scale, cell), copies);
        if ((cell + 1) % map->row_size == 0 || cell + 1 == count)
            putc('\n', out);
    }
    print_legend(out, map, &scale, verb);
}

static void print_map(FILE *out, const struct map *map)
{
    const char *verb = map->query.filter.text ? "matched" : "printed";
    uint64_t blocks = grid_count(&map->part);
    print_label(out, map->launch->process);
    print_id(out, &map->launch->entry.id);
    fprintf(out, " grid(%s)%s: %s of %s %s, %s\n", words_triple(map->grid.size).text,
            map->grid.known ? "" : " or larger", words_number(map->total.blocks).text,
            words_count(blocks, "block").text, verb, words_count(map->total.lines, "line").text);
    print_cells(out, map, verb);

    bool few_printed = 2 * map->total.blocks <= blocks;
    struct block_run runs[BLOCK_SET_RUNS];
    struct block_set minority = map_blocks(map, few_printed, runs);
    if (minority.count) {
        fprintf(out, "%s%s: ", few_printed ? "" : "nothing ", verb);
        print_block_set(out, &minority, &map->grid);
        putc('\n', out);
    }
    if (map->has_others)
        fprintf(out, "other launches %s too; pick one with --launch%s\n", verb,
                map->launch->process->label ? " and --rank" : "");
}

static uint32_t room_in(unsigned short size)
{
    int room = size - SIDE_ROOM;
    return room < SMALLEST_SIZE ? SMALLEST_SIZE : room > SIZE_LIMIT ? SIZE_LIMIT : (uint32_t)room;
}

static int draw(struct map *map, struct reading *reading, uint32_t columns, uint32_t rows)
{
    int status = reading_warn(reading, &map->query);
    if (!map->launch) {
        output_warn("nothing to draw: no line that passes the filters has a block");
        return EXIT_FINDING;
    }
    const char *problem = map_count(map, columns, rows);
    if (problem) {
        output_warn("%s", problem);
        return EXIT_USAGE;
    }
    if (reading->wants_json)
        map_json(&reading->json, NULL, map);
    else
        print_map(reading->out, map);
    return status;
}

static int map_main(void)
{
    struct reading reading = READING_DEFAULTS;
    struct winsize terminal;
    bool sized = terminal_size(&terminal);
    uint32_t columns = sized ? room_in(terminal.ws_col) : DEFAULT_COLUMNS;
    uint32_t rows = sized ? room_in(terminal.ws_row) : DEFAULT_ROWS;
    for (int flag; (flag = reading_next_flag(&reading));)
        *(flag == FLAG_WIDTH ? &columns : &rows) = args_count(1, SIZE_LIMIT);
    struct map *map = need_result(map_read(reading_open(&reading), &reading.filter));
    return reading_close(&reading, &map->query, draw(map, &reading, columns, rows));
}

static const struct flag own_flags[] = {
    {.id = FLAG_WIDTH,
     .name = "width",
     .value = "CELLS",
     .help = "The most cells across.",
     .preset = "what fits the terminal"},
    {.id = FLAG_HEIGHT, .name = "height", .value = "CELLS", .help = "The most cells down."},
    JSON_FLAG("Print one JSON object, with the counts of each cell."),
    COLOR_FLAG,
    {0},
};

const struct verb map_verb = {
    .name = "map",
    .operands = READING_OPERANDS,
    .summary = "draw which blocks of a launch printed",
    .description =
        "Draws the grid of the last launch that has lines passing the filters. In a large "
        "grid a cell stands for many blocks, and is marked if even one of them differs "
        "from the rest in having printed; --block zooms in.\nExits 1 if there is nothing "
        "to draw.",
    .flags = {own_flags, launch_flags, line_flags, input_flags},
    .examples = {{"cuscribe map", "Did every block of the last launch print?"},
                 {"cuscribe map --launch stencil#12 --grep nan", "Where in the grid are the NaNs?"},
                 {"cuscribe map --block 100-160,200-229", "Zoom in."}},
    .main = map_main,
};
