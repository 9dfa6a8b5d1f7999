/* What the shim tells the recorder. Events are numbered from 1 in the order of posting. */
#ifndef CUSCRIBE_EVENTS_H
#define CUSCRIBE_EVENTS_H

#include <stdbool.h>
#include <stdint.h>

#include "buffers.h"
#include "facts.h"

/* An event starts with the struct named like its type, its head. In the comment of such a struct,
 * "Then" introduces the bytes that follow the head, the tail. */
enum event_type {
    EVENT_CONTEXT,
    EVENT_CONTEXT_GONE,
    EVENT_RING,
    EVENT_KERNEL,
    EVENT_CODE,
    EVENT_KERNEL_CODE,
    EVENT_MODULE,
    EVENT_MODULE_GONE,
    EVENT_FIFO_MODULE, /* No head. The tail says why a module prints through the driver's FIFO. */
    EVENT_LOAD_FAILED,
    EVENT_LAUNCH,
    EVENT_LAUNCHED,
    EVENT_CUBIN,
    EVENT_PARAMETERS,
    EVENT_ARGUMENTS,
    EVENT_NODE_ARGUMENTS,
    EVENT_ALLOCATION,
    EVENT_FREE,
    EVENT_MATCH_SPECS,
    EVENT_BUFFER,
    EVENT_FRAME,
    EVENT_CHECKPOINTS,
    EVENT_STREAM_GONE,
    EVENT_GRAPH,
    EVENT_GRAPH_GONE,
    EVENT_SYNC,
    EVENT_COUNTERS,
    EVENT_WARP_ERROR,
    EVENT_ERROR,
    EVENT_FIFO_TEXT,   /* No head. The tail is what libcuda printed to stdout. */
    EVENT_ASSERT_TEXT, /* No head. The tail is what libcuda printed to stderr. */
    EVENT_EXIT,        /* No head and no tail. */
    EVENT_TYPES,
};

/* The header of each piece of an event in the pipe. An event whose tail exceeds PACKET_LIMIT takes
 * several packets. A gap in `number` means that events were dropped. */
struct packet {
    uint64_t number;
    uint32_t size;
    uint16_t type;
    bool is_first;
    bool is_last;
};

enum { PACKET_LIMIT = 1 << 20, EVENT_NAME_SIZE = 64 };

/* Posted for a new context, and again whenever the size of its printf FIFO changes. */
struct event_context {
    uint32_t context;
    uint32_t device;
    uint32_t sm;
    uint64_t fifo;
    uint64_t stock_fifo; /* The size that `fifo` would have without cuscribe. */
    char gpu[256];

    /* The sources that can tell where a fault struck. */
    int fault_queue_id; /* Shared memory with a struct fault_memory, or -1. */
    /* Why `fault_queue_id` is -1, and why no event_warp_error can come. Each is empty if that
     * source works. */
    char no_fault_queue[EVENT_NAME_SIZE], no_warp_errors[EVENT_NAME_SIZE];
};

/* The head of every EVENT_*_GONE. `id` names the module, stream or graph. */
struct event_gone {
    uint32_t context;
    uint64_t id;
};

/* A context's ring. If the shim cannot pin all of the ring, it posts a second event_ring with a
 * smaller `size`, before the context's first event_module. */
struct event_ring {
    uint32_t context;
    int memory_id;
    uint64_t size;
    uint64_t salt;
    uint64_t clock_offset; /* The GPU's clock minus clock_now(), in nanoseconds. */
};

/* Then the kernel's mangled name. */
struct event_kernel {
    uint64_t kernel; /* The kernel's id: a hash of that name. */
};

/* Where to find a module's code, which the recorder reads only after a failure. The fields
 * from `kind` on are those of its `struct code`. Then the path of the file that holds the code; or,
 * if `file_offset` is 0, the code itself. */
struct event_code {
    uint64_t id;
    uint64_t file_offset;
    uint64_t head_hash; /* Of the first CODE_HEAD bytes, to detect a replaced file. */
    uint64_t kind, flags, size, unpacked_size, offset;
};

enum { CODE_HEAD = 1024 };

/* Values of `event_kernel_code.code`. Only ids from FIRST_CODE_ID on have an event_code. */
enum { CODE_UNKNOWN, CODE_CANNOT_ASSERT, FIRST_CODE_ID };

struct event_kernel_code {
    uint64_t kernel;
    uint64_t code;
};

struct module_function {
    uint64_t kernel;  /* 0 for a device function. */
    uint64_t address; /* 0 until the device sends it; see MARKER_OF_FUNCTION. */
    uint64_t size;
    uint64_t symbol; /* In the original cubin, or SYMBOL_OF_TAP for our vprintf. */
};

#define SYMBOL_OF_TAP UINT64_MAX

/* A grafted module. Then `function_count` times struct module_function, and the original cubin if
 * it has a line table. */
struct event_module {
    uint32_t context;
    uint32_t module;
    uint64_t function_count;
};

struct event_load_failed {
    int code;
    uint32_t sm;
    char error[EVENT_NAME_SIZE];
    char targets[512];
    char toolkit[32];
};

enum printing {
    PRINTS_NEVER,
    PRINTS_TO_RING,
    PRINTS_TO_FIFO,
    PRINTS_MAYBE, /* The shim never saw the kernel's code, so any output goes to the FIFO. */
};

struct launch_shape {
    uint64_t kernel;
    uint32_t grid[3];
    uint32_t block[3];
    /* For a graph node: at least this many of the graph's grid ids are lower than the node's. */
    uint32_t position;
    uint16_t printing;
    uint16_t is_disabled;
};

/* A stream's key in events is its handle, which is even. The legacy default stream has
 * STREAM_LEGACY instead, and each per-thread default stream another odd number. */
enum { STREAM_LEGACY = 1 };

/* The key of a stream after its EVENT_STREAM_GONE, since the driver may reuse the handle. */
static inline uint64_t destroyed_stream_key(uint64_t gone_event)
{
    return UINT64_C(1) << 63 | gone_event;
}

/*
 * A checkpoint is a write that the shim queues directly ahead of a launch. The GPU stores `number`
 * in word `number % CHECKPOINT_SLOTS` of the context's checkpoint memory.
 *
 * Once that word is written, the launches that the stream had by event `through` have ended. Until
 * then, the launch behind the checkpoint has not started.
 */
struct checkpoint {
    uint64_t number; /* 0 if the launch has no checkpoint. */
    uint64_t through;
    /* No other thread was launching, so all later launches of the stream are behind the
     * checkpoint. */
    bool is_exact;
};

enum { CHECKPOINT_SLOTS = 8192, LAUNCHES_PER_CHECKPOINT = 32 };

/* Other work in a stream is posted like a launch, if it can fault or hold the stream up; see
 * shim/hooks/copies.c. A memory operation writes, or waits for, a value or a semaphore. */
enum operation {
    OPERATION_KERNEL,
    OPERATION_COPY,
    OPERATION_MEMSET,
    OPERATION_MEMORY,
    OPERATION_CALLBACK,
    OPERATIONS
};

/* A launch, a copy, a memset or a graph's replay. Then its facts; see facts.h. A launch that can
 * print is posted before the driver is called, since its lines can arrive before the call returns.
 * Most others are posted after the call. */
struct event_launch {
    uint32_t context;
    uint32_t graph; /* The id of the graph that is replayed, or 0 for any other launch. */
    uint64_t stream;
    uint64_t time;      /* By clock_now(); 0 if the launch cannot print. */
    uint64_t ids_after; /* The driver's count of grid ids before the call, unless `has_marker`. */
    bool is_accepted;   /* The driver's call has succeeded, so no event_launched follows. */
    bool has_marker;
    bool raced; /* The launch lock was stolen, so the marker proves nothing. */
    /* A programmatic dependent launch, which may start before the previous launch has ended. */
    bool is_dependent;
    uint32_t mark; /* The mark of the current Python capture, or 0. */
    enum operation operation;
    uint64_t bytes; /* Of a copy or a memset; 0 if unknown. */
    struct checkpoint checkpoint;
    struct launch_shape shape; /* Zeroed for a replay. */
};

/* The result of the driver's call for an event_launch. If `code` is 0: then a list of one
 * FACT_ARGUMENTS, or nothing. If the driver refused the launch: then the error's name, a NUL, and
 * the limit that the launch exceeded. No such text follows if the context had already faulted. */
struct event_launched {
    uint32_t context;
    int code;
    uint64_t stream;
    uint64_t launch;      /* The number of the event_launch, which its marker carries too. */
    uint64_t ids_through; /* The driver's count of grid ids after the call. */
    uint64_t grid_id;     /* Read from the driver's record of the stream; 0 if unknown. */
    bool lacks_marker;
    bool refutes_count; /* The launch succeeded, yet the driver's count of grid ids did not rise. */
};

/* A cubin that was loaded with no fatbin around it, as Triton's are. Then the path of Triton's
 * cache. */
struct event_cubin {
    uint64_t hash; /* By table_hash(), with seed 0. */
    uint64_t size;
};

struct parameter {
    uint16_t offset; /* In a buffer that is passed by `extra`. */
    uint16_t size;
};

/* Then a struct parameter for each parameter of a kernel. Posted before any argument_block names
 * `id`. */
struct event_parameters {
    uint64_t id;
    uint64_t cubin; /* The hash in an event_cubin, or 0. */
};

/* For a launch that the driver has refused, or will run within its call. Then a list of one
 * FACT_ARGUMENTS. */
struct event_arguments {
    uint32_t context;
    uint64_t stream;
    uint64_t launch; /* The number of the event_launch. */
};

/* Then `size` bytes: a list of one FACT_ARGUMENTS, or nothing if the arguments are unknown. */
struct node_update {
    uint32_t index; /* Among the graph's event_nodes. */
    uint32_t size;
};

/* Then a node_update for each node whose arguments have changed. Posted ahead of a replay. */
struct event_node_arguments {
    uint32_t context;
    uint32_t graph;
};

enum memory_kind {
    /* These four end with their context. */
    MEMORY_DEVICE,
    MEMORY_MANAGED,
    MEMORY_PINNED,
    MEMORY_REGISTERED,

    MEMORY_POOL, /* Stream-ordered. */
    MEMORY_MAPPED,

    /* The shim does not see these end, so they never count as freed. */
    MEMORY_GRAPH, /* Each replay allocates it anew. */
    MEMORY_VARIABLE,
    MEMORY_IMPORTED,
    MEMORY_KINDS,
};

/* A stream, as an event_launch names it. Zeros stand for none. */
struct stream_place {
    uint32_t context;
    uint64_t key;
};

struct event_allocation {
    uint64_t address;
    uint64_t size;
    struct stream_place stream; /* For MEMORY_POOL. */
    enum memory_kind kind;
    uint32_t context; /* The context whose end frees the memory, or 0. */
};

enum free_order {
    FREE_AFTER_WORK, /* The call waited for earlier launches, unless the memory is MEMORY_POOL. */
    FREE_IN_STREAM,
    FREE_AT_ONCE,
};

/* Frees the allocations that overlap the range and were posted by event `begun`. A later one is
 * another thread's, which has been given the same address. */
struct event_free {
    uint64_t address;
    uint64_t size;
    uint64_t begun;
    uint64_t time; /* By clock_now(). */
    struct stream_place stream;
    enum free_order order;
};

/* Asks which specs of --print-arg and --watch name an argument of a kernel. The recorder answers in
 * the channel's `spec_matches`. */
struct event_match_specs {
    uint64_t kernel;
    uint64_t layout; /* The id of an event_parameters, or 0. */
};

enum { EVENT_SITE_SIZE = 24 };

/* Tells how to log the records of our kernels that name `id`; see buffers.h. */
struct event_buffer {
    uint32_t id;
    struct buffer_shape shape;
    char label[80];
    char site[EVENT_SITE_SIZE]; /* Stands in the lines' tags where a printf has its FILE:LINE. */
};

/* A FRAME_GAP stands for frames that are missing from a stack. */
enum frame_kind { FRAME_NATIVE, FRAME_PYTHON, FRAME_GAP };

/* Stacks form two trees whose frames are freed separately, since a graph may be instantiated long
 * after its capture. */
enum frame_tree { TREE_OF_LAUNCHES, TREE_OF_CAPTURES, FRAME_TREES };

/* One frame of a host stack, posted after its caller. Then the path of the frame's program or
 * library; or, for Python, its file and its function. Each ends with a NUL. */
struct event_frame {
    uint64_t id;
    uint64_t caller;  /* 0 for the outermost. */
    uint64_t place;   /* The call's address in the program or library; for Python, its line. */
    uint64_t version; /* Of the program or library; see symbols/code_version.h. */
    /* Rises when the shim forgets which frames of the tree it has posted, and posts each anew. The
     * recorder then frees the old frames that nothing uses. */
    uint32_t generation;
    uint16_t tree;
    uint16_t kind;
};

/* The shared memory to which the GPU writes checkpoints. The shim reuses a slot only after the GPU
 * has written the slot's last checkpoint. */
struct event_checkpoints {
    uint32_t context;
    int memory_id;
    int fault_queue_id; /* As in event_context if the driver may swallow a fault, or else -1. */
};

/* Indexes into the driver's queue of page faults; see protocol/fault_memory.h. The driver moves
 * `put_behind` once an entry is whole. */
struct fault_cursors {
    uint32_t get_ahead, get_behind, put_ahead, put_behind;
};

static inline bool has_queued_faults(const struct fault_cursors *cursors)
{
    return cursors && __atomic_load_n(&cursors->put_behind, __ATOMIC_ACQUIRE) !=
                          __atomic_load_n(&cursors->get_behind, __ATOMIC_RELAXED);
}

enum { MOST_TRANSFER_RANGES = 32 };

/* The memory that a graph's copies and memsets access, as one range for each allocation. */
struct graph_transfers {
    uint32_t count;
    uint32_t has_unknown; /* A node that is no kernel accesses memory outside `ranges`. */
    struct address_range {
        uint64_t start, end;
    } ranges[MOST_TRANSFER_RANGES];
};

struct graph_layout {
    uint64_t ids_after; /* The graph's grid ids are the `id_count` ids above this one. */
    uint64_t id_count;
    uint32_t slack;   /* How far a node's id may lie above its `launch_shape.position`. */
    uint32_t version; /* Changes when a node gets another kernel. */
    /* Ids are sure to rise in node order only among the nodes of one kernel. */
    uint32_t is_unordered;
    /* The graph may run kernels that have no event_node, or be launched from the device. */
    uint32_t is_opaque;
    /* Some nodes that can write run side by side, so a watch cannot tell which one did. */
    uint32_t has_parallel_writers;
    /* Some kernels are ours, for --print-arg or --watch. They have no event_node. */
    uint32_t has_brackets;
    struct graph_transfers transfers;
};

/* Then `facts_size` bytes of the node's facts. */
struct event_node {
    struct launch_shape shape;
    uint64_t facts_size;
};

/* Then an event_node for each kernel node. Posted ahead of a replay, if a node has changed. */
struct event_graph {
    uint32_t context;
    uint32_t graph;
    struct graph_layout layout;
};

enum sync_scope { SYNC_NOTHING, SYNC_STREAM, SYNC_CONTEXT };

/* The launches in `scope` that the driver had by event `through` have ended. Unless `is_query`,
 * this is also a flush point: a call by whose return stock CUDA has printed its FIFO. */
struct event_sync {
    uint32_t context;
    uint16_t scope;
    bool to_disk;  /* The recorder answers only once the log file has the output. */
    bool is_query; /* Stock CUDA would not have emptied its FIFO here. */
    uint64_t stream;
    uint64_t through;
};

/* The counters that our device code keeps in device memory. */
struct event_counters {
    uint32_t context;
    uint16_t has_head;       /* `head` is valid, as it was read while the GPU was idle. */
    uint16_t lacks_filtered; /* `filtered` could not be read from a busy GPU. */
    uint64_t head;
    uint64_t filtered;      /* Calls that the device has filtered out since the ring was made. */
    uint64_t unbound_calls; /* New calls in modules that were not yet bound to the ring. */
};

/* The instruction at `pc` faulted on `address`; posted ahead of the event_error. Then the cubin of
 * `kernel` if that was grafted, since the shim may have compiled it. */
struct event_warp_error {
    uint32_t context;
    uint32_t sm;
    uint64_t pc, address;
    /* The kernel that begins nearest below `pc`, or 0; where it begins; and its code, as in
     * event_kernel_code. The instruction can also lie past that kernel's end. */
    uint64_t kernel, entry, code;
};

struct event_error {
    uint32_t context;
    int code;
    char error[EVENT_NAME_SIZE];
    char call[EVENT_NAME_SIZE];

    /* No driver call returned the error: the shim found the fault in the driver's
     * fault queue. `context` is 0 if unknown. */
    bool is_swallowed;
};

#endif
