#include "last_culprit.h"

#include "common/json.h"
#include "common/text.h"
#include "last_core.h"

enum { SUSPECT_ROWS_SHOWN = 32, FRAMES_SHOWN = 3, MESSAGE_INDENT = 3 };

static void json_suspect(const struct suspect *suspect)
{
    json_open(NULL, '{');
    json_id(&suspect->id);
    json_name("name", suspect->note ? log_field(suspect->note, KEY_NAME) : span_of(""));
    json_known("nodes", suspect->nodes, suspect->nodes);
    uint64_t mark = suspect->note ? log_field_number(suspect->note, KEY_MARK) : 0;
    json_known("mark", mark, mark);
    json_close('}');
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
    json_open("stack", '[');
    for (size_t i = 0; i < culprit->frame_count; i++)
        json_frame(&culprit->stack[i]);
    json_close(']');
}

void json_culprit(const char *key, const struct culprit *culprit)
{
    if (!culprit->mishap) {
        json_null(key);
        return;
    }
    json_open(key, '{');
    json_string("kind", mishap_name(culprit->mishap));
    json_name("error", culprit->error);
    json_id(&culprit->id);
    json_bool("certain", culprit->certain);
    json_open("suspects", '[');
    for (size_t i = 0; i < culprit->suspect_count; i++)
        json_suspect(&culprit->suspects[i]);
    json_close(']');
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
        [MISHAP_FAULT] = "GPU fault", [MISHAP_ASSERT] = "Failed assert", [MISHAP_HANG] = "Hang"};
    struct span what = culprit->error.size ? culprit->error : span_of(names[culprit->mishap]);
    print_styled(STYLE_BAD, "%.*s", SPAN_ARGS(what));
    if (culprit->core.exception.size && !culprit->core.is_assert)
        printf(" (%.*s)", SPAN_ARGS(culprit->core.exception));
}

static void print_who(const struct culprit *culprit)
{
    const char *hedge = culprit->is_exhaustive ? "" : ", perhaps";
    if (culprit->id.kernel.size) {
        printf("%s in ", culprit->id.number && !culprit->certain ? ", probably" : "");
        print_id(&culprit->id);
    } else if (culprit->suspect_count > 1) {
        printf("%s in one of %s", hedge, words_count(culprit->suspect_count, "launch").text);
    } else if (culprit->suspect_count && culprit->suspects[0].nodes) {
        printf("%s in a graph's replay", hedge);
    } else if (culprit->suspect_count) {
        printf("%s in ", hedge);
        print_id(&culprit->suspects[0].id);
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
    for (size_t i = 0, shown = 0; i < culprit->frame_count && (all || shown < FRAMES_SHOWN); i++) {
        if (culprit->stack[i].is_library && has_own && !all)
            continue;
        printf("  %-8s", shown++ ? "" : "from:");
        print_frame(&culprit->stack[i], all);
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
    for (size_t i = 0; i < culprit->range_count; i++) {
        printf("%s", i ? " > " : "  during: ");
        print_readable(culprit->ranges[i], 0);
        printf("%s", i + 1 == culprit->range_count ? "\n" : "");
    }
    print_stack(culprit, all);
}

static bool share_a_row(const struct suspect *a, const struct suspect *b)
{
    static const enum log_key keys[] = {KEY_NAME, KEY_GRID, KEY_BLOCK, KEY_DEVICE, KEY_STREAM};
    bool same =
        a->note && b->note && a->nodes == b->nodes && span_equal(a->id.kernel, b->id.kernel);
    for (size_t i = 0; same && i < sizeof keys / sizeof *keys; i++)
        same = span_equal(log_field(a->note, keys[i]), log_field(b->note, keys[i]));
    return same;
}

static bool starts_a_row(const struct suspect *suspects, size_t at)
{
    for (size_t i = 0; i < at; i++)
        if (share_a_row(&suspects[i], &suspects[at]))
            return false;
    return true;
}

/* Takes in those up to `end` that differ from the first only in their numbers. */
static void print_row(const struct suspect *first, const struct suspect *end)
{
    const struct suspect *last = first;
    size_t count = 1;
    for (const struct suspect *each = first + 1; each < end; each++)
        if (share_a_row(first, each)) {
            last = each;
            count++;
        }
    printf("    ");
    if (first->nodes)
        printf("a graph of %s, such as ", words_count(first->nodes, "kernel").text);
    print_id(&first->id);
    if (count > 1 && last->id.number)
        printf(" to #%" PRIu64, last->id.number);
    if (count > 1)
        printf(" (%s)", words_count(count, first->nodes ? "replay" : "launch").text);
    printf("%s", first->arguments.size ? " " : "");
    print_readable(first->arguments, 0);
    if (first->note && !first->nodes)
        print_launch_shape(first->note);
    putchar('\n');
}

static void print_suspects(const struct culprit *culprit, bool all)
{
    const struct suspect *suspects = culprit->suspects;
    size_t count = culprit->suspect_count, rows = 0;
    printf("%s", count ? "  suspects, oldest first:\n" : "");
    for (size_t i = 0; i < count; i++)
        if (all || (starts_a_row(suspects, i) && ++rows <= SUSPECT_ROWS_SHOWN))
            print_row(&suspects[i], suspects + (all ? i + 1 : count));
    if (rows > SUSPECT_ROWS_SHOWN)
        printf("    and more; --all lists them\n");
    if (culprit->queued)
        printf("  %s had not started\n", words_count(culprit->queued, "later launch").text);
    if (culprit->unlisted)
        printf("  %s may have run too\n", words_count(culprit->unlisted, "unlisted launch").text);
    else if (!culprit->is_exhaustive)
        printf("  the log does not rule out other launches\n");
}

static void print_advice(const struct culprit *culprit)
{
    bool has_replay = false;
    for (size_t i = 0; i < culprit->suspect_count; i++)
        has_replay |= culprit->suspects[i].nodes != 0;
    bool is_hang = culprit->mishap == MISHAP_HANG;
    if (!culprit->certain && !has_replay && !culprit->has_callers)
        printf("  `cuscribe run --blame` would name the %shost line that made %s\n",
               culprit->id.number ? "" : "launch, and the ",
               culprit->id.number ? "the launch" : "it");
    if (!culprit->site.size && !culprit->core.is_expected)
        printf("  `cuscribe run %s` would %s\n", is_hang ? "--core-after=SECONDS" : "--core",
               culprit->certain || (!is_hang && culprit->id.kernel.size)
                   ? "name the source line"
                   : "tell the kernel for sure, and its source line");
}

void print_culprit(const struct culprit *culprit, bool all)
{
    if (!culprit->mishap)
        return;
    print_headline(culprit);
    print_where(culprit, all);
    print_core(&culprit->core, all);
    if (!culprit->certain)
        print_suspects(culprit, all);
    if (culprit->suspect_count || !culprit->is_exhaustive)
        print_advice(culprit);
    putchar('\n');
}
