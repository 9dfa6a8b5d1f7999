#include "access.h"

enum { FIRST_KNOWN_SM = 75, LAST_KNOWN_SM = 121 };

/* In an instruction's first word: the opcode without the bits for its operands' form, and the
 * register that has the address. In its second: whether a uniform register is added to that. */
enum { OPCODE_MASK = 0x1ff, BASE_SHIFT = 24, STACK_POINTER = 1, ADDS_UNIFORM = 1 << 27 };

static const struct {
    unsigned opcode;
    const char *kind, *space;
} accesses[] = {
    {0x180, "read", NULL},       /* LD */
    {0x181, "read", "global"},   /* LDG */
    {0x183, "read", "local"},    /* LDL */
    {0x184, "read", "shared"},   /* LDS */
    {0x185, "write", NULL},      /* ST */
    {0x186, "write", "global"},  /* STG */
    {0x187, "write", "local"},   /* STL */
    {0x188, "write", "shared"},  /* STS */
    {0x18a, "atomic", NULL},     /* ATOM */
    {0x18b, "atomic", NULL},     /* ATOM.CAS */
    {0x18c, "atomic", "shared"}, /* ATOMS */
    {0x18d, "atomic", "shared"}, /* ATOMS.CAS */
    {0x18e, "atomic", "global"}, /* RED */
    {0x1a6, "atomic", "global"}, /* RED of floats */
    {0x1a8, "atomic", "global"}, /* ATOMG */
    {0x1a9, "atomic", "global"}, /* ATOMG.CAS */
};

struct memory_access access_at(struct span text, uint64_t offset, unsigned sm)
{
    uint64_t words[2];
    if (sm < FIRST_KNOWN_SM || sm > LAST_KNOWN_SM || !span_read(text, offset, words, sizeof words))
        return (struct memory_access){0};
    bool is_fixed =
        (uint8_t)(words[0] >> BASE_SHIFT) == STACK_POINTER && !(words[1] & ADDS_UNIFORM);
    for (size_t i = 0; i < sizeof accesses / sizeof *accesses; i++) {
        const char *space = accesses[i].space;
        if (accesses[i].opcode == (words[0] & OPCODE_MASK))
            return (struct memory_access){accesses[i].kind, space,
                                          is_fixed && space && strcmp(space, "local") == 0};
    }
    return (struct memory_access){0};
}
