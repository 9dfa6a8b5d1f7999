#include "pattern.h"

#include <ctype.h>

/* `required` has a line for each literal run. A line of BRANCH_END follows the runs of each branch
 * of the pattern, so `ab.c|d` gives ab, c, BRANCH_END, d, BRANCH_END. */
#define BRANCH_END "\r"

static const char special[] = "\\.[]()|*+?{}^$";

static bool is_quoted_special(const char *at)
{
    return at[0] == '\\' && at[1] && strchr(special, at[1]);
}

/* The last character of the bracket expression at `at`, which regcomp() has accepted. */
static const char *end_of_bracket(const char *at)
{
    at += at[1] == '^' ? 2 : 1;
    do {
        if (at[0] == '[' && strchr(":.=", at[1]))
            at = strstr(at + 2, (char[]){at[1], ']', '\0'}) + 1;
    } while (*++at != ']');
    return at;
}

static const char *end_of_operator(const char *at)
{
    return *at == '[' ? end_of_bracket(at) : *at == '{' ? strchr(at, '}') : at + (*at == '\\');
}

static void end_run(struct buffer *runs, bool ends_branch)
{
    if (runs->size && runs->data[runs->size - 1] != '\n')
        buffer_puts(runs, "\n");
    if (ends_branch)
        buffer_puts(runs, BRANCH_END "\n");
}

/* Collects the literal runs that a match must contain. Looking for them first spares most calls of
 * regexec(), and without that `show --grep 'a.*b'` can take twice as long. */
static void find_required(struct pattern *pattern, const char *source)
{
    struct buffer *runs = &pattern->required;
    int depth = 0;
    pattern->is_literal = true;
    for (const char *at = source; *at; at++) {
        bool literal = is_quoted_special(at) || !strchr(special, *at);
        at += is_quoted_special(at);
        size_t repeats = strspn(at + 1, "*+?");
        bool optional = at[1 + repeats] == '{' || strspn(at + 1, "+") < repeats;
        bool branches = !literal && !depth && *at == '|';
        if (literal && !depth && !optional && !iscntrl((unsigned char)*at)) {
            buffer_printf(runs, "%c", pattern->ignore_case ? tolower((unsigned char)*at) : *at);
            continue;
        }
        end_run(runs, branches);
        pattern->is_literal &= branches;
        if (!literal) {
            depth += (*at == '(') - (*at == ')' && depth);
            at = end_of_operator(at);
        }
    }
    end_run(runs, true);
}

static bool regex_matches(struct pattern *pattern)
{
    pattern->last_matched =
        !regexec(&pattern->regex, buffer_string(&pattern->last_text), 0, NULL, 0);
    pattern->failed |= pattern->last_text.failed;
    return pattern->last_matched;
}

/* A prefix for a pattern that starts with a bracket expression or a dot. regexec() starts afresh at
 * each character that could begin a match, which then is most of them; behind `^.*` it passes over
 * the text once. */
static const char *lead_in(const struct pattern *pattern)
{
    return !pattern->fixed && strspn(pattern->source, "[.") ? "^.*" : "";
}

/* regcomp() takes `\d` for a `d`, and so on, which is never what was meant. */
static const char *foreign_escape(const char *source)
{
    for (const char *at = source; (at = strchr(at, '\\')) && at[1]; at += 2) {
        if (at[1] == 'd' || at[1] == 'D')
            return "extended regular expressions have no \\d or \\D; write [0-9] or [^0-9]";
        if (at[1] == 't')
            return "extended regular expressions have no \\t; write [[:blank:]]";
    }
    return NULL;
}

const char *pattern_compile(struct pattern *pattern)
{
    if (!pattern->fixed && foreign_escape(pattern->source))
        return foreign_escape(pattern->source);
    struct buffer source = {0};
    buffer_puts(&source, lead_in(pattern));
    for (const char *at = pattern->source; *at; at++)
        buffer_printf(&source, pattern->fixed && strchr(special, *at) ? "\\%c" : "%c", *at);
    int flags = REG_EXTENDED | REG_NOSUB | (pattern->ignore_case ? REG_ICASE : 0);
    int error = regcomp(&pattern->regex, buffer_string(&source), flags);
    if (error) {
        regerror(error, &pattern->regex, pattern->problem, sizeof pattern->problem);
    } else {
        regex_matches(pattern);
        find_required(pattern, buffer_string(&source));
    }
    pattern->failed |= source.failed || pattern->required.failed;
    buffer_free(&source);
    return error ? pattern->problem : NULL;
}

static struct span lowered(struct pattern *pattern, struct span text)
{
    buffer_clear(&pattern->lowered);
    char *to = buffer_reserve(&pattern->lowered, text.size);
    if ((pattern->failed |= !to))
        return text;
    for (size_t at = 0; at < text.size; at++)
        to[at] = (char)tolower((unsigned char)text.data[at]);
    return (struct span){to, text.size};
}

/* As memmem(), which on a text of one line spends most of its time building a table. */
static bool contains(struct span text, struct span run)
{
    for (const char *at;
         text.size >= run.size && (at = memchr(text.data, run.data[0], text.size - run.size + 1));
         text = span_from(text, (size_t)(at + 1 - text.data)))
        if (memcmp(at, run.data, run.size) == 0)
            return true;
    return false;
}

static bool has_required(struct span runs, struct span text)
{
    bool branch_holds = true;
    for (struct span run; span_take_line(&runs, &run);) {
        if (!span_is(run, BRANCH_END))
            branch_holds = branch_holds && contains(text, run);
        else if (branch_holds)
            return true;
        else
            branch_holds = true;
    }
    return false;
}

static bool is_found(struct pattern *pattern, struct span text)
{
    if (!has_required(span_of_buffer(&pattern->required),
                      pattern->ignore_case ? lowered(pattern, text) : text))
        return false;
    if (pattern->is_literal)
        return true;
    /* The threads of a warp often print the same text, so the last answer is often still good. */
    if (span_equal(text, span_of_buffer(&pattern->last_text)))
        return pattern->last_matched;
    buffer_clear(&pattern->last_text);
    buffer_append(&pattern->last_text, text.data, text.size);
    return regex_matches(pattern);
}

bool pattern_matches(struct pattern *pattern, struct span text)
{
    return is_found(pattern, text) != pattern->invert;
}

struct span pattern_needle(const struct pattern *pattern)
{
    struct span runs = span_of_buffer(&pattern->required), longest = span_of("");
    for (struct span run; span_take_line(&runs, &run) && !span_is(run, BRANCH_END);)
        longest = run.size > longest.size ? run : longest;
    return runs.size || pattern->invert || pattern->ignore_case ? span_of("") : longest;
}

void pattern_free(struct pattern *pattern)
{
    regfree(&pattern->regex);
    buffer_free(&pattern->required);
    buffer_free(&pattern->lowered);
    buffer_free(&pattern->last_text);
}
