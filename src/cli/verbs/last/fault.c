#include "fault.h"

#include "cli/render/text.h"

void print_access(FILE *out, const struct fault_address *address)
{
    if (address->access.size) {
        fputs(span_is(address->access, "atomic") ? "an " : "a ", out);
        print_readable(out, address->access, 0);
        putc(' ', out);
    }
    if (address->is_exact)
        fprintf(out, "at 0x%" PRIx64, address->value);
    else if (address->value < FAULT_PAGE_SIZE)
        fputs("in the null page", out);
    else
        fprintf(out, "at 0x%" PRIx64 "xxx", address->value / FAULT_PAGE_SIZE);
    if (address->space.size && !address->is_pointer) {
        fputs(" in ", out);
        print_readable(out, address->space, 0);
        fputs(" memory", out);
    }
}

void print_instruction(FILE *out, const struct fault_instruction *instruction)
{
    if (instruction->function.size && !instruction->site.size) {
        fputs("  code:   ", out);
        print_readable(out, instruction->function, 0);
        fprintf(out, "+0x%" PRIx64 "\n", instruction->offset);
        fputs("  code that is compiled with -lineinfo gives source lines\n", out);
    }
    if (instruction->is_stack_overflow)
        fputs("  recurse less deeply, or raise cudaLimitStackSize\n", out);
    if (instruction->is_ours)
        fputs("  the instruction is in cuscribe's own printf. A full stack or a bad %s can fault "
              "there;\n  otherwise run `cuscribe doctor`, and try `cuscribe run --engine=fifo`\n",
              out);
}

void json_instruction(struct json *json, const char *key,
                      const struct fault_instruction *instruction)
{
    if (!instruction->function.size && !instruction->site.size && !instruction->is_ours) {
        json_null(json, key);
        return;
    }
    json_open(json, key, '{');
    json_name(json, "function", instruction->function);
    json_known(json, "offset", instruction->offset, instruction->function.size);
    json_bool(json, "stack_overflow", instruction->is_stack_overflow);
    json_bool(json, "ours", instruction->is_ours);
    json_close(json, '}');
}
