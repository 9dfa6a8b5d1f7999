#include "help.h"

#include "base/span.h"

enum { WIDTH = 80, MEANING_COLUMN = 26, EXAMPLE_COLUMN = 6 };

const struct flag global_flags[] = {
    {.id = GLOBAL_HELP, .name = "help", .help = "List the verbs."},
    {.id = GLOBAL_VERSION, .name = "version", .help = "Print the version."},
    {.id = GLOBAL_LIBRARY, .name = "library", .help = "Print the library's path, for LD_PRELOAD."},
    {.id = GLOBAL_MANUAL, .name = "manual", .help = "Print the manual page, for 'man -l -'."},
    {.id = GLOBAL_BASH, .name = "bash-completion", .help = "Print the completion script for bash."},
    {.id = GLOBAL_ZSH, .name = "zsh-completion", .help = "Print the completion script for zsh."},
    {0},
};

static const struct flag help_flag = {
    .id = GLOBAL_HELP, .name = "help", .help = "Show the verb's help."};

const struct flag *verb_flag(const struct verb *verb, int index)
{
    for (int list = 0; list < VERB_FLAG_LISTS; list++)
        for (const struct flag *flag = verb->flags[list]; flag && flag->name; flag++)
            if (index-- == 0)
                return flag;
    return index == 0 ? &help_flag : NULL;
}

const char *help_usage(const struct verb *verb)
{
    static char text[256];
    snprintf(text, sizeof text, "cuscribe %s [options]%s%s", verb->name, verb->operands ? " " : "",
             verb->operands ? verb->operands : "");
    return text;
}

const char *help_flag_forms(const struct flag *flag)
{
    static struct buffer text;
    buffer_clear(&text);
    if (flag_has_letter(flag))
        buffer_printf(&text, "-%c, ", flag->id);
    buffer_printf(&text, "--%s", flag->name);
    if (flag->value)
        buffer_printf(&text, flag->value_optional ? "[=%s]" : "=%s", flag->value);
    return buffer_string(&text);
}

const char *help_flag_meaning(const struct flag *flag)
{
    static struct buffer text;
    span_assign(&text, span_of(flag->help));
    if (flag->preset)
        buffer_printf(&text, " Default: %s.", flag->preset);
    if (flag->variable)
        buffer_printf(&text, " Variable: %s.", flag->variable);
    return buffer_string(&text);
}

/* Wraps `text` at WIDTH columns. The caller has already moved the cursor to column `indent`. */
static void print_wrapped(const char *text, int indent)
{
    int column = indent;
    while (*text) {
        int length = (int)strcspn(text, " \n");
        if (column > indent && column + 1 + length > WIDTH)
            column = printf("\n%*s", indent, "") - 1;
        column += printf("%s%.*s", column > indent ? " " : "", length, text);
        text += length;
        size_t gap = strspn(text, " \n");
        if (memchr(text, '\n', gap) && text[gap])
            column = printf("\n\n%*s", indent, "") - 2;
        text += gap;
    }
    putchar('\n');
}

static void print_flag(const struct flag *flag)
{
    int column = printf("  %s", help_flag_forms(flag));
    if (column + 2 > MEANING_COLUMN)
        column = printf("\n") - 1;
    printf("%*s", MEANING_COLUMN - column, "");
    print_wrapped(help_flag_meaning(flag), MEANING_COLUMN);
}

void help_print_verb(const struct verb *verb)
{
    printf("Usage: %s\n\n", help_usage(verb));
    print_wrapped(verb->description, 0);
    puts("\nOptions:");
    const struct flag *flag;
    for (int i = 0; (flag = verb_flag(verb, i)); i++)
        print_flag(flag);
    puts("\nExamples:");
    for (const struct example *example = verb->examples; example->command; example++) {
        printf("  %s\n%*s", example->command, EXAMPLE_COLUMN, "");
        print_wrapped(example->meaning, EXAMPLE_COLUMN);
    }
}

void help_print_overview(const struct verb *const *verbs)
{
    puts("cuscribe: " HELP_PURPOSE "\n\nUsage: cuscribe VERB [options]\n");
    for (const struct verb *const *verb = verbs; *verb; verb++)
        printf("  %-8s %s\n", (*verb)->name, (*verb)->summary);
    puts("\nIn place of a verb:");
    for (const struct flag *flag = global_flags; flag->name; flag++)
        print_flag(flag);
    puts("\nStart with 'cuscribe run ./your-program', then 'cuscribe show'.\n"
         "'cuscribe VERB --help' gives a verb's options, with examples.");
}
