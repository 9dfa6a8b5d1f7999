#include <stdio.h>
#include <stdlib.h>

#include "image/cubin.h"
#include "image/cubin_format.h"
#include "support/fake_cubin.h"
#include "support/scarce_memory.h"
#include "unit.h"

enum { STATE_SIZE = 40, PROLOGUE_SIZE = 128 };

static const struct fake_function program[] = {
    {.name = "say", .calls = {"vprintf"}, .stack = 8, .has_address_taken = true},
    {.name = "direct", .calls = {"vprintf"}, .is_kernel = true, .stack = 6144, .registers = 16},
    {.name = "through", .calls = {"say"}, .is_kernel = true, .variable = "v", .variable_size = 3},
    {.name = "recursive", .calls = {"recursive", "say"}, .is_kernel = true, .stack = UINT32_MAX},
    {.name = "pointer", .calls_through_pointer = true, .is_kernel = true},
    {.name = "parent", .calls = {"direct"}, .is_kernel = true},
    {.name = "launcher", .calls = {"__cudaCDP2LaunchDeviceV2"}, .is_kernel = true},
    {.name = "quiet", .calls = {"__assertfail"}},
    {.name = "silent", .calls = {"quiet"}, .is_kernel = true, .stack = 8, .registers = 16},
};
enum { PRINTER_COUNT = 7 };

static struct buffer app, tap;
static struct graft graft;
static struct elf_file result;

static void build(unsigned sm)
{
    buffer_clear(&app);
    buffer_clear(&tap);
    fake_cubin(&app, sm, program, COUNT(program));
    fake_tap(&tap, sm, STATE_SIZE);
}

static const char *try_graft(void)
{
    graft_free(&graft);
    return cubin_graft(app.data, app.size, tap.data, tap.size, &graft);
}

static void expect_graft(void)
{
    ck_assert_pstr_eq(try_graft(), NULL);
    ck_assert_pstr_eq(cubin_open(&result, graft.cubin.data, graft.cubin.size), NULL);
}

static void expect_refusal(const char *reason)
{
    const char *error = try_graft();
    ck_assert_msg(error && strstr(error, reason), "'%s' does not say '%s'", error, reason);
    ck_assert(!graft.cubin.size && !graft.functions);
}

static uint32_t defined(const char *name)
{
    return elf_file_find_symbol(&result, name, true);
}

static uint32_t value_of(const char *function, uint8_t kind)
{
    struct span info = elf_file_data(&result, elf_file_find_section(&result, ".nv.info"));
    struct attribute attribute;
    struct function_value entry;
    for (size_t at = 0; attribute_next(info, &at, &attribute);)
        if (attribute.header.kind == kind &&
            span_read(attribute.payload, 0, &entry, sizeof entry) &&
            entry.symbol == defined(function))
            return entry.value;
    ck_abort_msg("%s has no attribute %#x", function, kind);
}

static Elf64_Rela relocation_in(const char *name, size_t index)
{
    uint32_t section = elf_file_find_section(&result, name);
    Elf64_Rela relocation;
    for (size_t i = 0, at = 0; i <= index; i++)
        ck_assert(elf_file_next_relocation(&result, section, &at, &relocation));
    return relocation;
}

static Elf64_Shdr *header_in(struct buffer *cubin, const char *name)
{
    struct elf_file file;
    ck_assert_pstr_eq(cubin_open(&file, cubin->data, cubin->size), NULL);
    return (Elf64_Shdr *)(cubin->data + file.header.e_shoff) + elf_file_find_section(&file, name);
}

START_TEST(every_way_to_vprintf_is_listed)
{
    build(90);
    ck_assert(cubin_imports_vprintf(app.data, app.size));
    ck_assert_pstr_eq(cubin_list_printers(app.data, app.size, &graft), NULL);
    ck_assert_uint_eq(graft.function_count, PRINTER_COUNT);
    for (size_t i = 0; i < PRINTER_COUNT; i++) {
        ck_assert_str_eq(graft.functions[i].name, program[i].name);
        ck_assert_uint_eq(graft.functions[i].symbol, i + 1);
        ck_assert_uint_eq(graft.functions[i].size, FAKE_TEXT_SIZE);
        ck_assert(graft.functions[i].is_kernel == program[i].is_kernel);
    }
    ck_assert(!graft.cubin.size && !graft.has_line_table && !graft.has_addresses);
}

START_TEST(pointers_and_launches_that_lead_to_no_printer_are_silent)
{
    const struct fake_function functions[] = {
        {.name = "printer", .calls = {"vprintf"}, .is_kernel = true, .line = 1},
        {.name = "target", .has_address_taken = true},
        program[4],
        program[6]};
    fake_cubin(&app, 90, functions, COUNT(functions));
    ck_assert_pstr_eq(cubin_list_printers(app.data, app.size, &graft), NULL);
    ck_assert_uint_eq(graft.function_count, 1);
    ck_assert(graft.has_line_table);
}

START_TEST(without_a_call_graph_any_device_function_may_be_called)
{
    build(90);
    *header_in(&app, ".nv.callgraph") = (Elf64_Shdr){0};
    expect_graft();
    ck_assert_uint_eq(graft.function_count, COUNT(program));

    buffer_clear(&app);
    fake_cubin(&app, 90, (struct fake_function[]){program[1], program[7], program[8]}, 3);
    *header_in(&app, ".nv.callgraph") = (Elf64_Shdr){0};
    expect_graft();
    ck_assert_uint_eq(graft.function_count, 1);

    *header_in(&app, ".rel.text.direct") = (Elf64_Shdr){0};
    expect_graft();
    ck_assert_uint_eq(graft.function_count, 3);
}

START_TEST(vprintf_becomes_the_tap_and_no_old_byte_moves)
{
    build(90);
    expect_graft();
    ck_assert(!cubin_imports_vprintf(graft.cubin.data, graft.cubin.size));
    ck_assert_uint_eq(cubin_extent(graft.cubin.data), graft.cubin.size);
    ck_assert_mem_eq(graft.cubin.data + 64, app.data + 64, app.size - 64);
    ck_assert_uint_eq(ELF64_R_SYM(relocation_in(".rel.text.direct", 0).r_info),
                      defined(TAP_FUNCTION));
    ck_assert_uint_eq(defined("__cuscribe_keep"), 0);

    Elf64_Sym function = elf_file_symbol(&result, defined(TAP_FUNCTION));
    ck_assert_uint_eq(function.st_size, PROLOGUE_SIZE + FAKE_TEXT_SIZE);
    ck_assert_str_eq(elf_file_data(&result, function.st_shndx).data + PROLOGUE_SIZE, "code");
    Elf64_Rela use = relocation_in(".rela.text." TAP_FUNCTION, 0);
    ck_assert_uint_eq(use.r_offset, PROLOGUE_SIZE);
    ck_assert_uint_eq(ELF64_R_SYM(use.r_info), defined(TAP_STATE));

    Elf64_Sym state = elf_file_symbol(&result, defined(TAP_STATE));
    ck_assert_uint_eq(state.st_value, 16);
    ck_assert_uint_eq(state.st_size, STATE_SIZE);
    ck_assert_mem_eq(elf_file_data(&result, state.st_shndx).data + 16, (char[STATE_SIZE]){0},
                     STATE_SIZE);
}

START_TEST(callers_get_room_for_the_tap)
{
    build(80);
    expect_graft();
    ck_assert_uint_eq(value_of(TAP_FUNCTION, EIATTR_FRAME_SIZE), FAKE_TAP_FRAME);
    ck_assert_uint_eq(value_of(TAP_FUNCTION, EIATTR_REGCOUNT), FAKE_TAP_REGISTERS);
    ck_assert_uint_eq(value_of("direct", EIATTR_MIN_STACK_SIZE), 6144 + FAKE_TAP_FRAME);
    ck_assert_uint_eq(value_of("direct", EIATTR_FRAME_SIZE), 6144);
    ck_assert_uint_eq(value_of("pointer", EIATTR_MIN_STACK_SIZE), FAKE_TAP_FRAME);
    ck_assert_uint_eq(value_of("recursive", EIATTR_MIN_STACK_SIZE), UINT32_MAX);
    ck_assert_uint_eq(value_of("silent", EIATTR_MIN_STACK_SIZE), 8);

    ck_assert_uint_eq(value_of("direct", EIATTR_REGCOUNT), FAKE_TAP_REGISTERS);
    ck_assert_uint_eq(value_of("through", EIATTR_REGCOUNT), 32);
    ck_assert_uint_eq(value_of("silent", EIATTR_REGCOUNT), 16);
    ck_assert_uint_eq(header_in(&graft.cubin, ".text.direct")->sh_info >> 24, FAKE_TAP_REGISTERS);
    ck_assert_uint_eq(header_in(&graft.cubin, ".text.silent")->sh_info >> 24, 16);
}

static struct span attributes_in(const char *section)
{
    return elf_file_data(&result, elf_file_find_section(&result, section));
}

START_TEST(the_taps_attributes_come_along_and_its_callers_declare_block_z)
{
    build(80);
    expect_graft();
    static const uint8_t moved[] = {EIFMT_FLAG,
                                    EIATTR_CTAIDZ_USED,
                                    0,
                                    0,
                                    EIFMT_SIZED,
                                    EIATTR_INT_WARP_WIDE_INSTR_OFFSETS,
                                    4,
                                    0,
                                    PROLOGUE_SIZE,
                                    0,
                                    0,
                                    0};
    ck_assert_uint_eq(attributes_in(".nv.info." TAP_FUNCTION).size, sizeof moved);
    ck_assert_mem_eq(attributes_in(".nv.info." TAP_FUNCTION).data, moved, sizeof moved);
    ck_assert(attribute_is_in(attributes_in(".nv.info.through"), EIATTR_CTAIDZ_USED));
    ck_assert_uint_eq(attributes_in(".nv.info.silent").size, 0);

    build(90);
    expect_graft();
    ck_assert_uint_eq(attributes_in(".nv.info.through").size, 0);
}

START_TEST(the_taps_routines_come_along)
{
    build(80);
    expect_graft();
    Elf64_Rela call = relocation_in(".rel.text." TAP_FUNCTION, 0);
    ck_assert_uint_eq(call.r_offset, PROLOGUE_SIZE + 16);
    ck_assert_uint_eq(ELF64_R_SYM(call.r_info), defined("__cuscribe__cuda_sm70_warpsync"));
    ck_assert_uint_eq(elf_file_symbol(&result, ELF64_R_SYM(call.r_info)).st_size, FAKE_TEXT_SIZE);
}

START_TEST(the_address_table_follows_the_list)
{
    for (unsigned sm = 80; sm <= 90; sm += 10) {
        build(sm);
        expect_graft();
        ck_assert(graft.has_addresses);
        Elf64_Sym table = elf_file_symbol(&result, defined(TAP_ADDRESSES));
        ck_assert_uint_eq(table.st_size, 8 * (PRINTER_COUNT + 1));
        ck_assert_uint_eq(graft.tap_size, elf_file_symbol(&result, defined(TAP_FUNCTION)).st_size);
        for (size_t i = 0; i <= PRINTER_COUNT; i++) {
            uint32_t symbol = i < PRINTER_COUNT ? graft.functions[i].symbol : defined(TAP_FUNCTION);
            Elf64_Rela entry =
                relocation_in(sm < 90 ? ".rel.nv.global.init" : ".rela.nv.global.init", i);
            ck_assert_uint_eq(entry.r_offset, table.st_value + 8 * i);
            ck_assert_uint_eq(entry.r_info, ELF64_R_INFO(symbol, R_CUDA_64));
        }
    }
}

START_TEST(an_unknown_architecture_gets_no_instructions_of_ours)
{
    build(140);
    expect_graft();
    ck_assert(!graft.has_addresses && !defined(TAP_ADDRESSES));
    ck_assert_uint_eq(elf_file_symbol(&result, defined(TAP_FUNCTION)).st_size, FAKE_TEXT_SIZE);
}

START_TEST(code_with_mercury_is_grafted_only_for_its_own_gpu)
{
    build(100);
    ((Elf64_Ehdr *)app.data)->e_flags |= EF_CUDA_WITH_MERCURY;
    expect_graft();
    ck_assert_uint_eq(result.header.e_flags, 100 << 8 | EF_CUDA_WITHOUT_MERCURY);

    buffer_clear(&tap);
    fake_tap(&tap, 103, STATE_SIZE);
    expect_refusal("translate");
}

START_TEST(unfit_cubins_are_refused_with_the_reason)
{
    build(90);
    expect_graft();
    buffer_clear(&app);
    buffer_append(&app, graft.cubin.data, graft.cubin.size);
    expect_refusal("does not import vprintf");

    build(90);
    ck_assert(!cubin_is_relocatable(app.data, app.size));
    ((Elf64_Ehdr *)app.data)->e_type = ET_REL;
    ck_assert(cubin_is_relocatable(app.data, app.size));
    expect_refusal("relocatable");

    build(90);
    header_in(&app, ".nv.global.init")->sh_size = UINT64_MAX;
    expect_refusal("outside the cubin");

    build(90);
    buffer_clear(&tap);
    fake_tap(&tap, 80, STATE_SIZE);
    expect_refusal("different architectures");
}

START_TEST(a_tap_that_needs_more_than_is_carried_is_refused)
{
    struct fake_function function = {
        .name = TAP_FUNCTION, .calls = {"malloc"}, .variable = TAP_STATE, .variable_size = 8};
    fake_cubin(&app, 90, program, COUNT(program));
    fake_cubin(&tap, 90, &function, 1);
    expect_refusal("does not carry");

    build(90);
    memcpy(memmem(tap.data, tap.size, ".nv.callgraph", 13), ".nv.constant2", 14);
    expect_refusal("constant bank");

    buffer_clear(&tap);
    buffer_append(&tap, app.data, app.size);
    expect_refusal("lacks");
}

START_TEST(a_cubin_cut_anywhere_is_refused)
{
    build(90);
    for (size_t size = 0; size < app.size; size++) {
        char *copy = memcpy(malloc(size + 1), app.data, size);
        if (cubin_imports_vprintf(copy, size) ||
            !cubin_graft(copy, size, tap.data, tap.size, &graft))
            ck_abort_msg("accepted %zu bytes", size);
        free(copy);
    }
}

START_TEST(each_failed_allocation_is_reported)
{
    build(80);
    for (long count = 0;; count++) {
        fail_allocation_after(count);
        const char *error = try_graft();
        bool has_failed = allocation_failed();
        ck_assert_pstr_eq(error, has_failed ? "out of memory" : NULL);
        if (!has_failed)
            break;
    }
}

static void build_chain(size_t count)
{
    static char names[1 << 15][8];
    static struct fake_function functions[COUNT(names)];
    for (size_t i = 0; i < count; i++) {
        snprintf(names[i], sizeof *names, "f%zu", i);
        functions[i].name = names[i];
        functions[i].calls[0] = i + 1 < count ? names[i + 1] : "vprintf";
    }
    buffer_clear(&app);
    fake_cubin(&app, 90, functions, count);
}

START_TEST(a_huge_cubin_is_grafted_up_to_the_section_limit)
{
    build(90);
    build_chain(32000);
    expect_graft();
    ck_assert_uint_eq(graft.function_count, 32000);
    build_chain(32620);
    expect_refusal("too many sections");
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, every_way_to_vprintf_is_listed);
    tcase_add_test(tests, pointers_and_launches_that_lead_to_no_printer_are_silent);
    tcase_add_test(tests, without_a_call_graph_any_device_function_may_be_called);
    tcase_add_test(tests, vprintf_becomes_the_tap_and_no_old_byte_moves);
    tcase_add_test(tests, callers_get_room_for_the_tap);
    tcase_add_test(tests, the_taps_attributes_come_along_and_its_callers_declare_block_z);
    tcase_add_test(tests, the_taps_routines_come_along);
    tcase_add_test(tests, the_address_table_follows_the_list);
    tcase_add_test(tests, an_unknown_architecture_gets_no_instructions_of_ours);
    tcase_add_test(tests, code_with_mercury_is_grafted_only_for_its_own_gpu);
    tcase_add_test(tests, unfit_cubins_are_refused_with_the_reason);
    tcase_add_test(tests, a_tap_that_needs_more_than_is_carried_is_refused);
    tcase_add_test(tests, a_cubin_cut_anywhere_is_refused);
    tcase_add_test(tests, each_failed_allocation_is_reported);
    tcase_add_test(tests, a_huge_cubin_is_grafted_up_to_the_section_limit);
}
