#include "culprit.h"

#include "cli/render/json.h"
#include "cli/render/text.h"
#include "core.h"

enum { FRAMES_SHOWN = 3, MESSAGE_INDENT = 3 };

static const struct {
    const char *one, *several;
} kind_names[] = {
    [WORK_LAUNCH] = {"launch", "launches"},
    [WORK_REPLAY] = {"replay", "replays"},
    [WORK_COPY] = {"copy", "copies"},
    [WORK_MEMSET] = {"memset", "memsets"},
};

static void json_count(const char *key, struct span value)
{
    json_known(key, log_parse_number(value), value.size);
}

/* `transfer` is NULL for a kernel. */
static void json_who(struct log_id id, const struct work *transfer)
{
    if (transfer)
        id.kernel = span_of("");
    json_id(&id);
    json_string("op", transfer ? kind_names[transfer->kind].one : NULL);
    json_count("bytes", transfer ? work_field(transfer, KEY_BYTES) : span_of(""));
}

static void json_suspects(const char *key, const struct suspects *suspects)
{
    json_open(key, '[');
    for (size_t i = 0; i < suspects->count; i++) {
        const struct work *work = suspects->items[i].work;
        json_open(NULL, '{');
        json_who(suspect_id(&suspects->items[i]), work_is_transfer(work) ? work : NULL);
        json_name("name", work_field(work, KEY_NAME));
        json_count("nodes", work_field(work, KEY_NODES));
        json_count("mark", work_field(work, KEY_MARK));
        json_close('}');
    }
    json_close(']');
}

static void json_frame(const struct host_frame *frame)
{
    json_open(NULL, '{');
    json_name("file", frame->file);
    json_known("line", frame->line, frame->line);
    json_name("function", frame->function);
    json_close('}');
}

static void json_origin(const struct culprit *culprit)
{
    json_open("ranges", '[');
    for (size_t i = 0; i < culprit->range_count; i++)
        json_text(NULL, culprit->ranges[i]);
    json_close(']');
    bool is_cut = false;
    json_open("stack", '[');
    for (size_t i = 0; i < culprit->frame_count; i++)
        if (culprit->stack[i].is_gap)
            is_cut = true;
        else
            json_frame(&culprit->stack[i]);
    json_close(']');
    json_bool("stack_cut", is_cut);
}

void json_culprit(const char *key, const struct culprit *culprit, bool with_suspects)
{
    if (!culprit->failure) {
        json_null(key);
        return;
    }
    json_open(key, '{');
    json_string("kind", failure_name(culprit->failure));
    json_name("error", culprit->error);
    json_bool("swallowed", culprit->is_swallowed);
    json_name("address", culprit->address);
    json_who(culprit->id, culprit->transfer);
    json_bool("certain", culprit->certain);
    if (with_suspects)
        json_suspects("suspects", &culprit->suspects);
    json_bool("exhaustive", culprit->is_exhaustive);
    json_number("queued", culprit->queued);
    json_number("unlisted", culprit->unlisted);
    json_name("site", culprit->site);
    json_name("message", culprit->message);
    json_repeats(&culprit->threads);
    json_origin(culprit);
    json_core("core", &culprit->core);
    json_close('}');
}

static void print_what(const struct culprit *culprit)
{
    static const char *const names[] = {
        [FAILURE_FAULT] = "GPU fault", [FAILURE_ASSERT] = "Failed assert", [FAILURE_HANG] = "Hang"};
    struct span what = culprit->error.size ? culprit->error : span_of(names[culprit->failure]);
    print_styled(STYLE_BAD, "%.*s", SPAN_ARGS(what));
    if (culprit->core.exception.size && !culprit->core.is_assert)
        printf(" (%.*s)", SPAN_ARGS(culprit->core.exception));
}

/* `a copy of 64.0 MiB, cuMemcpy#3` */
static void print_transfer(const struct suspect *suspect)
{
    struct span bytes = work_field(suspect->work, KEY_BYTES);
    struct log_id id = suspect_id(suspect);
    printf("a %s", kind_names[suspect->work->kind].one);
    if (bytes.size)
        printf(" of %s", words_bytes(log_parse_number(bytes)).text);
    printf(", ");
    print_id(&id);
}

/* `launches, copies and memsets` */
static void print_kinds(const struct suspects *suspects)
{
    const char *names[3];
    size_t count = 0;
    if (suspects_have(suspects, WORK_LAUNCH) || suspects_have(suspects, WORK_REPLAY))
        names[count++] = kind_names[WORK_LAUNCH].several;
    for (enum work_kind kind = WORK_COPY; kind <= WORK_MEMSET; kind++)
        if (suspects_have(suspects, kind))
            names[count++] = kind_names[kind].several;
    for (size_t i = 0; i < count; i++)
        printf("%s%s", !i ? "" : i + 1 < count ? ", " : " and ", names[i]);
}

static void print_sole_suspect(const struct suspect *suspect)
{
    struct log_id id = suspect_id(suspect);
    if (work_is_transfer(suspect->work))
        print_transfer(suspect);
    else if (suspect->work->kind == WORK_REPLAY)
        printf("a graph's replay");
    else
        print_id(&id);
}

static void print_who(const struct culprit *culprit)
{
    const struct suspects *suspects = &culprit->suspects;
    /* A wait can be for something that is not listed, such as a callback. */
    bool is_guess = culprit->failure == FAILURE_HANG && !culprit->is_seen_running;
    const char *hedge = !culprit->is_exhaustive ? ", perhaps" : is_guess ? ", probably" : "";
    if (culprit->id.kernel.size) {
        printf("%s in ", !culprit->certain && (culprit->id.number || is_guess) ? ", probably" : "");
        if (culprit->transfer)
            print_transfer(suspects->items);
        else
            print_id(&culprit->id);
    } else if (suspects->count > 1) {
        printf("%s in one of %s ", hedge, words_number(suspects->count).text);
        print_kinds(suspects);
    } else if (suspects->count) {
        printf("%s in ", hedge);
        print_sole_suspect(suspects->items);
    } else if (culprit->core.has_no_warp) {
        printf(", with no kernel running");
    } else {
        printf(", with no launch %sin flight", culprit->is_exhaustive ? "" : "known to be ");
    }
}

static void print_headline(const struct culprit *culprit)
{
    const struct repeats *threads = &culprit->threads;
    print_what(culprit);
    print_who(culprit);
    if (threads->blocks.known)
        printf(", block (%s)", words_extent(&threads->blocks).text);
    if (culprit->core.has_block && !culprit->first_assert)
        printf(", warp %u", culprit->core.warp);
    if (threads->count > 1)
        printf(", at least %s", words_count(threads->count, "thread").text);
    else if (threads->threads.known)
        printf(", thread (%s)", words_extent(&threads->threads).text);
    putchar('\n');
}

static void print_frame(const struct host_frame *frame, bool with_folder)
{
    struct span file = frame->file;
    const char *slash = file.size && !with_folder ? memrchr(file.data, '/', file.size) : NULL;
    print_readable(slash ? span_from(file, (size_t)(slash + 1 - file.data)) : file, 0);
    if (frame->line)
        printf(":%" PRIu64, frame->line);
    printf("%s", frame->file.size && frame->function.size ? " in " : "");
    print_readable(frame->function, 0);
    printf("%s", frame->source.size ? "    " : "");
    print_readable(frame->source, 0);
    putchar('\n');
}

static void print_stack(const struct culprit *culprit, bool all)
{
    bool has_own = false;
    for (size_t i = 0; i < culprit->frame_count; i++)
        has_own |= !culprit->stack[i].is_library;
    for (size_t i = 0, shown = 0; i < culprit->frame_count; i++) {
        const struct host_frame *frame = &culprit->stack[i];
        if (!all && !frame->is_gap && (shown >= FRAMES_SHOWN || (frame->is_library && has_own)))
            continue;
        printf("  %-8s", shown++ ? "" : "from:");
        if (frame->is_gap)
            puts("(the stack is cut: frames are missing)");
        else
            print_frame(frame, all);
    }
}

static void print_where(const struct culprit *culprit, bool all)
{
    if (culprit->message.size) {
        printf("  \"");
        print_readable(culprit->message, MESSAGE_INDENT);
        printf("\"\n");
    }
    if (culprit->site.size) {
        printf("  at:     ");
        print_readable(culprit->site, 0);
        putchar('\n');
    }
    if (culprit->address.size)
        printf("  page:   %.*s\n", SPAN_ARGS(culprit->address));
    if (culprit->is_swallowed)
        printf("  the driver hid this fault and wrote no dump, so launches that seemed to end may "
               "have caused it\n");
    for (size_t i = 0; i < culprit->range_count; i++) {
        printf("%s", i ? " > " : "  during: ");
        print_readable(culprit->ranges[i], 0);
        printf("%s", i + 1 == culprit->range_count ? "\n" : "");
    }
    print_stack(culprit, all);
}

static void print_fields(struct span fields)
{
    print_launch_shape(&(struct log_entry){.text = fields});
}

/* `k#3`, or `k#3 to #9 (4 launches)` */
static void print_numbers(const struct suspect_row *row)
{
    const struct work *work = row->first->work;
    print_id(&(struct log_id){.kernel = work->kernel, .number = row->lowest});
    if (row->lowest && row->highest > row->lowest)
        printf(" to #%" PRIu64, row->highest);
    if (row->count > 1)
        printf(" (%s %s)", words_number(row->count).text, kind_names[work->kind].several);
}

static void print_replays(const struct suspect_row *row)
{
    uint64_t nodes = log_parse_number(work_field(row->first->work, KEY_NODES));
    if (nodes) {
        printf("a graph of %s, such as ", words_count(nodes, "kernel").text);
        print_numbers(row);
    } else {
        printf("a graph with no kernel");
        if (row->count > 1)
            printf(" (%s)", words_count(row->count, "replay").text);
    }
}

static void print_transfers(const struct suspect_row *row)
{
    struct span bytes = work_field(row->first->work, KEY_BYTES);
    if (row->count == 1) {
        print_transfer(row->first);
        return;
    }
    print_numbers(row);
    if (bytes.size && !row->sizes_differ)
        printf(" of %s each", words_bytes(log_parse_number(bytes)).text);
}

static void print_row(const struct suspect_row *row)
{
    const struct work *work = row->first->work;
    printf("    ");
    if (work->kind == WORK_REPLAY) {
        print_replays(row);
    } else if (work_is_transfer(work)) {
        print_transfers(row);
    } else {
        print_numbers(row);
        if (row->needs_arguments && work->arguments.size) {
            putchar(' ');
            print_readable(work->arguments, 0);
        }
        print_fields(work->fields);
    }
    if (row->streams_differ)
        printf(" in several streams");
    else
        print_fields(*row->first->stream);
    printf("%s\n", log_parse_number(work_field(work, KEY_RUNNING)) ? ", running" : "");
}

void print_suspect(const struct suspect *suspect)
{
    print_row(&(struct suspect_row){suspect, 1, suspect->number, .needs_arguments = true});
}

static void print_rows(const struct suspects *suspects)
{
    struct suspect_rows rows;
    suspects_fold(suspects, &rows);
    for (size_t i = 0; i < rows.count; i++)
        print_row(&rows.items[i]);
    if (rows.left_out)
        printf("    and %s more; --all lists them\n", words_number(rows.left_out).text);
}

static void print_suspects(const struct culprit *culprit, bool all)
{
    const struct suspects *suspects = &culprit->suspects;
    bool share_a_stream = true;
    for (size_t i = 1; i < suspects->count; i++)
        share_a_stream &= suspects->items[i].stream == suspects->items[0].stream;
    if (suspects->count)
        printf("  suspects%s:\n", share_a_stream ? ", oldest first" : "");
    for (size_t i = 0; all && i < suspects->count; i++)
        print_suspect(&suspects->items[i]);
    if (!all)
        print_rows(suspects);
    if (culprit->queued)
        printf("  %s had not started\n", words_count(culprit->queued, "later launch").text);
    if (culprit->unlisted)
        printf("  %s may have run too\n", words_count(culprit->unlisted, "unlisted launch").text);
    else if (!culprit->is_exhaustive)
        printf("  the log does not rule out other launches\n");
}

static void print_advice(const struct culprit *culprit)
{
    bool is_hang = culprit->failure == FAILURE_HANG;
    if (culprit->is_swallowed) {
        printf("  without --core the driver reports such a fault, and --blame narrows it down\n");
        return;
    }
    if (!culprit->certain && !suspects_have(&culprit->suspects, WORK_REPLAY) &&
        !culprit->has_callers)
        printf("  `cuscribe run --blame` would %s\n",
               culprit->id.number ? "name the host line that made it"
                                  : "narrow the suspects, and name the host line of a sole one");
    if (!culprit->site.size && !culprit->core.is_expected && !culprit->transfer)
        printf("  `cuscribe run %s` would %s\n", is_hang ? "--core-after=SECONDS" : "--core",
               culprit->certain || (!is_hang && culprit->id.kernel.size)
                   ? "name the source line"
                   : "tell the kernel for sure, and its source line");
}

void print_culprit(const struct culprit *culprit, bool all)
{
    if (!culprit->failure)
        return;
    print_headline(culprit);
    print_where(culprit, all);
    print_core(&culprit->core, all);
    if (!culprit->certain)
        print_suspects(culprit, all);
    if (culprit->suspects.count || !culprit->is_exhaustive)
        print_advice(culprit);
    putchar('\n');
}
