#include "code_store.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

#include "image/cubin.h"
#include "image/fatbin.h"

/* Part of the name of each call with which a kernel launches another. */
#define DEVICE_LAUNCH_CALLS "LaunchDevice"

struct known_code {
    struct event_code event;
    struct table scans; /* By a hash of the assert's file and text. */
    char tail[];
};

/* What the code says about one assert. */
struct assert_scan {
    enum assert_fit fit;
    bool knows_callers, launches_grids;
    struct graft callers; /* The functions that can reach ASSERT_FUNCTION. */
};

/* One module's code in which a kernel occurs. Several modules can define the same symbol. */
struct kernel_code {
    SLIST_ENTRY(kernel_code) link;
    uint64_t code;
};

SLIST_HEAD(kernel_codes, kernel_code);

void code_store_add(struct code_store *known, const struct event_code *event, struct span tail)
{
    bool is_copy = !event->file_offset;
    if (is_copy && (tail.size != event->size || known->copied + tail.size > MOST_COPIED_CODE))
        return;
    struct known_code *code = table_ensure(&known->codes, event->id, sizeof *code + tail.size + 1);
    if (code && !code->event.id) {
        code->event = *event;
        memcpy(code->tail, tail.data, tail.size);
        known->copied += is_copy ? tail.size : 0;
    }
}

void code_store_add_kernel(struct code_store *known, const struct event_kernel_code *event)
{
    uint64_t pair = table_hash(event, sizeof *event, 0);
    if (table_get(&known->pairs, pair))
        return;
    struct kernel_codes *codes = table_ensure(&known->kernels, event->kernel, sizeof *codes);
    struct kernel_code *added = codes ? table_ensure(&known->pairs, pair, sizeof *added) : NULL;
    if (!added) {
        known->has_failed = true;
        return;
    }
    added->code = event->code;
    SLIST_INSERT_HEAD(codes, added, link);
}

/* NULL if no code is listed for the kernel. */
static const struct kernel_code *first_code_of(const struct code_store *known, uint64_t kernel)
{
    const struct kernel_codes *codes = table_get(&known->kernels, kernel);
    return codes ? SLIST_FIRST(codes) : NULL;
}

/* Reads the code into `storage`. NULL if its file is gone, or has been replaced. */
static const char *read_from_file(const struct known_code *code, struct buffer *storage)
{
    size_t size = code->event.size;
    int file = open(code->tail, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return NULL;
    char *bytes = buffer_reserve(storage, size);
    bool is_same =
        bytes && pread(file, bytes, size, (off_t)code->event.file_offset) == (ssize_t)size &&
        table_hash(bytes, size < CODE_HEAD ? size : CODE_HEAD, 0) == code->event.head_hash;
    close(file);
    return is_same ? bytes : NULL;
}

/* The result's `data` is NULL if the code cannot be read, and may point into `storage`. */
static struct code read_code(const struct known_code *known, struct buffer *storage)
{
    const struct event_code *event = &known->event;
    return (struct code){.kind = (enum code_kind)event->kind,
                         .flags = event->flags,
                         .data = event->file_offset ? read_from_file(known, storage) : known->tail,
                         .size = event->size,
                         .unpacked_size = event->unpacked_size,
                         .offset = event->offset};
}

void code_store_read_cubin(const struct code_store *known, uint64_t id, struct buffer *cubin)
{
    const struct known_code *found = table_get(&known->codes, id);
    struct buffer storage = {0};
    struct code code = found ? read_code(found, &storage) : (struct code){0};
    if (code.data && code.kind == CODE_CUBIN && code_unpack(&code, cubin))
        buffer_clear(cubin);
    buffer_free(&storage);
}

static bool contains(const struct buffer *bytes, const char *text)
{
    return memmem(bytes->data, bytes->size, text, strlen(text));
}

/* Only a linked cubin can rule an assert out by its text or its callers: PTX writes strings as
 * lists of numbers, and a relocatable object may call into other objects. */
static void scan_code(struct assert_scan *scan, const struct code *code, const char *file,
                      const char *text)
{
    struct buffer unpacked = {0};
    if (!code_may_import(code, ASSERT_FUNCTION)) {
        scan->fit = FIT_CANNOT_ASSERT;
        return;
    }
    bool is_unpacked = !code_unpack(code, &unpacked);
    scan->launches_grids = is_unpacked && contains(&unpacked, DEVICE_LAUNCH_CALLS);
    if (is_unpacked && code->kind == CODE_CUBIN &&
        !cubin_is_relocatable(unpacked.data, unpacked.size) &&
        !cubin_list_asserters(unpacked.data, unpacked.size, &scan->callers)) {
        scan->knows_callers = true;
        if (!contains(&unpacked, file) || !contains(&unpacked, text))
            scan->fit = FIT_OTHER_ASSERTS;
    }
    buffer_free(&unpacked);
}

/* Scans the code for the assert, once for each `file` and `text`. NULL if memory ran out. */
static const struct assert_scan *scan_of(struct known_code *known, const char *file,
                                         const char *text)
{
    uint64_t key = table_hash(file, strlen(file), table_hash(text, strlen(text), 0));
    struct assert_scan *scan = table_get(&known->scans, key);
    if (scan || !(scan = table_ensure(&known->scans, key, sizeof *scan)))
        return scan;
    struct buffer storage = {0};
    struct code code = read_code(known, &storage);
    scan->fit = FIT_THIS_ASSERT;
    if (code.data)
        scan_code(scan, &code, file, text);
    buffer_free(&storage);
    return scan;
}

static enum assert_fit fit_in(const struct assert_scan *scan, const char *symbol)
{
    if (!scan || !scan->knows_callers)
        return scan ? scan->fit : FIT_THIS_ASSERT;
    for (size_t i = 0; i < scan->callers.function_count; i++)
        if (strcmp(scan->callers.functions[i].name, symbol) == 0)
            return scan->fit;
    return FIT_CANNOT_ASSERT;
}

enum assert_fit code_store_fit_assert(struct code_store *known, uint64_t kernel, const char *symbol,
                                      const char *file, const char *text)
{
    const struct kernel_code *each = first_code_of(known, kernel);
    enum assert_fit best = each && !known->has_failed ? FIT_CANNOT_ASSERT : FIT_THIS_ASSERT;
    for (; each && best != FIT_THIS_ASSERT; each = SLIST_NEXT(each, link)) {
        if (each->code == CODE_CANNOT_ASSERT)
            continue;
        struct known_code *code = table_get(&known->codes, each->code);
        enum assert_fit fit = fit_in(code ? scan_of(code, file, text) : NULL, symbol);
        best = fit > best ? fit : best;
    }
    return best;
}

bool code_store_launches_grids(struct code_store *known, uint64_t kernel, const char *file,
                               const char *text)
{
    for (const struct kernel_code *each = first_code_of(known, kernel); each;
         each = SLIST_NEXT(each, link)) {
        struct known_code *code = table_get(&known->codes, each->code);
        const struct assert_scan *scan = code ? scan_of(code, file, text) : NULL;
        if (scan && scan->launches_grids)
            return true;
    }
    return false;
}
