/* Two verbs for the Python package's own use, which --help does not list. */
#ifndef CUSCRIBE_PACKAGE_H
#define CUSCRIBE_PACKAGE_H

#include "cli/args/args.h"

/* NULL if the word names neither. */
const struct verb *package_verb(const char *name);

#endif
