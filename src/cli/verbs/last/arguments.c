#include "arguments.h"

#include "cli/render/text.h"
#include "symbols/signature.h"

enum { ARGUMENTS_SHOWN = 16, POINTERS_SHOWN = 4, LISTS_SHOWN = 2, TYPE_WIDTH = 32 };

/* A larger argument is shown by its size alone. */
enum { LARGEST_SHOWN = 16 };

static void json_pointee(struct json *json, const struct pointer *pointer)
{
    json_name(json, "points_to", pointer->memory);
    if (!pointer->size) {
        json_null(json, "memory");
        return;
    }
    json_open(json, "memory", '{');
    json_known(json, "offset", pointer->address - pointer->base, pointer->address >= pointer->base);
    json_number(json, "size", pointer->size);
    json_bool(json, "freed", pointer_is_freed(pointer));
    json_name(json, "state", pointer->state);
    json_close(json, '}');
}

static struct words words_hex(uint64_t value)
{
    struct words words;
    snprintf(words.text, sizeof words.text, "0x%" PRIx64, value);
    return words;
}

static void json_argument(struct json *json, const struct argument *argument)
{
    json_open(json, NULL, '{');
    json_number(json, "index", argument->index);
    json_name(json, "name", argument->name);
    json_name(json, "type", argument->type);
    json_number(json, "bytes", argument->bytes);
    json_name(json, "value", argument->value);
    json_pointee(json, &argument->pointer);
    json_open(json, "pointers", '[');
    QUEUE_EACH (inner, &argument->inner) {
        json_open(json, NULL, '{');
        json_number(json, "at", inner->pointer.at);
        json_string(json, "value", words_hex(inner->pointer.address).text);
        json_pointee(json, &inner->pointer);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

void json_arguments(struct json *json, const char *key, const struct argument_list *list)
{
    json_open(json, key, '[');
    if (list)
        QUEUE_EACH (argument, &list->items)
            json_argument(json, argument);
    json_close(json, ']');
}

void json_suspect_arguments(struct json *json, const struct suspect *suspect)
{
    const struct argument_list *list = suspect_arguments(suspect);
    bool is_replay = suspect->work->kind == WORK_REPLAY;
    json_arguments(json, "arguments", is_replay ? NULL : list);
    if (!is_replay)
        return;
    json_open(json, "kernels", '[');
    for (; list; list = list->next) {
        json_open(json, NULL, '{');
        json_id(json, &list->id);
        json_arguments(json, "arguments", list);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void json_distance(struct json *json, const struct argument *argument, int64_t offset)
{
    json_known(json, "argument", argument ? argument->index : 0, argument);
    if (argument)
        json_signed(json, "offset", offset);
    else
        json_null(json, "offset");
}

void json_shared_memory(struct json *json, const struct leads *leads, const struct suspect *earlier)
{
    struct shared_memory shared = leads_shared_memory(leads, earlier);
    if (!shared.argument) {
        json_null(json, "shares");
        return;
    }
    json_open(json, "shares", '{');
    json_distance(json, shared.argument, shared.offset);
    json_close(json, '}');
}

void json_address_leads(struct json *json, const struct leads *leads)
{
    json_distance(json, leads->argument, leads->offset);
    json_bool(json, "wrapped", leads->wrapped_size);
    json_pointee(json, &leads->memory);
}

void json_leads(struct json *json, const struct leads *leads)
{
    json_arguments(json, "arguments", leads->arguments);
    if (!leads->reason.size) {
        json_null(json, "likely");
        return;
    }
    json_open(json, "likely", '{');
    json_id(json, &leads->likely);
    json_name(json, "reason", leads->reason);
    json_close(json, '}');
}

/* Prints `64.0 MiB, FREED`, with the kind of memory unless that is plain device memory. */
static void print_allocation(FILE *out, const struct pointer *pointer)
{
    static const struct {
        const char *state, *words;
    } doubts[] = {{"freed-later", "freed after the launch call, perhaps before it ran"},
                  {"free-queued", "whose free had been queued in a stream"},
                  {"reused", "freed before the launch call and allocated again since"}};
    fputs(words_bytes(pointer->size).text, out);
    if (!span_is(pointer->memory, "device"))
        fprintf(out, " (%.*s)", SPAN_ARGS(pointer->memory));
    if (pointer_is_freed(pointer))
        print_styled(out, STYLE_BAD, ", FREED");
    for (size_t i = 0; i < sizeof doubts / sizeof *doubts; i++)
        if (span_is(pointer->state, doubts[i].state))
            print_styled(out, STYLE_WARNING, ", %s", doubts[i].words);
}

static void print_pointee(FILE *out, const struct pointer *pointer)
{
    if (!pointer->size) {
        if (span_is(pointer->memory, "unknown"))
            fputs("in no known allocation", out);
        else
            fprintf(out, "%.*s%s", SPAN_ARGS(pointer->memory),
                    span_is(pointer->memory, "null") ? "" : " memory");
        return;
    }
    if (pointer->address <= pointer->base)
        fputs("start of ", out);
    else
        fprintf(out, "%s into ", words_bytes(pointer->address - pointer->base).text);
    print_allocation(out, pointer);
}

static void print_distance(FILE *out, const struct leads *leads,
                           const struct fault_address *address)
{
    const struct pointer *pointer = leads->pointer;
    uint64_t distance = magnitude(leads->offset);
    fputs("  nearest pointer: ", out);
    if (pointer != &leads->argument->pointer)
        fprintf(out, "byte %" PRIu64 " of ", pointer->at);
    fprintf(out, "argument %" PRIu64, leads->argument->index);
    if (leads->argument->name.size)
        fprintf(out, " (%.*s)", SPAN_ARGS(leads->argument->name));
    if (pointer->address - address->value < (address->is_exact ? 1 : FAULT_PAGE_SIZE))
        fputs(address->is_exact ? ", which is the address" : ", which is on that page", out);
    else
        fprintf(out, "; the %s is %s %s it", address->is_exact ? "address" : "page",
                words_bytes(distance).text, leads->offset < 0 ? "below" : "above");
    uint64_t end = pointer->base + pointer->size;
    if (leads->wrapped_size)
        fprintf(out, ", which fits a wrapped 32-bit index of %u-byte elements",
                leads->wrapped_size);
    else if (pointer->size && address->value >= end)
        fprintf(out, ", %s past the end of its allocation", words_bytes(address->value - end).text);
    putc('\n', out);
}

void print_leads(FILE *out, const struct culprit *culprit)
{
    const struct leads *leads = &culprit->leads;
    if (leads->memory.memory.size) {
        fputs("  memory: ", out);
        print_pointee(out, &leads->memory);
        if (leads->freed_microseconds && pointer_is_freed(&leads->memory))
            fprintf(out, " %s s before the error was seen",
                    words_seconds(leads->freed_microseconds).text);
        putc('\n', out);
    }
    if (leads->reason.size) {
        fputs("  likely ", out);
        print_id(out, &leads->likely);
        fprintf(out, ": %.*s\n", SPAN_ARGS(leads->reason));
    }
    if (leads->pointer)
        print_distance(out, leads, &culprit->address);
    else if (leads->far_from_all)
        fprintf(out,
                "  the suspects' nearest pointer is %s away: look for a bad index or pointer that "
                "was read from memory\n",
                words_bytes(leads->far_from_all).text);
}

void print_shared_memory(FILE *out, const struct leads *leads, const struct suspect *earlier)
{
    struct shared_memory shared = leads_shared_memory(leads, earlier);
    if (shared.argument && !shared.offset)
        print_styled(out, STYLE_WARNING, "      given the same pointer as argument %" PRIu64 "\n",
                     shared.argument->index);
    else if (shared.argument)
        fprintf(out, "      given the same allocation as argument %" PRIu64 ", %s %s it\n",
                shared.argument->index, words_bytes(magnitude(shared.offset)).text,
                shared.offset < 0 ? "below" : "above");
}

struct columns {
    int index, name, type, value;
};

static int wider(int width, size_t size)
{
    return size > (size_t)width ? (int)size : width;
}

static bool is_notable(const struct pointer *pointer, const struct pointer *nearest)
{
    return pointer == nearest || pointer_may_be_freed(pointer);
}

/* Padding often holds old stack addresses, so a struct's host pointers are shown only on request.
 */
static void print_inner(FILE *out, const struct argument *argument, const struct pointer *nearest,
                        bool all)
{
    size_t plain = 0, notable = 0, left_out = 0;
    QUEUE_EACH (inner, &argument->inner) {
        const struct pointer *pointer = &inner->pointer;
        size_t *shown = is_notable(pointer, nearest) ? &notable : &plain;
        if (!all && pointer != nearest && (!pointer->size || ++*shown > POINTERS_SHOWN)) {
            left_out += pointer->size > 0;
            continue;
        }
        fprintf(out, "         byte %-4" PRIu64 " %s  ", pointer->at,
                words_hex(pointer->address).text);
        print_pointee(out, pointer);
        putc('\n', out);
    }
    if (left_out)
        fprintf(out, "         and %s\n", words_count(left_out, "more pointer").text);
}

static void print_argument(FILE *out, const struct argument *argument, struct columns widths)
{
    struct span type = argument->type;
    fprintf(out, "    %*" PRIu64 "  ", widths.index, argument->index);
    if (widths.name)
        fprintf(out, "%-*.*s  ", widths.name, SPAN_ARGS(argument->name));
    if (!type.size)
        fprintf(out, "%-*s", widths.type, words_count(argument->bytes, "byte").text);
    else if (type.size > (size_t)widths.type)
        fprintf(out, "%.*s...", widths.type - 3, type.data);
    else
        fprintf(out, "%-*.*s", widths.type, SPAN_ARGS(type));
    if (argument->bytes > LARGEST_SHOWN && type.size)
        fprintf(out, "  %s", words_count(argument->bytes, "byte").text);
    else if (argument->bytes <= LARGEST_SHOWN)
        fprintf(out, "  %-*.*s", argument->pointer.memory.size ? widths.value : 0,
                SPAN_ARGS(argument->value.size ? argument->value : span_of("?")));
    if (argument->pointer.memory.size) {
        fputs("  ", out);
        print_pointee(out, &argument->pointer);
    }
    putc('\n', out);
}

static bool has_notable(const struct argument *argument, const struct pointer *nearest)
{
    QUEUE_EACH (inner, &argument->inner)
        if (is_notable(&inner->pointer, nearest))
            return true;
    return is_notable(&argument->pointer, nearest);
}

static void print_rows(FILE *out, const struct argument_list *list, const struct pointer *nearest,
                       bool all)
{
    struct columns widths = {0};
    QUEUE_EACH (argument, &list->items) {
        size_t type = argument->type.size ? argument->type.size
                                          : strlen(words_count(argument->bytes, "byte").text);
        widths.index = wider(widths.index, strlen(words_number(argument->index).text));
        widths.name = wider(widths.name, argument->name.size);
        widths.type = wider(widths.type, all || type < TYPE_WIDTH ? type : TYPE_WIDTH);
        widths.value =
            wider(widths.value, argument->pointer.memory.size ? argument->value.size : 0);
    }
    size_t left_out = 0;
    QUEUE_EACH (argument, &list->items) {
        if (!all && !argument->pointer.address && span_is(argument->type, TRITON_SCRATCH_TYPE))
            continue;
        if (!all && argument->index >= ARGUMENTS_SHOWN && !has_notable(argument, nearest)) {
            left_out++;
            continue;
        }
        print_argument(out, argument, widths);
        print_inner(out, argument, nearest, all);
    }
    if (left_out)
        fprintf(out, "    and %s more; --all lists them\n", words_number(left_out).text);
}

static void print_list(FILE *out, const struct argument_list *list, const struct pointer *nearest,
                       bool is_shared, bool all)
{
    if (STAILQ_EMPTY(&list->items))
        return;
    fputs("  arguments of ", out);
    print_id(out, &list->id);
    fputs(is_shared ? ", and of the other launches in question:\n" : ":\n", out);
    print_rows(out, list, nearest, all);
}

void print_arguments(FILE *out, const struct argument_list *list, bool all)
{
    print_list(out, list, NULL, false, all);
}

static bool was_given_freed_memory(const struct argument_list *list)
{
    QUEUE_EACH (argument, &list->items)
        if (pointer_is_freed(&argument->pointer))
            return true;
    return false;
}

void print_culprit_arguments(FILE *out, const struct culprit *culprit, bool all)
{
    const struct leads *leads = &culprit->leads;
    if (leads->arguments)
        print_list(out, leads->arguments, leads->pointer, leads->are_shared && !all, all);
    size_t room = all ? SIZE_MAX : leads->arguments ? 0 : LISTS_SHOWN;
    for (size_t i = 0; i < culprit->suspects.count; i++)
        for (const struct argument_list *list = suspect_arguments(&culprit->suspects.items[i]);
             list && room;
             list = culprit->suspects.items[i].work->kind == WORK_REPLAY ? list->next : NULL)
            if (list != leads->arguments && (all || was_given_freed_memory(list))) {
                print_arguments(out, list, all);
                room--;
            }
}
