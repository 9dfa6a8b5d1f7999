#include "python.h"

#include <stdlib.h>

#include "base/table.h"
#include "protocol/warning.h"
#include "shim/cuda/loader.h"

enum { OLDEST_MINOR = 9, DIRECT = -1, MOST_NAME_CHARACTERS = 1024 };

/* Offsets in CPython's objects that 3.9 to 3.14 share. */
enum { OBJECT_TYPE = 8, OBJECT_SIZE = 16, STRING_STATE = 32, TYPE_HASH = 120 };
enum { STATE_KIND_SHIFT = 2, STATE_COMPACT = 0x20, STATE_ASCII = 0x40 };

/* From 3.11, _co_firsttraceable lies at this offset from a code object's instructions. */
enum { FIRST_TRACEABLE = -16, CODE_UNIT_SIZE = 2 };

/* A frame whose owner is OWNED_BY_INTERPRETER or higher only stands for a call from C. */
enum { OWNED_BY_GENERATOR = 1, OWNED_BY_INTERPRETER = 3 };

/* Offsets in CPython's structs, which stay the same within a minor version. */
static const struct cpython_layout {
    int thread_frame;
    int cframe_frame; /* DIRECT unless the thread points to a _PyCFrame. */
    int frame_previous, frame_code, frame_instruction;
    int frame_owner;      /* 0 in versions where `frame_instruction` is an index. */
    int instruction_size; /* The bytes for each step of such an index. */
    int code_file, code_name, code_first_line, code_line_table, code_instructions;
    int ascii_data, unicode_data;
} layouts[] = {
    {24, DIRECT, 24, 32, 104, 0, 1, 104, 112, 40, 120, 0, 48, 72}, /* 3.9 */
    {24, DIRECT, 24, 32, 96, 0, 2, 104, 112, 40, 120, 0, 48, 72},  /* 3.10 */
    {56, 8, 48, 32, 56, 69, 0, 112, 120, 72, 136, 184, 48, 72},    /* 3.11 */
    {56, 0, 8, 0, 56, 70, 0, 112, 120, 68, 136, 192, 40, 56},      /* 3.12 */
    {72, DIRECT, 8, 0, 56, 70, 0, 112, 120, 68, 136, 200, 40, 56}, /* 3.13 */
    {72, DIRECT, 8, 0, 56, 74, 0, 112, 120, 68, 136, 208, 40, 56}, /* 3.14 */
};

static const struct cpython_layout *layout;
static const void *code_type;

/* These CPython functions touch no reference count or lock, and so need no GIL. */
static int (*is_initialized)(void);
static const char *(*this_thread)(void);
static int (*line_of)(const char *code, int offset);
static intptr_t (*hash_of_bytes)(const char *bytes), (*hash_of_string)(const char *string);

static const char *pointer_at(const char *object, int offset)
{
    const char *value;
    memcpy(&value, object + offset, sizeof value);
    return value;
}

/* NULL for an unknown version, and for a free-threaded or reference-tracing build, whose objects
 * have their type at another offset. */
static const struct cpython_layout *layout_for(const char *version)
{
    if (strncmp(version, "3.", 2) != 0 ||
        pointer_at(code_type, OBJECT_TYPE) != global_symbol("PyType_Type"))
        return NULL;
    unsigned long index = strtoul(version + 2, NULL, 10) - OLDEST_MINOR;
    return index < sizeof layouts / sizeof *layouts ? &layouts[index] : NULL;
}

uintptr_t python_find(void)
{
    const char *(*version)(void) = global_symbol("Py_GetVersion");
    is_initialized = global_symbol("Py_IsInitialized");
    this_thread = global_symbol("PyGILState_GetThisThreadState");
    line_of = global_symbol("PyCode_Addr2Line");
    code_type = global_symbol("PyCode_Type");
    const char *bytes_type = global_symbol("PyBytes_Type");
    const char *string_type = global_symbol("PyUnicode_Type");
    if (!version || !is_initialized || !this_thread || !line_of || !code_type || !bytes_type ||
        !string_type)
        return 0;
    memcpy(&hash_of_bytes, bytes_type + TYPE_HASH, sizeof hash_of_bytes);
    memcpy(&hash_of_string, string_type + TYPE_HASH, sizeof hash_of_string);
    layout = layout_for(version());
    if (!layout)
        warning("--blame cannot read the stacks of this Python, %.*s",
                (int)strcspn(version(), "|("), version());
    return layout ? (uintptr_t)line_of : 0;
}

static int int_at(const char *object, int offset)
{
    int value;
    memcpy(&value, object + offset, sizeof value);
    return value;
}

static size_t size_of(const char *object, size_t most)
{
    size_t size = (uintptr_t)pointer_at(object, OBJECT_SIZE);
    return size < most ? size : most;
}

struct python_string {
    const char *data;
    size_t length;
    size_t width; /* Bytes for each character. */
};

/* Only an instance of a subclass of str is not compact. */
static struct python_string string_at(const char *code, int offset)
{
    const char *object = pointer_at(code, offset);
    unsigned state = (unsigned)int_at(object, STRING_STATE);
    if (!(state & STATE_COMPACT))
        return (struct python_string){"?", 1, 1};
    return (struct python_string){
        object + (state & STATE_ASCII ? layout->ascii_data : layout->unicode_data),
        size_of(object, MOST_NAME_CHARACTERS), state >> STATE_KIND_SHIFT & 7};
}

/* A hash of the frame's file, function and line. It covers the whole line table, since an edit and
 * a reload can change any part. Python keeps the hash of a str or bytes object in its header, so
 * the contents are read only once. */
static uint64_t key_of(const char *code, int offset)
{
    intptr_t parts[] = {hash_of_string(pointer_at(code, layout->code_file)),
                        hash_of_string(pointer_at(code, layout->code_name)),
                        hash_of_bytes(pointer_at(code, layout->code_line_table))};
    uint64_t place = (uint64_t)int_at(code, layout->code_first_line) << 32 | (uint32_t)offset;
    return table_hash(parts, sizeof parts, place);
}

/* NULL for a frame that runs no Python code. From 3.14 the reference has a tag in its low bits. */
static const char *code_of(const char *frame)
{
    if (layout->frame_owner && frame[layout->frame_owner] >= OWNED_BY_INTERPRETER)
        return NULL;
    const char *code = (const char *)((uintptr_t)pointer_at(frame, layout->frame_code) & ~3UL);
    return code && pointer_at(code, OBJECT_TYPE) == code_type ? code : NULL;
}

static int offset_of(const char *frame, const char *code)
{
    if (!layout->frame_owner)
        return int_at(frame, layout->frame_instruction) * layout->instruction_size;
    return (int)(pointer_at(frame, layout->frame_instruction) - (code + layout->code_instructions));
}

/* As _PyFrame_IsIncomplete(), by which tracebacks pass over the interpreter's own frames, such as
 * the one that 3.13 puts around a call of __init__. */
static bool is_incomplete(const char *frame, const char *code, int offset)
{
    return layout->frame_owner && frame[layout->frame_owner] != OWNED_BY_GENERATOR &&
           offset < CODE_UNIT_SIZE * int_at(code, layout->code_instructions + FIRST_TRACEABLE);
}

/* An interpreter that shuts down frees the state of its daemon threads, but only after
 * Py_IsInitialized() turns false. */
static const char *innermost_frame(void)
{
    const char *thread = layout && is_initialized() ? this_thread() : NULL;
    const char *frame = thread ? pointer_at(thread, layout->thread_frame) : NULL;
    return frame && layout->cframe_frame != DIRECT ? pointer_at(frame, layout->cframe_frame)
                                                   : frame;
}

size_t python_stack(struct python_frame *frames, size_t most)
{
    size_t count = 0;
    for (const char *frame = innermost_frame(); frame && count < most && is_initialized();
         frame = pointer_at(frame, layout->frame_previous)) {
        const char *code = code_of(frame);
        int offset = code ? offset_of(frame, code) : 0;
        if (code && !is_incomplete(frame, code, offset))
            frames[count++] = (struct python_frame){code, offset, key_of(code, offset)};
    }
    return count;
}

/* Python holds a path's bytes that are not UTF-8 as U+DC80 to U+DCFF. */
static void append_utf8(struct buffer *out, uint32_t c)
{
    bool is_byte = c < 0x80 || (c >= 0xdc80 && c <= 0xdcff);
    unsigned following = is_byte ? 0 : c < 0x800 ? 1 : c < 0x10000 ? 2 : 3;
    uint8_t bytes[4] = {(uint8_t)(is_byte ? c : 0xff80U >> following | c >> 6 * following)};
    for (unsigned i = 1; i <= following; i++)
        bytes[i] = (uint8_t)(0x80 | (c >> 6 * (following - i) & 0x3f));
    buffer_append(out, bytes, following + 1);
}

static void append_string(struct buffer *out, struct python_string string)
{
    for (size_t i = 0; i < string.length && string.width <= sizeof(uint32_t); i++) {
        uint32_t c = 0;
        memcpy(&c, string.data + i * string.width, string.width);
        append_utf8(out, c ? c : '?');
    }
    buffer_append(out, "", 1);
}

unsigned python_describe(const struct python_frame *frame, struct buffer *names)
{
    if (!is_initialized())
        return 0;
    append_string(names, string_at(frame->code, layout->code_file));
    append_string(names, string_at(frame->code, layout->code_name));
    int line = line_of(frame->code, frame->offset);
    return line > 0 ? (unsigned)line : 0;
}
