// A test program is a table of scenarios, of which its first argument picks one.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// For calls of the runtime and of the driver alike.
#define CHECK(call) check_status((call), #call, __LINE__)

inline void check_status(int status, const char *call, int line)
{
    if (status != 0) {
        fprintf(stderr, "line %d: %s returned %d\n", line, call, status);
        exit(99);
    }
}

inline bool same(const char *one, const char *other)
{
    return strcmp(one, other) == 0;
}

inline int number(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

// An image's bytes, and after them the NUL that PTX needs.
inline const void *contents(const char *path)
{
    alignas(16) static char image[1 << 20];
    FILE *file = fopen(path, "rb");
    CHECK(!file || fread(image, 1, sizeof image - 1, file) == 0);
    fclose(file);
    return image;
}

struct Scenario {
    const char *name;
    void (*run)(char **arguments);
};

template <size_t COUNT> int run_scenario(char **argv, const Scenario (&scenarios)[COUNT])
{
    for (const Scenario &scenario : scenarios) {
        if (argv[1] && same(argv[1], scenario.name)) {
            scenario.run(argv + 2);
            return 0;
        }
    }
    fprintf(stderr, "%s: the first argument must name a scenario\n", argv[0]);
    return 2;
}
