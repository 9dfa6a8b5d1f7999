#include "first_fault.h"

#include "image/access.h"
#include "image/cubin.h"
#include "image/cubin_format.h"
#include "recorder/ledger/launch.h"
#include "recorder/output/argument_notes.h"
#include "symbols/line_table.h"

enum { ILLEGAL_ADDRESS = 700, LAUNCH_FAILED = 719 };

/* From this architecture on, a cubin for another GPU is translated, which moves its code. */
enum { FIRST_TRANSLATING_SM = 100 };

void first_fault_attach_queue(struct first_fault *fault, int memory_id)
{
    if (!fault->queue && memory_id >= 0)
        fault->queue = shared_attach(memory_id, sizeof *fault->queue);
}

void first_fault_add_warp_error(struct first_fault *fault, const struct code_store *known,
                                const struct event_warp_error *event, struct span tail)
{
    if (fault->is_noted || fault->warp_error.context)
        return;
    fault->warp_error = *event;
    if (tail.size)
        span_assign(&fault->cubin, tail);
    else
        code_store_read_cubin(known, event->code, &fault->cubin);
}

/* An instruction in a kernel's own section, which in a whole-program build also has the functions
 * that the kernel calls. */
struct kernel_instruction {
    struct kernel *kernel; /* NULL if the instruction is in no kernel that we know. */
    uint32_t symbol;
    uint64_t offset;
    struct memory_access access;
};

/* Whether the GPU ran the machine code that is in `cubin`. */
static bool ran_unchanged(const struct elf_file *cubin, unsigned gpu_sm)
{
    return cubin->header.e_type == ET_EXEC &&
           (gpu_sm < FIRST_TRANSLATING_SM || cubin_sm(&cubin->header) == gpu_sm);
}

/* The shim names only the nearest kernel below the instruction, so the kernel's size decides. */
static struct kernel_instruction find_in_kernel(const struct first_fault *fault,
                                                struct kernels *kernels)
{
    const struct event_warp_error *error = &fault->warp_error;
    struct kernel *kernel = kernels_find(kernels, error->kernel);
    struct elf_file cubin;
    if (!kernel || fault->cubin.failed ||
        cubin_open(&cubin, fault->cubin.data, fault->cubin.size) ||
        !ran_unchanged(&cubin, error->sm))
        return (struct kernel_instruction){0};
    uint32_t symbol = elf_file_find_symbol(&cubin, kernel->symbol, true);
    struct span text = elf_file_data(&cubin, elf_file_symbol(&cubin, symbol).st_shndx);
    uint64_t offset = error->pc - error->entry;
    if (!symbol || offset >= text.size)
        return (struct kernel_instruction){0};
    return (struct kernel_instruction){kernel, symbol, offset, access_at(text, offset, error->sm)};
}

/* Shared and local memory are addressed by small offsets, so a large address is a pointer even if
 * the instruction does not tell. */
static void note_exact_address(const struct sink *sink, uint64_t address,
                               struct memory_access access)
{
    const char *space = access.space || address <= UINT32_MAX ? access.space : "global";
    output_note(sink->output, NOTE_BAD_ADDRESS,
                FIELDS(field_hex(KEY_ADDRESS, address), field_number(KEY_EXACT, 1),
                       field_text(KEY_ACCESS, access.kind), field_text(KEY_SPACE, space)));
    if (space && strcmp(space, "global") == 0)
        note_fault_memory(sink->output, sink->ledger, address, 1);
}

static void note_in_kernel(const struct first_fault *fault, struct output *output,
                           const struct kernel_instruction *found, bool is_stack_overflow)
{
    struct buffer id = {0}, site = {0};
    struct line_table *lines = line_table_new(fault->cubin.data, fault->cubin.size);
    struct inline_chain chain;
    if (line_table_chain(lines, found->symbol, found->offset, &chain))
        log_site(&site, chain.places[0].file, chain.places[0].line);
    output_note(
        output, NOTE_INSTRUCTION,
        FIELDS(field_text(KEY_ID, launch_format_id(&(struct launch){.kernel = found->kernel}, &id)),
               field_text(KEY_NAME, kernel_signature(found->kernel)),
               field_text(KEY_FUNCTION, found->kernel->symbol),
               field_number(KEY_OFFSET, found->offset),
               field_nonempty(KEY_SITE, buffer_string(&site)),
               field_if(is_stack_overflow, field_text(KEY_FAULT, "stack-overflow"))));
    for (const struct source_place *place = chain.places; place < chain.places + chain.count;
         place++)
        output_note(output, NOTE_SITE,
                    FIELDS(field_text(KEY_FILE, place->path), field_number(KEY_LINE, place->line),
                           field_nonzero(KEY_MODIFIED, place->modified)));
    line_table_free(lines);
    buffer_free(&id);
    buffer_free(&site);
}

/* For an instruction outside every kernel's section: only the functions that can print, and our
 * vprintf, have known addresses. Those are looked up by return address, which lies one past. */
static void note_in_function(struct output *output, struct modules *modules, uint64_t pc)
{
    struct description call = {.module = modules_holding(modules, pc + 1), .site = pc + 1};
    bool is_ours = modules_is_in_tap(modules, &call);
    const char *site = is_ours ? NULL : modules_location_of(modules, &call);
    if (is_ours || site)
        output_note(output, NOTE_INSTRUCTION,
                    FIELDS(field_text(KEY_SITE, site), field_nonzero(KEY_OURS, is_ours)));
}

static void note_warp_error(const struct first_fault *fault, const struct sink *sink,
                            struct drain *drain, int code)
{
    struct kernel_instruction found = find_in_kernel(fault, &sink->ledger->kernels);
    note_exact_address(sink, fault->warp_error.address, found.access);
    if (found.kernel)
        note_in_kernel(fault, sink->output, &found,
                       code == ILLEGAL_ADDRESS && found.access.is_in_frame);
    else if (drain)
        note_in_function(sink->output, &drain->sites.modules, fault->warp_error.pc);
}

static void note_page(const struct fault_memory *queue, const struct sink *sink)
{
    enum { PAGE_SIZE = 4096 };
    static const char *const accesses[] = {
        [FAULT_READ] = "read", [FAULT_WRITE] = "write", [FAULT_ATOMIC] = "atomic"};
    struct fault_entry entry;
    if (!queue || !fault_memory_first(queue, &entry) || entry.access > FAULT_ATOMIC)
        return;
    output_note(sink->output, NOTE_BAD_ADDRESS,
                FIELDS(field_hex(KEY_ADDRESS, entry.page),
                       field_text(KEY_ACCESS, accesses[entry.access]),
                       field_text(KEY_SPACE, "global")));
    note_fault_memory(sink->output, sink->ledger, entry.page, PAGE_SIZE);
}

/* A kernel's page fault gives ILLEGAL_ADDRESS, and a copy's can give LAUNCH_FAILED. */
void first_fault_note(struct first_fault *fault, const struct sink *sink, struct drain *drain,
                      const struct event_error *error)
{
    if (fault->is_noted)
        return;
    fault->is_noted = true;
    if (error && error->context && error->context == fault->warp_error.context)
        note_warp_error(fault, sink, drain, error->code);
    else if (!error || error->code == ILLEGAL_ADDRESS || error->code == LAUNCH_FAILED)
        note_page(fault->queue, sink);
    buffer_free(&fault->cubin);
}
