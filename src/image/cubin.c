/*
 * Finds the functions of a cubin that can reach an import such as vprintf; in doubt, a function
 * can. No one record in a cubin tells all: a whole-program kernel that prints through a function
 * pointer shows only in EIATTR_EXTERNS, and a launch from the device only in a relocation. So every
 * kind of reference goes into one graph of symbols, which is then walked backwards from the import.
 */
#include "cubin.h"

#include <stdlib.h>

#include "base/vector.h"
#include "cubin_format.h"

/* A symbol of the cubin. */
struct call_node {
    uint32_t last_edge;     /* The last edge that leads here, counted from 1; 0 for none. */
    uint32_t next_to_visit; /* Links the work list of find_callers(). */
    uint32_t text;          /* The function's own text section, or 0. */
    bool reaches;           /* The import can be reached from here. */
};

struct call_edge {
    uint32_t caller;
    uint32_t previous; /* The edge before this one that leads to the same callee. */
};

struct call_graph {
    const struct elf_file *file;
    struct call_node *nodes;
    VECTOR(struct call_edge) edges;
    uint32_t import;
    /* Two extra nodes stand for the unknown target of an indirect call and of a device launch. */
    uint32_t any_function;
    uint32_t any_kernel;
    bool has_call_graph;
};

/* The node of a symbol, or of the function whose section holds the symbol: a whole-program build
 * keeps copies of device functions inside their kernel's section. */
static uint32_t node_of(const struct call_graph *graph, uint64_t symbol)
{
    if (symbol >= graph->file->symbol_count)
        return 0;
    uint32_t section = elf_file_symbol(graph->file, (uint32_t)symbol).st_shndx;
    uint32_t owner = section < SHN_LORESERVE ? cubin_function_of(graph->file, section) : 0;
    return owner ? owner : (uint32_t)symbol;
}

static void add_edge(struct call_graph *graph, uint32_t caller, uint32_t callee)
{
    if (!caller || !callee || caller == callee)
        return;
    struct call_edge edge = {caller, graph->nodes[callee].last_edge};
    if (vector_push(&graph->edges, edge))
        graph->nodes[callee].last_edge = (uint32_t)graph->edges.count;
}

static bool is_kernel(const struct elf_file *file, uint32_t symbol)
{
    return elf_file_symbol(file, symbol).st_other & STO_CUDA_ENTRY;
}

static void add_address_taken(struct call_graph *graph, uint32_t node)
{
    add_edge(graph, is_kernel(graph->file, node) ? graph->any_kernel : graph->any_function, node);
}

static void add_call_graph(struct call_graph *graph, struct span calls)
{
    graph->has_call_graph = true;
    int32_t list = LIST_CALLS;
    struct call_pair call;
    for (size_t at = 0; span_read(calls, at, &call, sizeof call); at += sizeof call) {
        uint32_t from = node_of(graph, (uint32_t)call.from);
        if (!call.from)
            list = call.to;
        else if (list == LIST_ADDRESS_TAKEN)
            add_address_taken(graph, from);
        else if (list == LIST_INDIRECT_CALLERS)
            add_edge(graph, from, graph->any_function);
        else
            add_edge(graph, from, node_of(graph, (uint32_t)call.to));
    }
}

static void add_externs(struct call_graph *graph, uint32_t function, struct span info)
{
    struct attribute attribute;
    for (size_t cursor = 0; attribute_next(info, &cursor, &attribute);) {
        if (attribute.header.kind != EIATTR_EXTERNS)
            continue;
        uint32_t symbol;
        for (size_t at = 0; span_read(attribute.payload, at, &symbol, sizeof symbol);
             at += sizeof symbol)
            add_edge(graph, function, node_of(graph, symbol));
    }
}

static void add_relocations(struct call_graph *graph, uint32_t section, uint32_t target)
{
    if (!(elf_file_section(graph->file, target).sh_flags & SHF_ALLOC))
        return;
    uint32_t function = cubin_function_of(graph->file, target);
    Elf64_Rela relocation;
    for (size_t at = 0; elf_file_next_relocation(graph->file, section, &at, &relocation);) {
        uint32_t node = node_of(graph, ELF64_R_SYM(relocation.r_info));
        add_edge(graph, function, node);
        /* A relocation in data takes a function's address, except for the import's slot in a
         * constant bank: that serves direct calls, which other sections record. */
        bool is_pointer = function ? is_kernel(graph->file, node) : node != graph->import;
        if (is_pointer && node != function)
            add_address_taken(graph, node);
    }
}

static void add_section(struct call_graph *graph, uint32_t index)
{
    const struct elf_file *file = graph->file;
    Elf64_Shdr section = elf_file_section(file, index);
    if (section.sh_type == SHT_CUDA_CALLGRAPH)
        add_call_graph(graph, elf_file_data(file, index));
    else if (section.sh_type == SHT_CUDA_INFO)
        add_externs(graph, cubin_function_of(file, section.sh_info), elf_file_data(file, index));
    else if (is_relocation_section(&section))
        add_relocations(graph, index, section.sh_info);
    else
        graph->nodes[cubin_function_of(file, index)].text = index;
}

static bool launches_kernels(const char *name)
{
    static const char *const prefixes[] = {"cudaLaunchDevice", "__cudaCDP1LaunchDevice",
                                           "__cudaCDP2LaunchDevice"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

static void add_symbol(struct call_graph *graph, uint32_t symbol)
{
    if (launches_kernels(elf_file_symbol_name(graph->file, symbol)))
        add_edge(graph, node_of(graph, symbol), graph->any_kernel);
    /* Older toolkits write no call graph, and then any function may call any device function. */
    if (!graph->has_call_graph && graph->nodes[symbol].text) {
        add_edge(graph, symbol, graph->any_function);
        if (!is_kernel(graph->file, symbol))
            add_address_taken(graph, symbol);
    }
}

static void find_callers(struct call_graph *graph)
{
    const struct call_edge *edges = graph->edges.items;
    struct call_node *nodes = graph->nodes;
    nodes[graph->import].reaches = true;
    for (uint32_t node = graph->import; node; node = nodes[node].next_to_visit) {
        for (uint32_t edge = nodes[node].last_edge; edge; edge = edges[edge - 1].previous) {
            uint32_t caller = edges[edge - 1].caller;
            if (nodes[caller].reaches)
                continue;
            nodes[caller].reaches = true;
            nodes[caller].next_to_visit = nodes[node].next_to_visit;
            nodes[node].next_to_visit = caller;
        }
    }
}

static bool is_listed(const struct call_node *node)
{
    return node->reaches && node->text;
}

static const char *list_found(const struct call_graph *graph, struct graft *graft)
{
    const struct elf_file *file = graph->file;
    size_t count = 0;
    for (uint32_t i = 1; i < file->symbol_count; i++)
        count += is_listed(&graph->nodes[i]);
    graft->functions = calloc(count + 1, sizeof *graft->functions);
    if (!graft->functions)
        return OUT_OF_MEMORY;

    size_t name_bytes = 0;
    for (uint32_t i = 1; i < file->symbol_count; i++) {
        if (!is_listed(&graph->nodes[i]))
            continue;
        char *name = strdup(elf_file_symbol_name(file, i));
        if (!name)
            return OUT_OF_MEMORY;
        graft->functions[graft->function_count++] = (struct graft_function){
            .name = name,
            .symbol = i,
            .size = elf_file_section(file, graph->nodes[i].text).sh_size,
            .is_kernel = is_kernel(file, i),
        };
        name_bytes += strlen(name);
        if (name_bytes > file->bytes.size)
            return "the cubin's symbol names overlap";
    }
    return NULL;
}

static const char *search_callers(const struct elf_file *file, const char *import,
                                  struct graft *graft)
{
    graft->has_line_table = elf_file_data(file, elf_file_find_section(file, ".debug_line")).size;
    struct call_graph graph = {
        .file = file,
        .nodes = calloc(file->symbol_count + 2, sizeof *graph.nodes),
        .import = elf_file_find_symbol(file, import, false),
        .any_function = file->symbol_count,
        .any_kernel = file->symbol_count + 1,
    };
    if (!graph.nodes)
        return OUT_OF_MEMORY;
    for (uint32_t i = 1; i < file->section_count; i++)
        add_section(&graph, i);
    /* If nothing is seen to use the import, assume that it is called through a pointer. */
    if (!graph.has_call_graph && !graph.nodes[graph.import].last_edge)
        add_address_taken(&graph, graph.import);
    for (uint32_t i = 1; i < file->symbol_count; i++)
        add_symbol(&graph, i);

    const char *error = OUT_OF_MEMORY;
    if (!graph.edges.failed) {
        find_callers(&graph);
        error = list_found(&graph, graft);
    }
    vector_free(&graph.edges);
    free(graph.nodes);
    return error;
}

static const char *list_callers(const void *cubin, size_t size, const char *import,
                                struct graft *graft)
{
    *graft = (struct graft){0};
    struct elf_file file;
    const char *error = cubin_open(&file, cubin, size);
    if (!error)
        error = search_callers(&file, import, graft);
    if (error)
        graft_free(graft);
    return error;
}

const char *cubin_list_printers(const void *cubin, size_t size, struct graft *graft)
{
    return list_callers(cubin, size, "vprintf", graft);
}

const char *cubin_list_asserters(const void *cubin, size_t size, struct graft *graft)
{
    return list_callers(cubin, size, ASSERT_FUNCTION, graft);
}

bool cubin_imports_vprintf(const void *cubin, size_t size)
{
    struct elf_file file;
    return !cubin_open(&file, cubin, size) && elf_file_find_symbol(&file, "vprintf", false);
}

bool cubin_is_relocatable(const void *cubin, size_t size)
{
    struct elf_file file;
    return !cubin_open(&file, cubin, size) && file.header.e_type == ET_REL;
}

void graft_free(struct graft *graft)
{
    for (size_t i = 0; i < graft->function_count; i++)
        free(graft->functions[i].name);
    free(graft->functions);
    buffer_free(&graft->cubin);
    *graft = (struct graft){0};
}
