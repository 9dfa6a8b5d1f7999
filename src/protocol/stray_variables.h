/* Finds CUSCRIBE_ variables that look like options but do nothing. */
#ifndef CUSCRIBE_PROTOCOL_STRAY_VARIABLES_H
#define CUSCRIBE_PROTOCOL_STRAY_VARIABLES_H

#include "base/flag.h"

/* Warns of each one on stderr. `flags` names the variables that are options. It is silent in what
 * `run` starts, since `run` has warned already. */
void stray_variables_warn(const struct flag *flags);

#endif
