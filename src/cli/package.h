/* The verbs that only the Python package runs, and that --help does not list. */
#ifndef CUSCRIBE_PACKAGE_H
#define CUSCRIBE_PACKAGE_H

#include "cli/args/args.h"

/* NULL if `name` is none of --start, --excerpt and --narrow. */
const struct verb *package_verb(const char *name);

#endif
