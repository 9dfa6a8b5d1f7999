/* The program's entry point: finds the verb, or answers a flag that stands in place of one. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/args/args.h"
#include "cli/args/slips.h"
#include "cli/render/text.h"
#include "doctor/probe.h"
#include "package.h"
#include "protocol/channel.h"
#include "protocol/version.h"
#include "recorder/recorder.h"
#include "run/preload.h"

extern const struct verb run_verb, show_verb, check_verb, stats_verb, last_verb, map_verb,
    tile_verb, runs_verb, diff_verb, export_verb, report_verb, doctor_verb;

/* --help lists the verbs in this order. */
static const struct verb *const verbs[] = {
    &run_verb,  &show_verb,   &check_verb,  &stats_verb, &last_verb,   &map_verb, &tile_verb,
    &diff_verb, &export_verb, &report_verb, &runs_verb,  &doctor_verb, NULL};

static _Noreturn void refuse_first_word(char **words)
{
    errx(EXIT_USAGE, "%s\nTry 'cuscribe --help'.", slip_of_verb(verbs, words));
}

static const struct verb *find_verb(char **words)
{
    for (const struct verb *const *verb = verbs; *verb; verb++)
        if (strcmp((*verb)->name, words[0]) == 0)
            return *verb;
    refuse_first_word(words);
}

static int find_global_flag(char **words)
{
    const char *word = words[0];
    if (strcmp(word, "-h") == 0 || strcmp(word, "help") == 0)
        return GLOBAL_HELP;
    for (const struct flag *flag = global_flags; flag->name; flag++)
        if (word[1] == '-' && strcmp(word + 2, flag->name) == 0)
            return flag->id;
    refuse_first_word(words);
}

static void print_library(void)
{
    char path[PATH_MAX];
    if (!preload_find_library(path))
        exit(EXIT_USAGE);
    puts(path);
}

static int run_global_flag(int flag, char **topic)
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
    else if (*topic)
        help_print_verb(find_verb(topic));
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
        return args_run(verbs, package_verb(argv[1]), argc - 1, argv + 1);
    if (argv[1][0] == '-' || strcmp(argv[1], "help") == 0)
        return run_global_flag(find_global_flag(argv + 1), argv + 2);
    color_set(NULL);
    return args_run(verbs, find_verb(argv + 1), argc - 1, argv + 1);
}
