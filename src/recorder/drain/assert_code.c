#include "assert_code.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "image/cubin.h"
#include "image/fatbin.h"

/* Part of the name of each call with which a kernel launches another. */
#define DEVICE_LAUNCH_CALLS "LaunchDevice"

struct known_code {
    struct event_code facts;
    struct table readings; /* By a hash of the assert's file and text. */
    char tail[];
};

/* What the code says about one assert. */
struct reading {
    enum assert_fit fit;
    bool knows_callers, launches_grids;
    struct graft callers; /* The functions that can reach ASSERT_FUNCTION. */
};

/* One symbol can be in several modules. */
struct kernel_code {
    struct kernel_code *next;
    uint64_t code;
};

void assert_code_add(struct assert_code *known, const struct event_code *event, struct span tail)
{
    bool is_copy = !event->file_offset;
    if (is_copy && (tail.size != event->size || known->copied + tail.size > MOST_COPIED_CODE))
        return;
    struct known_code *code = table_ensure(&known->codes, event->id, sizeof *code + tail.size + 1);
    if (code && !code->facts.id) {
        code->facts = *event;
        memcpy(code->tail, tail.data, tail.size);
        known->copied += is_copy ? tail.size : 0;
    }
}

void assert_code_add_kernel(struct assert_code *known, const struct event_kernel_code *event)
{
    uint64_t pair = table_hash(event, sizeof *event, 0);
    if (table_get(&known->pairs, pair))
        return;
    struct kernel_code *first = table_get(&known->kernels, event->kernel);
    struct kernel_code *added = table_ensure(&known->pairs, pair, sizeof *added);
    if (added && table_put(&known->kernels, event->kernel, added))
        *added = (struct kernel_code){first, event->code};
    else
        known->has_failed = true;
}

/* NULL if the file is gone, or has been replaced. */
static const char *read_from_file(const struct known_code *code, struct buffer *storage)
{
    size_t size = code->facts.size;
    int file = open(code->tail, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return NULL;
    char *bytes = buffer_reserve(storage, size);
    bool is_same =
        bytes && pread(file, bytes, size, (off_t)code->facts.file_offset) == (ssize_t)size &&
        table_hash(bytes, size < CODE_HEAD ? size : CODE_HEAD, 0) == code->facts.head_hash;
    close(file);
    return is_same ? bytes : NULL;
}

static bool contains(const struct buffer *bytes, const char *text)
{
    return memmem(bytes->data, bytes->size, text, strlen(text));
}

/* PTX spells its strings as numbers, and an object that is yet to be linked may call into others.
 */
static void read_code(struct reading *reading, const struct code *code, const char *file,
                      const char *text)
{
    struct buffer unpacked = {0};
    if (!code_may_import(code, ASSERT_FUNCTION)) {
        reading->fit = FIT_CANNOT_ASSERT;
        return;
    }
    bool is_unpacked = !code_unpack(code, &unpacked);
    reading->launches_grids = is_unpacked && contains(&unpacked, DEVICE_LAUNCH_CALLS);
    if (is_unpacked && code->kind == CODE_CUBIN &&
        !cubin_is_relocatable(unpacked.data, unpacked.size) &&
        !cubin_list_asserters(unpacked.data, unpacked.size, &reading->callers)) {
        reading->knows_callers = true;
        if (!contains(&unpacked, file) || !contains(&unpacked, text))
            reading->fit = FIT_OTHER_ASSERTS;
    }
    buffer_free(&unpacked);
}

/* NULL if memory ran out. */
static const struct reading *reading_of(struct known_code *known, const char *file,
                                        const char *text)
{
    uint64_t key = table_hash(file, strlen(file), table_hash(text, strlen(text), 0));
    struct reading *reading = table_get(&known->readings, key);
    if (reading || !(reading = table_ensure(&known->readings, key, sizeof *reading)))
        return reading;
    const struct event_code *facts = &known->facts;
    struct buffer storage = {0};
    struct code code = {.kind = (enum code_kind)facts->kind,
                        .flags = facts->flags,
                        .data = facts->file_offset ? read_from_file(known, &storage) : known->tail,
                        .size = facts->size,
                        .unpacked_size = facts->unpacked_size,
                        .offset = facts->offset};
    reading->fit = FIT_THIS_ASSERT;
    if (code.data)
        read_code(reading, &code, file, text);
    buffer_free(&storage);
    return reading;
}

static enum assert_fit fit_in(const struct reading *reading, const char *symbol)
{
    if (!reading || !reading->knows_callers)
        return reading ? reading->fit : FIT_THIS_ASSERT;
    for (size_t i = 0; i < reading->callers.function_count; i++)
        if (strcmp(reading->callers.functions[i].name, symbol) == 0)
            return reading->fit;
    return FIT_CANNOT_ASSERT;
}

enum assert_fit assert_code_fit(struct assert_code *known, uint64_t kernel, const char *symbol,
                                const char *file, const char *text)
{
    const struct kernel_code *each = table_get(&known->kernels, kernel);
    enum assert_fit best = each && !known->has_failed ? FIT_CANNOT_ASSERT : FIT_THIS_ASSERT;
    for (; each && best != FIT_THIS_ASSERT; each = each->next) {
        if (each->code == CODE_CANNOT_ASSERT)
            continue;
        struct known_code *code = table_get(&known->codes, each->code);
        enum assert_fit fit = fit_in(code ? reading_of(code, file, text) : NULL, symbol);
        best = fit > best ? fit : best;
    }
    return best;
}

bool assert_code_launches_grids(struct assert_code *known, uint64_t kernel, const char *file,
                                const char *text)
{
    for (const struct kernel_code *each = table_get(&known->kernels, kernel); each;
         each = each->next) {
        struct known_code *code = table_get(&known->codes, each->code);
        const struct reading *reading = code ? reading_of(code, file, text) : NULL;
        if (reading && reading->launches_grids)
            return true;
    }
    return false;
}
