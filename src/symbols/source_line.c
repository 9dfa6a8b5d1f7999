#include "source_line.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"

enum { LARGEST_SOURCE = 16 << 20 };

static size_t read_line(FILE *file, uint64_t line, char text[SOURCE_LINE_SIZE])
{
    size_t size = 0;
    for (int c; line && (c = getc_unlocked(file)) != EOF;)
        if (c == '\n')
            line--;
        else if (line == 1 && size < SOURCE_LINE_SIZE - 1 && (size || !isspace(c)))
            text[size++] = (char)c;
    return size;
}

/* A relative path was relative to a folder that we do not know, and a pipe could block. */
bool source_line_read(const char *path, uint64_t line, uint64_t ran_at, char text[SOURCE_LINE_SIZE])
{
    struct stat status;
    bool is_source =
        *path == '/' && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        status.st_size <= LARGEST_SOURCE &&
        (uint64_t)status.st_mtim.tv_sec * SECOND + (uint64_t)status.st_mtim.tv_nsec <= ran_at;
    FILE *file = is_source ? fopen(path, "re") : NULL;
    if (!file)
        return false;
    size_t size = read_line(file, line, text);
    fclose(file);
    while (size && isspace((unsigned char)text[size - 1]))
        size--;
    text[size] = '\0';
    return size;
}
