#include "culprit.h"

#include "arguments.h"
#include "cli/render/caller.h"
#include "cli/render/text.h"
#include "fault.h"
#include "sites.h"

enum { PLACES_SHOWN = 10, BEFORE_SHOWN = 4, MESSAGE_INDENT = 3 };

static const struct {
    const char *one, *several;
} kind_names[] = {
    [WORK_LAUNCH] = {"launch", "launches"},
    [WORK_REPLAY] = {"replay", "replays"},
    [WORK_COPY] = {"copy", "copies"},
    [WORK_MEMSET] = {"memset", "memsets"},
    [WORK_MEMOP] = {"memory operation", "memory operations"},
    [WORK_CALLBACK] = {"callback", "callbacks"},
};

static void json_count(struct json *json, const char *key, struct span value)
{
    json_known(json, key, log_parse_number(value), value.size);
}

/* Adds the members that identify a launch, a copy or a memset. `transfer` is NULL for a launch. */
static void json_work_id(struct json *json, struct log_id id, const struct work *transfer)
{
    if (transfer)
        id.kernel = span_of("");
    json_id(json, &id);
    json_string(json, "op", transfer ? kind_names[transfer->kind].one : NULL);
    json_count(json, "bytes", transfer ? work_field(transfer, KEY_BYTES) : span_of(""));
}

/* `leads` is NULL unless the list is of the launches before the culprit. */
static void json_suspects(struct json *json, const char *key, const struct suspects *suspects,
                          const struct leads *leads)
{
    json_open(json, key, '[');
    for (size_t i = 0; i < suspects->count; i++) {
        const struct work *work = suspects->items[i].work;
        json_open(json, NULL, '{');
        json_work_id(json, suspect_id(&suspects->items[i]), work_is_transfer(work) ? work : NULL);
        json_name(json, "name", work_field(work, KEY_NAME));
        json_count(json, "nodes", work_field(work, KEY_NODES));
        json_count(json, "mark", work_field(work, KEY_MARK));
        json_suspect_arguments(json, &suspects->items[i]);
        if (leads)
            json_shared_memory(json, leads, &suspects->items[i]);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void json_core_group(struct json *json, const struct warp_group *group)
{
    json_open(json, NULL, '{');
    json_name(json, "kernel", group->place.kernel);
    json_name(json, "site", group->place.site);
    json_sites(json, "sites", group->place.sites);
    json_name(json, "code", group->place.code);
    json_number(json, "count", group->count);
    json_extent(json, "blocks", &group->blocks);
    json_warps(json, "numbers", group->numbers);
    json_close(json, '}');
}

static void json_core(struct json *json, const char *key, const struct core *core)
{
    if (!core->is_expected) {
        json_null(json, key);
        return;
    }
    json_open(json, key, '{');
    json_name(json, "path", core->path);
    json_name(json, "problem", core->problem);
    json_name(json, "exception", core->exception);
    json_name(json, "code", core->place.code);
    json_known(json, "warp", core->warp, core->has_block);
    json_open(json, "warps", '[');
    for (size_t i = 0; i < core->group_count; i++)
        json_core_group(json, &core->groups[i]);
    json_close(json, ']');
    json_close(json, '}');
}

static void json_address(struct json *json, const char *key, const struct culprit *culprit)
{
    const struct fault_address *address = &culprit->address;
    if (!address->is_known) {
        json_null(json, key);
        return;
    }
    char value[sizeof "0xffffffffffffffff"];
    snprintf(value, sizeof value, "0x%" PRIx64, address->value);
    json_open(json, key, '{');
    json_string(json, "value", value);
    json_bool(json, "exact", address->is_exact);
    json_name(json, "access", address->access);
    json_name(json, "space", address->space);
    json_address_leads(json, &culprit->leads);
    json_close(json, '}');
}

void json_culprit(struct json *json, const char *key, const struct culprit *culprit,
                  bool with_suspects)
{
    if (!culprit->failure) {
        json_null(json, key);
        return;
    }
    json_open(json, key, '{');
    json_string(json, "kind", failure_name(culprit->failure));
    json_name(json, "error", culprit->error);
    json_bool(json, "swallowed", culprit->is_swallowed);
    json_address(json, "address", culprit);
    json_instruction(json, "instruction", &culprit->instruction);
    json_work_id(json, culprit->id, culprit->transfer);
    json_bool(json, "certain", culprit->certain);
    json_leads(json, &culprit->leads);
    if (with_suspects)
        json_suspects(json, "suspects", &culprit->suspects, NULL);
    json_bool(json, "exhaustive", culprit->is_exhaustive);
    json_number(json, "queued", culprit->queued);
    json_number(json, "unlisted", culprit->unlisted);
    json_name(json, "site", culprit->site);
    json_sites(json, "sites", culprit->sites);
    json_name(json, "message", culprit->message);
    json_repeats(json, &culprit->threads);
    json_caller(json, &culprit->caller);
    json_suspects(json, "before", &culprit->before, &culprit->leads);
    json_core(json, "core", &culprit->core);
    json_close(json, '}');
}

static void print_error(FILE *out, const struct culprit *culprit)
{
    static const char *const names[] = {
        [FAILURE_FAULT] = "GPU fault", [FAILURE_ASSERT] = "Failed assert", [FAILURE_HANG] = "Hang"};
    struct span what = culprit->error.size ? culprit->error : span_of(names[culprit->failure]);
    print_styled(out, STYLE_BAD, "%.*s", SPAN_ARGS(what));
    if (culprit->core.exception.size && !culprit->core.is_assert)
        fprintf(out, " (%.*s)", SPAN_ARGS(culprit->core.exception));
    else if (culprit->instruction.is_stack_overflow)
        fprintf(out, " (stack overflow)");
}

/* Prints a copy or memset, such as `a copy of 64.0 MiB, cuMemcpy#3`. */
static void print_transfer(FILE *out, const struct suspect *suspect)
{
    struct span bytes = work_field(suspect->work, KEY_BYTES);
    struct log_id id = suspect_id(suspect);
    fprintf(out, "a %s", kind_names[suspect->work->kind].one);
    if (bytes.size)
        fprintf(out, " of %s", words_bytes(log_parse_number(bytes)).text);
    fprintf(out, ", ");
    print_id(out, &id);
}

/* Prints the kinds of work among the suspects, such as `launches, copies and memsets`. */
static void print_kinds(FILE *out, const struct suspects *suspects)
{
    const char *names[WORK_KINDS];
    size_t count = 0;
    if (suspects_have(suspects, WORK_LAUNCH) || suspects_have(suspects, WORK_REPLAY))
        names[count++] = kind_names[WORK_LAUNCH].several;
    for (enum work_kind kind = WORK_COPY; kind < WORK_KINDS; kind++)
        if (suspects_have(suspects, kind))
            names[count++] = kind_names[kind].several;
    for (size_t i = 0; i < count; i++)
        fprintf(out, "%s%s", !i ? "" : i + 1 < count ? ", " : " and ", names[i]);
}

static void print_sole_suspect(FILE *out, const struct suspect *suspect)
{
    struct log_id id = suspect_id(suspect);
    if (work_is_transfer(suspect->work))
        print_transfer(out, suspect);
    else if (suspect->work->kind == WORK_REPLAY)
        fprintf(out, "a graph's replay");
    else
        print_id(out, &id);
}

static void print_blamed_work(FILE *out, const struct culprit *culprit)
{
    const struct suspects *suspects = &culprit->suspects;
    /* A hang is only probably in a suspect, unless that one was seen running: the host may be
     * waiting for work that the log does not list, such as another process's. */
    bool is_guess = culprit->failure == FAILURE_HANG && !culprit->is_seen_running;
    const char *qualifier = !culprit->is_exhaustive ? ", perhaps" : is_guess ? ", probably" : "";
    if (culprit->id.kernel.size) {
        fprintf(out, "%s in ",
                !culprit->certain && (culprit->id.number || is_guess) ? ", probably" : "");
        if (culprit->transfer)
            print_transfer(out, suspects->items);
        else
            print_id(out, &culprit->id);
    } else if (suspects->count > 1) {
        fprintf(out, "%s in one of %s ", qualifier, words_number(suspects->count).text);
        print_kinds(out, suspects);
    } else if (suspects->count) {
        fprintf(out, "%s in ", qualifier);
        print_sole_suspect(out, suspects->items);
    } else if (culprit->core.has_no_warp) {
        fprintf(out, ", with no kernel running");
    } else {
        fprintf(out, ", with no launch %sin flight", culprit->is_exhaustive ? "" : "known to be ");
    }
}

static void print_headline(FILE *out, const struct culprit *culprit)
{
    const struct repeats *threads = &culprit->threads;
    print_error(out, culprit);
    print_blamed_work(out, culprit);
    if (threads->blocks.known)
        fprintf(out, ", %s (%s)", extent_size(&threads->blocks) > 1 ? "among blocks" : "block",
                words_extent(&threads->blocks).text);
    if (culprit->core.has_block && !culprit->first_assert)
        fprintf(out, ", warp %u", culprit->core.warp);
    if (threads->count > 1)
        fprintf(out, ", at least %s", words_count(threads->count, "thread").text);
    else if (threads->threads.known)
        fprintf(out, ", thread (%s)", words_extent(&threads->threads).text);
    putc('\n', out);
}

static void print_origin(FILE *out, const struct culprit *culprit, bool all)
{
    if (culprit->message.size) {
        fprintf(out, "  \"");
        print_readable(out, culprit->message, MESSAGE_INDENT);
        fprintf(out, "\"\n");
    }
    print_sites(out, culprit->sites, all);
    if (culprit->address.is_known) {
        fprintf(out, "  access: ");
        print_access(out, &culprit->address);
        putc('\n', out);
    }
    print_instruction(out, &culprit->instruction);
    if (culprit->is_swallowed)
        fprintf(out,
                "  the driver hid this fault and wrote no dump, so launches that seemed to end may "
                "have caused it\n");
    print_caller(out, &culprit->caller, all);
}

static void print_core_group(FILE *out, const struct warp_group *group, bool with_kernel)
{
    const struct core_place *place = &group->place;
    fprintf(out, "    %s at ", words_count(group->count, "warp").text);
    print_sites_in_a_row(out, place->sites);
    if (!place->sites.count)
        print_readable(out, place->code.size ? place->code : span_of("an unknown place"), 0);
    if (with_kernel && place->kernel.size)
        fprintf(out, " in %.*s", SPAN_ARGS(place->kernel));
    if (group->numbers) {
        bool is_exact = group->count / (uint64_t)__builtin_popcount(group->numbers) >=
                        extent_size(&group->blocks);
        fprintf(out, ": %sb(%s) ", is_exact ? "" : "among ", words_extent(&group->blocks).text);
        print_warps(out, group->numbers);
    }
    putc('\n', out);
}

static void print_core(FILE *out, const struct core *core, bool all)
{
    size_t count = core->group_count;
    if (core->problem.size)
        print_styled(out, STYLE_WARNING, "  the core dump %.*s %.*s\n", SPAN_ARGS(core->path),
                     SPAN_ARGS(core->problem));
    if (core->place.code.size)
        fprintf(out, "  code:   %.*s\n", SPAN_ARGS(core->place.code));
    fprintf(out, "%s", count ? "  where the warps stood, the fewest first:\n" : "");
    for (size_t i = 0; i < count; i++) {
        if (all || i < PLACES_SHOWN || i + 1 == count)
            print_core_group(out, &core->groups[i], !core->place.kernel.size);
        else if (i == PLACES_SHOWN)
            fprintf(out, "    and %s; --all lists them\n",
                    words_count(count - 1 - i, "more place").text);
    }
    if (core->place.code.size || (count && core->groups[0].place.code.size))
        fprintf(out, "  code that is compiled with -lineinfo gives source lines\n");
}

static void print_fields(FILE *out, struct span fields)
{
    print_launch_shape(out, &(struct log_entry){.text = fields});
}

/* Prints a row's launch numbers, such as `k#3` or `k#3 to #9 (4 launches)`. */
static void print_numbers(FILE *out, const struct suspect_row *row)
{
    const struct work *work = row->first->work;
    print_id(out, &(struct log_id){.kernel = work->kernel, .number = row->lowest});
    if (row->lowest && row->highest > row->lowest)
        fprintf(out, " to #%" PRIu64, row->highest);
    if (row->count > 1)
        fprintf(out, " (%s %s)", words_number(row->count).text, kind_names[work->kind].several);
}

/* `guilty` is the culprit's kernel, or empty. The node after which the log names a replay is left
 * out if it is known to be innocent. */
static void print_replays(FILE *out, const struct suspect_row *row, struct span guilty)
{
    uint64_t nodes = log_parse_number(work_field(row->first->work, KEY_NODES));
    if (nodes)
        fprintf(out, "a graph of %s", words_count(nodes, "kernel").text);
    else
        fprintf(out, "a graph with no kernel");
    if (nodes && !guilty.size) {
        fprintf(out, ", such as ");
        print_numbers(out, row);
    } else if (row->count > 1) {
        fprintf(out, " (%s)", words_count(row->count, "replay").text);
    }
    struct span transfers = work_field(row->first->work, KEY_TRANSFERS);
    if (transfers.size && !guilty.size)
        fputs(span_is(transfers, "freed") ? ", with a copy or memset of FREED memory"
                                          : ", with copies or memsets that may be to blame",
              out);
}

static void print_transfers(FILE *out, const struct suspect_row *row)
{
    struct span bytes = work_field(row->first->work, KEY_BYTES);
    if (row->count == 1) {
        print_transfer(out, row->first);
        return;
    }
    print_numbers(out, row);
    if (bytes.size && !row->sizes_differ)
        fprintf(out, " of %s each", words_bytes(log_parse_number(bytes)).text);
}

static void print_row(FILE *out, const struct suspect_row *row, struct span guilty)
{
    const struct work *work = row->first->work;
    fprintf(out, "    ");
    if (work->kind == WORK_REPLAY) {
        print_replays(out, row, guilty);
    } else if (work_is_transfer(work)) {
        print_transfers(out, row);
    } else {
        print_numbers(out, row);
        if (row->needs_arguments && work->arguments.size) {
            putc(' ', out);
            print_readable(out, work->arguments, 0);
        }
        print_fields(out, work->fields);
    }
    if (row->streams_differ)
        fprintf(out, " in several streams");
    else
        print_fields(out, *row->first->stream);
    fprintf(out, "%s\n", log_parse_number(work_field(work, KEY_RUNNING)) ? ", running" : "");
}

static void print_alone(FILE *out, const struct suspect *suspect, struct span guilty)
{
    print_row(out, &(struct suspect_row){suspect, 1, suspect->number, .needs_arguments = true},
              guilty);
}

void print_suspect(FILE *out, const struct suspect *suspect)
{
    print_alone(out, suspect, span_of(""));
}

static void print_rows(FILE *out, const struct suspects *suspects, struct span guilty)
{
    struct suspect_rows rows;
    suspects_fold(suspects, &rows);
    for (size_t i = 0; i < rows.count; i++)
        print_row(out, &rows.items[i], guilty);
    if (rows.left_out)
        fprintf(out, "    and %s more; --all lists them\n", words_number(rows.left_out).text);
}

static void print_suspects(FILE *out, const struct culprit *culprit, bool all)
{
    const struct suspects *suspects = &culprit->suspects;
    bool share_a_stream = true;
    for (size_t i = 1; i < suspects->count; i++)
        share_a_stream &= suspects->items[i].stream == suspects->items[0].stream;
    if (suspects->count)
        fprintf(out, "  suspects%s:\n", share_a_stream ? ", oldest first" : "");
    for (size_t i = 0; all && i < suspects->count; i++)
        print_alone(out, &suspects->items[i], culprit->id.kernel);
    if (!all)
        print_rows(out, suspects, culprit->id.kernel);
    if (culprit->queued)
        fprintf(out, "  %s had not started\n", words_count(culprit->queued, "later launch").text);
    if (culprit->unlisted)
        fprintf(out, "  %s may have run too\n",
                words_count(culprit->unlisted, "unlisted launch").text);
    else if (!culprit->is_exhaustive)
        fprintf(out, "  the log does not rule out other launches\n");
}

static void print_before(FILE *out, const struct culprit *culprit, bool all)
{
    const struct suspects *before = &culprit->before;
    if (before->count)
        fprintf(out, "  before it, oldest first:\n");
    for (size_t i = 0; i < before->count; i++) {
        const struct host_frame *frame = caller_own_frame(&culprit->before_callers[i]);
        if (!all && i + BEFORE_SHOWN < before->count)
            continue;
        fputs("    ", out);
        print_sole_suspect(out, &before->items[i]);
        fputs(frame ? " from " : "\n", out);
        if (frame)
            print_frame(out, frame, all);
        print_shared_memory(out, &culprit->leads, &before->items[i]);
    }
}

static bool would_gain_from_core(const struct culprit *culprit)
{
    return !culprit->site.size && !culprit->core.is_expected && !culprit->transfer &&
           !culprit->instruction.function.size;
}

void put_second_run_flags(struct buffer *flags, const struct culprit *culprit)
{
    if (culprit->is_swallowed || (!culprit->suspects.count && culprit->is_exhaustive))
        return;
    if (!culprit->has_callers)
        buffer_puts(flags, " --blame");
    if (would_gain_from_core(culprit))
        buffer_puts(flags, culprit->failure == FAILURE_HANG ? " --core-after=60" : " --core");
}

static void print_advice(FILE *out, const struct culprit *culprit)
{
    bool is_hang = culprit->failure == FAILURE_HANG;
    if (culprit->is_swallowed) {
        fprintf(out,
                "  without --core the driver reports such a fault, and --blame narrows it down\n");
        return;
    }
    if (!culprit->certain && !suspects_have(&culprit->suspects, WORK_REPLAY) &&
        !culprit->has_callers)
        fprintf(out, "  `cuscribe run --blame` would %s\n",
                culprit->id.number ? "name the host line that made it"
                                   : "narrow the suspects, and name the host line of a sole one");
    if (would_gain_from_core(culprit))
        fprintf(out, "  `cuscribe run %s` would %s\n", is_hang ? "--core-after=SECONDS" : "--core",
                culprit->certain || (!is_hang && culprit->id.kernel.size)
                    ? "name the source line"
                    : "tell the kernel for sure, and its source line");
}

void print_findings(FILE *out, const struct culprit *culprit, bool all)
{
    print_headline(out, culprit);
    print_origin(out, culprit, all);
    print_core(out, &culprit->core, all);
    print_leads(out, culprit);
    print_culprit_arguments(out, culprit, all);
    if (!culprit->certain)
        print_suspects(out, culprit, all);
}

void print_culprit(FILE *out, const struct culprit *culprit, bool all)
{
    if (!culprit->failure && culprit->address.is_known) {
        fprintf(out, "The process died before CUDA reported a GPU fault: ");
        print_access(out, &culprit->address);
        fprintf(out, "\n\n");
    }
    if (!culprit->failure)
        return;
    print_findings(out, culprit, all);
    print_before(out, culprit, all);
    if (culprit->suspects.count || !culprit->is_exhaustive)
        print_advice(out, culprit);
    putc('\n', out);
}
