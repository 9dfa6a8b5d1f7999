/* The kernels that read the application's buffers, for --print-arg and --watch: src/shim/buffers
 * launches them, src/device/buffers.c has them, and src/recorder/drain/buffer_lines.c reads their
 * records. They are a module of their own, so that a run without those options loads none. */
#ifndef CUSCRIBE_BUFFERS_H
#define CUSCRIBE_BUFFERS_H

#include "ring.h"

#define BUFFERS_PRINT "__cuscribe_print_buffer" /* (struct buffer_request) */
#define BUFFERS_CHECK "__cuscribe_check_buffer" /* (struct buffer_request) */
#define BUFFERS_LEASES "__cuscribe_leases"      /* struct lease_state[MOST_LEASES] */

/* A record of these kernels has BUFFERS_MODULE in its description, and no format. Its `site` is the
 * id of an event_buffer, times BUFFER_RECORDS, plus the record's kind. */
#define BUFFERS_MODULE UINT32_MAX

enum buffer_record { BUFFER_ELEMENT, BUFFER_CHANGE, BUFFER_NOTICE, BUFFER_RECORDS };

/* As many as `tile` reads from a line. */
enum { MOST_DIMENSIONS = 7 };

struct buffer_shape {
    uint32_t type; /* For shape_type(), in src/protocol/buffer_spec.h. */
    uint32_t rank;
    uint32_t dimensions[MOST_DIMENSIONS];
    uint32_t count;
};

/* Why a buffer is not printed or watched in full. */
enum buffer_notice {
    NOTICE_NONE,
    NOTICE_CUT,
    NOTICE_NULL,
    NOTICE_HOST,
    NOTICE_FREED,
    NOTICE_MISALIGNED,
    NOTICE_ELSEWHERE,
    NOTICE_UNFOLLOWED,
    NOTICE_UNREADABLE,
    NOTICE_NO_ROOM,
    NOTICE_STALE, /* Only the recorder gives this one; see fact_bracket. */
    BUFFER_NOTICES,
};

/* The payloads. Each begins with the id of its fact_bracket. They hold only 32-bit words, since
 * copy_arguments() reads them as such; a pair has its low half first. */

struct buffer_element {
    uint32_t bracket;
    uint32_t index;
    uint32_t bits[2];
};

struct buffer_notice_payload {
    uint32_t bracket;
    uint32_t notice;
    uint32_t kept; /* For NOTICE_CUT, the elements that are left. */
    uint32_t unused;
};

enum change_kind { CHANGE_ANY, CHANGE_TO_NAN, CHANGE_TO_INFINITY, CHANGE_KINDS };

struct buffer_change {
    uint32_t bracket;
    uint32_t is_earlier; /* The change was there before the bracket's work began. */
    uint32_t counts[CHANGE_KINDS];
    uint32_t firsts[CHANGE_KINDS]; /* The lowest index of each kind. */
    uint32_t old_bits[2];          /* Of element `firsts[CHANGE_ANY]`. */
    uint32_t new_bits[2];
};

/* Tells a type's NaNs and infinities by their bits without the sign. A type that has none has
 * UINT64_MAX in that field. */
struct special_bits {
    uint64_t nan_above;
    uint64_t infinity;
};

DEVICE_INLINE enum change_kind kind_of_value(uint64_t bits, uint32_t size,
                                             struct special_bits special)
{
    uint64_t magnitude = bits & UINT64_MAX >> (65 - 8 * size);
    return magnitude > special.nan_above   ? CHANGE_TO_NAN
           : magnitude == special.infinity ? CHANGE_TO_INFINITY
                                           : CHANGE_ANY;
}

/*
 * A lease lets our kernels read a range of the application's memory until that is freed. Kernels in
 * a graph can run at any later time, so each first asks whether its lease has ended.
 *
 * Lease ids only rise, so a lease_state is reused without being cleared.
 */
struct lease_state {
    uint64_t ended; /* The id of the last lease that has ended. The shim writes the low half. */
    uint64_t armed; /* The id of the last watch whose shadow was filled. */
    /* What the warps of the running check have found. Its last warp clears them. */
    uint64_t finished_warps;
    uint64_t counts[CHANGE_KINDS];
    uint64_t inverted_firsts[CHANGE_KINDS];
};

enum { MOST_LEASES = 4096, MOST_BUFFER_THREADS = 65536 };

struct old_and_new {
    uint64_t old_bits, new_bits;
};

/* The first element that each warp of a check found changed. A watch's own device memory holds
 * this, and then the shadow: a copy of the buffer, in whole words. */
struct warp_firsts {
    struct old_and_new of_warp[MOST_BUFFER_THREADS / WARP_SIZE];
};

struct buffer_request {
    struct tap_state state;
    uint64_t address; /* A multiple of `element_size`. */
    uint32_t count;
    uint32_t element_size;
    uint32_t threads; /* In the grid; a multiple of WARP_SIZE. */
    uint32_t buffer;  /* The id of an event_buffer. */
    uint32_t bracket;
    uint32_t notice;
    uint64_t lease; /* 0 if the shim makes sure that the kernel runs before the memory is freed. */
    uint64_t lease_state;
    uint64_t is_notice_only;

    /* For BUFFERS_CHECK. */
    uint64_t watch_memory;
    struct special_bits special;

    uint64_t is_earlier; /* The kernel is ahead of the work in its bracket. */
};

#endif
