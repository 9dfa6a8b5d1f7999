/* Runs the programs of a cubin's .debug_line. libdw cannot serve: NVIDIA's rows name their inlining
 * call by a row number, and libdw reorders the rows. */
#ifndef CUSCRIBE_SYMBOLS_LINE_PROGRAM_H
#define CUSCRIBE_SYMBOLS_LINE_PROGRAM_H

#include <stdint.h>

#include "base/span.h"
#include "base/vector.h"

struct source_file {
    char *path;        /* As the compiler saw it. */
    const char *name;  /* The last part of `path`. */
    uint64_t modified; /* The file's time when it was compiled, in seconds; 0 if unknown. */
    uint64_t unit;     /* The offset in .debug_line of the program that lists the file. */
};

/* The source line of the instructions from `address` up to `end`. */
struct line_row {
    uint64_t address, end;
    size_t file;   /* An index into `files`. */
    size_t caller; /* The index plus one of the earlier row whose call was inlined here, or 0. */
    unsigned line; /* 0 if the row has no line, and then `file` is not valid either. */
};

/* A zeroed struct is empty. */
struct line_programs {
    VECTOR(struct source_file) files;
    VECTOR(struct line_row) rows; /* In the programs' order. */
};

/* Reads DWARF 2 to 4, up to the first damage. False if memory ran out. */
bool line_programs_read(struct line_programs *programs, struct span debug_line);
void line_programs_free(struct line_programs *programs);

/* The file with this number, from 1, in the program at offset `unit`. NULL if there is none. */
const struct source_file *line_programs_file(const struct line_programs *programs, uint64_t unit,
                                             uint64_t number);

#endif
