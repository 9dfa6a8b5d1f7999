#include "specs.h"

#include <stdio.h>

#include "base/nearest.h"
#include "base/words.h"
#include "output/argument_notes.h"

/* Takes `reason`, and keeps it unless the spec has already got further. */
static void report(struct pipeline *pipeline, size_t index, enum spec_outcome outcome,
                   struct buffer *reason)
{
    const struct buffer_spec *spec = &pipeline->options.buffers.at[index];
    struct spec_report *kept = &pipeline->ledger.counts.specs[index];
    if (outcome > kept->outcome) {
        struct spec_report fresh = {.outcome = outcome};
        int size =
            snprintf(fresh.text, sizeof fresh.text, "--%s '%s' %s",
                     spec->is_watch ? "watch" : "print-arg", spec->text, buffer_string(reason));
        if (size >= (int)sizeof fresh.text)
            memcpy(fresh.text + sizeof fresh.text - sizeof "...", "...", sizeof "...");
        *kept = fresh;
    }
    buffer_free(reason);
}

/* A kernel's parameters, with their declarations if those are known. */
struct parameter_list {
    const struct layout *layout;
    const struct declared_parameter *declared;
};

static const char *name_of(struct parameter_list list, size_t index)
{
    const char *name = list.declared ? list.declared[index].name : NULL;
    return name && *name ? name : NULL;
}

/* An integer of 8 bytes passes, since programs do hand addresses over as such. */
static bool holds_pointer(struct parameter_list list, size_t index, uint32_t offset)
{
    return index < list.layout->count &&
           offset + sizeof(uint64_t) <= list.layout->parameters[index].size &&
           (!list.declared || type_of(list.declared[index].type).form != TYPE_FLOAT);
}

static void put_parameters(struct buffer *text, const char *kernel, struct parameter_list list)
{
    buffer_printf(text, "names no pointer of %s, which has ", kernel);
    buffer_puts(text, list.layout->count ? "" : "no arguments");
    for (size_t i = 0; i < list.layout->count; i++) {
        buffer_printf(text, "%s%zu", i ? ", " : "", i);
        if (name_of(list, i))
            buffer_printf(text, " %s", name_of(list, i));
        else if (list.declared)
            buffer_printf(text, " %s", list.declared[i].type);
        else
            buffer_printf(text, " (%s)", words_count(list.layout->parameters[i].size, "byte").text);
    }
}

static struct spec_match match_spec(const struct buffer_spec *spec, struct parameter_list list)
{
    size_t index = *spec->name ? 0 : spec->index;
    while (*spec->name && index < list.layout->count &&
           !(name_of(list, index) && strcmp(name_of(list, index), spec->name) == 0))
        index++;
    struct spec_match match = {holds_pointer(list, index, spec->offset), (uint32_t)index, ""};
    if (!match.is_match)
        return match;
    int size = name_of(list, index) ? snprintf(match.label, sizeof match.label, "%.*s",
                                               BUFFER_NAME_SIZE - 1, name_of(list, index))
                                    : snprintf(match.label, sizeof match.label, "arg%zu", index);
    if (spec->offset) /* After a plus sign, `tile` would take the offset for a value. */
        snprintf(match.label + size, sizeof match.label - (size_t)size, "_%u", spec->offset);
    return match;
}

void specs_match(struct pipeline *pipeline, const struct event_match_specs *event)
{
    const struct buffer_specs *specs = &pipeline->options.buffers;
    struct ledger *ledger = &pipeline->ledger;
    struct kernel *kernel = kernels_find(&ledger->kernels, event->kernel);
    struct parameter_list list = {table_get(&ledger->layouts.by_id, event->layout), NULL};
    struct signature signature = {0};
    for (size_t i = 0; i < specs->count; i++) {
        struct spec_match *match = &pipeline->channel->spec_matches[i];
        *match = (struct spec_match){0};
        if (!kernel || !selector_matches_kernel(specs->at[i].kernel, kernel->name->text))
            continue;
        if (list.layout && !list.declared) {
            read_kernel_signature(&pipeline->output, ledger, kernel, list.layout, &signature);
            list.declared = signature.parameters.count ? signature.parameters.items : NULL;
        }
        struct buffer reason = {0};
        if (!list.layout)
            buffer_puts(&reason, "needs a kernel's arguments, which drivers tell from CUDA 12.4");
        else if (!(*match = match_spec(&specs->at[i], list)).is_match)
            put_parameters(&reason, kernel->name->text, list);
        report(pipeline, i, match->is_match ? SPEC_USED : SPEC_NO_ARGUMENT, &reason);
    }
    signature_clear(&signature);
}

void specs_see_graph(struct pipeline *pipeline, const struct nodes *nodes)
{
    const struct buffer_specs *specs = &pipeline->options.buffers;
    /* Brackets are also missing if our kernels could not be loaded, of which the user was warned.
     */
    for (size_t i = 0; !pipeline->channel->has_missed_output && i < specs->count; i++) {
        const struct buffer_spec *spec = &specs->at[i];
        /* A watch that has its buffer needs no later launch, and each replay is checked. */
        enum spec_outcome outcome = spec->is_watch ? SPEC_ONLY_BY_HAND : SPEC_PARTLY_BY_HAND;
        enum spec_outcome so_far = pipeline->ledger.counts.specs[i].outcome;
        for (size_t at = 0; so_far != SPEC_NO_ARGUMENT && at < nodes->count; at++) {
            const struct node *node = &nodes->at[at];
            if (!node->kernel || facts_find(node->facts, FACT_BRACKET) ||
                !selector_matches_kernel(spec->kernel, node->kernel->name->text))
                continue;
            struct buffer reason = {0};
            buffer_printf(&reason, "does not cover %s in a graph that was built by hand",
                          node->kernel->name->text);
            if (nodes->layout.has_brackets)
                buffer_puts(&reason, ", or cannot number it in a cloned or child graph");
            report(pipeline, i, outcome, &reason);
            break;
        }
    }
}

enum { MOST_NAMED_KERNELS = 5 };

/* Names some of the kernels that were launched, the one nearest to `wanted` first. */
static void put_kernels(struct buffer *text, const struct kernels *kernels, const char *wanted)
{
    struct nearest nearest = {.wanted = span_of(wanted)};
    size_t count = 0, cursor = 0;
    for (const struct kernel_name *name; (name = table_next(&kernels->names, &cursor));)
        if (name->launches && !name->is_of_transfer) {
            nearest_offer(&nearest, span_of(name->text));
            count++;
        }
    buffer_printf(text, "matched no kernel%s%s", count ? "; there ran " : "",
                  buffer_string(&nearest.name));
    size_t named = count > 0;
    cursor = 0;
    for (const struct kernel_name *name;
         named < MOST_NAMED_KERNELS && (name = table_next(&kernels->names, &cursor));)
        if (name->launches && !name->is_of_transfer &&
            !span_is(span_of_buffer(&nearest.name), name->text)) {
            buffer_printf(text, ", %s", name->text);
            named++;
        }
    if (count > named)
        buffer_printf(text, " and %s more", words_number(count - named).text);
    buffer_free(&nearest.name);
}

/* A watch is silent unless its buffer changes, so the closing line tells what its silence means. */
static void explain_watch(struct pipeline *pipeline, size_t index)
{
    uint32_t bit = 1U << pipeline->options.buffers.at[index].number;
    bool has_lines = pipeline->sink.watches_with_lines & bit;
    bool is_freed = pipeline->channel->freed_watches & bit;
    const struct process_counts *counts = &pipeline->ledger.counts;
    struct buffer reason = {0};
    if (has_lines || pipeline->sink.has_filtered_change || counts->lost || counts->fifo_launches) {
        buffer_puts(&reason, "ended when its buffer was freed or closed");
        report(pipeline, index, is_freed ? SPEC_FREED : SPEC_USED, &reason);
    } else {
        buffer_printf(&reason, "saw no change%s",
                      is_freed ? " until its buffer was freed or closed" : "");
        pipeline->ledger.counts.specs[index].outcome = SPEC_ABSENT;
        report(pipeline, index, SPEC_NO_CHANGE, &reason);
    }
}

void specs_finish(struct pipeline *pipeline)
{
    const struct buffer_specs *specs = &pipeline->options.buffers;
    for (size_t i = 0; i < specs->count; i++) {
        if (specs->at[i].is_watch && pipeline->ledger.counts.specs[i].outcome == SPEC_USED)
            explain_watch(pipeline, i);
        struct buffer reason = {0};
        put_kernels(&reason, &pipeline->ledger.kernels, specs->at[i].kernel);
        report(pipeline, i, pipeline->ledger.counts.launches ? SPEC_NO_KERNEL : SPEC_NO_LAUNCH,
               &reason);
    }
}
