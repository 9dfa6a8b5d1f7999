/* What a cubin adds to ELF: NVIDIA's sections, flags and attributes. */
#ifndef CUSCRIBE_IMAGE_CUBIN_FORMAT_H
#define CUSCRIBE_IMAGE_CUBIN_FORMAT_H

#include "base/elf_file.h"

#define OUT_OF_MEMORY "out of memory"

enum { SHT_CUDA_INFO = 0x70000000, SHT_CUDA_CALLGRAPH = 0x70000001 };
enum { STO_CUDA_ENTRY = 0x10, R_CUDA_64 = 2 };

/* A text section's sh_info holds its function's symbol and, before sm_90, a register count. */
enum { TEXT_SYMBOL_MASK = 0xffffff, TEXT_REGISTER_SHIFT = 24 };

enum {
    EIATTR_CTAIDZ_USED = 0x04,
    EIATTR_EXTERNS = 0x0f,
    EIATTR_FRAME_SIZE = 0x11,
    EIATTR_MIN_STACK_SIZE = 0x12,
    EIATTR_CRS_STACK_SIZE = 0x1e,
    EIATTR_MAX_STACK_SIZE = 0x23,
    EIATTR_COOP_GROUP_INSTR_OFFSETS = 0x28,
    EIATTR_COOP_GROUP_MASK_REGIDS = 0x29,
    EIATTR_REGCOUNT = 0x2f,
    EIATTR_INT_WARP_WIDE_INSTR_OFFSETS = 0x31,
    EIATTR_SW_WAR = 0x36,
    EIATTR_CUDA_API_VERSION = 0x37,
};

/* An EIFMT_FLAG attribute has no value. The value of an EIFMT_SIZED one is its payload's length. */
enum { EIFMT_FLAG = 1, EIFMT_SIZED = 4 };

/* Where has_wide_flags(), these bits of e_flags tell whether a portable copy ("Mercury") comes with
 * the machine code. The sections of that copy have SHF_CUDA_MERCURY. */
enum { EF_CUDA_WITH_MERCURY = 0x2, EF_CUDA_WITHOUT_MERCURY = 0x4 };
enum { SHF_CUDA_MERCURY = 0x10000000 };

/* .nv.callgraph holds lists of call_pairs. A pair with `from` 0 and a LIST_ constant in `to` opens
 * each list. */
enum { LIST_CALLS = -1, LIST_ADDRESS_TAKEN = -2, LIST_INDIRECT_CALLERS = -3, LIST_REFERENCES = -4 };

struct call_pair {
    int32_t from;
    int32_t to;
};

struct attribute_header {
    uint8_t format;
    uint8_t kind;
    uint16_t value;
};

struct attribute {
    struct attribute_header header;
    struct span payload;
};

/* The payload of the attributes in the module's .nv.info. */
struct function_value {
    uint32_t symbol;
    uint32_t value;
};

/* Opens a cubin, with its symbol table in use. Returns NULL, or what is wrong with the cubin. */
const char *cubin_open(struct elf_file *file, const void *bytes, size_t size);

/* The size of a cubin that came with no length, from its own tables; 0 if it is no cubin. */
size_t cubin_extent(const void *bytes);

/* The architecture that a cubin is for, as 90 for sm_90. */
unsigned cubin_sm(const Elf64_Ehdr *header);

/* The symbol of the function whose code is in a section, or 0 if that is no text section. */
uint32_t cubin_function_of(const struct elf_file *file, uint32_t section);

/* Steps through the attributes of an .nv.info section: start `*cursor` at 0. */
bool attribute_next(struct span info, size_t *cursor, struct attribute *attribute);

bool attribute_is_in(struct span info, uint8_t kind);

/* The version of the toolkit that built the cubin, as 121 for 12.1; 0 if the cubin does not say. */
uint32_t cubin_toolkit(const struct elf_file *file);

/* From ELF ABI 8 the low byte of e_flags holds flags, where before it held the architecture. */
static inline bool has_wide_flags(const Elf64_Ehdr *header)
{
    return header->e_ident[EI_ABIVERSION] >= 8;
}

#endif
