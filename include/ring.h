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
 * The printf calls that adjacent lanes of one warp made together. After this header come a
 * description and its format, if the record has them, and then the lanes' payloads, interleaved
 * word by word so that the warp's writes coalesce. The fields are packed tightly because the bus
 * limits a printing kernel's speed. A record with no lanes is a marker, by which one of our own
 * kernels tells the recorder something.
 */
struct record {
    uint64_t seal;     /* head ^ salt once finished; the complement of that until then. */
    uint32_t lanes;    /* A bit for each lane that printed. */
    uint32_t grid_low; /* The low half of the grid id, or of a marker's value. */
    uint64_t fields;   /* See record_fields(). In a marker, FIELD_TIME is the value's high half. */
    uint64_t block;    /* x, y << 32 and z << 48; in a marker, its key. */
};

/* What a call site's records have in common. One record files the description in one of SITE_SLOTS,
 * and later ones only name that slot. The format follows, NUL-padded to a multiple
 * of FORMAT_CHUNK. */
struct description {
    uint64_t site;  /* The call's return address. */
    uint64_t entry; /* The running kernel's address, or 0. */
    uint32_t grid_high;
    uint32_t module;
    uint32_t shape;  /* See block_shape(). */
    uint32_t layout; /* See description_layout(). */
};

enum { WARP_SIZE = 32, FORMAT_CHUNK = 16, SITE_SLOTS = 4096 };

/* FIELD_WORDS holds a lane's payload size up to MOST_SHORT_WORDS. A record with larger payloads
 * always has a description, which holds the size instead. */
enum { MOST_SHORT_WORDS = 127 };

/* A marker carries a key and a value. Ahead of a launch, the key is the number of the launch's
 * event, and the value is the marker's own grid id. With MARKER_OF_FUNCTION, the key is module <<
 * 32 | the index of one of that module's functions, and the value is the function's address. */
#define MARKER_OF_FUNCTION (UINT64_C(1) << 63)

/* Where each part of `fields` starts. Time is the GPU's clock in ticks, and wraps in 19 hours. */
enum { FIELD_WORDS = 2, FIELD_WARP = 9, FIELD_SLOT = 14, FIELD_TIME = 26, TICK_SHIFT = 8 };
enum { RECORD_DESCRIBED = 1, RECORD_FILES_SLOT = 2 };

/* `words` is the size of a lane's payload in 8-byte words, or 0 if the record has a description. */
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

enum record_state { RING_NOTHING, RING_UNFINISHED, RING_SEALED };

/* Whether a record starts at byte `position` of the ring's history, and is sealed. `word` is the
 * word there, XORed with the salt. */
DEVICE_INLINE enum record_state record_state_of(uint64_t word, uint64_t position)
{
    uint64_t difference = (word ^ position / RECORD_UNIT) << (64 - HEAD_UNIT_BITS);
    if (!difference)
        return RING_SEALED;
    return ~difference >> (64 - HEAD_UNIT_BITS) ? RING_NOTHING : RING_UNFINISHED;
}

enum loss { LOSS_RING_FULL, LOSS_STALLED, LOSS_TOO_LARGE, LOSS_KINDS };

/* Losses are counted in slot grid id % LOSS_SLOTS. If another launch holds that slot, they go to an
 * extra slot at index LOSS_SLOTS. */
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

/* A loss slot in device memory, where it is counted. publish_loss() copies it to
 * the ring_control. */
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
    uint64_t tail;      /* Bytes of records that the recorder has released so far. */
    uint64_t heartbeat; /* Rises while the recorder is alive. */
    uint64_t echoed;    /* Every record before this position has been echoed. */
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

/* The GPU updates `recent_head` at least once in every HEAD_HINT_BYTES of records. */
enum { HEAD_HINT_BYTES = 4096 };

enum { RING_DATA_OFFSET = 65536, FILTER_COUNTERS = 15 };

/* The counters that warps share. They are in device memory, where atomics are fast, and each busy
 * word has a cache line to itself. */
struct ring_counters {
    uint64_t head;
    uint64_t head_padding[15];
    uint64_t claimed; /* Bytes claimed so far. Unlike the head, a claim can be taken back. */
    uint64_t claimed_padding[15];
    uint64_t sealed; /* Like the head, but it counts only the calls of sealed records. */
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
    uint32_t mask;    /* The ring's size minus one. */
    uint32_t module;
    uint32_t entry_distance; /* How far ahead of the parameters the kernel's address is, or 0. */
    uint16_t drops_when_full;
    uint8_t filters;
    uint8_t watches_strings;
    uint32_t low[6]; /* The bounds of --block (x, y, z), and then of --thread. */
    uint32_t high[6];
    uint64_t unbound_calls; /* Calls made before binding. It is last so that binding skips it. */
};

/* The parameter of TAP_BIND, which gives a module its state and sends the recorder the addresses of
 * the module's functions. */
struct bind_request {
    struct tap_state state;
    uint64_t target; /* The device addresses of the module's TAP_STATE and TAP_ADDRESSES. */
    uint64_t addresses;
    uint64_t address_count;
};

/* Our own kernels and globals, beside those that cubin.h names. */
#define TAP_COUNTERS "__cuscribe_counters"
#define TAP_BIND "__cuscribe_bind"             /* (struct bind_request) */
#define TAP_MARKER "__cuscribe_mark"           /* (uint64_t key) */
#define TAP_PROBE "__cuscribe_probe"           /* (struct probe *) */
#define TAP_PROBE_TWIN "__cuscribe_probe_twin" /* TAP_PROBE's code at another address. */

/* In tap.ptx, TAP_BLAME_SWITCH stands before the one digit that the shim changes for --blame. */
#define TAP_BLAME_SWITCH "/* blame */ "

/* The driver's part of the parameter bank has at least PROBE_BANK_WORDS words on every
 * architecture. */
enum { PROBE_BANK_WORDS = 0x160 / 8 };

/* What a one-thread kernel sees of its own launch. */
struct probe {
    uint64_t grid_id; /* Written last, so the other fields are valid once it is set. */
    uint64_t time;
    uint64_t bank[PROBE_BANK_WORDS]; /* The words before the parameters, nearest first. */
};

#endif
