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
    const char *operands; /* As in the usage line, or NULL if it takes none. */
    const char *summary;  /* A few words, in lower case, with no full stop. */
    const char *description;
    const struct flag *flags[VERB_FLAG_LISTS]; /* Several lists, so that verbs can share some. */
    struct example examples[VERB_EXAMPLES];    /* The last stays zeroed. */
    bool takes_command;                        /* Its flags end at the first operand. */
    int (*main)(void);                         /* Returns the exit status. */
};

/* The verb's flags as one list, --help last; NULL past the end. */
const struct flag *verb_flag(const struct verb *verb, int index);

#define HELP_PURPOSE "record every line that a CUDA program prints from the GPU"

/* The flags that stand in place of a verb. */
enum { OWN_HELP = 'h', OWN_VERSION = FLAG_LONG_ONLY, OWN_LIBRARY, OWN_MANUAL, OWN_BASH, OWN_ZSH };
extern const struct flag help_own_flags[];

/* `verbs` ends with NULL. */
void help_print_overview(const struct verb *const *verbs);
void help_print_verb(const struct verb *verb);
void help_print_manual(const struct verb *const *verbs);
void help_print_bash_completion(const struct verb *const *verbs);
void help_print_zsh_completion(const struct verb *const *verbs);

/* What the manual page says in the same words. Each result lasts until that function's next call.
 */
const char *help_usage(const struct verb *verb);
const char *help_flag_forms(const struct flag *flag);
const char *help_flag_meaning(const struct flag *flag);

#endif
