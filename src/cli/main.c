/* The program's entry point: finds the verb, or answers a flag that stands in place of one. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "cli/args/args.h"
#include "cli/render/text.h"
#include "doctor/probe.h"
#include "package.h"
#include "protocol/channel.h"
#include "protocol/version.h"
#include "recorder/recorder.h"
#include "run/preload.h"

#define TRY_HELP "\nTry 'cuscribe --help'."

extern const struct verb run_verb, show_verb, check_verb, stats_verb, last_verb, map_verb,
    tile_verb, runs_verb, diff_verb, export_verb, report_verb, doctor_verb;

/* --help lists the verbs in this order. */
static const struct verb *const verbs[] = {
    &run_verb,  &show_verb,   &check_verb,  &stats_verb, &last_verb,   &map_verb, &tile_verb,
    &diff_verb, &export_verb, &report_verb, &runs_verb,  &doctor_verb, NULL};

static const struct verb *find_verb(const char *name, bool has_arguments)
{
    for (const struct verb *const *verb = verbs; *verb; verb++)
        if (strcmp((*verb)->name, name) == 0)
            return *verb;
    char path[PATH_MAX];
    if (strchr(name, '/') || find_program(name, path) || span_starts_with(span_of(name), "python"))
        errx(EXIT_USAGE, "unknown verb '%s'; to record it, write 'cuscribe run %s%s'" TRY_HELP,
             name, name, has_arguments ? " ..." : "");
    errx(EXIT_USAGE, "unknown verb '%s'" TRY_HELP, name);
}

static int find_global_flag(const char *word)
{
    if (strcmp(word, "-h") == 0 || strcmp(word, "help") == 0)
        return GLOBAL_HELP;
    for (const struct flag *flag = global_flags; flag->name; flag++)
        if (word[1] == '-' && strcmp(word + 2, flag->name) == 0)
            return flag->id;
    errx(EXIT_USAGE, "unknown option '%s'; a verb's options come after the verb" TRY_HELP, word);
}

static void print_library(void)
{
    char path[PATH_MAX];
    if (!preload_find_library(path))
        exit(EXIT_USAGE);
    puts(path);
}

static int run_global_flag(int flag, const char *topic)
{
    if (flag == GLOBAL_VERSION)
        puts("cuscribe " CUSCRIBE_VERSION);
    else if (flag == GLOBAL_LIBRARY)
        print_library();
    else if (flag == GLOBAL_MANUAL)
        help_print_manual(verbs);
    else if (flag == GLOBAL_BASH)
        help_print_bash_completion(verbs);
    else if (flag == GLOBAL_ZSH)
        help_print_zsh_completion(verbs);
    else if (topic)
        help_print_verb(find_verb(topic, false));
    else
        help_print_overview(verbs);
    output_flush(stdout);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        help_print_overview(verbs);
        return EXIT_USAGE;
    }
    if (argc == 3 && strcmp(argv[1], RECORDER_VERB) == 0)
        recorder_main(argv[2]);
    if (argc == 3 && strcmp(argv[1], PROBE_VERB) == 0)
        return probe_main(argv[2]);
    if (package_verb(argv[1]))
        return args_run(package_verb(argv[1]), argc - 1, argv + 1);
    if (argv[1][0] == '-' || strcmp(argv[1], "help") == 0)
        return run_global_flag(find_global_flag(argv[1]), argv[2]);
    color_set(NULL);
    return args_run(find_verb(argv[1], argc > 2), argc - 1, argv + 1);
}
