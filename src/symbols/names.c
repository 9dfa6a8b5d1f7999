#include "names.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"

/* The C++ runtime's demangler. It is declared here because <cxxabi.h> does not compile as C. */
char *cxx_demangle(const char *symbol, char *buffer, size_t *size,
                   int *status) __asm__("__cxa_demangle");

#define ANONYMOUS "(anonymous namespace)::"
#define OPERATOR_SIGNS "+-*/%^&|~!=<>,"

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Steps over a mangled identifier: a length and that many characters. Returns `at` if there is
 * none. */
static const char *skip_identifier(const char *at)
{
    char *name;
    size_t size = isdigit((unsigned char)*at) ? strtoul(at, &name, 10) : 0;
    return size && strnlen(name, size) == size ? name + size : at;
}

/* With -rdc, nvcc makes a static kernel's symbol unique: __nv_static_LENGTH_FILEID_SYMBOL. */
static const char *without_file_id(const char *symbol)
{
    static const char prefix[] = "__nv_static_";
    if (!starts_with(symbol, prefix))
        return symbol;
    const char *end = skip_identifier(symbol + strlen(prefix));
    return end[0] && end[1] == '_' && end[2] ? end + 2 : symbol;
}

/* The demangler also takes types, and would turn a kernel named `f` into `float`. */
static char *demangle(const char *symbol)
{
    return starts_with(symbol, "_Z") ? cxx_demangle(symbol, NULL, NULL, NULL) : NULL;
}

char *name_full(const char *symbol)
{
    char *name = demangle(without_file_id(symbol));
    return name ? name : strdup(symbol);
}

/*
 * The demangler turns down symbols longer than about 1,000 bytes, as CUTLASS's are, and those with
 * codes newer than itself. A kernel is no class member, so its name is just the leading
 * identifiers.
 */
static char *demangle_leading_identifiers(const char *symbol)
{
    if (!starts_with(symbol, "_Z"))
        return NULL;
    const char *at = symbol + strlen("_Z");
    bool is_nested = *at == 'N';
    at += is_nested;
    struct buffer mangled = {0};
    buffer_puts(&mangled, "_ZN");
    for (const char *end;; at = end) {
        at += *at == 'L';
        end = skip_identifier(at);
        buffer_append(&mangled, at, (size_t)(end - at));
        if (end == at || !is_nested)
            break;
    }
    buffer_puts(&mangled, "E");
    char *name = demangle(buffer_string(&mangled));
    buffer_free(&mangled);
    return name;
}

/*
 * Shortens a signature in place, reading from its end. That way the return type is never looked at,
 * which may hold expressions in which < and > do not pair up. The characters to keep collect at the
 * end of the string, from `kept` on.
 */
struct shortener {
    char *start;
    char *read;
    char *kept;
};

static bool follows(const struct shortener *s, const char *at, const char *text)
{
    size_t size = strlen(text);
    return (size_t)(at - s->start) >= size && memcmp(at - size, text, size) == 0;
}

static bool drop(struct shortener *s, const char *text)
{
    bool found = follows(s, s->read, text);
    s->read -= found ? strlen(text) : 0;
    return found;
}

static void keep(struct shortener *s, size_t size)
{
    s->read -= size;
    s->kept -= size;
    memmove(s->kept, s->read, size);
}

/* Drops the pair of brackets that ends at `s->read`, and all between them. Brackets within
 * parentheses are not counted, since they may be operators. */
static void drop_group(struct shortener *s, char open, char close)
{
    int depth = 0;
    int parentheses = 0;
    do {
        char c = *--s->read;
        if (!parentheses && (c == close || c == open))
            depth += c == close ? 1 : -1;
        else if (c == ')' || c == '(')
            parentheses += c == ')' ? 1 : -1;
    } while (depth && s->read > s->start);
}

/* The length of the signs of an operator whose name ends at `s->read`, or 0. */
static size_t operator_size(const struct shortener *s)
{
    if (follows(s, s->read, "operator()") || follows(s, s->read, "operator[]"))
        return 2;
    const char *at = s->read;
    while (at > s->start && strchr(OPERATOR_SIGNS, at[-1]))
        at--;
    return follows(s, at, "operator") ? (size_t)(s->read - at) : 0;
}

static bool drop_qualifier(struct shortener *s)
{
    return drop(s, " const") || drop(s, " volatile") || drop(s, " &&") || drop(s, " &");
}

/* Returns false at the space that ends the return type. */
static bool shorten_step(struct shortener *s)
{
    char c = s->read[-1];
    size_t signs = operator_size(s);
    if (signs)
        keep(s, signs);
    else if (drop(s, ANONYMOUS) || drop_qualifier(s))
        return true;
    else if (c == ')')
        drop_group(s, '(', ')');
    else if (c == '>')
        drop_group(s, '<', '>');
    else if (c == ']')
        drop_group(s, '[', ']');
    else if (c != ' ' || follows(s, s->read, "operator "))
        keep(s, 1);
    else
        return drop(s, " ") && (!*s->kept || operator_size(s));
    return true;
}

static void shorten(char *signature)
{
    char *end = signature + strlen(signature);
    struct shortener s = {signature, end, end};
    while (s.read > s.start && shorten_step(&s))
        continue;
    memmove(signature, s.kept, (size_t)(end - s.kept) + 1);
}

char *name_short(const char *symbol)
{
    symbol = without_file_id(symbol);
    char *name = demangle(symbol);
    if (!name)
        name = demangle_leading_identifiers(symbol);
    if (name)
        shorten(name);
    if (!name || !*name) {
        free(name);
        name = strdup(*symbol ? symbol : "_");
    }
    for (char *at = name; at && *at; at++)
        if (*at <= ' ' || *at > '~' || strchr("#|?\\\"", *at))
            *at = '_';
    return name;
}
