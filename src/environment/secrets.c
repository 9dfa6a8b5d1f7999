#include "secrets.h"

#include <strings.h>

#define MASK "***"
#define BLANKS " \t\r\n"
#define QUOTES "\"'"
#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define NAME_CHARACTERS LOWER UPPER DIGITS "_.-"
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A number of up to LONGEST_COUNT digits is taken for a count. A longer one may well be a key. */
enum { LONGEST_COUNT = 7 };

enum secrecy { PUBLIC, SECRET_UNLESS_COUNT, SECRET };

/* Each word of the command ends in a NUL, so the string functions stay within one. */
struct scan {
    struct buffer *out;
    const char *copied;           /* The text before this point is already in `out`. */
    const char *word, *next_word; /* `next_word` is NULL for the last word. */
    const char *end;              /* Of the last word. */
    bool is_script;               /* `word` may be a command, with blanks between its own words. */
};

static bool is_among(char character, const char *set)
{
    return character && strchr(set, character);
}

static bool ends_with_any(struct span part, const char *const *endings)
{
    for (; *endings; endings++) {
        size_t size = strlen(*endings);
        if (part.size >= size && strncasecmp(part.data + part.size - size, *endings, size) == 0)
            return true;
    }
    return false;
}

/* Takes the next part off a name: `api` from `--api-key`, `api_key` or `apiKey`. Empty at
 * the end. */
static struct span take_part(const char **name, const char *end)
{
    while (*name < end && !is_among(**name, LOWER UPPER))
        ++*name;
    const char *start = *name;
    *name += strspn(*name, UPPER);
    *name += strspn(*name, LOWER);
    return (struct span){start, (size_t)(*name - start)};
}

/* Whether the value of a setting with this name is secret. Not every name with "key" or "token" in
 * it is: models have many settings such as --max-tokens, --tokenizer, --key-dim
 * and --eos-token-id. */
static enum secrecy secrecy_of(struct span name)
{
    enum secrecy secrecy = PUBLIC;
    bool says_password = false;
    const char *rest = name.data;
    for (struct span part; (part = take_part(&rest, name.data + name.size)).size;) {
        says_password |= ends_with_any(part, WORDS("secret", "secrets", "password", "passwords",
                                                   "passwd", "passphrase", "authorization"));
        bool says_key = ends_with_any(part, WORDS("key", "keys", "token")) &&
                        !ends_with_any(part, WORDS("monkey", "donkey", "turkey", "hockey"));
        if (ends_with_any(part, WORDS("path", "dir", "folder", "stdin")) ||
            (ends_with_any(part, WORDS("file")) && !ends_with_any(part, WORDS("profile"))))
            secrecy = PUBLIC;
        else if (says_password || says_key)
            secrecy = SECRET;
        else if (secrecy == SECRET || ends_with_any(part, WORDS("tokens")))
            secrecy = SECRET_UNLESS_COUNT;
    }
    return secrecy;
}

/* Puts MASK in the place of the text from `start` to `end`. Returns `end`. */
static const char *mask(struct scan *scan, const char *start, const char *end)
{
    if (start >= scan->copied) {
        buffer_append(scan->out, scan->copied, (size_t)(start - scan->copied));
        buffer_puts(scan->out, MASK);
    }
    scan->copied = end > scan->copied ? end : scan->copied;
    return end;
}

static const char *mask_value(struct scan *scan, enum secrecy secrecy, const char *start,
                              const char *end)
{
    bool is_count = end - start <= LONGEST_COUNT && start + strspn(start, DIGITS ".-") >= end;
    return secrecy == SECRET || !is_count ? mask(scan, start, end) : start;
}

/* The quote that ends the text at `at`, or else the end of the word. */
static const char *closing_quote(const char *at, char quote)
{
    while (*at && *at != quote)
        at += at[0] == '\\' && at[1] && quote == '"' ? 2 : 1;
    return at;
}

/* The end of the word at `start` as a shell would read it, less any closing punctuation such as
 * `;`. */
static const char *end_of_shell_word(const char *start)
{
    const char *end = start;
    while (*end && !is_among(*end, BLANKS)) {
        if (is_among(*end, QUOTES) && (end == start || *closing_quote(end + 1, *end)))
            end = closing_quote(end + 1, *end);
        else if (*end == '\\')
            end++;
        end += *end != '\0';
    }
    while (end > start + 1 && is_among(end[-1], ";,)}"))
        end--;
    return end;
}

/* The end of the value in NAME=VALUE. `before` is the character in front of NAME, which shows
 * whether the assignment is in a URL's query or in quotes. */
static const char *end_of_assignment(const struct scan *scan, const char *value, char before)
{
    if (is_among(before, "?&") && strstr(scan->word, "://"))
        return value + strcspn(value, "&#" BLANKS QUOTES);
    if (is_among(before, QUOTES))
        return closing_quote(value, before);
    return scan->is_script ? end_of_shell_word(value) : strchr(value, '\0');
}

static bool is_option(const char *word)
{
    return word[0] == '-' && (word[1] == '-' || !word[1] || !word[2] || is_among(word[2], BLANKS));
}

/* Masks the value in `--token VALUE`. Returns where the scan goes on. */
static const char *mask_argument(struct scan *scan, enum secrecy secrecy, struct span name)
{
    const char *name_end = name.data + name.size;
    bool takes_several = ends_with_any(name, WORDS("keys", "secrets", "passwords"));
    for (const char *word = *name_end ? NULL : scan->next_word;
         word && word < scan->end && !is_option(word);
         word = takes_several ? strchr(word, '\0') + 1 : NULL)
        mask_value(scan, secrecy, word, strchr(word, '\0'));

    /* As in a list of words: ["--token", "VALUE"] */
    if (is_among(*name_end, QUOTES) && name_end[1] == ',') {
        const char *quote = name_end + 2 + strspn(name_end + 2, " ");
        if (is_among(*quote, QUOTES) && quote[1] != '-')
            return mask_value(scan, secrecy, quote + 1, closing_quote(quote + 1, *quote));
    }
    const char *value = name_end;
    while (is_among(*value, BLANKS) || (value[0] == '\\' && value[1] == '\n'))
        value++;
    if (value == name_end || !*value || is_option(value))
        return name_end;
    return mask_value(scan, secrecy, value, end_of_shell_word(value));
}

/* If `name` is that of a secret, masks the value that follows it. Returns where the scan
 * goes on. */
static const char *mask_after_name(struct scan *scan, struct span name)
{
    const char *end = name.data + name.size;
    char before = (char)(name.data > scan->word ? name.data[-1] : ' ');
    if (span_is(name, "Bearer") && *end == ' ')
        return mask_value(scan, SECRET, end + 1, end + 1 + strcspn(end + 1, BLANKS QUOTES));
    enum secrecy secrecy = secrecy_of(name);
    if (secrecy == PUBLIC || span_starts_with(name, "--no-"))
        return end;

    /* As in JSON, Python and HTTP headers: "token": "VALUE", token = 'VALUE', Token: VALUE */
    const char *sign = end + strspn(end, QUOTES "\\ ");
    const char *value = is_among(*sign, "=:") ? sign + 1 + strspn(sign + 1, " ") : "";
    bool is_assignment = end[0] == '=' && (end[1] != '=' || *name.data == '-');
    if (is_assignment && !(scan->is_script && end[1] == ' ')) {
        const char *value_end = end_of_assignment(scan, end + 1, before);
        return value_end > end + 1 ? mask_value(scan, secrecy, end + 1, value_end) : end;
    }
    const char *quote = value + (*value == '\\');
    if (!is_assignment && *value == '[')
        return mask_value(scan, secrecy, value + 1, value + strcspn(value, "]"));
    if (!is_assignment && is_among(*quote, QUOTES))
        return mask_value(scan, secrecy, quote + 1,
                          quote > value ? strchrnul(quote + 1, '\\')
                                        : closing_quote(quote + 1, *quote));
    /* As in Authorization: Basic VALUE */
    const char *scheme_end = value + strspn(value, LOWER UPPER);
    if (ends_with_any(name, WORDS("authorization")) && scheme_end > value && *scheme_end == ' ')
        return mask_value(scan, SECRET, scheme_end + 1,
                          scheme_end + 1 + strcspn(scheme_end + 1, BLANKS QUOTES));
    if (*value && end[0] == ':' && end[1] == ' ')
        return mask_value(scan, secrecy, value, value + strcspn(value, BLANKS QUOTES));
    bool is_flag = *name.data == '-' && is_among(before, BLANKS QUOTES "=");
    return is_flag ? mask_argument(scan, secrecy, name) : end;
}

/* Masks all before the @ of a URL, because a user name alone is often a token. A password may hold
 * an unescaped /, so the search goes past a / if what follows the colon is no port. */
static const char *mask_credentials(struct scan *scan, const char *authority)
{
    size_t size = strcspn(authority, "/?#\"" BLANKS);
    const char *colon = memchr(authority, ':', size);
    if (colon && *authority != '[' && !memchr(authority, '@', size) &&
        colon + 1 + strspn(colon + 1, DIGITS) < authority + size)
        size = strcspn(authority, "\"" BLANKS);
    const char *at_sign = memrchr(authority, '@', size);
    return at_sign ? mask(scan, authority, at_sign) : authority;
}

static void mask_word(struct scan *scan)
{
    for (const char *at = scan->word; *at;) {
        size_t size = strspn(at, NAME_CHARACTERS);
        if (size)
            at = mask_after_name(scan, (struct span){at, size});
        else if (strncmp(at, "://", strlen("://")) == 0)
            at = mask_credentials(scan, at + strlen("://"));
        else
            at++;
    }
}

/* Whether the word is a flag whose value is a script, as in sh -c, bash -lc and python -c. */
static bool announces_script(const char *word)
{
    return word[0] == '-' && word[1] != '-' && span_ends_with(span_of(word), "c");
}

/* `NAME=a b` and `--name=a b` are one value. Any other word with blanks may be a command. */
static bool is_one_assignment(const char *word)
{
    return word[strcspn(word, "=" BLANKS)] == '=';
}

void secrets_mask(struct buffer *out, struct span command)
{
    struct buffer copy = {0};
    span_append(&copy, command);
    const char *text = buffer_string(&copy);
    const char *end = text + (copy.failed ? 0 : copy.size);
    struct scan scan = {.out = out, .copied = text, .word = text, .end = end};
    for (bool is_announced = true; scan.word < end; scan.word += strlen(scan.word) + 1) {
        const char *word_end = strchr(scan.word, '\0');
        scan.next_word = word_end + 1 < end ? word_end + 1 : NULL;
        scan.is_script = is_announced || !is_one_assignment(scan.word);
        is_announced = announces_script(scan.word);
        mask_word(&scan);
    }
    buffer_append(out, scan.copied, (size_t)(end - scan.copied));
    out->failed |= copy.failed;
    buffer_free(&copy);
}
