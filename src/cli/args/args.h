/* Parses the command line of the one verb that this process runs. A usage error ends the
 * process. */
#ifndef CUSCRIBE_CLI_ARGS_ARGS_H
#define CUSCRIBE_CLI_ARGS_ARGS_H

#include <stdint.h>
#include <unistd.h>

#include "cli/render/output.h"
#include "help.h"

/* Runs verb->main(), and returns its exit status. argv[0] is the verb's name. `verbs` lists all
 * verbs, to tell whose a stray flag is. */
int args_run(const struct verb *const *verbs, const struct verb *verb, int argc, char **argv);

/* The next flag, with its value in `optarg`; NULL after the last. Answers --help itself. */
const struct flag *args_next_flag(void);

/* All arguments after the verb, as a list that ends with NULL. */
char **args_words(void);

/* The arguments after the flags, as a list that ends with NULL. */
char **args_operands(void);

/* Adds advice on stderr if `word`, which could not be read, was probably not meant as a log. */
void args_advise_on_operand(const char *word);

/* These three check `optarg`, and raise a usage error that names the flag just read. args_number()
 * refuses a negative number. */
void args_expect(bool valid, const char *what);
uint32_t args_count(uint32_t least, uint32_t most);
double args_number(void);

/* Prints the message and a pointer to --help, and exits with EXIT_USAGE. */
_Noreturn void usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
