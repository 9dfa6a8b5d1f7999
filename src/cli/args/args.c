#include "args.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "slips.h"

enum { MOST_FLAGS = 63 };

static struct {
    const struct verb *const *verbs;
    const struct verb *verb;
    int count;
    char **words;
    const struct flag *flag; /* The flag that args_next_flag() returned last. */
    struct option names[MOST_FLAGS + 1];
    char letters[2 * MOST_FLAGS + 3];
} args;

/* getopt_long() is given each long flag's index rather than its id, because a verb joins several
 * lists of flags, and their ids may clash. */
int args_run(const struct verb *const *verbs, const struct verb *verb, int argc, char **argv)
{
    args.verbs = verbs;
    args.verb = verb;
    args.count = argc;
    args.words = argv;
    char *letter = stpcpy(args.letters, verb->takes_command ? "+:" : ":");
    const struct flag *flag;
    for (int i = 0; i < MOST_FLAGS && (flag = verb_flag(verb, i)); i++) {
        int argument = flag->value_optional ? optional_argument : required_argument;
        args.names[i] = (struct option){flag->name, flag->value ? argument : no_argument, NULL,
                                        FLAG_LONG_ONLY + i};
        if (flag_has_letter(flag))
            letter += sprintf(letter, "%c%s", flag->id, flag->value ? ":" : "");
    }
    return verb->main();
}

static const struct flag *flag_from_getopt(int code)
{
    if (code >= FLAG_LONG_ONLY)
        return verb_flag(args.verb, code - FLAG_LONG_ONLY);
    const struct flag *flag;
    for (int i = 0; (flag = verb_flag(args.verb, i)) && flag->id != code;)
        i++;
    return flag;
}

static _Noreturn void refuse_flag(const char *word)
{
    if (!optopt)
        usage_error("%s", slip_of_flag(args.verbs, args.verb, word));
    const struct flag *flag = flag_from_getopt(optopt);
    if (!flag)
        usage_error("unknown option '-%c'", optopt);
    usage_error("--%s %s value", flag->name, flag->value ? "needs a" : "takes no");
}

static void refuse_slip(const char *slip)
{
    if (slip)
        usage_error("%s", slip);
}

/* The word that getopt_long() reads next. It steps over operands, but not into a command. */
static const char *next_flag_word(void)
{
    char **word = args.words + optind;
    while (*word && !args.verb->takes_command && ((*word)[0] != '-' || !(*word)[1]))
        word++;
    return *word ? *word : "";
}

const struct flag *args_next_flag(void)
{
    refuse_slip(slip_of_dash(args.verb, next_flag_word()));
    int code = getopt_long(args.count, args.words, args.letters, args.names, NULL);
    if (code == '?' || code == ':')
        refuse_flag(args.words[optind - 1]);
    if (code == -1 && !args.verb->operands && optind < args.count)
        usage_error("unexpected argument '%s'", args.words[optind]);
    args.flag = code == -1 ? NULL : flag_from_getopt(code);
    if (args.flag && args.flag->id == GLOBAL_HELP) {
        help_print_verb(args.verb);
        exit(EXIT_SUCCESS);
    }
    if (args.flag && args.verb->takes_command && !optarg)
        refuse_slip(slip_of_switch(args.flag, args_operands()));
    return args.flag;
}

char **args_words(void)
{
    return args.words + 1;
}

char **args_operands(void)
{
    return args.words + optind;
}

void args_advise_on_operand(const char *word)
{
    const char *slip = slip_of_operand(args.verb, word);
    if (slip)
        output_warn("%s", slip);
}

void args_expect(bool valid, const char *what)
{
    if (!valid)
        usage_error("bad --%s '%s': expected %s", args.flag->name, optarg, what);
}

uint32_t args_count(uint32_t least, uint32_t most)
{
    char *end;
    long long value = strtoll(optarg, &end, 10);
    if (end == optarg || *end || value < least || value > most)
        usage_error("bad --%s '%s': expected %u to %u", args.flag->name, optarg, least, most);
    return (uint32_t)value;
}

double args_number(void)
{
    char *end;
    double value = strtod(optarg, &end);
    args_expect(end > optarg && !*end && value >= 0 && value <= 1e12, "a number from 0 to 1e12");
    return value;
}

void usage_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "cuscribe %s: ", args.verb->name);
    vfprintf(stderr, format, arguments);
    fprintf(stderr, "\nTry 'cuscribe %s --help'.\n", args.verb->name);
    va_end(arguments);
    exit(EXIT_USAGE);
}
