/* What the shim tells the recorder. Events are numbered from 1 in the order of posting. */
#ifndef CUSCRIBE_EVENTS_H
#define CUSCRIBE_EVENTS_H

#include <stdbool.h>
#include <stdint.h>

#include "facts.h"

/* Each has the struct of the same name, and after it whatever its comment says. */
enum event_type {
    EVENT_CONTEXT,
    EVENT_CONTEXT_GONE,
    EVENT_RING,
    EVENT_KERNEL,
    EVENT_CODE,
    EVENT_KERNEL_CODE,
    EVENT_MODULE,
    EVENT_MODULE_GONE,
    EVENT_FIFO_MODULE, /* Only text: why. */
    EVENT_LOAD_FAILED,
    EVENT_LAUNCH,
    EVENT_LAUNCHED,
    EVENT_FRAME,
    EVENT_CHECKPOINTS,
    EVENT_STREAM_GONE,
    EVENT_GRAPH,
    EVENT_GRAPH_GONE,
    EVENT_SYNC,
    EVENT_COUNTERS,
    EVENT_ERROR,
    EVENT_FIFO_TEXT,   /* Only text: what libcuda printed to stdout. */
    EVENT_ASSERT_TEXT, /* Only text: what libcuda printed to stderr. */
    EVENT_EXIT,        /* Nothing. */
    EVENT_TYPES,
};

/* A long event travels in several frames. A gap in the numbers means that events were dropped. */
struct packet {
    uint64_t number;
    uint32_t size;
    uint16_t type;
    bool is_first;
    bool is_last;
};

enum { PACKET_LIMIT = 1 << 20, EVENT_NAME_SIZE = 64 };

/* Posted again whenever a FIFO size changes. */
struct event_context {
    uint32_t context;
    uint32_t device;
    uint32_t sm;
    uint64_t fifo;
    uint64_t stock_fifo; /* What it would be without us. */
    char gpu[256];
};

/* For a context, a module, a stream or a graph. */
struct event_gone {
    uint32_t context;
    uint64_t id;
};

/* A second one for the context, ahead of its first module, gives only a smaller size. */
struct event_ring {
    uint32_t context;
    int memory_id;
    uint64_t size;
    uint64_t salt;
    uint64_t clock_offset; /* The GPU's clock less ours. */
};

/* Then the symbol. */
struct event_kernel {
    uint64_t kernel; /* A hash of the symbol. */
};

/* Where a module's code is, with the facts of its `struct code`. Then the path of the file that
 * holds it; or, if `file_offset` is 0, the code itself. */
struct event_code {
    uint64_t id;
    uint64_t file_offset;
    uint64_t head_hash; /* Of up to CODE_HEAD bytes, to tell if the file has been replaced. */
    uint64_t kind, flags, size, unpacked_size, offset;
};

enum { CODE_HEAD = 1024 };

/* A kernel has been taken from that code. The first two ids stand for code with no event. */
enum { CODE_UNKNOWN, CODE_CANNOT_ASSERT, FIRST_CODE_ID };

struct event_kernel_code {
    uint64_t kernel;
    uint64_t code;
};

struct module_function {
    uint64_t kernel;  /* 0 for a device function. */
    uint64_t address; /* 0 until the device sends it; see MARKER_OF_FUNCTION. */
    uint64_t size;
    uint64_t symbol;
};

/* Then the functions, and the original cubin if it has a line table. */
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
    PRINTS_MAYBE, /* To the FIFO if at all: we never saw its code. */
};

struct launch_shape {
    uint64_t kernel;
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t position; /* In a graph: how many of its grid ids surely come before this one's. */
    uint16_t printing;
    uint16_t is_disabled;
};

/* Streams go by their handle, except these. Each thread's own stream has its own odd number. */
enum { STREAM_LEGACY = 1 };

/* After an EVENT_STREAM_GONE the stream goes by this, as its handle may be given to another. */
static inline uint64_t destroyed_stream_key(uint64_t gone_event)
{
    return UINT64_C(1) << 63 | gone_event;
}

/* A checkpoint is a write that the shim queues directly ahead of a launch: of `ticket`, to word
 * `ticket % CHECKPOINT_SLOTS` of the context's checkpoint memory. Once it is written, the launches
 * that the stream had by event `through` have ended. Until then, this launch has not started. */
struct checkpoint {
    uint64_t number; /* 0 if the launch has none. */
    uint64_t through;
    bool is_exact; /* No other thread was launching, so all later launches are behind it too. */
};

enum { CHECKPOINT_SLOTS = 8192, LAUNCHES_PER_CHECKPOINT = 32 };

/* A copy or a memset is posted like a launch, if it can fault; see shim/hooks/copies.c. */
enum operation { OPERATION_KERNEL, OPERATION_COPY, OPERATION_MEMSET };

/* Then the launch's facts. A launch that can print is posted before the
 * driver is called, since lines can arrive before it returns. Most others are posted afterwards. */
struct event_launch {
    uint32_t context;
    uint32_t graph; /* 0 for a plain launch. */
    uint64_t stream;
    uint64_t time;      /* 0 if it cannot print. */
    uint64_t ids_after; /* The driver's count of grid ids before the call, unless `has_marker`. */
    bool is_accepted;   /* The driver has it already, and no event_launched follows. */
    bool has_marker;
    bool raced;        /* Another thread was launching too, so the marker proves nothing. */
    bool is_dependent; /* It may start before the launch ahead of it ends. */
    uint32_t mark;     /* From the Python package, or 0. */
    enum operation operation;
    uint64_t bytes; /* Of a copy or a memset; 0 if unknown. */
    struct checkpoint checkpoint;
    struct launch_shape shape; /* Zeroed for a replay. */
};

/* Then, if the driver refused the launch, the error's name, a NUL and the limit that it broke. A
 * broken context runs none either, but that is no news. */
struct event_launched {
    uint32_t context;
    int code;
    uint64_t stream;
    uint64_t launch;      /* The number of its event_launch, which is also its marker's ticket. */
    uint64_t ids_through; /* The driver's count of grid ids after the call. */
    uint64_t grid_id;     /* 0 unless the driver's record of the stream told it. */
    bool lacks_marker;
    bool refutes_count; /* The count stood still. */
};

/* A gap stands for frames that are missing from a stack. */
enum frame_kind { FRAME_NATIVE, FRAME_PYTHON, FRAME_GAP };

/* A graph may be instantiated long after its capture, so the stacks of captures age apart. */
enum frame_tree { TREE_OF_LAUNCHES, TREE_OF_CAPTURES, FRAME_TREES };

/* One frame of a host stack, posted after its caller. Then the path of its program or library; or,
 * for Python, its file and its function. Each ends with a NUL. */
struct event_frame {
    uint64_t id;
    uint64_t caller;  /* 0 for the outermost. */
    uint64_t place;   /* The call's address in that file, or its line. */
    uint64_t version; /* Of that file; see symbols/code_version.h. */
    /* Rises when the shim forgets which frames of the tree it has posted, and posts each anew. */
    uint32_t generation;
    uint16_t tree;
    uint16_t kind;
};

/* The shared memory to which the GPU writes checkpoints. A slot is used again only once it has
 * been written. */
struct event_checkpoints {
    uint32_t context;
    int memory_id;
    int fault_queue_id; /* Shared memory that starts with a struct fault_cursors, or -1. */
};

/* Indexes into the driver's queue of page faults; see shim/cuda/fault_queue.h. The driver moves
 * `put_behind` once an entry is whole. */
struct fault_cursors {
    uint32_t get_ahead, get_behind, put_ahead, put_behind;
};

static inline bool has_queued_faults(const struct fault_cursors *cursors)
{
    return cursors && __atomic_load_n(&cursors->put_behind, __ATOMIC_ACQUIRE) !=
                          __atomic_load_n(&cursors->get_behind, __ATOMIC_RELAXED);
}

struct graph_layout {
    uint64_t ids_after; /* Its grid ids are the `id_count` above this one. */
    uint64_t id_count;
    uint32_t slack;        /* Ids that the positions do not account for. */
    uint32_t version;      /* Changes when a node gets another kernel. */
    uint32_t is_unordered; /* Only the nodes of one kernel are sure to be in order of id. */
    uint32_t is_opaque;    /* It runs kernels that are not among the shapes, or runs unseen. */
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

/* A flush point. The launches in its scope that the driver had by event `through` have ended. */
struct event_sync {
    uint32_t context;
    uint16_t scope;
    bool to_disk;  /* Answered only once the log file has the output. */
    bool is_query; /* Stock CUDA would not have emptied its FIFO here. */
    uint64_t stream;
    uint64_t through;
};

/* Counts that live in device memory. */
struct event_counters {
    uint32_t context;
    uint16_t has_head;       /* Only when the GPU was idle. */
    uint16_t lacks_filtered; /* The GPU was too busy to tell. */
    uint64_t head;
    uint64_t filtered;      /* Ever. */
    uint64_t unbound_calls; /* Since the last tally. */
};

struct event_error {
    uint32_t context;
    int code;
    char error[EVENT_NAME_SIZE];
    char call[EVENT_NAME_SIZE];

    /* No call returned it: the driver's fault queue gave the page. `context` is 0 if unknown. */
    bool is_swallowed;
    uint64_t address;
};

#endif
