/* The part of `cuscribe doctor` that touches the driver. It runs in a process of its own, because a
 * sick driver hangs or crashes its caller. */
#ifndef CUSCRIBE_DOCTOR_PROBE_H
#define CUSCRIBE_DOCTOR_PROBE_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

/* A hidden verb that only `doctor` runs. `cuscribe PROBE_VERB PROBE_DESCRIBE` fills in a struct
 * driver_info in the file that is its stdin. `cuscribe PROBE_VERB N` is a CUDA program that prints
 * on GPU N. */
#define PROBE_VERB "--probe"
#define PROBE_DESCRIBE "describe"

#define PROBE_KERNEL "cuscribe_self_test"
#define PROBE_FORMAT "block %d thread %d"

/* The self-test prints more lines than the driver's default FIFO holds, so it passes only if the
 * FIFO is not used. */
enum { PROBE_BLOCKS = 400, PROBE_THREADS = 256, PROBE_LINES = PROBE_BLOCKS * PROBE_THREADS };

enum { PROBE_MOST_GPUS = 64, PROBE_TEXT_SIZE = 512 };

struct gpu_info {
    char name[256];
    int major, minor, multiprocessors;
    bool has_watchdog;
    size_t memory, fifo;
    char error[PROBE_TEXT_SIZE]; /* Why no context could be made on this GPU, or empty. */
};

/* The probe fills this in step by step, in shared memory, so that `doctor` keeps what was learnt
 * before a hang. */
struct driver_info {
    char driver_path[PATH_MAX]; /* Empty if the driver did not load. */
    int driver_version;         /* 13000 for CUDA 13.0. */
    int init_result;
    char
        error[PROBE_TEXT_SIZE]; /* Why dlopen(), cuInit() or cuDeviceGetCount() failed, or empty. */
    int gpu_count;
    struct gpu_info gpus[PROBE_MOST_GPUS];
};

/* `task` is PROBE_DESCRIBE or a GPU's ordinal. Returns the exit status. */
int probe_main(const char *task);

#endif
