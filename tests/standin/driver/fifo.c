/* Stock printf: a FIFO of 256-byte slots whose oldest records are overwritten without a word. */
#include <stdio.h>

#include "internal.h"
#include "pack.h"

enum { SLOT_SIZE = 256, SLOT_HEADER_SIZE = 48, MOST_COUNTED_ARGUMENTS = 32 };

/* Its bytes are the format, then each argument: 8 bytes, and after them a string's text. */
struct fifo_record {
    struct fifo_record *next;
    size_t cost;
    bool is_assert;
    char bytes[];
};

static int serialize(struct buffer *out, const char *format, const uint64_t *packed)
{
    buffer_append(out, format, strlen(format) + 1);
    int count = 0;
    uint32_t state = 0;
    for (size_t end = 0; *format; format++) {
        enum argument argument = scan_step(&state, (unsigned char)*format);
        if (argument == ARGUMENT_NONE)
            continue;
        uint64_t value = 0;
        size_t start = place_argument(&end, argument);
        memcpy(&value, (const char *)packed + start, end - start);
        buffer_append(out, &value, sizeof value);
        if (argument == ARGUMENT_STRING && value)
            buffer_append(out, (const char *)value, strlen((const char *)value) + 1);
        count++;
    }
    return count < MOST_COUNTED_ARGUMENTS ? count : MOST_COUNTED_ARGUMENTS;
}

static struct fifo_record *pop(struct fifo *fifo)
{
    struct fifo_record *record = fifo->first;
    fifo->first = record->next;
    fifo->used -= record->cost;
    return record;
}

int fifo_push(struct fifo *fifo, bool is_assert, const char *format, const uint64_t *packed)
{
    struct buffer bytes = {0};
    int count = serialize(&bytes, format, packed);
    struct fifo_record *record = allocate(sizeof *record + bytes.size);
    record->cost = (SLOT_HEADER_SIZE + bytes.size + SLOT_SIZE - 1) / SLOT_SIZE * SLOT_SIZE;
    record->is_assert = is_assert;
    memcpy(record->bytes, bytes.data, bytes.size);
    buffer_free(&bytes);

    pthread_mutex_lock(&fifo->lock);
    *(fifo->first ? &fifo->last->next : &fifo->first) = record;
    fifo->last = record;
    fifo->used += record->cost;
    while (fifo->first && fifo->used > fifo->limit)
        free(pop(fifo));
    pthread_mutex_unlock(&fifo->lock);
    return count;
}

static void emit(FILE *file, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
}

/* Prints a piece of a format that ends in its one conversion, and returns the next argument. */
static const char *emit_conversion(FILE *file, struct buffer *piece, const char *argument)
{
    union {
        uint64_t bits;
        double real;
    } value;
    memcpy(&value, argument, sizeof value);
    argument += sizeof value;
    char letter = piece->data[piece->size - 1];
    if (letter == 's') {
        emit(file, buffer_string(piece), value.bits ? argument : NULL);
        argument += value.bits ? strlen(argument) + 1 : 0;
    } else if (is_float_letter(letter)) {
        emit(file, buffer_string(piece), value.real);
    } else if (letter != 'n') {
        emit(file, buffer_string(piece), value.bits);
    }
    buffer_clear(piece);
    return argument;
}

static void emit_record(const struct fifo_record *record)
{
    FILE *file = record->is_assert ? stderr : stdout;
    const char *next = record->bytes + strlen(record->bytes) + 1;
    struct buffer piece = {0};
    uint32_t state = 0;
    for (const char *format = record->bytes; *format; format++) {
        enum argument argument = scan_step(&state, (unsigned char)*format);
        if (argument == ARGUMENT_STAR) {
            int width;
            memcpy(&width, next, sizeof width);
            buffer_printf(&piece, "%d", width);
            next += sizeof(uint64_t);
            continue;
        }
        buffer_append(&piece, format, 1);
        if (argument != ARGUMENT_NONE)
            next = emit_conversion(file, &piece, next);
    }
    if (piece.size)
        emit(file, buffer_string(&piece));
    buffer_free(&piece);
}

void fifo_flush(struct fifo *fifo)
{
    pthread_mutex_lock(&fifo->lock);
    bool has_records = fifo->first;
    while (fifo->first) {
        struct fifo_record *record = pop(fifo);
        emit_record(record);
        free(record);
    }
    if (has_records)
        fflush(stdout);
    pthread_mutex_unlock(&fifo->lock);
}
