/* The manual page, in man(7). */
#include "environment/job.h"
#include "help.h"
#include "protocol/run_socket.h"
#include "protocol/version.h"

/* Prints `text` with roff's escapes. A newline becomes the macro `paragraph`, such as ".PP". */
static void print_text(const char *text, const char *paragraph)
{
    fputs("\\&", stdout);
    for (; *text; text++) {
        if (*text == '\n' && text[1] != '\n')
            printf("\n%s\n\\&", paragraph);
        else if (*text == '-')
            fputs("\\-", stdout);
        else if (*text == '\\')
            fputs("\\e", stdout);
        else if (*text == '\'')
            fputs("\\(aq", stdout);
        else if (*text != '\n')
            putchar(*text);
    }
    putchar('\n');
}

static void print_entry(const char *term, const char *meaning)
{
    fputs(".TP\n.B\n", stdout);
    print_text(term, ".br");
    print_text(meaning, ".IP");
}

static void print_verb(const struct verb *verb)
{
    printf(".SS cuscribe %s\n", verb->name);
    print_text(verb->description, ".PP");
    const struct flag *flag;
    for (int i = 0; (flag = verb_flag(verb, i)); i++)
        print_entry(help_flag_forms(flag), help_flag_meaning(flag));
    puts(".PP\nExamples:");
    for (const struct example *example = verb->examples; example->command; example++)
        print_entry(example->command, example->meaning);
}

static void print_environment(void)
{
    puts(".SH ENVIRONMENT");
    print_text("Each capture option of run has a variable, named above. With the library in "
               "LD_PRELOAD, these give the same capture without run; a bad value then gets one "
               "warning and the default.",
               ".PP");
    print_entry(JOB_RUN_ID_VARIABLE,
                "Processes with the same value are one run. It is seldom needed: ranks under "
                "torchrun, Open MPI, MPICH, Intel MPI and Slurm are recognised without it.");
    print_entry(RUN_SOCKET_VARIABLE, "Set by run, for its own use.");
    print_entry("NO_COLOR", "Turns colour off.");
}

void help_print_manual(const struct verb *const *verbs)
{
    puts(".TH CUSCRIBE 1 " CUSCRIBE_DATE " \"cuscribe " CUSCRIBE_VERSION "\"\n.nh\n.ad l\n"
         ".SH NAME\ncuscribe \\- " HELP_PURPOSE "\n.SH SYNOPSIS\n.nf");
    for (const struct verb *const *verb = verbs; *verb; verb++)
        print_text(help_usage(*verb), ".br");
    puts(".fi\n.SH DESCRIPTION");
    print_text("cuscribe records what an unmodified CUDA program prints with device printf, in one "
               "gzip log per process. Each line is delivered or its loss is reported, and carries "
               "its time, launch, block and thread:",
               ".PP");
    puts(".PP\n.RS\n.EX\n0.412873 vec_add#3 b(1,0,0) t(5,0,0) | sum=4.5\n.EE\n.RE\n.SH OPTIONS");
    for (const struct flag *flag = global_flags; flag->name; flag++)
        print_entry(help_flag_forms(flag), flag->help);
    puts(".SH VERBS");
    for (const struct verb *const *verb = verbs; *verb; verb++)
        print_verb(*verb);
    print_environment();
    puts(".SH SEE ALSO\n.BR zcat (1),\n.BR zgrep (1),\n.BR ld.so (8)");
}
