/* Maps a place in a cubin's code to its source line, from the DWARF of -lineinfo or -G. */
#ifndef CUSCRIBE_LINE_TABLE_H
#define CUSCRIBE_LINE_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct line_table;

/* The strings live as long as the table. */
struct source_place {
    const char *path; /* As the compiler saw it. */
    const char *file; /* `path` without its folder. */
    unsigned line;
    uint64_t modified; /* The file's time when it was compiled, in seconds; 0 if unknown. */
};

enum { LONGEST_CHAIN = 32 };

/* An instruction's line, and then the line of each call that was inlined on the way there. A longer
 * chain than LONGEST_CHAIN keeps its first place and its outermost ones. */
struct inline_chain {
    size_t count;
    struct source_place places[LONGEST_CHAIN];
};

/* The table keeps no pointer into the cubin. NULL if the cubin has no usable line information. */
struct line_table *line_table_new(const void *cubin, size_t size);

/* As line_table_new(), for a cubin in a core dump, whose addresses the driver has filled in. */
struct line_table *line_table_of_loaded(const void *cubin, size_t size);
void line_table_free(struct line_table *table);

/* The line of the call that returns to `offset` in the function with that symbol index. `*file` has
 * no folder, and lives as long as the table. */
bool line_table_find(const struct line_table *table, uint32_t symbol, uint64_t offset,
                     const char **file, unsigned *line);

/* The chain of the instruction at `offset` in the function with that symbol index. False, with a
 * count of 0, if the instruction has no line. `table` may be NULL. */
bool line_table_chain(const struct line_table *table, uint32_t symbol, uint64_t offset,
                      struct inline_chain *chain);

/* As line_table_chain(), for an address in a table of a loaded cubin. */
bool line_table_chain_at(const struct line_table *table, uint64_t address,
                         struct inline_chain *chain);

#endif
