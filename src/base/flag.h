/* Describes a command-line flag. Parsing, help, manual and completions are all made from this. */
#ifndef CUSCRIBE_FLAG_H
#define CUSCRIBE_FLAG_H

#include <stdbool.h>

/* An id below FLAG_LONG_ONLY is a letter, and is the flag's short form. */
enum { FLAG_LONG_ONLY = 256 };

/* A list of flags ends with a zeroed one. */
struct flag {
    int id;
    const char *name;     /* Without the dashes. */
    const char *value;    /* NULL for a switch. `DIR`, `FILE` and `one|two` get completions. */
    const char *help;     /* Whole sentences on one line. */
    const char *preset;   /* The default, in words, or NULL. */
    const char *variable; /* The environment variable that does the same, or NULL. */
    bool value_optional;
};

static inline bool flag_has_letter(const struct flag *flag)
{
    return flag->id > 0 && flag->id < FLAG_LONG_ONLY;
}

#endif
