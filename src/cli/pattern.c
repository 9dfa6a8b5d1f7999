#include "pattern.h"

#include "output.h"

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

/* regexec() is many times slower than memmem(), so the longest run of characters that a match
 * cannot do without is looked for first. */
static void find_required(const char *source, struct buffer *longest)
{
    struct buffer run = {0};
    int depth = 0;
    for (const char *at = source; *at; at++) {
        bool literal = is_quoted_special(at) || !strchr(special, *at);
        at += is_quoted_special(at);
        size_t repeats = strspn(at + 1, "*+?");
        bool optional = at[1 + repeats] == '{' || strspn(at + 1, "+") < repeats;
        if (literal && !depth && !optional) {
            buffer_append(&run, at, 1);
        } else if (!literal && !depth && *at == '|') {
            buffer_clear(longest);
            break;
        } else {
            buffer_clear(&run);
        }
        if (!literal) {
            depth += (*at == '(') - (*at == ')' && depth);
            at = end_of_operator(at);
        }
        if (run.size > longest->size) {
            buffer_clear(longest);
            buffer_append(longest, run.data, run.size);
        }
    }
    buffer_free(&run);
}

static bool regex_matches(struct pattern *pattern)
{
    pattern->last_matched =
        !regexec(&pattern->regex, buffer_string(&pattern->last_text), 0, NULL, 0);
    return pattern->last_matched;
}

const char *pattern_compile(struct pattern *pattern)
{
    static char problem[128];
    if (!pattern->source)
        return NULL;
    struct buffer source = {0};
    for (const char *at = pattern->source; *at; at++)
        buffer_printf(&source, pattern->fixed && strchr(special, *at) ? "\\%c" : "%c", *at);
    int flags = REG_EXTENDED | REG_NOSUB | (pattern->ignore_case ? REG_ICASE : 0);
    int error = regcomp(&pattern->regex, buffer_string(&source), flags);
    if (error)
        regerror(error, &pattern->regex, problem, sizeof problem);
    else
        regex_matches(pattern);
    if (!error && !pattern->ignore_case) {
        find_required(buffer_string(&source), &pattern->required);
        pattern->is_literal = span_is(need_span(&pattern->required), pattern->source);
    }
    buffer_free(&source);
    return error ? problem : NULL;
}

static bool is_found(struct pattern *pattern, struct span text)
{
    struct span required = span_of_buffer(&pattern->required);
    if (!memmem(text.data, text.size, required.data, required.size))
        return false;
    if (pattern->is_literal)
        return true;
    /* The threads of a warp often print the same. */
    if (span_equal(text, need_span(&pattern->last_text)))
        return pattern->last_matched;
    buffer_clear(&pattern->last_text);
    buffer_append(&pattern->last_text, text.data, text.size);
    return regex_matches(pattern);
}

bool pattern_matches(struct pattern *pattern, struct span text)
{
    return !pattern->source || is_found(pattern, text) != pattern->invert;
}

struct span pattern_needle(const struct pattern *pattern)
{
    return pattern->invert ? span_of("") : span_of_buffer(&pattern->required);
}

void pattern_free(struct pattern *pattern)
{
    if (pattern->source)
        regfree(&pattern->regex);
    buffer_free(&pattern->required);
    buffer_free(&pattern->last_text);
}
