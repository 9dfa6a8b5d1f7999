/* Maps a place in a cubin's code to its source line, from the DWARF of -lineinfo or -G. */
#ifndef CUSCRIBE_LINE_TABLE_H
#define CUSCRIBE_LINE_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct line_table;

/* The table keeps no pointer into the cubin. NULL if the cubin has no usable line information. */
struct line_table *line_table_new(const void *cubin, size_t size);

/* As line_table_new(), for a cubin in a core dump, whose addresses the driver has filled in. */
struct line_table *line_table_of_loaded(const void *cubin, size_t size);
void line_table_free(struct line_table *table);

/* The line of the call that returns to `offset` in the function with that symbol index. `*file` has
 * no folder, and lives as long as the table. */
bool line_table_find(const struct line_table *table, uint32_t symbol, uint64_t offset,
                     const char **file, unsigned *line);

/* The line of the instruction at an address, in a table of a loaded cubin. */
bool line_table_find_address(const struct line_table *table, uint64_t address, const char **file,
                             unsigned *line);

#endif
