#include "culprit.h"

#include "cli/render/text.h"

enum { PLACES_SHOWN = 10, FRAMES_SHOWN = 3, MESSAGE_INDENT = 3 };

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

static void json_suspects(struct json *json, const char *key, const struct suspects *suspects)
{
    json_open(json, key, '[');
    for (size_t i = 0; i < suspects->count; i++) {
        const struct work *work = suspects->items[i].work;
        json_open(json, NULL, '{');
        json_work_id(json, suspect_id(&suspects->items[i]), work_is_transfer(work) ? work : NULL);
        json_name(json, "name", work_field(work, KEY_NAME));
        json_count(json, "nodes", work_field(work, KEY_NODES));
        json_count(json, "mark", work_field(work, KEY_MARK));
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void json_frame(struct json *json, const struct host_frame *frame)
{
    json_open(json, NULL, '{');
    json_name(json, "file", frame->file);
    json_known(json, "line", frame->line, frame->line);
    json_name(json, "function", frame->function);
    json_close(json, '}');
}

static void json_origin(struct json *json, const struct culprit *culprit)
{
    json_open(json, "ranges", '[');
    for (size_t i = 0; i < culprit->range_count; i++)
        json_text(json, NULL, culprit->ranges[i]);
    json_close(json, ']');
    bool is_cut = false;
    json_open(json, "stack", '[');
    for (size_t i = 0; i < culprit->frame_count; i++)
        if (culprit->stack[i].is_gap)
            is_cut = true;
        else
            json_frame(json, &culprit->stack[i]);
    json_close(json, ']');
    json_bool(json, "stack_cut", is_cut);
}

static void json_core_group(struct json *json, const struct warp_group *group)
{
    json_open(json, NULL, '{');
    json_name(json, "kernel", group->place.kernel);
    json_name(json, "site", group->place.site);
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
    json_name(json, "address", culprit->address);
    json_work_id(json, culprit->id, culprit->transfer);
    json_bool(json, "certain", culprit->certain);
    if (with_suspects)
        json_suspects(json, "suspects", &culprit->suspects);
    json_bool(json, "exhaustive", culprit->is_exhaustive);
    json_number(json, "queued", culprit->queued);
    json_number(json, "unlisted", culprit->unlisted);
    json_name(json, "site", culprit->site);
    json_name(json, "message", culprit->message);
    json_repeats(json, &culprit->threads);
    json_origin(json, culprit);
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
        fprintf(out, ", block (%s)", words_extent(&threads->blocks).text);
    if (culprit->core.has_block && !culprit->first_assert)
        fprintf(out, ", warp %u", culprit->core.warp);
    if (threads->count > 1)
        fprintf(out, ", at least %s", words_count(threads->count, "thread").text);
    else if (threads->threads.known)
        fprintf(out, ", thread (%s)", words_extent(&threads->threads).text);
    putc('\n', out);
}

static void print_frame(FILE *out, const struct host_frame *frame, bool with_folder)
{
    struct span file = frame->file;
    const char *slash = file.size && !with_folder ? memrchr(file.data, '/', file.size) : NULL;
    print_readable(out, slash ? span_from(file, (size_t)(slash + 1 - file.data)) : file, 0);
    if (frame->line)
        fprintf(out, ":%" PRIu64, frame->line);
    fprintf(out, "%s", frame->file.size && frame->function.size ? " in " : "");
    print_readable(out, frame->function, 0);
    fprintf(out, "%s", frame->source.size ? "    " : "");
    print_readable(out, frame->source, 0);
    putc('\n', out);
}

static void print_stack(FILE *out, const struct culprit *culprit, bool all)
{
    bool has_own = false;
    for (size_t i = 0; i < culprit->frame_count; i++)
        has_own |= !culprit->stack[i].is_library;
    for (size_t i = 0, shown = 0; i < culprit->frame_count; i++) {
        const struct host_frame *frame = &culprit->stack[i];
        if (!all && !frame->is_gap && (shown >= FRAMES_SHOWN || (frame->is_library && has_own)))
            continue;
        fprintf(out, "  %-8s", shown++ ? "" : "from:");
        if (frame->is_gap)
            fputs("(the stack is cut: frames are missing)\n", out);
        else
            print_frame(out, frame, all);
    }
}

static void print_origin(FILE *out, const struct culprit *culprit, bool all)
{
    if (culprit->message.size) {
        fprintf(out, "  \"");
        print_readable(out, culprit->message, MESSAGE_INDENT);
        fprintf(out, "\"\n");
    }
    if (culprit->site.size) {
        fprintf(out, "  at:     ");
        print_readable(out, culprit->site, 0);
        putc('\n', out);
    }
    if (culprit->address.size)
        fprintf(out, "  page:   %.*s\n", SPAN_ARGS(culprit->address));
    if (culprit->is_swallowed)
        fprintf(out,
                "  the driver hid this fault and wrote no dump, so launches that seemed to end may "
                "have caused it\n");
    for (size_t i = 0; i < culprit->range_count; i++) {
        fprintf(out, "%s", i ? " > " : "  during: ");
        print_readable(out, culprit->ranges[i], 0);
        fprintf(out, "%s", i + 1 == culprit->range_count ? "\n" : "");
    }
    print_stack(out, culprit, all);
}

static void print_core_group(FILE *out, const struct warp_group *group, bool with_kernel)
{
    const struct core_place *place = &group->place;
    fprintf(out, "    %s at ", words_count(group->count, "warp").text);
    struct span where = place->site.size ? place->site : place->code;
    print_readable(out, where.size ? where : span_of("an unknown place"), 0);
    if (with_kernel && place->kernel.size)
        fprintf(out, " in %.*s", SPAN_ARGS(place->kernel));
    if (group->numbers) {
        fprintf(out, ": b(%s) ", words_extent(&group->blocks).text);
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

static void print_replays(FILE *out, const struct suspect_row *row)
{
    uint64_t nodes = log_parse_number(work_field(row->first->work, KEY_NODES));
    if (nodes) {
        fprintf(out, "a graph of %s, such as ", words_count(nodes, "kernel").text);
        print_numbers(out, row);
    } else {
        fprintf(out, "a graph with no kernel");
        if (row->count > 1)
            fprintf(out, " (%s)", words_count(row->count, "replay").text);
    }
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

static void print_row(FILE *out, const struct suspect_row *row)
{
    const struct work *work = row->first->work;
    fprintf(out, "    ");
    if (work->kind == WORK_REPLAY) {
        print_replays(out, row);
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

void print_suspect(FILE *out, const struct suspect *suspect)
{
    print_row(out, &(struct suspect_row){suspect, 1, suspect->number, .needs_arguments = true});
}

static void print_rows(FILE *out, const struct suspects *suspects)
{
    struct suspect_rows rows;
    suspects_fold(suspects, &rows);
    for (size_t i = 0; i < rows.count; i++)
        print_row(out, &rows.items[i]);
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
        print_suspect(out, &suspects->items[i]);
    if (!all)
        print_rows(out, suspects);
    if (culprit->queued)
        fprintf(out, "  %s had not started\n", words_count(culprit->queued, "later launch").text);
    if (culprit->unlisted)
        fprintf(out, "  %s may have run too\n",
                words_count(culprit->unlisted, "unlisted launch").text);
    else if (!culprit->is_exhaustive)
        fprintf(out, "  the log does not rule out other launches\n");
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
    if (!culprit->site.size && !culprit->core.is_expected && !culprit->transfer)
        fprintf(out, "  `cuscribe run %s` would %s\n", is_hang ? "--core-after=SECONDS" : "--core",
                culprit->certain || (!is_hang && culprit->id.kernel.size)
                    ? "name the source line"
                    : "tell the kernel for sure, and its source line");
}

void print_culprit(FILE *out, const struct culprit *culprit, bool all)
{
    if (!culprit->failure)
        return;
    print_headline(out, culprit);
    print_origin(out, culprit, all);
    print_core(out, &culprit->core, all);
    if (!culprit->certain)
        print_suspects(out, culprit, all);
    if (culprit->suspects.count || !culprit->is_exhaustive)
        print_advice(out, culprit);
    putc('\n', out);
}
