/* The ring in pinned host memory: src/shim sets it up, src/device writes and src/recorder reads. */
#ifndef CUSCRIBE_RING_H
#define CUSCRIBE_RING_H

#include <stdint.h>

#include "device_inline.h"

/*
 * One atomic add to a 64-bit "head" reserves a record. Its low bits count RECORD_UNITs and its high
 * bits count calls, so the heads on both sides of a damaged stretch tell how many calls it held.
 */
enum { RECORD_UNIT = 32, HEAD_UNIT_BITS = 38 };

/*
 * The calls that adjacent lanes of one warp made together; with no lanes, a marker. After it come
 * a description and its format, if it has them, and then the lanes' payloads, interleaved word by
 * word so that the warp's writes coalesce. The bus sets a printing kernel's pace, hence the
 * packing.
 */
struct record {
    uint64_t seal;  /* head ^ salt once finished; the complement of that until then. */
    uint32_t lanes; /* A mask. */
    uint32_t grid_low;
    uint64_t fields; /* See record_fields(). A marker's time is its value's high half. */
    uint64_t block;  /* x, y << 32 and z << 48; in a marker, the ticket. */
};

/* What a call site's records have in common. One of them files it in a slot, and later ones only
 * name the slot. The format follows, NUL-padded to a whole number of chunks. */
struct description {
    uint64_t site;  /* The call's return address. */
    uint64_t entry; /* The running kernel's address, or 0. */
    uint32_t grid_high;
    uint32_t module;
    uint32_t shape;  /* See block_shape(). */
    uint32_t layout; /* See description_layout(). */
};

enum { WARP_SIZE = 32, FORMAT_CHUNK = 16, SITE_SLOTS = 4096 };

/* A record with a larger payload in each lane has a description, which tells the size. */
enum { MOST_SHORT_WORDS = 127 };

/* A marker carries a ticket and a value. Ahead of a launch they are the number of its event and the
 * marker's own grid id. With this bit, the ticket is a module << 32 and the index of one of its
 * functions, and the value is that function's address. */
#define TICKET_OF_FUNCTION (UINT64_C(1) << 63)

/* Where each part of `fields` starts. Time is the GPU's clock in ticks, and wraps in 19 hours. */
enum { FIELD_WORDS = 2, FIELD_WARP = 9, FIELD_SLOT = 14, FIELD_TIME = 26, TICK_SHIFT = 8 };
enum { RECORD_DESCRIBED = 1, RECORD_FILES_SLOT = 2 };

/* `words` is a lane's payload, unless the record has a description, which then tells it. */
DEVICE_INLINE uint64_t record_fields(uint32_t flags, uint32_t words, uint32_t warp, uint32_t slot,
                                     uint64_t nanoseconds)
{
    uint32_t low = flags | words << FIELD_WORDS | warp << FIELD_WARP | slot << FIELD_SLOT;
    return nanoseconds >> TICK_SHIFT << FIELD_TIME | low;
}

/* A block's width and height (1 to 1,024) and a warp's index in it give every lane's thread. */
enum { SHAPE_BITS = 10, LAYOUT_WORD_BITS = 18 };

DEVICE_INLINE uint32_t block_shape(uint32_t width, uint32_t height)
{
    return (height - 1) << SHAPE_BITS | (width - 1);
}

DEVICE_INLINE uint32_t description_layout(uint32_t format_bytes, uint32_t words)
{
    return format_bytes / FORMAT_CHUNK << LAYOUT_WORD_BITS | words;
}

/* `described_bytes` is the description and its format, or 0. */
DEVICE_INLINE uint32_t record_size(uint32_t described_bytes, uint32_t words, uint32_t calls)
{
    uint32_t size = (uint32_t)sizeof(struct record) + described_bytes + 8 * words * calls;
    return (size + RECORD_UNIT - 1) & -(uint32_t)RECORD_UNIT;
}

DEVICE_INLINE uint64_t head_step(uint32_t size, uint32_t calls)
{
    return (uint64_t)calls << HEAD_UNIT_BITS | size / RECORD_UNIT;
}

enum ring_mark { RING_NOTHING, RING_UNFINISHED, RING_SEALED };

/* What the first word of a record says, once the salt is off, if it lies so many bytes along. */
DEVICE_INLINE enum ring_mark ring_mark_of(uint64_t word, uint64_t position)
{
    uint64_t difference = (word ^ position / RECORD_UNIT) << (64 - HEAD_UNIT_BITS);
    if (!difference)
        return RING_SEALED;
    return ~difference >> (64 - HEAD_UNIT_BITS) ? RING_NOTHING : RING_UNFINISHED;
}

enum loss { LOSS_RING_FULL, LOSS_STALLED, LOSS_TOO_LARGE, LOSS_KINDS };

/* One more slot takes the losses of launches whose own slot another launch holds. */
enum { LOSS_SLOTS = 1024 };

struct loss_slot {
    uint64_t grid_id;
    uint64_t calls[LOSS_KINDS];
};

/* In host memory, a count carries check bits, which a wild write is unlikely to get right. */
enum { COUNT_CHECK_BITS = 22 };

DEVICE_INLINE uint64_t checked_count(uint64_t count, uint64_t salt)
{
    uint64_t check = (count ^ salt) * 0x9e3779b97f4a7c15U >> (64 - COUNT_CHECK_BITS);
    return count ? count << COUNT_CHECK_BITS | check : 0;
}

/* The device's original of a loss slot. */
struct loss_counter {
    struct loss_slot slot;
    uint64_t is_publishing;
};

/* Under --blame, a %s that a thread is reading, and the return address of its call. */
enum { STRING_SLOTS = 256 };

struct string_slot {
    uint64_t string;
    uint64_t site; /* 0 once the string has been read. */
};

/* At the start of the pinned memory; the records follow at RING_DATA_OFFSET. */
struct ring_control {
    /* Written by the recorder. */
    uint64_t tail;      /* Bytes that it has released, ever. */
    uint64_t heartbeat; /* Rises while it is alive. */
    uint64_t echoed;    /* The tail, when last nothing taken from the ring was waiting for echo. */
    uint64_t host_padding[13];

    /* Written by the GPU. */
    uint64_t has_losses;
    uint64_t has_lost_marker;
    uint64_t recent_head; /* Shows that records were written, even if they were then destroyed. */
    uint64_t sealed_head; /* Every record before this head has been finished. */
    uint64_t last_bound;  /* The number of the module that TAP_BIND has bound last. */
    uint64_t has_run_unbound; /* TAP_BIND found `unbound_calls` in a module. */
    uint64_t device_padding[10];
    struct loss_slot losses[LOSS_SLOTS + 1];
    struct string_slot strings[STRING_SLOTS];
};

/* `recent_head` is stored at least once in so many bytes. */
enum { HEAD_HINT_BYTES = 4096 };

enum { RING_DATA_OFFSET = 65536, FILTER_COUNTERS = 15 };

/* In device memory, where atomics are fast. Busy words have a cache line each. */
struct ring_counters {
    uint64_t head;
    uint64_t head_padding[15];
    uint64_t claimed; /* Bytes ever promised; unlike the head, a claim can be taken back. */
    uint64_t claimed_padding[15];
    uint64_t sealed; /* The calls of finished records, where the head counts those reserved. */
    uint64_t sealed_padding[15];
    uint64_t tail; /* Copies of the recorder's words, so that few warps cross the bus for them. */
    uint64_t heartbeat;
    uint64_t polled_at;
    uint64_t alive_at;
    uint64_t poll_round;
    uint64_t poll_padding[11];
    uint64_t filtered[FILTER_COUNTERS];
    uint64_t filtered_padding;
    uint64_t sites[SITE_SLOTS]; /* The key of the description that each slot holds. */
    struct loss_counter losses[LOSS_SLOTS + 1];
};

/* The global TAP_STATE of each grafted module. All zeros until the shim binds it to a ring. */
struct tap_state {
    uint64_t control; /* Device addresses. */
    uint64_t counters;
    uint64_t salt;    /* Random, so that no printed value can pass for a seal. */
    uint64_t timeout; /* Nanoseconds to wait for a recorder that shows no sign of life. */
    uint32_t mask;    /* The ring's size less one. */
    uint32_t module;
    uint32_t entry_distance; /* How far ahead of the parameters the kernel's address is, or 0. */
    uint16_t drops_when_full;
    uint8_t filters;
    uint8_t watches_strings;
    uint32_t low[6]; /* Wanted blocks, then threads. */
    uint32_t high[6];
    uint64_t unbound_calls; /* Last, because binding must not overwrite it. */
};

/* Has TAP_BIND give a module its state, and send the recorder the addresses of its functions. */
struct bind_order {
    struct tap_state state;
    uint64_t target; /* The device addresses of the module's TAP_STATE and TAP_ADDRESSES. */
    uint64_t addresses;
    uint64_t address_count;
};

/* Our own kernels and globals, beside those that cubin.h names. */
#define TAP_COUNTERS "__cuscribe_counters"
#define TAP_BIND "__cuscribe_bind"             /* (struct bind_order) */
#define TAP_MARK "__cuscribe_mark"             /* (uint64_t ticket) */
#define TAP_PROBE "__cuscribe_probe"           /* (struct probe *) */
#define TAP_PROBE_TWIN "__cuscribe_probe_twin" /* The same code at another address. */

/* In the PTX, this stands before the one digit that --blame changes. */
#define TAP_BLAME_SWITCH "/* blame */ "

/* The driver's part of the parameter bank is at least this long on every architecture. */
enum { PROBE_BANK_WORDS = 0x160 / 8 };

/* What a one-thread kernel sees of its own launch. */
struct probe {
    uint64_t grid_id; /* Written last. */
    uint64_t time;
    uint64_t bank[PROBE_BANK_WORDS]; /* From just ahead of the parameters, backwards. */
};

#endif
