/* The manual page, in man(7). */
#include "base/buffer.h"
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

/* A set of verbs, as a bit for each place in their list. */
typedef uint64_t verb_set;

/* The verbs that have this flag with the same meaning. Empty unless they are several, and most of
 * those that have its name: a few verbs say the same of --json, but only by chance. */
static verb_set sharers_of(const struct verb *const *verbs, const struct flag *flag)
{
    verb_set sharers = 0;
    int alike = 0, unlike = 0;
    const struct flag *other;
    for (int place = 0; verbs[place]; place++) {
        for (int i = 0; (other = verb_flag(verbs[place], i)); i++) {
            if (strcmp(other->name, flag->name) != 0)
                continue;
            bool is_alike = strcmp(other->help, flag->help) == 0;
            sharers |= (verb_set)is_alike << place;
            *(is_alike ? &alike : &unlike) += 1;
        }
    }
    return alike > 1 && alike > unlike ? sharers : 0;
}

static void print_verb(const struct verb *const *verbs, const struct verb *verb)
{
    printf(".SS cuscribe %s\n", verb->name);
    print_text(verb->description, ".PP");
    struct buffer shared = {0};
    const struct flag *flag;
    for (int i = 0; (flag = verb_flag(verb, i)); i++) {
        if (sharers_of(verbs, flag))
            buffer_printf(&shared, "%s --%s", shared.size ? "," : "Shared options:", flag->name);
        else
            print_entry(help_flag_forms(flag), help_flag_meaning(flag));
    }
    buffer_puts(&shared, ".");
    puts(".PP");
    print_text(buffer_string(&shared), ".PP");
    buffer_free(&shared);
    puts(".PP\nExamples:");
    for (const struct example *example = verb->examples; example->command; example++)
        print_entry(example->command, example->meaning);
}

static void print_sharers(const struct verb *const *verbs, verb_set sharers)
{
    fputs(".SS For", stdout);
    for (; sharers; sharers >>= 1, verbs++)
        if (sharers & 1)
            printf(" %s%s", (*verbs)->name, sharers > 1 ? "," : "\n");
}

/* Describes each shared flag at the first verb that has it, under a heading that names them all. */
static void print_shared_flags(const struct verb *const *verbs)
{
    puts(".SH SHARED OPTIONS");
    verb_set heading = 0;
    const struct flag *flag;
    for (int place = 0; verbs[place]; place++) {
        for (int i = 0; (flag = verb_flag(verbs[place], i)); i++) {
            verb_set sharers = sharers_of(verbs, flag);
            if (!sharers || __builtin_ctzll(sharers) != place)
                continue;
            if (sharers != heading)
                print_sharers(verbs, heading = sharers);
            print_entry(help_flag_forms(flag), help_flag_meaning(flag));
        }
    }
}

static void print_exit_status(void)
{
    puts(".SH EXIT STATUS");
    print_entry("0", "Success.");
    print_entry("1", "A finding: a log is damaged, check finds output incomplete, diff finds a "
                     "difference, map or tile has nothing to show, or doctor finds a problem.");
    print_entry("2", "Bad usage, an output that cannot be written, or an input that cannot be "
                     "read, in which case the other inputs are still read.");
    puts(".PP");
    print_text("Once it has started the application, run ends with the application's own status or "
               "signal, or with that of --error-exitcode. Before that, it exits 2 for bad usage, "
               "or:",
               ".PP");
    print_entry("126", "The application cannot be run.");
    print_entry("127", "The application is not found.");
}

static void print_environment(void)
{
    puts(".SH ENVIRONMENT");
    print_text("Each capture option of run has a variable, named above. With the library in "
               "LD_PRELOAD, these give the same capture without run; a bad value then gets one "
               "warning and the default. Any other CUSCRIBE_ variable gets a warning that it does "
               "nothing, unless it holds a path.",
               ".PP");
    print_entry(JOB_RUN_ID_VARIABLE,
                "Processes with the same value are one run. It is seldom needed: ranks under "
                "torchrun, Open MPI, MPICH, Intel MPI and Slurm are recognised without it.");
    print_entry(RUN_SOCKET_VARIABLE, "Set by run, for its own use.");
    print_entry("CUSCRIBE_DEBUG", "With 1, the library traces what it does on stderr.");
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
        print_verb(verbs, *verb);
    print_shared_flags(verbs);
    print_exit_status();
    print_environment();
    puts(".SH SEE ALSO\n.BR zcat (1),\n.BR zgrep (1),\n.BR ld.so (8)");
}
