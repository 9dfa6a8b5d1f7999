/* Puts src/image and the line table on the command line, for the tests beside this file. */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/elf_file.h"
#include "image/cubin.h"
#include "image/fatbin.h"
#include "symbols/line_table.h"
#include "symbols/names.h"

static struct buffer read_file(const char *path)
{
    struct buffer content = {0};
    FILE *file = fopen(path, "rb");
    if (!file)
        err(EXIT_FAILURE, "%s", path);
    char block[BUFSIZ];
    for (size_t size; (size = fread(block, 1, sizeof block, file));)
        buffer_append(&content, block, size);
    fclose(file);
    return content;
}

static void write_file(const char *path, const struct buffer *content)
{
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(content->data, 1, content->size, file) != content->size || fclose(file))
        err(EXIT_FAILURE, "%s", path);
}

/* graft CUBIN TAP OUT: prints the functions that can print. */
static const char *graft_file(const struct buffer *cubin, char **arguments)
{
    struct buffer tap = read_file(arguments[0]);
    struct graft graft;
    const char *error = cubin_graft(cubin->data, cubin->size, tap.data, tap.size, &graft);
    for (size_t i = 0; i < graft.function_count; i++)
        printf("%s %s\n", graft.functions[i].is_kernel ? "kernel" : "function",
               graft.functions[i].name);
    if (!error)
        write_file(arguments[1], &graft.cubin);
    graft_free(&graft);
    buffer_free(&tap);
    return error;
}

/* stack CUBIN TAP: prints whether a kernel that can print may outgrow its stated stack. */
static const char *describe_stack(const struct buffer *cubin, char **arguments)
{
    struct buffer tap = read_file(arguments[0]);
    struct graft graft;
    const char *error = cubin_graft(cubin->data, cubin->size, tap.data, tap.size, &graft);
    puts(graft.has_growing_stack ? "growing" : "fixed");
    graft_free(&graft);
    buffer_free(&tap);
    return error;
}

/* pick IMAGE SM OUT: takes the image as a load from memory does, with no length. */
static const char *pick(const struct buffer *file, char **arguments)
{
    struct image image = image_unwrap((struct image){file->data, IMAGE_SIZE_UNKNOWN});
    struct code code;
    if (image.size != file->size)
        return "the size is wrong";
    if (image_check(image))
        return image_check(image);
    if (!image_pick(image, (unsigned)strtoul(arguments[0], NULL, 10), false, &code))
        return "nothing fits";
    printf("%s %u %#" PRIx64 " %s\n", (const char *[]){"cubin", "ptx", "lto"}[code.kind], code.sm,
           code.flags, code_may_print(&code) ? "prints" : "silent");
    struct buffer unpacked = {0};
    const char *error = code.kind == CODE_LTO ? NULL : code_unpack(&code, &unpacked);
    if (unpacked.size)
        write_file(arguments[1], &unpacked);
    buffer_free(&unpacked);
    return error;
}

/* describe IMAGE */
static const char *describe(const struct buffer *file, char **arguments)
{
    (void)arguments;
    struct buffer targets = {0};
    struct buffer toolkit = {0};
    image_describe(image_unwrap((struct image){file->data, file->size}), &targets, &toolkit);
    printf("%s\n%s\n", buffer_string(&targets), buffer_string(&toolkit));
    buffer_free(&targets);
    buffer_free(&toolkit);
    return NULL;
}

/* wrap CUBIN plain|group OUT */
static const char *wrap(const struct buffer *cubin, char **arguments)
{
    struct buffer fatbin = {0};
    fatbin_wrap_cubin(&fatbin, (struct span){cubin->data, cubin->size},
                      strcmp(arguments[0], "group") == 0);
    write_file(arguments[1], &fatbin);
    buffer_free(&fatbin);
    return NULL;
}

/* drop-cubins FATBIN OUT */
static const char *drop_cubins(const struct buffer *file, char **arguments)
{
    struct buffer fatbin = {0};
    fatbin_drop_cubins(&fatbin, image_unwrap((struct image){file->data, file->size}));
    write_file(arguments[0], &fatbin);
    buffer_free(&fatbin);
    return NULL;
}

static void print_lines(const struct line_table *table, const struct graft_function *function)
{
    enum { INSTRUCTION_SIZE = 16 };
    const char *file;
    unsigned line;
    for (uint64_t at = 0; at < function->size; at += INSTRUCTION_SIZE)
        if (line_table_find(table, function->symbol, at + INSTRUCTION_SIZE, &file, &line))
            printf("%s %" PRIu64 " %s:%u\n", function->name, at, file, line);
}

/* lines CUBIN: prints the line of each instruction of the functions that can print. */
static const char *lines(const struct buffer *cubin, char **arguments)
{
    (void)arguments;
    struct line_table *table = line_table_new(cubin->data, cubin->size);
    if (!table)
        return "no line table";
    struct graft graft;
    const char *error = cubin_list_printers(cubin->data, cubin->size, &graft);
    for (size_t i = 0; i < graft.function_count; i++)
        print_lines(table, &graft.functions[i]);
    graft_free(&graft);
    line_table_free(table);
    return error;
}

/* chains CUBIN: prints the inline chain of each instruction, by its function and offset. */
static const char *chains(const struct buffer *cubin, char **arguments)
{
    enum { INSTRUCTION_SIZE = 16 };
    (void)arguments;
    struct elf_file elf;
    struct line_table *table = line_table_new(cubin->data, cubin->size);
    if (!table)
        return "no line table";
    elf_file_open(&elf, span_of_buffer(cubin));
    elf_file_use_symbols(&elf, elf_file_find_type(&elf, SHT_SYMTAB));
    for (uint32_t i = 0; i < elf.symbol_count; i++) {
        Elf64_Sym symbol = elf_file_symbol(&elf, i);
        struct inline_chain chain;
        for (uint64_t at = 0; at < symbol.st_size; at += INSTRUCTION_SIZE) {
            if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC ||
                !line_table_chain(table, i, at, &chain))
                continue;
            printf("%s %" PRIu64, elf_file_symbol_name(&elf, i), at);
            for (size_t n = 0; n < chain.count; n++)
                printf(" %s:%u", chain.places[n].path, chain.places[n].line);
            putchar('\n');
        }
    }
    line_table_free(table);
    return NULL;
}

/* names CUBIN: prints the short names of the kernels that can print. */
static const char *names(const struct buffer *cubin, char **arguments)
{
    (void)arguments;
    struct graft graft;
    const char *error = cubin_list_printers(cubin->data, cubin->size, &graft);
    for (size_t i = 0; i < graft.function_count; i++) {
        char *name = name_short(graft.functions[i].name);
        if (graft.functions[i].is_kernel)
            puts(name);
        free(name);
    }
    graft_free(&graft);
    return error;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int argc;
        const char *(*run)(const struct buffer *file, char **arguments);
    } verbs[] = {{"graft", 5, graft_file}, {"stack", 4, describe_stack},
                 {"pick", 5, pick},        {"describe", 3, describe},
                 {"wrap", 5, wrap},        {"drop-cubins", 4, drop_cubins},
                 {"lines", 3, lines},      {"names", 3, names},
                 {"chains", 3, chains}};
    for (size_t i = 0; i < sizeof verbs / sizeof *verbs; i++) {
        if (argc != verbs[i].argc || strcmp(argv[1], verbs[i].name) != 0)
            continue;
        struct buffer file = read_file(argv[2]);
        buffer_string(&file);
        const char *error = verbs[i].run(&file, argv + 3);
        buffer_free(&file);
        if (error)
            errx(EXIT_FAILURE, "%s", error);
        return EXIT_SUCCESS;
    }
    errx(EXIT_FAILURE, "unknown verb, or wrong number of arguments");
}
