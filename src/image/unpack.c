/* Decompresses a fatbin entry, or just enough of it to tell what it imports. */
#include <lz4.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "cubin.h"
#include "cubin_format.h"
#include "fatbin.h"
#include "fatbin_format.h"

#define DAMAGED "the compressed code is damaged"

enum { UNPACKED_LIMIT = LZ4_MAX_INPUT_SIZE, LZ4_BEST_RATIO = 255, ZSTD_WINDOW_LOG_LIMIT = 30 };
enum { FIRST_LZ4_STEP = 16 << 10, ZSTD_STEP = ZSTD_BLOCKSIZE_MAX / 2 };

struct unpacker {
    const struct code *code;
    struct buffer *out;
    size_t done;    /* Bytes of the code that have been appended to `out`. */
    size_t skipped; /* Bytes of earlier members of the group that were unpacked and dropped. */
    ZSTD_DCtx *zstd;
    ZSTD_inBuffer input;
};

/* LZ4 cannot resume, so each step starts over. */
static const char *step_lz4(struct unpacker *unpacker, size_t wanted)
{
    const struct code *code = unpacker->code;
    if ((code->offset + code->unpacked_size) / LZ4_BEST_RATIO > code->size)
        return DAMAGED;
    unpacker->out->size -= unpacker->done;
    unpacker->done = 0;
    char *to = buffer_reserve(unpacker->out, code->offset + wanted);
    if (!to)
        return OUT_OF_MEMORY;
    int size = (int)(code->offset + wanted);
    if (LZ4_decompress_safe_partial(code->data, to, (int)code->size, size, size) != size)
        return DAMAGED;
    memmove(to, to + code->offset, wanted);
    unpacker->out->size += wanted;
    unpacker->done = wanted;
    return NULL;
}

static const char *step_zstd(struct unpacker *unpacker, size_t wanted)
{
    if (!unpacker->zstd) {
        unpacker->zstd = ZSTD_createDCtx();
        if (!unpacker->zstd)
            return OUT_OF_MEMORY;
        ZSTD_DCtx_setParameter(unpacker->zstd, ZSTD_d_windowLogMax, ZSTD_WINDOW_LOG_LIMIT);
        unpacker->input = (ZSTD_inBuffer){unpacker->code->data, unpacker->code->size, 0};
    }
    /* The buffer grows with what really comes out, since the stated size may be false. */
    while (unpacker->done < wanted) {
        size_t to_skip = unpacker->code->offset - unpacker->skipped;
        size_t left = to_skip ? to_skip : wanted - unpacker->done;
        size_t size = left < ZSTD_STEP ? left : ZSTD_STEP;
        ZSTD_outBuffer output = {buffer_reserve(unpacker->out, size), size, 0};
        if (!output.dst)
            return OUT_OF_MEMORY;
        size_t result = ZSTD_decompressStream(unpacker->zstd, &output, &unpacker->input);
        if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
            return OUT_OF_MEMORY;
        if (ZSTD_isError(result) || !output.pos)
            return DAMAGED;
        if (to_skip) {
            unpacker->skipped += output.pos;
        } else {
            unpacker->out->size += output.pos;
            unpacker->done += output.pos;
        }
    }
    return NULL;
}

/* Unpacks until the code's first `wanted` bytes, or all of them, have been appended to `out`. */
static const char *unpack_to(struct unpacker *unpacker, size_t wanted)
{
    const struct code *code = unpacker->code;
    if (code->offset + code->unpacked_size > UNPACKED_LIMIT || code->size > UNPACKED_LIMIT)
        return "the compressed code is larger than 2 GB";
    if (wanted > code->unpacked_size)
        wanted = code->unpacked_size;
    return code->flags & FLAG_LZ4 ? step_lz4(unpacker, wanted) : step_zstd(unpacker, wanted);
}

static const char *unpack_all(const struct code *code, struct buffer *out)
{
    if (!(code->flags & FLAGS_COMPRESSED)) {
        buffer_append(out, code->data, code->size);
        return NULL;
    }
    struct unpacker unpacker = {.code = code, .out = out};
    const char *error = unpack_to(&unpacker, SIZE_MAX);
    ZSTD_freeDCtx(unpacker.zstd);
    return error;
}

const char *code_unpack(const struct code *code, struct buffer *out)
{
    if (code->kind == CODE_LTO)
        return "LTO IR can be read only by the driver";
    size_t start = out->size;
    const char *error = unpack_all(code, out);
    if (!error && code->kind == CODE_PTX) {
        if (out->size > start)
            out->size = start + strnlen(out->data + start, out->size - start);
        buffer_append(out, "", 1);
    }
    if (!error && out->failed)
        error = OUT_OF_MEMORY;
    if (error)
        out->size = start;
    return error;
}

static bool whole_may_import(enum code_kind kind, const char *data, size_t size, const char *name)
{
    if (kind == CODE_PTX)
        return memmem(data, size, name, strlen(name));
    struct elf_file file;
    return cubin_open(&file, data, size) || elf_file_find_symbol(&file, name, false);
}

/*
 * Looks for a symbol's name in the first bytes of a cubin, to spare unpacking the rest. The section
 * table is at the far end, but NVIDIA's tools begin every cubin alike: the ELF header, the section
 * names, the symbol names, and then the symbols, of which the first is all zeros. Both lists of
 * names open with .shstrtab, .strtab and .symtab (in an -rdc object, after prototypes).
 */
struct name_search {
    const char *wanted;
    size_t names;    /* Where the symbol names start, or 0 until that is known. */
    size_t searched; /* Bytes that earlier calls of search_names() have covered. */
};

enum name_result { NEEDS_MORE, IS_NAMED, IS_ABSENT };

static const char *search(const struct buffer *head, size_t from, size_t searched,
                          const void *wanted, size_t size)
{
    if (searched > from + size)
        from = searched - size;
    return memmem(head->data + from, head->size - from, wanted, size);
}

static enum name_result search_names(struct name_search *state, const struct buffer *head)
{
    static const char opening[] = "\0.shstrtab\0.strtab\0.symtab";
    static const Elf64_Sym first_symbol;
    size_t from = sizeof(Elf64_Ehdr) + sizeof opening;
    if (head->size < from || memcmp(head->data + sizeof(Elf64_Ehdr), opening, sizeof opening) != 0)
        return NEEDS_MORE;
    size_t searched = state->searched;
    state->searched = head->size;
    if (!state->names) {
        const char *names = search(head, from, searched, opening, sizeof opening);
        if (!names)
            return NEEDS_MORE;
        state->names = (size_t)(names - head->data);
    }
    const char *end = search(head, state->names, searched, &first_symbol, sizeof first_symbol);
    if (!end)
        return NEEDS_MORE;
    size_t size = (size_t)(end + 1 - head->data);
    return memmem(head->data, size, state->wanted, strlen(state->wanted) + 1) ? IS_NAMED
                                                                              : IS_ABSENT;
}

static bool compressed_may_import(struct unpacker *unpacker, const char *name)
{
    const struct code *code = unpacker->code;
    struct name_search state = {.wanted = name};
    enum name_result result = NEEDS_MORE;
    while (result == NEEDS_MORE) {
        size_t step = code->flags & FLAG_LZ4 ? unpacker->done + FIRST_LZ4_STEP : ZSTD_STEP;
        if (unpack_to(unpacker, code->kind == CODE_PTX ? SIZE_MAX : unpacker->done + step) ||
            !unpacker->done)
            return true;
        if (unpacker->done == code->unpacked_size)
            return whole_may_import(code->kind, unpacker->out->data, unpacker->done, name);
        result = search_names(&state, unpacker->out);
    }
    return result == IS_NAMED;
}

bool code_may_import(const struct code *code, const char *name)
{
    if (code->kind == CODE_LTO)
        return true;
    if (!(code->flags & FLAGS_COMPRESSED))
        return whole_may_import(code->kind, code->data, code->size, name);
    struct buffer head = {0};
    struct unpacker unpacker = {.code = code, .out = &head};
    bool may_import = compressed_may_import(&unpacker, name);
    ZSTD_freeDCtx(unpacker.zstd);
    buffer_free(&head);
    return may_import;
}
