#include "verbs.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "help.h"

#define VERB_ADDRESS(name) &name##_verb,
const struct verb *const verbs[] = {VERBS(VERB_ADDRESS) NULL};

enum { MOST_FLAGS = 63 };

static const struct flag help_flag = {.id = 'h', .name = "help", .help = "Show the verb's help."};

const struct flag *verb_flag(const struct verb *verb, int index)
{
    for (int list = 0; list < VERB_FLAG_LISTS; list++)
        for (const struct flag *flag = verb->flags[list]; flag && flag->name; flag++)
            if (index-- == 0)
                return flag;
    return index == 0 ? &help_flag : NULL;
}

struct getopt_tables {
    struct option names[MOST_FLAGS + 1];
    char letters[2 * MOST_FLAGS + 3];
};

/* Long forms are told apart by position, so lists that share a verb need not agree on ids. */
static void fill_tables(const struct verb *verb, struct getopt_tables *tables)
{
    char *letter = tables->letters;
    if (verb->takes_command)
        *letter++ = '+';
    *letter++ = ':';
    const struct flag *flag;
    for (int i = 0; i < MOST_FLAGS && (flag = verb_flag(verb, i)); i++) {
        int argument = flag->value_optional ? optional_argument : required_argument;
        tables->names[i] = (struct option){flag->name, flag->value ? argument : no_argument, NULL,
                                           FLAG_LONG_ONLY + i};
        if (flag_has_letter(flag)) {
            *letter++ = (char)flag->id;
            if (flag->value)
                *letter++ = ':';
        }
    }
}

static const struct flag *flag_from_getopt(const struct verb *verb, int code)
{
    if (code >= FLAG_LONG_ONLY)
        return verb_flag(verb, code - FLAG_LONG_ONLY);
    const struct flag *flag;
    for (int i = 0; (flag = verb_flag(verb, i)) && flag->id != code;)
        i++;
    return flag;
}

static _Noreturn void refuse_flag(const struct verb *verb, const char *word)
{
    if (!optopt)
        verb_usage_error(verb, "unknown or ambiguous option '%s'", word);
    const struct flag *flag = flag_from_getopt(verb, optopt);
    if (!flag)
        verb_usage_error(verb, "unknown option '-%c'", optopt);
    verb_usage_error(verb, "--%s %s value", flag->name, flag->value ? "needs a" : "takes no");
}

const struct flag *verb_next_flag(const struct verb *verb, int argc, char **argv)
{
    struct getopt_tables tables = {0};
    fill_tables(verb, &tables);
    int code = getopt_long(argc, argv, tables.letters, tables.names, NULL);
    if (code == '?' || code == ':')
        refuse_flag(verb, argv[optind - 1]);
    if (code == -1) {
        if (!verb->operands && optind < argc)
            verb_usage_error(verb, "unexpected argument '%s'", argv[optind]);
        return NULL;
    }
    const struct flag *flag = flag_from_getopt(verb, code);
    if (flag == &help_flag) {
        help_print_verb(verb);
        exit(EXIT_SUCCESS);
    }
    return flag;
}

int verb_positive_value(const struct verb *verb, const struct flag *flag, int most)
{
    char *end;
    long value = strtol(optarg, &end, 10);
    if (*end || value < 1 || value > most)
        verb_usage_error(verb, "bad --%s '%s': expected 1 to %d", flag->name, optarg, most);
    return (int)value;
}

void verb_usage_error(const struct verb *verb, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "cuscribe %s: ", verb->name);
    vfprintf(stderr, format, arguments);
    fprintf(stderr, "\nTry 'cuscribe %s --help'.\n", verb->name);
    va_end(arguments);
    exit(EXIT_USAGE);
}
