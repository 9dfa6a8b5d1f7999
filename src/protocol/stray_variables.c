#include "stray_variables.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/nearest.h"
#include "environment/job.h"
#include "warning.h"

#define PREFIX "CUSCRIBE_"

/* The lists here leave out PREFIX. A user may set these, though no flag stands for them. */
static const char *const settings[] = {"DEBUG", "RUN_ID", NULL};

/* These are for cuscribe's own use, as is any that starts with TEST_. */
static const char *const internals[] = {"BUILD", "CORE_REQUEST", "REPORT_TO", NULL};

/* What only `run` can do, because it must be arranged before the application starts or after it
 * ends. */
static const struct {
    const char *name, *flag;
} flags_of_run[] = {
    {"CORE", "--core"},
    {"CORE_AFTER", "--core-after=SECONDS"},
    {"FRONT", "--front"},
    {"ERROR_EXITCODE", "--error-exitcode=STATUS"},
    {0},
};

static struct span short_name(const struct flag *flag)
{
    return span_of(flag->variable + strlen(PREFIX));
}

static bool is_listed(struct span name, const char *const *list)
{
    while (*list && !span_is(name, *list))
        list++;
    return *list;
}

static bool is_in_use(struct span name, const struct flag *flags)
{
    for (; flags->name; flags++)
        if (span_equal(name, short_name(flags)))
            return true;
    return is_listed(name, settings) || is_listed(name, internals) ||
           span_starts_with(name, "TEST_");
}

/* Scripts and module files keep paths in names such as CUSCRIBE_HOME, so a path gets a warning only
 * under a name that is nearly one of ours. */
static void warn_of_unknown(struct span name, const char *value, const struct flag *flags)
{
    struct nearest nearest = {.wanted = name};
    for (; flags->name; flags++)
        nearest_offer(&nearest, short_name(flags));
    for (const char *const *setting = settings; *setting; setting++)
        nearest_offer(&nearest, span_of(*setting));
    if (nearest_is_close(&nearest))
        warning(PREFIX "%.*s does nothing; did you mean " PREFIX "%s?", SPAN_ARGS(name),
                buffer_string(&nearest.name));
    else if (!strchr(value, '/') && access(value, F_OK) != 0)
        warning(PREFIX "%.*s does nothing; `cuscribe run --help` names the variables that do",
                SPAN_ARGS(name));
    buffer_free(&nearest.name);
}

static void check_variable(struct span name, const char *value, const struct flag *flags)
{
    if (!*value || is_in_use(name, flags))
        return;
    for (size_t i = 0; flags_of_run[i].name; i++) {
        if (span_is(name, flags_of_run[i].name)) {
            warning(PREFIX "%.*s does nothing; write `cuscribe run %s`", SPAN_ARGS(name),
                    flags_of_run[i].flag);
            return;
        }
    }
    warn_of_unknown(name, value, flags);
}

void stray_variables_warn(const struct flag *flags)
{
    if (getenv(RUN_SOCKET_VARIABLE))
        return;
    for (char **entry = environ; entry && *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        if (equals && span_starts_with(span_of(*entry), PREFIX)) {
            const char *name = *entry + strlen(PREFIX);
            check_variable((struct span){name, (size_t)(equals - name)}, equals + 1, flags);
        }
    }
}
