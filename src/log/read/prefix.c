#include "prefix.h"

#include <ctype.h>
#include <limits.h>

enum { RANK_DIGITS = 9 };

#define STAMP "####-##-##T##:##:*"

/* In a pattern, `#` is a digit, `9` a number, `R` the rank and `A` a run of letters. `*` runs up to
 * the pattern's next character, with no space in it. `N` does so too, and is the name; `J` and `%`
 * are `N` and `*` with spaces allowed. `_` is any spaces, and `~` a space that only some versions
 * print. */
static const struct form {
    const char *pattern;
    bool is_doubtful; /* A kernel may well print the same. */
    bool is_local;    /* The rank counts within one host. */
} forms[] = {
    {.pattern = STAMP " ##O "}, /* GitLab. */
    {.pattern = STAMP " ##E "},
    {.pattern = STAMP " std* F "},                  /* A container runtime's own file. */
    {.pattern = STAMP " "},                         /* GitHub Actions, docker and kubectl. */
    {.pattern = "J\t%\t" STAMP " "},                /* gh run view --log. */
    {.pattern = "[" STAMP "] "},                    /* Jenkins pipelines. */
    {.pattern = "##:##:## _", .is_doubtful = true}, /* Jenkins's console. */
    {.pattern = "[pod/N] "},                        /* kubectl logs --prefix. */
    {.pattern = "N _| ", .is_doubtful = true},      /* docker compose. */
    {.pattern = "A A _9 ##:##:## ####", .is_doubtful = true}, /* mpirun --timestamp-output. */
    {.pattern = "[*,R]<std*>:~"},                             /* Open MPI's --tag-output. */
    {.pattern = "[*,R][*]<std*>:~"},
    {.pattern = "[R]<std*>:~"},
    {.pattern = "[R] ", .is_doubtful = true},                    /* MPICH's -prepend-rank. */
    {.pattern = "_R: ", .is_doubtful = true},                    /* srun -l. */
    {.pattern = "[rankR]:~"},                                    /* PyTorch. */
    {.pattern = "[defaultR]:", .is_local = true},                /* torchrun --tee. */
    {.pattern = "[AR]:", .is_doubtful = true, .is_local = true}, /* The same with --role. */
    {.pattern = "rankR: ", .is_doubtful = true},                 /* cuscribe show. */
    {.pattern = "rankR.N: ", .is_doubtful = true},
};

enum { FORM_COUNT = sizeof forms / sizeof *forms };

uint32_t prefix_sure_forms(void)
{
    uint32_t set = 0;
    for (unsigned i = 0; i < FORM_COUNT; i++)
        set |= (uint32_t)!forms[i].is_doubtful << i;
    return set;
}

uint32_t prefix_rank_forms(void)
{
    uint32_t set = 0;
    for (unsigned i = 0; i < FORM_COUNT; i++)
        set |= (uint32_t)(strchr(forms[i].pattern, 'R') != NULL) << i;
    return set;
}

static bool fits(const char *symbol, char byte)
{
    switch (*symbol) {
    case '#':
    case '9':
    case 'R':
        return isdigit((unsigned char)byte);
    case 'A':
        return isalpha((unsigned char)byte);
    case '*':
    case 'N':
        return byte != symbol[1] && byte != ' ';
    case '%':
    case 'J':
        return byte != symbol[1];
    case '_':
    case '~':
        return byte == ' ';
    default:
        return byte == *symbol;
    }
}

static bool is_run(char symbol)
{
    return symbol == '9' || symbol == 'R' || symbol == 'A' || symbol == '*' || symbol == 'N' ||
           symbol == '%' || symbol == 'J' || symbol == '_';
}

/* Takes one pattern off `line`, and sets what it says in `found`. */
static bool take_pattern(struct span *line, const char *pattern, bool is_tight,
                         struct prefix *found)
{
    struct span rest = *line;
    for (const char *symbol = pattern; *symbol; symbol++) {
        size_t most = is_run(*symbol) ? PATH_MAX : !(*symbol == '~' && is_tight);
        struct span part = {rest.data, 0};
        while (part.size < most && part.size < rest.size && fits(symbol, rest.data[part.size]))
            part.size++;
        if (!part.size && *symbol != '_' && *symbol != '~')
            return false;
        if (*symbol == 'R' && part.size > RANK_DIGITS)
            return false;
        if (*symbol == 'R')
            found->rank = (int)log_parse_number(part);
        else if (*symbol == 'N' || *symbol == 'J')
            found->name = part;
        else if (*symbol == '~')
            found->is_tight = !part.size && rest.size;
        rest = span_from(rest, part.size);
    }
    *line = rest;
    return true;
}

/* Only the outermost rank counts, since text may start with a number too. But under srun or mpirun
 * each task may be a torchrun, whose workers must be kept apart. */
static bool take_form(struct span *line, const struct form *form, bool is_tight,
                      struct prefix *prefix)
{
    struct span rest = *line;
    struct prefix found = PREFIX_NONE;
    if (!take_pattern(&rest, form->pattern, is_tight, &found))
        return false;
    if (found.rank != LOG_NO_RANK) {
        bool is_inner = prefix->rank != LOG_NO_RANK;
        if (is_inner && (!form->is_local || form->is_doubtful))
            return false;
        *(is_inner ? &prefix->local_rank : &prefix->rank) = found.rank;
    }
    if (found.name.size)
        prefix->name = found.name;
    prefix->is_tight |= found.is_tight;
    *line = rest;
    return true;
}

struct prefix prefix_take(struct span *line, uint32_t allowed, bool is_tight)
{
    struct prefix prefix = PREFIX_NONE;
    for (unsigned i = 0; i < FORM_COUNT && line->size;) {
        bool is_taken =
            (allowed & ~prefix.forms) >> i & 1 && take_form(line, &forms[i], is_tight, &prefix);
        prefix.forms |= (uint32_t)is_taken << i;
        i = is_taken ? 0 : i + 1;
    }
    return prefix;
}

static bool is_all_prefix(struct span lead, struct prefix *prefix)
{
    *prefix = prefix_take(&lead, PREFIX_ALL_FORMS, false);
    while (lead.size && isblank((unsigned char)lead.data[0]))
        lead = span_from(lead, 1);
    return !lead.size;
}

/* grep puts `:` after the name and the number of a matching line, and `-` after those of context.
 */
static bool is_numbered_prefix(struct span lead, char separator, struct prefix *prefix)
{
    return take_pattern(&lead, (char[]){'9', separator, '\0'}, false, prefix) &&
           is_all_prefix(lead, prefix);
}

/* Reads a file name from grep, or a label from `show`. Words with a space after their colon are
 * neither: they may hold a time, and would make each line a process of its own. */
static bool is_named_prefix(struct span lead, struct prefix *prefix)
{
    for (size_t at = 1; at < lead.size && at < PATH_MAX; at++) {
        char separator = lead.data[at];
        struct span rest = span_from(lead, at + 1);
        if ((separator != ':' && separator != '-') ||
            (span_is(rest, " ") && (separator == '-' || memchr(lead.data, ' ', at))))
            continue;
        if (is_all_prefix(rest, prefix) || is_numbered_prefix(rest, separator, prefix)) {
            prefix->name = (struct span){lead.data, at};
            return true;
        }
    }
    return false;
}

bool prefix_parse(struct span lead, struct prefix *prefix)
{
    struct prefix inner = PREFIX_NONE;
    if (is_all_prefix(lead, prefix) || is_numbered_prefix(lead, ':', prefix) ||
        is_numbered_prefix(lead, '-', prefix))
        return true;
    *prefix = prefix_take(&lead, PREFIX_ALL_FORMS, false);
    if (!is_named_prefix(lead, &inner))
        return false;
    if (prefix->rank == LOG_NO_RANK)
        *prefix = inner;
    prefix->name = inner.name;
    return true;
}

bool prefix_take_continuation(struct span *line)
{
    struct prefix unused = PREFIX_NONE;
    return take_pattern(line, STAMP " ##A+", false, &unused);
}
