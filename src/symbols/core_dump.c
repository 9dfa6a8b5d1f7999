/*
 * A core dump is an ELF file with a section for each table, as cuda-gdb's cudacoredump.h describes.
 * A table belongs to row `sh_info` of the table `sh_link`: registers to a lane, lanes to a warp,
 * warps to a block, blocks to an SM, and SMs and grids to a device.
 */
#include "core_dump.h"

#include <stdlib.h>

#include "base/table.h"
#include "base/vector.h"
#include "image/cubin_format.h"

#define CORE_REGISTERS (SHT_LOUSER + 5)
#define CORE_LOADED_CUBIN (SHT_LOUSER + 7)
#define CORE_SMS (SHT_LOUSER + 11)
#define CORE_GRIDS (SHT_LOUSER + 12)
#define CORE_BLOCKS (SHT_LOUSER + 13)
#define CORE_WARPS (SHT_LOUSER + 14)
#define CORE_LANES (SHT_LOUSER + 15)

enum { CORE_WARP_SIZE = 32, INSTRUCTION_SIZE = 16 };

/* A full GPU of today gives under a million sections. */
enum { MOST_SECTIONS = 1 << 22, MOST_GRIDS = 1 << 16 };

/* Each of the _row structs is the start of a row in one kind of table. */

/* From driver 555, an SM's row tells of an exception even if the faulting warp has since left. */
struct sm_row {
    uint32_t id, padding, exception, has_error_pc;
    uint64_t error_pc;
};

struct grid_row {
    uint64_t id, context, function, entry, module, parent, parameters;
    uint32_t type, origin, status, registers;
    uint32_t grid[3], block[3];
};

struct block_row {
    uint64_t grid_id;
    uint32_t index[3];
};

struct warp_row {
    uint64_t error_pc;
    uint32_t id, valid_lanes, active_lanes, is_broken, has_error_pc;
};

struct lane_row {
    uint64_t pc, physical_pc;
    uint32_t lane, thread[3], exception;
};

struct dump_function {
    uint64_t start, size;
    const char *symbol;
    bool is_kernel;
    uint32_t cubin;   /* The dump's section that holds the function's cubin. */
    struct span text; /* The function's instructions, or empty. */
};

struct cubin_lines {
    struct line_table *table;
    bool is_read;
};

struct core_dump {
    struct elf_file elf;
    VECTOR(struct dump_function) functions; /* Sorted by address. */
    struct table lines;     /* A cubin_lines for each cubin that was asked about, by its section. */
    struct table grids;     /* The grid_rows, by device and grid id. */
    struct table registers; /* The section of a lane's registers, by the lane's table and row. */
};

/* Copies the start of a row. Rows grow from one driver to the next, so the fields that this dump's
 * rows are too short for are zeroed. False if there is no such row, or the section has another
 * type. */
static bool read_row(const struct elf_file *elf, uint32_t section, uint32_t type, uint64_t row,
                     void *to, size_t size)
{
    Elf64_Shdr header = elf_file_section(elf, section);
    memset(to, 0, size);
    if (header.sh_type != type || !header.sh_entsize)
        return false;
    struct span rows = elf_file_data(elf, section);
    return row < rows.size / header.sh_entsize &&
           span_read(rows, row * header.sh_entsize, to,
                     size < header.sh_entsize ? size : header.sh_entsize);
}

/* Leaves out a symbol that starts with `$`, which is a subroutine within another function, and a
 * function that lazy loading has not yet given an address. */
static void add_functions(struct core_dump *dump, uint32_t section)
{
    struct elf_file cubin;
    if (elf_file_open(&cubin, elf_file_data(&dump->elf, section)) != ELF_SOUND ||
        !elf_file_use_symbols(&cubin, elf_file_find_type(&cubin, SHT_SYMTAB)))
        return;
    for (uint32_t i = 0; i < cubin.symbol_count; i++) {
        Elf64_Sym symbol = elf_file_symbol(&cubin, i);
        const char *name = elf_file_symbol_name(&cubin, i);
        if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || !symbol.st_value || !symbol.st_size ||
            !*name || *name == '$')
            continue;
        struct span text = elf_file_data(&cubin, symbol.st_shndx);
        struct dump_function function = {
            .start = symbol.st_value,
            .size = symbol.st_size,
            .symbol = name,
            .is_kernel = symbol.st_other & STO_CUDA_ENTRY,
            .cubin = section,
            .text = text.size == symbol.st_size ? text : span_of(""),
        };
        vector_push(&dump->functions, function);
    }
}

static int by_start(const void *left, const void *right)
{
    uint64_t a = ((const struct dump_function *)left)->start;
    uint64_t b = ((const struct dump_function *)right)->start;
    return (a > b) - (a < b);
}

static bool holds(const struct dump_function *function, uint64_t address)
{
    return address - function->start < function->size;
}

/* NULL if no function holds the address, or if two different ones do, as those of two
 * GPUs could. */
static const struct dump_function *function_at(const struct core_dump *dump, uint64_t address)
{
    const struct dump_function *functions = dump->functions.items;
    size_t low = 0;
    for (size_t high = dump->functions.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (functions[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low || !holds(&functions[low - 1], address))
        return NULL;
    bool is_disputed = low > 1 && holds(&functions[low - 2], address) &&
                       strcmp(functions[low - 2].symbol, functions[low - 1].symbol) != 0;
    return is_disputed ? NULL : &functions[low - 1];
}

static const struct line_table *lines_of(struct core_dump *dump, uint32_t cubin)
{
    struct cubin_lines *lines = table_ensure(&dump->lines, cubin, sizeof *lines);
    if (lines && !lines->is_read) {
        struct span bytes = elf_file_data(&dump->elf, cubin);
        *lines = (struct cubin_lines){line_table_of_loaded(bytes.data, bytes.size), true};
    }
    return lines ? lines->table : NULL;
}

static struct code_place place_at(struct core_dump *dump, uint64_t address)
{
    const struct dump_function *function = function_at(dump, address);
    if (!function)
        return (struct code_place){0};
    struct code_place place = {function->symbol, function->is_kernel,
                               .offset = address - function->start};
    line_table_chain_at(lines_of(dump, function->cubin), address, &place.chain);
    return place;
}

enum instruction_kind { INSTRUCTION_OTHER, INSTRUCTION_BARRIER, INSTRUCTION_CALL };

static enum instruction_kind instruction_before(const struct core_dump *dump, uint64_t address)
{
    enum { OPCODE_MASK = 0x1ff, BAR = 0x11d, CALL_ABSOLUTE = 0x143, CALL_RELATIVE = 0x144 };
    uint64_t before = address - INSTRUCTION_SIZE;
    const struct dump_function *function = function_at(dump, before);
    uint16_t opcode = 0;
    if (function)
        span_read(function->text, before - function->start, &opcode, sizeof opcode);
    opcode &= OPCODE_MASK;
    if (opcode == CALL_ABSOLUTE || opcode == CALL_RELATIVE)
        return INSTRUCTION_CALL;
    return opcode == BAR ? INSTRUCTION_BARRIER : INSTRUCTION_OTHER;
}

struct dump_warp {
    uint32_t lanes; /* The section with the warp's table of lanes. */
    struct warp_row row;
    struct block_row block;
    const struct grid_row *grid; /* NULL if the dump lacks the warp's grid. */
};

static uint64_t pair(uint64_t first, uint64_t second)
{
    return table_hash(&first, sizeof first, table_hash(&second, sizeof second, 0));
}

static bool index_grids(struct core_dump *dump, uint32_t section, uint32_t device)
{
    struct grid_row row;
    for (uint64_t i = 0; dump->grids.count < MOST_GRIDS &&
                         read_row(&dump->elf, section, CORE_GRIDS, i, &row, sizeof row);
         i++) {
        struct grid_row *kept = table_ensure(&dump->grids, pair(device, row.id), sizeof row);
        if (!kept)
            return false;
        *kept = row;
    }
    return true;
}

static bool index_tables(struct core_dump *dump)
{
    bool is_sound = true;
    for (uint32_t i = 1; is_sound && i < dump->elf.section_count; i++) {
        Elf64_Shdr section = elf_file_section(&dump->elf, i);
        if (section.sh_type == CORE_LOADED_CUBIN)
            add_functions(dump, i);
        else if (section.sh_type == CORE_GRIDS)
            is_sound = index_grids(dump, i, section.sh_info);
        else if (section.sh_type == CORE_REGISTERS)
            is_sound = table_put(&dump->registers, pair(section.sh_link, section.sh_info),
                                 (void *)(uintptr_t)i); // NOLINT(performance-no-int-to-ptr)
    }
    if (dump->functions.count)
        qsort(dump->functions.items, dump->functions.count, sizeof *dump->functions.items,
              by_start);
    return is_sound && !dump->functions.failed;
}

/* Sections that shared their bytes could make a walk over all tables take quadratic time. */
static enum elf_status check_sections(const struct elf_file *elf)
{
    uint64_t total = 0;
    for (uint32_t i = 1; i < elf->section_count; i++) {
        Elf64_Shdr section = elf_file_section(elf, i);
        if (!section.sh_size || section.sh_type == SHT_NULL || section.sh_type == SHT_NOBITS ||
            (section.sh_type >= SHT_LOPROC && section.sh_type <= SHT_HIPROC))
            continue; /* The section has no bytes in the file. */
        if (!elf_file_holds(elf, &section))
            return ELF_CUT_SHORT;
        if ((total += section.sh_size) > elf->bytes.size)
            return ELF_DAMAGED;
    }
    return ELF_SOUND;
}

static const char *check(struct elf_file *elf, struct span bytes)
{
    enum elf_status status = elf_file_open(elf, bytes);
    if (bytes.size >= sizeof elf->header &&
        (status == ELF_FOREIGN || elf->header.e_machine != EM_CUDA ||
         elf->header.e_type != ET_CORE))
        return "is no CUDA core dump";
    if (status == ELF_SOUND)
        status = check_sections(elf);
    if (status != ELF_SOUND)
        return status == ELF_CUT_SHORT ? "is cut short, as by a full disk or a kill" : "is damaged";
    return elf->section_count > MOST_SECTIONS ? "has too many sections to read" : NULL;
}

struct core_dump *core_dump_open(struct span bytes, const char **problem)
{
    struct elf_file elf;
    if ((*problem = check(&elf, bytes)))
        return NULL;
    struct core_dump *dump = calloc(1, sizeof *dump);
    if (dump) {
        dump->elf = elf;
        if (index_tables(dump))
            return dump;
    }
    core_dump_close(dump);
    *problem = "is too large for the memory at hand";
    return NULL;
}

static void free_lines(void *lines)
{
    line_table_free(((struct cubin_lines *)lines)->table);
    free(lines);
}

void core_dump_close(struct core_dump *dump)
{
    if (!dump)
        return;
    vector_free(&dump->functions);
    table_free(&dump->lines, free_lines);
    table_free(&dump->grids, free);
    table_free(&dump->registers, NULL);
    free(dump);
}

/* Steps to the next warp for which the dump has lanes and a block. Start from a zeroed `warp`. */
static bool next_warp(const struct core_dump *dump, struct dump_warp *warp)
{
    const struct elf_file *elf = &dump->elf;
    while (++warp->lanes < elf->section_count) {
        Elf64_Shdr lanes = elf_file_section(elf, warp->lanes);
        if (lanes.sh_type != CORE_LANES)
            continue;
        Elf64_Shdr warps = elf_file_section(elf, lanes.sh_link);
        Elf64_Shdr sms = elf_file_section(elf, elf_file_section(elf, warps.sh_link).sh_link);
        if (read_row(elf, lanes.sh_link, CORE_WARPS, lanes.sh_info, &warp->row, sizeof warp->row) &&
            read_row(elf, warps.sh_link, CORE_BLOCKS, warps.sh_info, &warp->block,
                     sizeof warp->block)) {
            warp->grid = table_get(&dump->grids, pair(sms.sh_info, warp->block.grid_id));
            return true;
        }
    }
    return false;
}

static bool read_lane(const struct core_dump *dump, const struct dump_warp *warp, uint32_t row,
                      struct lane_row *lane)
{
    return row < CORE_WARP_SIZE &&
           read_row(&dump->elf, warp->lanes, CORE_LANES, row, lane, sizeof *lane);
}

/* The address of the call that led to a lane's current function, or 0. A light dump has no stacks,
 * but a call leaves its return address in R20 and R21. The callee may have reused those registers,
 * so the value counts only if the instruction before it is a call. */
static uint64_t call_of(const struct core_dump *dump, const struct dump_warp *warp, uint32_t row)
{
    const size_t place = 20 * sizeof(uint32_t);
    uintptr_t section = (uintptr_t)table_get(&dump->registers, pair(warp->lanes, row));
    struct span registers = elf_file_data(&dump->elf, (uint32_t)section);
    uint64_t address = 0;
    span_read(registers, place, &address, sizeof address);
    return instruction_before(dump, address) == INSTRUCTION_CALL ? address - INSTRUCTION_SIZE : 0;
}

/* The place of `pc`, or of the call to it if only the caller has line information, as
 * with printf. */
static struct code_place place_of(struct core_dump *dump, const struct dump_warp *warp,
                                  uint32_t row, uint64_t pc)
{
    struct code_place place = place_at(dump, pc);
    if (place.chain.count || place.is_kernel)
        return place;
    struct code_place call = place_at(dump, call_of(dump, warp, row));
    return call.chain.count ? call : place;
}

/* A warp that waits at a barrier has the next instruction as its pc; this gives the barrier's. */
static uint64_t stop_address(const struct core_dump *dump, uint64_t pc)
{
    return instruction_before(dump, pc) == INSTRUCTION_BARRIER ? pc - INSTRUCTION_SIZE : pc;
}

static struct core_stop stop_of(struct core_dump *dump, const struct dump_warp *warp, uint32_t row,
                                const struct lane_row *lane, uint64_t pc)
{
    struct core_stop stop = {.place = place_of(dump, warp, row, pc), .serial = warp->lanes};
    struct code_place entry = warp->grid ? place_at(dump, warp->grid->entry) : stop.place;
    stop.kernel = entry.is_kernel ? entry.function : NULL;
    if (!warp->grid)
        return stop;
    const uint32_t *size = warp->grid->block, *thread = lane->thread;
    stop.has_block = stop.has_thread = true;
    stop.warp = (thread[0] + size[0] * (thread[1] + size[1] * thread[2])) / CORE_WARP_SIZE;
    stop.grid_id = warp->block.grid_id;
    memcpy(stop.grid_size, warp->grid->grid, sizeof stop.grid_size);
    memcpy(stop.block_size, size, sizeof stop.block_size);
    memcpy(stop.block, warp->block.index, sizeof stop.block);
    memcpy(stop.thread, thread, sizeof stop.thread);
    return stop;
}

void core_dump_stops(struct core_dump *dump, void (*visit)(void *, const struct core_stop *),
                     void *context)
{
    for (struct dump_warp warp = {0}; next_warp(dump, &warp);) {
        struct lane_row lane;
        uint64_t previous = 0;
        for (uint32_t row = 0; read_lane(dump, &warp, row, &lane); previous = lane.pc, row++) {
            if (lane.pc == previous)
                continue;
            struct core_stop stop = stop_of(dump, &warp, row, &lane, stop_address(dump, lane.pc));
            visit(context, &stop);
        }
    }
}

/* A stop that is known only by its address, with no block or thread. */
static struct core_stop stop_at(struct core_dump *dump, uint64_t pc)
{
    struct code_place place = place_at(dump, pc);
    return (struct core_stop){.kernel = place.is_kernel ? place.function : NULL, .place = place};
}

static bool is_in(uint32_t mask, const struct lane_row *lane)
{
    return lane->lane < CORE_WARP_SIZE && mask >> lane->lane & 1;
}

/* Whether the lane can be the one that faulted at `error_pc`. The fault of a store comes late, and
 * the driver can blame a warp of the next launch, which is then in other code or has yet
 * to start. */
static bool can_have_raised(struct core_dump *dump, const struct lane_row *lane, uint64_t error_pc)
{
    struct code_place own = place_at(dump, lane->pc);
    return own.offset && own.function == place_at(dump, error_pc).function;
}

/* Without an `error_pc`, a lane's exception counts only for an assert or a trap: only those stop
 * the warp at the instruction that raised them. */
static bool has_faulted(const struct warp_row *warp, const struct lane_row *lane, bool is_trap)
{
    if (is_trap)
        return warp->is_broken && is_in(warp->active_lanes, lane);
    return lane->exception && (warp->has_error_pc || lane->exception == CORE_EXCEPTION_ASSERT);
}

/* The driver gives the exception to all active lanes, so a thread is named only if it is alone. */
static bool find_faulting_lane(struct core_dump *dump, const struct dump_warp *warp, bool is_trap,
                               struct core_fault *fault)
{
    struct lane_row lane;
    unsigned count = 0;
    for (uint32_t row = 0; read_lane(dump, warp, row, &lane); row++) {
        if (!has_faulted(&warp->row, &lane, is_trap) || count++)
            continue;
        uint64_t pc = warp->row.has_error_pc ? warp->row.error_pc : lane.pc;
        bool is_own = !warp->row.has_error_pc || can_have_raised(dump, &lane, pc);
        fault->exception = lane.exception;
        fault->stop = is_own ? stop_of(dump, warp, row, &lane, pc) : stop_at(dump, pc);
    }
    fault->stop.has_thread &= count == 1;
    return count;
}

static bool find_faulting_warp(struct core_dump *dump, bool is_trap, struct core_fault *fault)
{
    for (struct dump_warp warp = {0}; next_warp(dump, &warp);)
        if (find_faulting_lane(dump, &warp, is_trap, fault))
            return true;
    return false;
}

static bool find_faulting_sm(struct core_dump *dump, struct core_fault *fault)
{
    struct sm_row sm;
    for (uint32_t section = 0; section < dump->elf.section_count; section++)
        for (uint64_t i = 0; read_row(&dump->elf, section, CORE_SMS, i, &sm, sizeof sm); i++)
            if (sm.exception) {
                fault->exception = sm.exception;
                fault->stop = stop_at(dump, sm.has_error_pc ? sm.error_pc : 0);
                return true;
            }
    return false;
}

bool core_dump_fault(struct core_dump *dump, struct core_fault *fault)
{
    *fault = (struct core_fault){0};
    return find_faulting_warp(dump, false, fault) || find_faulting_sm(dump, fault) ||
           find_faulting_warp(dump, true, fault);
}

const char *core_exception_name(uint32_t exception)
{
    static const char *const names[] = {
        [0] = "trap",
        [4] = "illegal instruction",
        [5] = "shared or local address out of range",
        [6] = "misaligned address",
        [7] = "invalid address space",
        [8] = "invalid program counter",
        [9] = "hardware stack overflow",
        [10] = "illegal address",
        [CORE_EXCEPTION_ASSERT] = "failed assert",
        [14] = "illegal address",
        [17] = "cluster address out of range",
        [18] = "cluster block not present",
        [19] = "stack canary overwritten",
        [20] = "illegal access to tensor memory",
        [21] = "tensor memory leaked",
        [22] = "call needs a newer driver",
        [23] = "misaligned program counter",
        [24] = "program counter overflow",
        [25] = "misaligned register",
        [26] = "illegal instruction encoding",
        [27] = "illegal instruction parameter",
        [28] = "register out of range",
        [29] = "invalid constant address",
        [30] = "illegal address",
        [34] = "block not present",
        [35] = "stack overflow",
    };
    return exception < sizeof names / sizeof *names ? names[exception] : NULL;
}
