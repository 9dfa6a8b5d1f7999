#include "slips.h"

#include <ctype.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/nearest.h"

/* Words that other tools have taught, and what does the job here. */
static const struct {
    const char *words, *command;
    const char *operand; /* Stands for the word that follows, where that is not repeated. */
} synonyms[] = {
    {"record trace capture exec launch start profile", "run", "APP"},
    {"blame", "run --blame", "APP"},
    {"cat view print log logs read dump less", "show", NULL},
    {"grep search find filter", "show --grep", "PATTERN"},
    {"head", "show --max-count N", NULL},
    {"tail", "show --tail N", NULL},
    {"follow", "show --follow", NULL},
    {"count wc", "show --count", NULL},
    {"verify status", "check", NULL},
    {"bt backtrace crash why", "last", NULL},
    {"compare", "diff", NULL},
    {"html", "report", NULL},
    {"ls list", "runs", NULL},
    {"version -v -V", "--version", NULL},
    {"man manual", "--manual", NULL},
    {0},
};

static struct buffer message;

/* Starts the message anew, and returns it. */
__attribute__((format(printf, 1, 2))) static const char *say(const char *format, ...)
{
    char text[2 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    span_assign(&message, span_of(text));
    return buffer_string(&message);
}

static bool is_among(const char *word, const char *list)
{
    while (*list) {
        size_t size = strcspn(list, " ");
        if (span_is((struct span){list, size}, word))
            return true;
        list += size + (list[size] != '\0');
    }
    return false;
}

static bool is_program(const char *word)
{
    char path[PATH_MAX];
    return find_program(word, path);
}

/* The NAME of -NAME, --NAME or --NAME=VALUE. */
static struct span name_in(const char *word)
{
    word += strspn(word, "-");
    return (struct span){word, strcspn(word, "=")};
}

static const struct flag *find_flag(const struct verb *verb, struct span name)
{
    const struct flag *flag;
    for (int i = 0; (flag = verb_flag(verb, i)) && !span_is(name, flag->name);)
        i++;
    return flag;
}

/* Adds the nearest name to the message, if it is close, and frees it. */
static bool add_guess(struct nearest *nearest, const char *before)
{
    bool is_close = nearest_is_close(nearest);
    if (is_close)
        buffer_printf(&message, "; did you mean '%s%s'?", before, buffer_string(&nearest->name));
    buffer_free(&nearest->name);
    return is_close;
}

static bool add_guess_at_verb(const struct verb *const *verbs, struct span name, const char *before)
{
    struct nearest nearest = {.wanted = name};
    for (; *verbs; verbs++)
        nearest_offer(&nearest, span_of((*verbs)->name));
    nearest_offer(&nearest, span_of("help"));
    return add_guess(&nearest, before);
}

/* Adds the verbs that have this flag to the message, and returns the first, or NULL. */
static const struct verb *add_owners(const struct verb *const *verbs, struct span name)
{
    const struct verb *first = NULL;
    for (; *verbs; verbs++) {
        if (find_flag(*verbs, name)) {
            buffer_printf(&message, "%s %s", first ? "," : "; it belongs to", (*verbs)->name);
            first = first ? first : *verbs;
        }
    }
    return first;
}

/* Whether a word is no flag, and can be typed with no quotes. */
static bool is_plain(const char *word)
{
    const char *at = word;
    while (isalnum((unsigned char)*at) || (*at && strchr("./_", *at)))
        at++;
    return *word && !*at;
}

static bool add_synonym(char *const *words)
{
    for (size_t i = 0; synonyms[i].words; i++) {
        if (!is_among(words[0], synonyms[i].words))
            continue;
        buffer_printf(&message, "; did you mean 'cuscribe %s", synonyms[i].command);
        bool repeats = words[1] && !words[2] && is_plain(words[1]);
        if (synonyms[i].operand)
            buffer_printf(&message, " %s", repeats ? words[1] : synonyms[i].operand);
        buffer_puts(&message, "'?");
        return true;
    }
    return false;
}

/* What must go before a file's name for it to run, or NULL if nothing would help. */
static const char *missing_start(const char *file)
{
    char here[PATH_MAX];
    snprintf(here, sizeof here, "./%s", file);
    if (is_program(file))
        return "";
    if (!strchr(file, '/') && is_program(here))
        return "./";
    return span_ends_with(span_of(file), ".py") && access(file, R_OK) == 0 ? "python3 " : NULL;
}

static bool looks_like_logs(const char *word)
{
    struct stat status;
    return span_ends_with(span_of(word), ".log") || span_ends_with(span_of(word), ".log.gz") ||
           (stat(word, &status) == 0 && S_ISDIR(status.st_mode));
}

static void add_advice_on_word(const struct verb *const *verbs, const char *word, const char *more)
{
    const char *start = missing_start(word);
    bool is_path = strchr(word, '/') || (start && *start);
    /* A program's name can be close to a verb, as `srun` and `stat` are. Both answers are given. */
    const char *joint = !is_path && add_guess_at_verb(verbs, span_of(word), "") ? " Or" : ";";
    if (looks_like_logs(word))
        buffer_printf(&message, "%s to read it, write 'cuscribe show %s'", joint, word);
    else if (start || is_path || span_starts_with(span_of(word), "python"))
        buffer_printf(&message, "%s to record it, write 'cuscribe run %s%s%s'", joint,
                      start ? start : "", word, more);
}

static void add_advice_on_flag(const struct verb *const *verbs, const char *word, const char *more)
{
    const struct verb *owner = add_owners(verbs, name_in(word));
    if (owner) {
        buffer_printf(&message, ", and comes after the verb, as in 'cuscribe %s %s%s'", owner->name,
                      word, more);
        return;
    }
    struct nearest flag = {.wanted = name_in(word)};
    for (const struct flag *each = global_flags; each->name; each++)
        nearest_offer(&flag, span_of(each->name));
    if (!add_guess(&flag, "--") && !add_guess_at_verb(verbs, name_in(word), "cuscribe "))
        buffer_puts(&message, "; a verb's options come after the verb");
}

const char *slip_of_verb(const struct verb *const *verbs, char *const *words)
{
    const char *word = words[0], *more = words[1] ? " ..." : "";
    say("unknown %s '%s'", *word == '-' ? "option" : "verb", word);
    if (!add_synonym(words))
        (*word == '-' ? add_advice_on_flag : add_advice_on_word)(verbs, word, more);
    return buffer_string(&message);
}

const char *slip_of_flag(const struct verb *const *verbs, const struct verb *verb, const char *word)
{
    struct nearest nearest = {.wanted = name_in(word)};
    const char *joint = "; it could be";
    int started = 0;
    say("ambiguous option '%s'", word);
    const struct flag *flag;
    for (int i = 0; (flag = verb_flag(verb, i)); i++) {
        nearest_offer(&nearest, span_of(flag->name));
        if (nearest.wanted.size &&
            strncmp(flag->name, nearest.wanted.data, nearest.wanted.size) == 0)
            buffer_printf(&message, "%s --%s", started++ ? "," : joint, flag->name);
    }
    if (started < 2) {
        say("unknown option '%s'", word);
        if (find_flag(verb, nearest.wanted) || !add_owners(verbs, nearest.wanted))
            add_guess(&nearest, "--");
    }
    buffer_free(&nearest.name);
    return buffer_string(&message);
}

const char *slip_of_dash(const struct verb *verb, const char *word)
{
    if (word[0] != '-' || word[1] == '-')
        return NULL;
    const struct flag *flag = find_flag(verb, name_in(word));
    if (flag && flag->id != GLOBAL_HELP)
        return say("'%s' needs two dashes: -%s", word, word);
    /* A pattern may well start with `=`. */
    for (int i = 0; (flag = verb_flag(verb, i)); i++)
        if (flag->id == word[1] && word[2] == '=' && flag->value &&
            strcmp(flag->value, "PATTERN") != 0)
            return say("a short option takes no '=': write -%c %s", word[1], word + 3);
    return NULL;
}

const char *slip_of_switch(const struct flag *flag, char *const *words)
{
    if (!words[0] || !is_among(words[0], "on off 1 0 yes no true false"))
        return NULL;
    /* `true`, `false` and `yes` are programs too, but nobody gives them a command to run. */
    bool command_follows = words[1] && (is_program(words[1]) || strncmp(words[1], "--", 2) == 0);
    if (is_program(words[0]) && !command_follows)
        return NULL;
    if (flag->value)
        return say("'%s' would be taken for the application; write --%s=%s", words[0], flag->name,
                   words[0]);
    return say("--%s takes no value, so '%s' would be taken for the application", flag->name,
               words[0]);
}

const char *slip_of_operand(const struct verb *verb, const char *word)
{
    if (access(word, F_OK) == 0 || strcmp(word, "-") == 0 || looks_like_logs(word))
        return NULL;
    struct span name = span_of(word);
    if (find_flag(verb, name))
        return say("did you mean --%s?", word);
    if (find_flag(verb, span_of("output")) &&
        (span_ends_with(name, ".html") || span_ends_with(name, ".csv") ||
         span_ends_with(name, ".json") || span_ends_with(name, ".npy")))
        return say("to write to that file, put -o before it");
    /* The operands of diff, which are at most two, are surely meant as logs. */
    bool takes_any_number = span_ends_with(span_of(verb->operands), "...");
    if (takes_any_number && find_flag(verb, span_of("grep")) && !strpbrk(word, "/."))
        return say("to look for that text, put --grep before it");
    return NULL;
}

const char *slip_of_command(const char *command)
{
    const char *start = missing_start(command);
    size_t name_size = strcspn(command, "=/ ");
    if (start && *start == '.')
        return say("; for the one in this folder, write ./%s", command);
    if (start && *start)
        return say("; write %s%s", start, command);
    if (access(command, F_OK) == 0)
        return span_ends_with(span_of(command), ".cu") ? "; compile it first, with nvcc" : "";
    if (command[name_size] == '=')
        return "; a variable goes before `cuscribe run`";
    return strchr(command, ' ') ? "; if that is a command with its arguments, leave out the quotes"
                                : "";
}
