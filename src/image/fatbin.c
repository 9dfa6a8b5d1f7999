#include "fatbin.h"

#include <ctype.h>
#include <lz4.h>

#include "cubin_format.h"
#include "fatbin_format.h"

#define DAMAGED "the fatbin is damaged, or laid out in a way that we do not know"

static bool image_has_magic(struct image image, const char *magic)
{
    return image.size >= MAGIC_SIZE && strncmp(image.data, magic, MAGIC_SIZE) == 0;
}

/* A cubin for an `a` target, such as sm_90a, says so in one of three ways: by the old flag in ELF
 * ABI 7, by the new flag from CUDA 12.8, and by an attribute in .nv.compat from CUDA 13.0. */
enum { EF_CUDA_OLD_ONE_ARCHITECTURE = 0x800, EF_CUDA_ONE_ARCHITECTURE = 0x8 };
enum { EICOMPAT_ONE_ARCHITECTURE = 9 };

enum { SM_LIMIT = 10000 };

static bool is_for_one_architecture(const struct elf_file *file)
{
    if (!has_wide_flags(&file->header))
        return file->header.e_flags & EF_CUDA_OLD_ONE_ARCHITECTURE;
    struct span compat = elf_file_data(file, elf_file_find_section(file, ".nv.compat"));
    struct attribute attribute;
    for (size_t at = 0; attribute_next(compat, &at, &attribute);)
        if (attribute.header.kind == EICOMPAT_ONE_ARCHITECTURE)
            return attribute.header.value;
    return file->header.e_flags & EF_CUDA_ONE_ARCHITECTURE;
}

static bool read_cubin_target(struct code *code)
{
    struct elf_file file;
    if (cubin_open(&file, code->data, code->size))
        return false;
    code->sm = cubin_sm(&file.header);
    code->flags = is_for_one_architecture(&file) ? FLAG_ONE_ARCHITECTURE : 0;
    return true;
}

/* Steps over a comment, or else over one character. */
static const char *ptx_step(const char *at, const char *end)
{
    struct span rest = {at, (size_t)(end - at)};
    if (rest.size < 2 || at[0] != '/' || (at[1] != '/' && at[1] != '*'))
        return at + 1;
    const char *close = at[1] == '/' ? "\n" : "*/";
    const char *found = memmem(rest.data, rest.size, close, strlen(close));
    return found ? found + strlen(close) : end;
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

/* Describes a cubin or PTX that is in no fatbin. False for a damaged cubin. */
static bool bare_code_read(struct image image, struct code *code)
{
    *code = (struct code){
        .kind = image_has_magic(image, ELFMAG) ? CODE_CUBIN : CODE_PTX,
        .data = image.data,
        .size = image.size,
        .unpacked_size = image.size,
    };
    if (code->kind == CODE_CUBIN)
        return read_cubin_target(code);
    read_ptx_target(code);
    return true;
}

/* Steps through the pieces of code in an image. To start, set `image` and leave the rest zero. */
struct code_walk {
    struct image image;  /* Must be unwrapped. */
    size_t next;         /* The offset of the next entry. */
    struct code group;   /* The last entry, if it was a group. */
    struct span members; /* The headers of that group's members that have yet to be read. */
    const char *problem; /* Why an entry was passed over, or NULL. */
};

static bool pass_over(struct code_walk *walk, const char *problem)
{
    walk->problem = problem;
    return false;
}

static bool read_kind(struct code_walk *walk, uint16_t kind, struct code *code)
{
    code->kind = kind == ENTRY_CUBIN ? CODE_CUBIN : kind == ENTRY_PTX ? CODE_PTX : CODE_LTO;
    return code->kind != CODE_LTO || kind == ENTRY_LTO ||
           pass_over(walk, "the fatbin has an entry of a kind that we do not know");
}

/* A group's member states no size for its header. The header ends with the member's options, or
 * else with its name. */
static uint64_t member_header_size(struct span members, const struct fatbin_entry *member)
{
    struct fatbin_options last = {member->name_offset, member->name_size};
    if (member->options_offset && !span_read(members, member->options_offset, &last, sizeof last))
        return 0;
    return last.offset ? fatbin_padded((uint64_t)last.offset + last.size + 1) : sizeof *member;
}

static bool read_member(struct code_walk *walk, struct code *code)
{
    struct span members = walk->members;
    struct fatbin_entry member;
    uint64_t size =
        span_read(members, 0, &member, sizeof member) ? member_header_size(members, &member) : 0;
    if (size < sizeof member || size > members.size) {
        walk->members.size = 0;
        return pass_over(walk, DAMAGED);
    }
    walk->members = (struct span){members.data + size, members.size - size};

    *code = walk->group;
    if (member.compressed_size || member.member_offset > code->unpacked_size ||
        member.padded_size > code->unpacked_size - member.member_offset)
        return pass_over(walk, DAMAGED);
    code->sm = member.sm;
    code->flags = (code->flags & FLAGS_COMPRESSED) | (member.flags & ~(uint64_t)FLAGS_COMPRESSED);
    code->is_in_group = true;
    code->offset = member.member_offset;
    code->unpacked_size = member.padded_size;
    return read_kind(walk, member.kind, code);
}

static void open_group(struct code_walk *walk, const struct fatbin_entry *entry,
                       const struct code *code)
{
    struct fatbin_group group;
    struct span header = {code->entry, entry->header_size};
    if (!entry->compressed_size || code->unpacked_size > UINT32_MAX ||
        !span_read(header, entry->options_offset, &group, sizeof group) ||
        group.size < sizeof group || group.size > header.size - entry->options_offset) {
        walk->problem = DAMAGED;
        return;
    }
    walk->group = *code;
    walk->members = (struct span){header.data + entry->options_offset + sizeof group,
                                  group.size - sizeof group};
}

static bool read_payload(struct code_walk *walk, const char *at, const struct fatbin_entry *entry,
                         struct code *code)
{
    bool is_compressed = entry->flags & FLAGS_COMPRESSED;
    *code = (struct code){
        .sm = entry->sm,
        .flags = entry->flags,
        .data = at + entry->header_size,
        .size = is_compressed ? entry->compressed_size : entry->padded_size,
        .unpacked_size = is_compressed ? entry->unpacked_size : entry->padded_size,
        .entry = at,
    };
    if (entry->compressed_size && !is_compressed)
        return pass_over(walk, "the fatbin is compressed in a way that we do not know");
    return code->size <= entry->padded_size || pass_over(walk, DAMAGED);
}

static bool read_entry(struct code_walk *walk, struct code *code)
{
    struct span rest = {(const char *)walk->image.data + walk->next, walk->image.size - walk->next};
    struct fatbin_entry entry;
    if (!span_read(rest, 0, &entry, sizeof entry) || entry.header_size < sizeof entry ||
        entry.header_size > rest.size || entry.padded_size > rest.size - entry.header_size) {
        walk->next = walk->image.size;
        return pass_over(walk, DAMAGED);
    }
    walk->next += entry.header_size + entry.padded_size;
    if (!read_payload(walk, rest.data, &entry, code))
        return false;
    if (entry.kind != ENTRY_GROUP)
        return read_kind(walk, entry.kind, code);
    open_group(walk, &entry, code);
    return false;
}

static bool code_walk_next(struct code_walk *walk, struct code *code)
{
    struct image image = walk->image;
    if (!image_has_magic(image, FATBIN_MAGIC))
        return image.size && walk->next++ == 0 && bare_code_read(image, code);

    struct fatbin_header header;
    if (!walk->next && span_read((struct span){image.data, image.size}, 0, &header, sizeof header))
        walk->next = header.header_size;
    while (walk->members.size || walk->next < image.size)
        if (walk->members.size ? read_member(walk, code) : read_entry(walk, code))
            return true;
    return false;
}

/* A wrapper is followed only in a load from memory: a pointer read from a file could
 * lead anywhere. */
static bool read_wrapper(struct image image, struct fatbin_wrapper *wrapper)
{
    if (!image.data || image.size != IMAGE_SIZE_UNKNOWN || !image_has_magic(image, WRAPPER_MAGIC))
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
    if (image_has_magic(image, FATBIN_MAGIC))
        return fatbin_size(image);
    bool is_unknown = image.size == IMAGE_SIZE_UNKNOWN;
    if (image_has_magic(image, ELFMAG))
        return is_unknown ? cubin_extent(image.data) : image.size;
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

const char *image_check(struct image image)
{
    struct code_walk walk = {.image = image};
    struct code code;
    while (code_walk_next(&walk, &code))
        continue;
    return walk.problem;
}

static bool runs_on(const struct code *code, unsigned sm)
{
    /* CUDA 13 renamed sm_101 to sm_110. */
    unsigned target = code->sm == 101 && sm >= 110 ? 110 : code->sm;
    if (code->flags & FLAG_ONE_ARCHITECTURE)
        return target == sm;
    bool needs_same_major = code->kind == CODE_CUBIN || code->flags & FLAG_ONE_FAMILY;
    return target <= sm && (!needs_same_major || target / 10 == sm / 10);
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
    for (struct code_walk walk = {.image = image}; code_walk_next(&walk, &candidate);) {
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
        else if (!cubin_open(&file, unpacked.data, unpacked.size))
            version = cubin_toolkit(&file);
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
    struct code most_telling = {.kind = CODE_LTO};
    const char *separator = "";
    for (struct code_walk walk = {.image = image}; code_walk_next(&walk, &code); separator = " ") {
        buffer_printf(targets, "%s%s_%u%s", separator, kinds[code.kind], code.sm,
                      suffixes[specificity(&code)]);
        if (code.kind < most_telling.kind)
            most_telling = code;
    }
    if (most_telling.kind != CODE_LTO)
        describe_toolkit(&most_telling, toolkit);
}

static void begin_fatbin(struct buffer *fatbin)
{
    buffer_pad(fatbin, sizeof(struct fatbin_header));
}

static void finish_fatbin(struct buffer *fatbin)
{
    struct fatbin_header header = {.version = 1, .header_size = sizeof header};
    memcpy(header.magic, FATBIN_MAGIC, MAGIC_SIZE);
    header.entries_size = fatbin->size - sizeof header;
    if (!fatbin->failed)
        memcpy(fatbin->data, &header, sizeof header);
}

static void add_padded(struct buffer *out, const void *payload, size_t size)
{
    buffer_append(out, payload, size);
    buffer_align(out, FATBIN_ALIGNMENT);
}

static struct fatbin_entry entry_for(struct span cubin)
{
    struct code code;
    bool is_cubin =
        bare_code_read((struct image){cubin.data, cubin.size}, &code) && code.kind == CODE_CUBIN;
    return (struct fatbin_entry){
        .kind = ENTRY_CUBIN,
        .version = ENTRY_VERSION,
        .header_size = sizeof(struct fatbin_entry),
        .padded_size = fatbin_padded(cubin.size),
        .code_minor = is_cubin ? cubin.data[EI_ABIVERSION] & 0xff : 0,
        .code_major = 1,
        .sm = code.sm,
        .flags = code.flags | FLAG_64_BIT | FLAG_LINUX,
    };
}

static void compress(struct buffer *out, const struct buffer *plain)
{
    int room = plain->size <= LZ4_MAX_INPUT_SIZE ? LZ4_compressBound((int)plain->size) : 0;
    char *to = room && !plain->failed ? buffer_reserve(out, (size_t)room) : NULL;
    if (to)
        out->size += (size_t)LZ4_compress_default(plain->data, to, (int)plain->size, room);
    else
        out->failed = true;
}

/* Appends a group with one member. The format has no uncompressed groups, so this one gets LZ4. */
static void add_group(struct buffer *fatbin, struct fatbin_entry member, struct span cubin)
{
    struct buffer plain = {0};
    struct buffer packed = {0};
    add_padded(&plain, cubin.data, cubin.size);
    compress(&packed, &plain);
    struct fatbin_group group = {1, sizeof group + sizeof member};
    struct fatbin_entry entry = {
        .kind = ENTRY_GROUP,
        .version = ENTRY_VERSION,
        .header_size = sizeof entry + sizeof group + sizeof member,
        .padded_size = fatbin_padded(packed.size),
        .compressed_size = (uint32_t)packed.size,
        .options_offset = sizeof entry,
        .code_minor = 1,
        .flags = FLAG_LZ4 | FLAG_64_BIT | FLAG_LINUX,
        .unpacked_size = plain.size,
    };
    member.member_offset = 0;
    buffer_append(fatbin, &entry, sizeof entry);
    buffer_append(fatbin, &group, sizeof group);
    buffer_append(fatbin, &member, sizeof member);
    add_padded(fatbin, packed.data, packed.size);
    fatbin->failed |= packed.failed;
    buffer_free(&plain);
    buffer_free(&packed);
}

void fatbin_wrap_cubin(struct buffer *fatbin, struct span cubin, bool is_in_group)
{
    struct fatbin_entry entry = entry_for(cubin);
    begin_fatbin(fatbin);
    if (is_in_group) {
        add_group(fatbin, entry, cubin);
    } else {
        buffer_append(fatbin, &entry, sizeof entry);
        add_padded(fatbin, cubin.data, cubin.size);
    }
    finish_fatbin(fatbin);
}

/* A group has members of one kind, so it is kept or left out whole. */
void fatbin_drop_cubins(struct buffer *fatbin, struct image image)
{
    begin_fatbin(fatbin);
    const char *copied = NULL;
    struct code code;
    for (struct code_walk walk = {.image = image}; code_walk_next(&walk, &code);) {
        if (code.kind == CODE_CUBIN || !code.entry || code.entry == copied)
            continue;
        const char *end = (const char *)image.data + walk.next;
        buffer_append(fatbin, code.entry, (size_t)(end - code.entry));
        copied = code.entry;
    }
    finish_fatbin(fatbin);
}
