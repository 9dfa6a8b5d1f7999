/* Reads the log of `disasters flood` as text, and prints how many lines it holds. It stops at the
 * first line that is out of its thread's order or has a wrong tag. */
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { BLOCK_SIZE = 250, THREADS = 4000 * BLOCK_SIZE, LINES_PER_LAUNCH = 10 };

/* The next run of digits. sscanf would take minutes over so many lines. */
static unsigned next_number(const char **cursor)
{
    const char *at = *cursor;
    unsigned value = 0;
    while (*at && (*at < '0' || *at > '9'))
        at++;
    for (; *at >= '0' && *at <= '9'; at++)
        value = value * 10 + (unsigned)(*at - '0');
    *cursor = at;
    return value;
}

static bool is_next_of_its_thread(const char *line)
{
    static unsigned char seen[THREADS];
    const char *tag = strchr(line, '#');
    const char *text = strchr(line, '|');
    if (!tag || !text)
        return false;
    unsigned launch = next_number(&tag);
    unsigned block = next_number(&tag);
    tag = strchr(tag, 't');
    if (!tag)
        return false;
    unsigned tagged = block * BLOCK_SIZE + next_number(&tag);
    unsigned thread = next_number(&text);
    unsigned index = next_number(&text);
    return thread == tagged && thread < THREADS && index == seen[thread]++ &&
           launch == index / LINES_PER_LAUNCH + 1;
}

int main(void)
{
    static char buffer[1 << 16];
    char line[4096];
    unsigned long count = 0;
    setvbuf(stdin, buffer, _IOFBF, sizeof buffer);
    while (fgets(line, sizeof line, stdin)) {
        if (line[0] == '#')
            continue;
        if (!is_next_of_its_thread(line)) {
            printf("wrong after %lu lines: %s", count, line);
            return 1;
        }
        count++;
    }
    printf("%lu\n", count);
    return 0;
}
