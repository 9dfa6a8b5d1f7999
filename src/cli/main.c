#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "help.h"
#include "recorder.h"
#include "verbs.h"
#include "version.h"

static const struct verb *find_verb(const char *name)
{
    for (const struct verb *const *verb = verbs; *verb; verb++)
        if (strcmp((*verb)->name, name) == 0)
            return *verb;
    fprintf(stderr, "cuscribe: unknown verb '%s'\nTry 'cuscribe --help'.\n", name);
    exit(EXIT_USAGE);
}

static bool asks_for_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        help_print_overview(stderr);
        return EXIT_USAGE;
    }
    if (argc == 3 && strcmp(argv[1], RECORDER_VERB) == 0)
        return recorder_main(argv[2]);
    if (strcmp(argv[1], "--version") == 0)
        puts("cuscribe " CUSCRIBE_VERSION);
    else if (!asks_for_help(argv[1]))
        return find_verb(argv[1])->main(argc - 1, argv + 1);
    else if (argc > 2)
        help_print_verb(find_verb(argv[2]));
    else
        help_print_overview(stdout);
    return EXIT_SUCCESS;
}
