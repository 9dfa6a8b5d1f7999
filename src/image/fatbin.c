#include "fatbin.h"

#include <ctype.h>

#include "elf_file.h"
#include "fatbin_format.h"

enum { ENTRY_VERSION = 0x101, PAYLOAD_ALIGNMENT = 8 };

/* How cubins of ELF ABI 7 and 8 say that they are for an `a` target. */
enum { OLD_ABI = 7, EF_CUDA_ONE_ARCHITECTURE = 0x800, EICOMPAT_ONE_ARCHITECTURE = 9 };

enum { SM_LIMIT = 10000 };

static bool has_magic(struct image image, const char *magic)
{
    return image.size >= MAGIC_SIZE && strncmp(image.data, magic, MAGIC_SIZE) == 0;
}

/* Only memory can hold a wrapper: a pointer read from a file would lead anywhere. */
static bool read_wrapper(struct image image, struct fatbin_wrapper *wrapper)
{
    if (!image.data || image.size != IMAGE_SIZE_UNKNOWN || !has_magic(image, WRAPPER_MAGIC))
        return false;
    memcpy(wrapper, image.data, sizeof *wrapper);
    return true;
}

static struct span span_of_image(struct image image)
{
    return (struct span){image.data, image.size};
}

static size_t fatbin_size(struct image image)
{
    struct fatbin_header header;
    if (!span_read(span_of_image(image), 0, &header, sizeof header) ||
        header.header_size < sizeof header || header.header_size > image.size ||
        header.entries_size > image.size - header.header_size)
        return 0;
    return header.header_size + header.entries_size;
}

static const char *find_text(struct span text, const char *wanted)
{
    const char *found = memmem(text.data, text.size, wanted, strlen(wanted));
    return found ? found + strlen(wanted) : NULL;
}

static size_t code_size(struct image image)
{
    if (has_magic(image, FATBIN_MAGIC))
        return fatbin_size(image);
    bool is_unknown = image.size == IMAGE_SIZE_UNKNOWN;
    if (has_magic(image, ELFMAG))
        return is_unknown ? elf_file_extent(image.data) : image.size;
    image.size = is_unknown ? strlen(image.data) : strnlen(image.data, image.size);
    return find_text(span_of_image(image), ".version") ? image.size : 0;
}

struct image image_unwrap(struct image image)
{
    struct fatbin_wrapper wrapper;
    if (read_wrapper(image, &wrapper))
        image.data = wrapper.fatbin;
    image.size = image.data ? code_size(image) : 0;
    return image;
}

const void *const *image_link_inputs(struct image wrapper)
{
    struct fatbin_wrapper fields;
    bool is_linked = read_wrapper(wrapper, &fields) && fields.version == WRAPPER_VERSION_LINKED;
    return is_linked ? fields.link_inputs : NULL;
}

static bool is_for_one_architecture(const struct elf_file *file)
{
    if (file->header.e_ident[EI_ABIVERSION] <= OLD_ABI)
        return file->header.e_flags & EF_CUDA_ONE_ARCHITECTURE;
    struct span compat = elf_file_data(file, elf_file_find_section(file, ".nv.compat"));
    struct attribute attribute;
    for (size_t at = 0; attribute_next(compat, &at, &attribute);)
        if (attribute.header.kind == EICOMPAT_ONE_ARCHITECTURE)
            return attribute.header.value;
    return false;
}

static bool read_cubin_target(struct code *code)
{
    struct elf_file file;
    if (elf_file_open(&file, code->data, code->size))
        return false;
    code->sm = elf_file_sm(&file.header);
    code->flags = is_for_one_architecture(&file) ? FLAG_ONE_ARCHITECTURE : 0;
    return true;
}

/* Steps over a comment, or else over one character. */
static const char *ptx_step(const char *at, const char *end)
{
    struct span rest = {at, (size_t)(end - at)};
    if (rest.size < 2 || at[0] != '/' || (at[1] != '/' && at[1] != '*'))
        return at + 1;
    const char *next = find_text(rest, at[1] == '/' ? "\n" : "*/");
    return next ? next : end;
}

/* Outside comments only .version comes before .target, so the first underscore is the target's. */
static void read_ptx_target(struct code *code)
{
    const char *end = code->data + code->size;
    const char *at = code->data;
    while (at < end && *at != '_')
        at = ptx_step(at, end);
    if (at == end)
        return;
    for (at++; at < end && isdigit((unsigned char)*at) && code->sm < SM_LIMIT; at++)
        code->sm = 10 * code->sm + (unsigned)(*at - '0');
    if (at < end)
        code->flags = *at == 'a' ? FLAG_ONE_ARCHITECTURE : *at == 'f' ? FLAG_ONE_FAMILY : 0;
}

static bool read_bare_code(struct image image, struct code *code)
{
    *code = (struct code){
        .kind = has_magic(image, ELFMAG) ? CODE_CUBIN : CODE_PTX,
        .data = image.data,
        .size = image.size,
        .unpacked_size = image.size,
    };
    if (code->kind == CODE_CUBIN)
        return read_cubin_target(code);
    read_ptx_target(code);
    return true;
}

static bool read_entry(const char *at, const struct fatbin_entry *entry, struct code *code)
{
    bool is_compressed = entry->flags & FLAGS_COMPRESSED;
    *code = (struct code){
        .kind = entry->kind == ENTRY_CUBIN ? CODE_CUBIN
                : entry->kind == ENTRY_PTX ? CODE_PTX
                                           : CODE_LTO,
        .sm = entry->sm,
        .flags = entry->flags,
        .data = at + entry->header_size,
        .size = is_compressed ? entry->compressed_size : entry->padded_size,
        .unpacked_size = is_compressed ? entry->unpacked_size : entry->padded_size,
        .entry = at,
    };
    return code->size <= entry->padded_size && (code->kind != CODE_LTO || entry->kind == ENTRY_LTO);
}

/* Steps through an image's code, past kinds that we do not know. Start `*cursor` at 0. */
static bool next_code(struct image image, size_t *cursor, struct code *code)
{
    if (!has_magic(image, FATBIN_MAGIC))
        return image.size && (*cursor)++ == 0 && read_bare_code(image, code);

    struct span fatbin = {image.data, fatbin_size(image)};
    struct fatbin_header header;
    if (!*cursor && span_read(fatbin, 0, &header, sizeof header))
        *cursor = header.header_size;
    struct fatbin_entry entry;
    while (span_read(fatbin, *cursor, &entry, sizeof entry)) {
        const char *at = fatbin.data + *cursor;
        size_t left = fatbin.size - *cursor;
        if (entry.header_size < sizeof entry || entry.header_size > left ||
            entry.padded_size > left - entry.header_size)
            break;
        *cursor += entry.header_size + entry.padded_size;
        if (read_entry(at, &entry, code))
            return true;
    }
    return false;
}

static bool runs_on(const struct code *code, unsigned sm)
{
    if (code->flags & FLAG_ONE_ARCHITECTURE)
        return code->sm == sm;
    bool needs_same_major = code->kind == CODE_CUBIN || code->flags & FLAG_ONE_FAMILY;
    return code->sm <= sm && (!needs_same_major || code->sm / 10 == sm / 10);
}

static unsigned specificity(const struct code *code)
{
    return code->flags & FLAG_ONE_ARCHITECTURE ? 2 : code->flags & FLAG_ONE_FAMILY ? 1 : 0;
}

static bool is_better(const struct code *code, const struct code *other)
{
    if (code->kind != other->kind)
        return code->kind < other->kind;
    if (code->sm != other->sm)
        return code->sm > other->sm;
    return specificity(code) > specificity(other);
}

bool image_pick(struct image image, unsigned sm, bool force_ptx, struct code *code)
{
    bool found = false;
    struct code candidate;
    for (size_t cursor = 0; next_code(image, &cursor, &candidate);) {
        bool is_ignored = force_ptx && candidate.entry && candidate.kind == CODE_CUBIN;
        if (!is_ignored && runs_on(&candidate, sm) && (!found || is_better(&candidate, code))) {
            *code = candidate;
            found = true;
        }
    }
    return found;
}

static void describe_ptx_toolkit(struct span text, struct buffer *toolkit)
{
    const char *version = find_text(text, "Cuda compilation tools, release ");
    if (version)
        buffer_append(toolkit, version, strspn(version, "0123456789."));
}

static void describe_toolkit(const struct code *code, struct buffer *toolkit)
{
    struct buffer unpacked = {0};
    struct elf_file file;
    if (!code_unpack(code, &unpacked)) {
        uint32_t version = 0;
        if (code->kind == CODE_PTX)
            describe_ptx_toolkit((struct span){unpacked.data, unpacked.size}, toolkit);
        else if (!elf_file_open(&file, unpacked.data, unpacked.size))
            version = elf_file_toolkit(&file);
        if (version)
            buffer_printf(toolkit, "%u.%u", version / 10, version % 10);
    }
    buffer_free(&unpacked);
}

void image_describe(struct image image, struct buffer *targets, struct buffer *toolkit)
{
    static const char *const kinds[] = {
        [CODE_CUBIN] = "sm", [CODE_PTX] = "compute", [CODE_LTO] = "lto"};
    static const char *const suffixes[] = {"", "f", "a"};
    struct code code;
    struct code witness = {.kind = CODE_LTO};
    const char *separator = "";
    for (size_t cursor = 0; next_code(image, &cursor, &code); separator = " ") {
        buffer_printf(targets, "%s%s_%u%s", separator, kinds[code.kind], code.sm,
                      suffixes[specificity(&code)]);
        if (code.kind < witness.kind)
            witness = code;
    }
    if (witness.kind != CODE_LTO)
        describe_toolkit(&witness, toolkit);
}

void fatbin_add_cubin(struct buffer *fatbin, const void *cubin, size_t size)
{
    struct fatbin_header header = {.version = 1, .header_size = sizeof header};
    memcpy(header.magic, FATBIN_MAGIC, MAGIC_SIZE);
    if (!fatbin->size)
        buffer_append(fatbin, &header, sizeof header);

    struct code code = {.data = cubin, .size = size};
    bool is_cubin = read_cubin_target(&code);
    struct fatbin_entry entry = {
        .kind = ENTRY_CUBIN,
        .version = ENTRY_VERSION,
        .header_size = sizeof entry,
        .padded_size = (size + PAYLOAD_ALIGNMENT - 1) / PAYLOAD_ALIGNMENT * PAYLOAD_ALIGNMENT,
        .code_minor = is_cubin ? code.data[EI_ABIVERSION] & 0xff : 0,
        .code_major = 1,
        .sm = code.sm,
        .flags = code.flags | FLAG_64_BIT | FLAG_LINUX,
    };
    static const char padding[PAYLOAD_ALIGNMENT];
    buffer_append(fatbin, &entry, sizeof entry);
    buffer_append(fatbin, cubin, size);
    buffer_append(fatbin, padding, entry.padded_size - size);
    header.entries_size = fatbin->size - sizeof header;
    if (!fatbin->failed)
        memcpy(fatbin->data, &header, sizeof header);
}
