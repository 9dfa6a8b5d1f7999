#include "line_program.h"

#include <dwarf.h>
#include <limits.h>
#include <stdio.h>

/* Its first operand is the number, from 1 within the sequence, of the row that has the call. */
enum { LNE_NVIDIA_INLINED_CALL = 0x90 };

/* Each take_ function shortens `rest`, and gives zero or nothing past its end. */

static struct span take_bytes(struct span *rest, uint64_t size)
{
    struct span taken = {rest->data, size < rest->size ? size : rest->size};
    *rest = span_from(*rest, taken.size);
    return taken;
}

static uint64_t take_fixed(struct span *rest, size_t size)
{
    uint64_t value = 0;
    span_read(take_bytes(rest, size), 0, &value, size);
    return value;
}

static uint64_t take_leb128(struct span *rest, bool is_signed)
{
    uint64_t value = 0, byte = 0x80;
    unsigned shift = 0;
    for (; byte & 0x80 && shift < 64; shift += 7)
        value |= ((byte = take_fixed(rest, 1)) & 0x7f) << shift;
    return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}

static struct span take_string(struct span *rest)
{
    struct span text = take_bytes(rest, strnlen(rest->data, rest->size));
    take_bytes(rest, 1);
    return text;
}

struct line_machine {
    struct line_programs *programs;

    /* From the program's header. */
    uint64_t unit, instruction_size, line_range, opcode_base;
    int64_t line_base;
    struct span operand_counts;
    size_t first_file;

    size_t first_row; /* Of the current sequence. */
    uint64_t address, file, line, call;
};

static void add_file(struct line_machine *machine, struct span folder, struct span name,
                     uint64_t modified)
{
    struct source_file file = {.modified = modified, .unit = machine->unit};
    if (*name.data == '/' || folder.size > PATH_MAX)
        folder.size = 0;
    if (asprintf(&file.path, "%.*s%s%.*s", SPAN_ARGS(folder), folder.size ? "/" : "",
                 SPAN_ARGS(name)) < 0) {
        machine->programs->files.failed = true;
        return;
    }
    file.name = basename(file.path);
    if (!vector_push(&machine->programs->files, file))
        free(file.path);
}

static void read_files(struct line_machine *machine, struct span header)
{
    VECTOR(struct span) folders = {0};
    for (struct span folder; (folder = take_string(&header)).size;)
        vector_push(&folders, folder);
    machine->first_file = machine->programs->files.count;
    for (struct span name; (name = take_string(&header)).size;) {
        uint64_t folder = take_leb128(&header, false) - 1;
        uint64_t modified = take_leb128(&header, false);
        take_leb128(&header, false); /* The file's size. */
        add_file(machine, folder < folders.count ? folders.items[folder] : span_of(""), name,
                 modified);
    }
    machine->programs->files.failed |= folders.failed;
    vector_free(&folders);
}

static bool take_header(struct line_machine *machine, struct span *program)
{
    uint64_t version = take_fixed(program, 2);
    struct span header = take_bytes(program, take_fixed(program, 4));
    machine->instruction_size = take_fixed(&header, 1);
    take_bytes(&header,
               version == 4 ? 2 : 1); /* Operations per instruction, and default_is_stmt. */
    machine->line_base = (int64_t)(take_fixed(&header, 1) ^ 0x80) - 0x80;
    machine->line_range = take_fixed(&header, 1);
    machine->opcode_base = take_fixed(&header, 1);
    if (version < 2 || version > 4 || !machine->line_range || !machine->opcode_base)
        return false;
    machine->operand_counts = take_bytes(&header, machine->opcode_base - 1);
    read_files(machine, header);
    return true;
}

static void start_sequence(struct line_machine *machine)
{
    machine->first_row = machine->programs->rows.count;
    machine->address = machine->call = 0;
    machine->file = machine->line = 1;
}

static void end_last_row(const struct line_machine *machine)
{
    struct line_programs *programs = machine->programs;
    if (programs->rows.count > machine->first_row)
        programs->rows.items[programs->rows.count - 1].end = machine->address;
}

static void add_row(const struct line_machine *machine)
{
    struct line_programs *programs = machine->programs;
    bool has_line =
        machine->file - 1 < programs->files.count - machine->first_file && machine->line <= INT_MAX;
    bool has_caller = machine->call - 1 < programs->rows.count - machine->first_row;
    end_last_row(machine);
    vector_push(&programs->rows, (struct line_row){
                                     .address = machine->address,
                                     .file = machine->first_file + machine->file - 1,
                                     .caller = has_caller ? machine->first_row + machine->call : 0,
                                     .line = has_line ? (unsigned)machine->line : 0,
                                 });
}

static void run_extended(struct line_machine *machine, struct span operands)
{
    uint64_t opcode = take_fixed(&operands, 1);
    if (opcode == DW_LNE_set_address) {
        machine->address = take_fixed(&operands, sizeof machine->address);
    } else if (opcode == LNE_NVIDIA_INLINED_CALL) {
        machine->call = take_leb128(&operands, false);
    } else if (opcode == DW_LNE_end_sequence) {
        end_last_row(machine);
        start_sequence(machine);
    }
}

static void advance(struct line_machine *machine, uint64_t instructions)
{
    machine->address += instructions * machine->instruction_size;
}

static void run_standard(struct line_machine *machine, uint64_t opcode, struct span *program)
{
    struct span counts = span_from(machine->operand_counts, opcode - 1);
    if (opcode == DW_LNS_copy)
        add_row(machine);
    else if (opcode == DW_LNS_advance_pc)
        advance(machine, take_leb128(program, false));
    else if (opcode == DW_LNS_advance_line)
        machine->line += take_leb128(program, true);
    else if (opcode == DW_LNS_set_file)
        machine->file = take_leb128(program, false);
    else if (opcode == DW_LNS_const_add_pc)
        advance(machine, (UINT8_MAX - machine->opcode_base) / machine->line_range);
    else if (opcode == DW_LNS_fixed_advance_pc)
        machine->address += take_fixed(program, 2);
    else
        for (uint64_t count = take_fixed(&counts, 1); count; count--)
            take_leb128(program, false);
}

static void run_program(struct line_machine *machine, struct span program)
{
    start_sequence(machine);
    while (program.size) {
        uint64_t opcode = take_fixed(&program, 1);
        if (!opcode) {
            uint64_t size = take_leb128(&program, false);
            run_extended(machine, take_bytes(&program, size));
        } else if (opcode < machine->opcode_base) {
            run_standard(machine, opcode, &program);
        } else {
            uint64_t special = opcode - machine->opcode_base;
            advance(machine, special / machine->line_range);
            machine->line += (uint64_t)machine->line_base + special % machine->line_range;
            add_row(machine);
        }
    }
}

bool line_programs_read(struct line_programs *programs, struct span debug_line)
{
    for (struct span rest = debug_line; rest.size;) {
        struct line_machine machine = {programs, .unit = debug_line.size - rest.size};
        uint64_t size = take_fixed(&rest, 4);
        struct span program = take_bytes(&rest, size);
        if (program.size < size || !take_header(&machine, &program))
            break;
        run_program(&machine, program);
    }
    return !programs->files.failed && !programs->rows.failed;
}

void line_programs_free(struct line_programs *programs)
{
    VECTOR_EACH (file, &programs->files)
        free(file->path);
    vector_free(&programs->files);
    vector_free(&programs->rows);
}

const struct source_file *line_programs_file(const struct line_programs *programs, uint64_t unit,
                                             uint64_t number)
{
    const struct source_file *files = programs->files.items;
    size_t first = 0;
    for (size_t end = programs->files.count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (files[middle].unit < unit)
            first = middle + 1;
        else
            end = middle;
    }
    return number - 1 < programs->files.count - first && files[first + number - 1].unit == unit
               ? &files[first + number - 1]
               : NULL;
}
