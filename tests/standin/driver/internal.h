/* What the files of the stand-in driver share. Unless told otherwise, callers hold the lock. */
#ifndef CUSCRIBE_STANDIN_INTERNAL_H
#define CUSCRIBE_STANDIN_INTERNAL_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "buffers.h"
#include "standin.h"

#define TRY(call)                  \
    do {                           \
        CUresult result_ = (call); \
        if (result_)               \
            return result_;        \
    } while (0)

/* Opens a driver call: holds the lock until it returns, and fails outside the driver's life. */
#define ENTER()                                                             \
    __attribute__((cleanup(leave_driver))) CUresult life_ = enter_driver(); \
    TRY(life_)

/* The same for a call that needs a current context without a sticky error. */
#define ENTER_CONTEXT(context) \
    ENTER();                   \
    CUcontext context;         \
    TRY(current_context(&context))

/* The same for a call that works in a stream, which it resolves. */
#define ENTER_STREAM(stream)        \
    ENTER();                        \
    TRY(resolve_stream(&(stream))); \
    TRY(check_context((stream)->context))

/* Defines a call that only hands on to another. */
#define FORWARD(name, parameters, call) \
    CUresult name parameters            \
    {                                   \
        return call;                    \
    }

/* device.c */

enum { GRID_COUNTER_OFFSET = 0x7198 };

struct device {
    char opaque[GRID_COUNTER_OFFSET];
    uint64_t last_grid_id;
    char more_opaque[0x10000];
    uint64_t hidden_grid_id;
    _Atomic uint64_t last_child_id;
    CUcontext primary;
    CUdevice ordinal;
    unsigned sm;
    unsigned retains;
};

extern pthread_mutex_t driver_lock;

CUresult enter_driver(void);
void leave_driver(const CUresult *unused);
bool has_quirk(const char *name);
CUresult check_new_driver(void);
void *allocate(size_t size);
CUresult find_device(CUdevice ordinal, struct device **device);
uint64_t next_grid_id(struct device *device);

/* fifo.c, which needs no lock */

struct fifo {
    pthread_mutex_t lock;
    struct fifo_record *first;
    struct fifo_record *last;
    size_t used;
    size_t limit;
    bool is_allocated;
};

int fifo_push(struct fifo *fifo, bool is_assert, const char *format, const uint64_t *packed);
void fifo_flush(struct fifo *fifo);

/* context.c */

struct CUctx_st {
    CUcontext next;
    unsigned long long id; /* 0 once destroyed. */
    struct device *device;
    CUcontext home; /* Itself; for a green context, the primary one, which has what follows. */
    _Atomic CUresult error;
    struct fifo fifo;
    char opaque[0x1000];
};

CUresult check_context(CUcontext context);
CUresult current_context(CUcontext *context);

/* compile.c, which needs no lock */

CUresult image_to_cubin(const void *image, size_t size, unsigned sm, struct buffer *cubin);
CUresult read_image_file(const char *path, struct buffer *image);

/* stream.c */
void events_destroy(CUcontext context);

/* module.c */
void await_loads(void); /* Until no load waits for the GPU, under the quirk loads-wait. */

enum handle_kind { HANDLE_FUNCTION = 0x46554e43, HANDLE_KERNEL };

/* A function, or a variable. */
struct CUfunc_st {
    enum handle_kind kind;
    CUmodule module;
    char *name;
    char *memory;
    size_t size;
    kernel_body *body;
    char *words[32]; /* Words 6 and up, of which one has a function's address again. */
};

struct CUmod_st {
    CUmodule next;
    CUcontext context;
    CUlibrary library;
    struct CUfunc_st *symbols;
    size_t symbol_count;
    struct tap_state *state; /* NULL unless the cubin defines our function. */
    bool uses_fifo;
};

CUresult module_load(CUmodule *module, CUcontext context, const void *image);
CUfunction module_symbol(CUmodule module, const char *name);
CUresult check_late_refusal(CUfunction function);

/* For these two, a null context or library matches any. */
CUmodule module_find(CUcontext context, CUlibrary library);
void modules_unload(CUcontext context, CUlibrary library);

/* library.c */

/* Takes a CUfunction or a CUkernel. */
CUresult resolve_function(CUfunction handle, CUcontext context, CUfunction *function);

/* queue.c */

enum work_kind {
    WORK_NOTHING,
    WORK_KERNEL,
    WORK_FILL,
    WORK_COPY,
    WORK_WRITE,
    WORK_WAIT,
    WORK_CALL,
    WORK_FREE
};

/* Stands for what had been queued at some moment, in one stream or else in a whole context. */
struct CUevent_st {
    CUcontext context;
    CUstream stream;
    uint64_t sequence;
    bool is_legacy; /* As the stream was then: a destroyed one is used again. */
};

struct work {
    struct work *next;
    uint64_t sequence;
    enum work_kind kind;
    CUstream stream;
    bool is_dependent;
    bool has_started;
    bool has_ended;
    CUfunction function;
    unsigned grid[3];
    unsigned block[3];
    uint64_t grid_id;
    uint64_t argument; /* A kernel's, the value to write, or four bytes to fill with. */
    struct bind_request order;
    struct buffer_request request;
    void *to;
    const void *from;
    void *staging; /* Freed with the work. */
    size_t size;
    struct CUevent_st awaited;
    stream_callback *callback; /* This or the next is called with `to`. */
    host_function *host_function;
};

enum { STREAM_WORDS = 256, STREAM_OTHER_LINK = 30, STREAM_GRID_LINK = 201, STREAM_GRID_WORD = 6 };

struct CUstream_st {
    uint64_t **words; /* Its last grid id is at STREAM_GRID_WORD behind STREAM_GRID_LINK. */
    CUstream next;
    CUcontext context; /* NULL once destroyed. */
    struct work *first;
    struct work *last;
    pthread_cond_t has_work;
    pid_t owner; /* The thread, for a per-thread stream. */
    bool is_legacy;
    bool is_blocking;
    bool shares_queue;
    bool is_destroyed; /* It is used again once its work is done. */
    unsigned trailing_writes;
    CUgraph capture;
};

CUstream stream_new(CUcontext context, bool is_blocking);
CUresult resolve_stream(CUstream *stream);
void streams_destroy(CUcontext context);
void enqueue(CUstream stream, struct work work);
struct CUevent_st moment(CUcontext context, CUstream stream);
bool has_passed(struct CUevent_st event);

/* Lets go of the lock meanwhile, flushes the FIFO, and returns the context's sticky error. */
CUresult synchronize(struct CUevent_st event);

/* Called without the lock: waits until all that is ahead of the work in its stream has ended. */
void await_turn(const struct work *work);

static inline CUstream per_thread(CUstream stream)
{
    return stream ? stream : (CUstream)CU_STREAM_PER_THREAD;
}

/* memory.c */

/* Whether the address is of memory that has been freed or unmapped. */
bool has_vanished(const void *address);
bool is_readable(const char *start, size_t size); /* Takes `driver_lock` itself. */
void vanish(const void *address);

/* launch.c */

CUresult find_parameter(const char *kernel, size_t index, size_t *offset, size_t *size);
const void *find_argument(const struct kernel_node *launch, size_t index, size_t offset);
CUresult kernel_work(struct work *work, CUcontext context, const struct kernel_node *launch);

/* grid.c, called without the lock */

void grid_run(const struct work *work);
kernel_body *find_kernel_body(const char *name);

/* capture.c */

/* Queues the work, or adds it to the graph that the stream is capturing. */
void submit(CUstream stream, struct work work, const struct kernel_node *launch);

/* Fails, and spoils the capture, if one is under way that forbids a call which may wait. */
CUresult check_capture(CUstream stream);

/* graph.c */

struct CUgraphNode_st {
    CUgraph graph;
    int type;
    struct work work;
    struct kernel_node kernel;
    struct node_arguments {
        void *pointers[8];
        char bytes[256];
    } arguments;
    CUgraph child;
    CUgraphNode after[4];
    size_t after_count;
};

enum { MOST_NODES = 320 };

struct CUgraph_st {
    struct CUgraphNode_st nodes[MOST_NODES];
    size_t count;
};

CUgraphNode graph_add(CUgraph graph, const CUgraphNode *after, size_t count, struct work work,
                      const struct kernel_node *launch);

#endif
