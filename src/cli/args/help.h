/* --help, the manual page and the completions, all from the table of verbs. */
#ifndef CUSCRIBE_CLI_ARGS_HELP_H
#define CUSCRIBE_CLI_ARGS_HELP_H

#include <stdio.h>
#include <string.h>

#include "base/flag.h"

enum { VERB_FLAG_LISTS = 4, VERB_EXAMPLES = 6 };

struct example {
    const char *command;
    const char *meaning;
};

/* All that --help, the manual page and the completions say about a verb. Texts are plain, and are
 * wrapped when shown; a newline starts a paragraph. */
struct verb {
    const char *name;
    const char *operands; /* As the usage line shows them; NULL if the verb takes none. */
    const char *summary;  /* A few words, in lower case, with no full stop. */
    const char *description;
    const struct flag *flags[VERB_FLAG_LISTS]; /* Several lists, so that verbs can share some. */
    struct example examples[VERB_EXAMPLES];    /* A zeroed entry ends the list. */
    /* Arguments after the first operand belong to that command, even if they look like flags. */
    bool takes_command;
    int (*main)(void); /* Returns the exit status. */
};

/* The flag at `index`, counting through all of the verb's lists and then --help. NULL past the
 * end. */
const struct flag *verb_flag(const struct verb *verb, int index);

#define HELP_PURPOSE "record every line that a CUDA program prints from the GPU"

/* Ids of the flags that stand in place of a verb, as in `cuscribe --version`. */
enum {
    GLOBAL_HELP = 'h',
    GLOBAL_VERSION = FLAG_LONG_ONLY,
    GLOBAL_LIBRARY,
    GLOBAL_MANUAL,
    GLOBAL_BASH,
    GLOBAL_ZSH
};
extern const struct flag global_flags[];

/* `verbs` ends with NULL. */
void help_print_overview(const struct verb *const *verbs);
void help_print_verb(const struct verb *verb);
void help_print_manual(const struct verb *const *verbs);
void help_print_bash_completion(const struct verb *const *verbs);
void help_print_zsh_completion(const struct verb *const *verbs);

/* Texts that --help and the manual page share. Each function returns a static buffer, which its
 * next call overwrites. */
const char *help_usage(const struct verb *verb);
const char *help_flag_forms(const struct flag *flag);
const char *help_flag_meaning(const struct flag *flag);

#endif
