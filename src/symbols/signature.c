#include "signature.h"

#include <ctype.h>

static struct span trimmed(struct span text)
{
    while (text.size && text.data[0] == ' ')
        text = span_from(text, 1);
    while (text.size && text.data[text.size - 1] == ' ')
        text.size--;
    return text;
}

static bool drop_suffix(struct span *text, const char *suffix)
{
    bool has_it = span_ends_with(*text, suffix);
    text->size -= has_it ? strlen(suffix) : 0;
    return has_it;
}

/* Takes off `rest` the text before the first of `stops` that is outside all brackets and quotes.
 * Inside other brackets, < and > may be operators, and are not counted. */
static struct span take_until(struct span *rest, const char *stops)
{
    size_t at = 0;
    int brackets = 0, angles = 0;
    for (bool is_quoted = false; at < rest->size; at++) {
        char c = rest->data[at];
        is_quoted ^= c == '"';
        if (is_quoted)
            continue;
        if (!brackets && !angles && strchr(stops, c))
            break;
        brackets += (c == '(' || c == '[' || c == '{') - (c == ')' || c == ']' || c == '}');
        angles += brackets ? 0 : (c == '<') - (c == '>');
    }
    struct span taken = {rest->data, at};
    *rest = span_from(*rest, at + (at < rest->size));
    return trimmed(taken);
}

bool signature_add(struct signature *signature, struct span name, struct span type)
{
    struct declared_parameter added = {name.size ? strndup(name.data, name.size) : NULL,
                                       strndup(type.data, type.size)};
    if (added.type && vector_push(&signature->parameters, added))
        return true;
    free(added.name);
    free(added.type);
    return false;
}

void signature_clear(struct signature *signature)
{
    VECTOR_EACH (each, &signature->parameters) {
        free(each->name);
        free(each->type);
    }
    vector_free(&signature->parameters);
}

void signature_free(void *signature)
{
    signature_clear(signature);
    free(signature);
}

/* The list is found from the end, since the return type and the name can hold parentheses too. */
void signature_read_cxx(struct signature *signature, struct span demangled)
{
    if (!drop_suffix(&demangled, ")"))
        return;
    size_t start = demangled.size;
    for (int depth = 1; start; start--)
        if (!(depth += (demangled.data[start - 1] == ')') - (demangled.data[start - 1] == '(')))
            break;
    for (struct span rest = span_from(demangled, start); start && rest.size;) {
        struct span type = take_until(&rest, ",");
        if (type.size && !signature_add(signature, span_of(""), type)) {
            signature_clear(signature);
            return;
        }
    }
}

/* Older versions of Triton number the parameters: arg0, arg1. */
static bool is_numbered(struct span name, size_t index)
{
    size_t number = 0, at = strlen("arg");
    if (!span_starts_with(name, "arg") || name.size == at)
        return false;
    while (at < name.size && isdigit((unsigned char)name.data[at]))
        number = 10 * number + (size_t)(name.data[at++] - '0');
    return at == name.size && number == index;
}

/* `tt.func public @NAME(%NAME: TYPE {ATTRIBUTES} loc(...), ...) ...` */
void signature_read_ttir(struct signature *signature, struct span head)
{
    take_until(&head, "(");
    for (struct span list = take_until(&head, ")"); list.size;) {
        struct span parameter = take_until(&list, ",");
        struct span name = take_until(&parameter, ":");
        parameter = trimmed(parameter);
        struct span type = take_until(&parameter, " ");
        bool is_sound = span_starts_with(name, "%") && type.size;
        if (is_sound)
            name = span_from(name, 1);
        if (is_numbered(name, signature->parameters.count))
            name.size = 0;
        if (!is_sound || !signature_add(signature, name, type)) {
            signature_clear(signature);
            return;
        }
    }
}

static struct span unqualified(struct span type)
{
    while (drop_suffix(&type, " const") || drop_suffix(&type, " volatile") ||
           drop_suffix(&type, " restrict"))
        ;
    return type;
}

static struct type find_type(struct span name)
{
    // clang-format off
    static const struct {
        const char *name;
        struct type type;
    } known[] = {
        {"bool", {TYPE_UNSIGNED, 1}}, {"char", {TYPE_SIGNED, 1}},
        {"signed char", {TYPE_SIGNED, 1}}, {"unsigned char", {TYPE_UNSIGNED, 1}},
        {"short", {TYPE_SIGNED, 2}}, {"unsigned short", {TYPE_UNSIGNED, 2}},
        {"int", {TYPE_SIGNED, 4}}, {"unsigned int", {TYPE_UNSIGNED, 4}},
        {"long", {TYPE_SIGNED, 8}}, {"unsigned long", {TYPE_UNSIGNED, 8}},
        {"long long", {TYPE_SIGNED, 8}}, {"unsigned long long", {TYPE_UNSIGNED, 8}},
        {"float", {TYPE_FLOAT, 4}}, {"double", {TYPE_FLOAT, 8}},
        {"__half", {TYPE_OTHER, 2}}, {"__nv_bfloat16", {TYPE_OTHER, 2}},
        {"c10::Half", {TYPE_OTHER, 2}}, {"c10::BFloat16", {TYPE_OTHER, 2}},
        {"i1", {TYPE_UNSIGNED, 0}}, {"i8", {TYPE_SIGNED, 1}}, {"i16", {TYPE_SIGNED, 2}},
        {"i32", {TYPE_SIGNED, 4}}, {"i64", {TYPE_SIGNED, 8}}, {"f16", {TYPE_OTHER, 2}},
        {"bf16", {TYPE_OTHER, 2}}, {"f32", {TYPE_FLOAT, 4}}, {"f64", {TYPE_FLOAT, 8}},
    };
    // clang-format on
    name = unqualified(name);
    if (span_ends_with(name, "*") || span_ends_with(name, "&") ||
        span_starts_with(name, "!tt.ptr<") || span_is(name, TRITON_SCRATCH_TYPE))
        return (struct type){TYPE_POINTER, sizeof(uint64_t)};
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (span_is(name, known[i].name))
            return known[i].type;
    return (struct type){TYPE_OTHER, 0};
}

struct type type_of(const char *name)
{
    return find_type(span_of(name ? name : ""));
}

size_t type_element_size(struct span name)
{
    name = unqualified(name);
    if (span_starts_with(name, "!tt.ptr<")) {
        name = span_from(name, strlen("!tt.ptr<"));
        return find_type(take_until(&name, ",>")).size;
    }
    return drop_suffix(&name, "*") ? find_type(name).size : 0;
}
