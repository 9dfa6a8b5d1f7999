/* Draws a picture with characters. */
#include <langinfo.h>
#include <locale.h>

#include "map_picture.h"
#include "output.h"

enum { SHADES = 4, TICK_SPACING = 16 };

/* The bounds of lines per block, over the cells in which every block printed. */
struct scale {
    double least, most;
    bool has_none, has_few, has_most;
};

static double density(const struct cell *cell)
{
    return (double)cell->lines / (double)cell->blocks;
}

static struct scale scale_of(const struct picture *picture)
{
    struct scale scale = {0};
    for (uint64_t i = 0; i < grid_count(&picture->layout); i++) {
        const struct cell *cell = &picture->cells[i];
        uint64_t capacity = picture_capacity(picture, i);
        scale.has_none |= !cell->blocks;
        scale.has_few |= cell->blocks && 2 * cell->blocks < capacity;
        scale.has_most |= 2 * cell->blocks >= capacity && cell->blocks < capacity;
        if (cell->blocks < capacity)
            continue;
        if (scale.most == 0 || density(cell) < scale.least)
            scale.least = density(cell);
        if (density(cell) > scale.most)
            scale.most = density(cell);
    }
    return scale;
}

enum glyph { GLYPH_NONE, GLYPH_FEW, GLYPH_MOST, GLYPH_SHADE, GLYPH_EVEN = GLYPH_SHADE + 1 };

static void print_glyph(int glyph, int copies)
{
    static const char *const unicode[] = {"·", "o", "O", "░", "▒", "▓", "█"};
    static const char *const ascii[] = {".", "o", "O", "-", "=", "#", "@"};
    const char *const *glyphs = strcmp(nl_langinfo(CODESET), "UTF-8") == 0 ? unicode : ascii;
    enum style chosen = glyph == GLYPH_NONE   ? STYLE_DIM
                        : glyph < GLYPH_SHADE ? STYLE_BAD
                                              : STYLE_NAME;
    print_styled(chosen, "%s%s", glyphs[glyph], copies > 1 ? glyphs[glyph] : "");
}

static int glyph_of(const struct picture *picture, const struct scale *scale, uint64_t number)
{
    const struct cell *cell = &picture->cells[number];
    uint64_t capacity = picture_capacity(picture, number);
    if (cell->blocks < capacity)
        return !cell->blocks ? GLYPH_NONE : 2 * cell->blocks < capacity ? GLYPH_FEW : GLYPH_MOST;
    if (scale->least == scale->most)
        return GLYPH_EVEN;
    int shade = (int)(SHADES * (density(cell) - scale->least) / (scale->most - scale->least));
    return GLYPH_SHADE + (shade < SHADES ? shade : SHADES - 1);
}

static void print_key(int glyph, const char *meaning, const char *verb)
{
    printf("  ");
    print_glyph(glyph, 1);
    printf(" %s %s\n", meaning, verb);
}

static void print_legend(const struct picture *picture, const struct scale *scale, const char *verb)
{
    bool single = picture_capacity(picture, 0) == 1;
    if (!single && picture_is_wrapped(picture))
        printf("each cell is %u blocks:\n", picture->step[0]);
    else if (!single)
        printf("each cell is %u x %u x %u blocks:\n", picture->step[0], picture->step[1],
               picture->step[2]);
    if (scale->has_none)
        print_key(GLYPH_NONE, single ? "nothing" : "none", verb);
    if (scale->has_few)
        print_key(GLYPH_FEW, "under half", verb);
    if (scale->has_most)
        print_key(GLYPH_MOST, "half or more, but not all,", verb);
    if (scale->most == 0)
        return;
    printf("  ");
    bool even = scale->least == scale->most;
    for (int shade = 0; shade < (even ? 1 : SHADES); shade++)
        print_glyph(even ? GLYPH_EVEN : GLYPH_SHADE + shade, 1);
    printf(" %s%s, ", single ? "" : "all ", verb);
    if (!even)
        printf("%.6g to ", scale->least);
    printf("%.6g %s a block\n", scale->most, scale->most == 1 ? "line" : "lines");
}

static void print_ruler(const struct picture *picture, int margin, int copies)
{
    bool wrapped = picture_is_wrapped(picture);
    uint32_t cells =
        picture->layout.size[0] < picture->row_size ? picture->layout.size[0] : picture->row_size;
    printf("%s%*s ", style(STYLE_DIM), margin, wrapped ? "x" : "y\\x");
    for (uint32_t column = 0, spacing = TICK_SPACING / (uint32_t)copies; column < cells;
         column += spacing) {
        int used = wrapped ? printf("+%u", column * picture->step[0])
                           : printf("%u", picture->origin[0] + column * picture->step[0]);
        printf("%*s", column + spacing < cells ? TICK_SPACING - used : 0, "");
    }
    printf("%s\n", style(STYLE_PLAIN));
}

static void print_row_label(const struct picture *picture, uint64_t cell, int margin)
{
    uint32_t place[3], first[3];
    grid_block(&picture->layout, cell, place);
    for (int axis = 0; axis < 3; axis++)
        first[axis] = picture->origin[axis] + place[axis] * picture->step[axis];
    if (picture->window.size[2] > 1 && !place[1])
        printf("z=%u%s\n", first[2], picture->step[2] > 1 ? " on" : "");
    print_styled(STYLE_DIM, "%*u ", margin, first[!picture_is_wrapped(picture)]);
}

void print_picture(const struct picture *picture, const char *verb)
{
    enum { SQUARE_CELLS = 32, SMALLEST_MARGIN = 3 }; /* So few cells get two columns each. */
    setlocale(LC_CTYPE, ""); /* Only now, since patterns are to match bytes. */
    struct scale scale = scale_of(picture);
    int margin = snprintf(NULL, 0, "%u", picture->grid.size[!picture_is_wrapped(picture)]);
    margin = margin > SMALLEST_MARGIN ? margin : SMALLEST_MARGIN;
    int copies = picture->layout.size[0] <= SQUARE_CELLS && picture->step[0] == 1 ? 2 : 1;
    print_ruler(picture, margin, copies);
    uint64_t count = grid_count(&picture->layout);
    for (uint64_t cell = 0; cell < count; cell++) {
        if (cell % picture->row_size == 0)
            print_row_label(picture, cell, margin);
        print_glyph(glyph_of(picture, &scale, cell), copies);
        if ((cell + 1) % picture->row_size == 0 || cell + 1 == count)
            putchar('\n');
    }
    print_legend(picture, &scale, verb);
}
