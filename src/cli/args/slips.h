/* Answers a command line that makes no sense with what was probably meant. */
#ifndef CUSCRIBE_CLI_ARGS_SLIPS_H
#define CUSCRIBE_CLI_ARGS_SLIPS_H

#include "help.h"

/* Each function returns a message in a static buffer, which the next call overwrites. `verbs` and
 * `words` end with NULL. */

/* For `words[0]`, which stands where the verb belongs. */
const char *slip_of_verb(const struct verb *const *verbs, char *const *words);

/* For `word`, which starts with two dashes and is none of the verb's flags, or starts several. */
const char *slip_of_flag(const struct verb *const *verbs, const struct verb *verb,
                         const char *word);

/* For a word that getopt would take otherwise than it was meant: -kernel as `-k ernel`, or -k=add
 * as the kernel `=add`. NULL for any other. */
const char *slip_of_dash(const struct verb *verb, const char *word);

/* For a switch whose value, as in `--blame on ./app`, would be run as the application. `words`
 * follow the switch. NULL if they look like a command. */
const char *slip_of_switch(const struct flag *flag, char *const *words);

/* For an operand of a reading verb that names no file, and is more likely the value of a flag. NULL
 * if it is not. */
const char *slip_of_operand(const struct verb *verb, const char *word);

/* Advice, to follow an error, for a command that cannot be started. It may be empty. */
const char *slip_of_command(const char *command);

#endif
