/* Masks the secrets in a command line, since logs and reports get attached to bugs. */
#ifndef CUSCRIBE_ENVIRONMENT_SECRETS_H
#define CUSCRIBE_ENVIRONMENT_SECRETS_H

#include "base/span.h"

/*
 * Appends the command with *** for the credentials in URLs, and for the values of options,
 * variables and fields whose name says key, token, secret or password. The command's words may be
 * separated by NULs, as in /proc/PID/cmdline, or only by spaces, as in a log. Masking the result
 * again changes nothing.
 */
void secrets_mask(struct buffer *out, struct span command);

#endif
