/* Whether a process's output is complete, and why there is none. The closing line, `check` and
 * `last` all ask here. */
#ifndef CUSCRIBE_VERDICT_VERDICT_H
#define CUSCRIBE_VERDICT_VERDICT_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

/* How far a spec of --print-arg or --watch has got. Over kernels and processes the highest counts.
 */
enum spec_outcome {
    SPEC_ABSENT,
    SPEC_NO_LAUNCH,
    SPEC_NO_KERNEL,
    SPEC_NO_ARGUMENT,
    SPEC_ONLY_BY_HAND, /* Only nodes of a graph that was built by hand have matched. */
    SPEC_NO_CHANGE,
    SPEC_USED,
    SPEC_FREED, /* A watch had lines, and ended before the process did. */
    SPEC_PARTLY_BY_HAND,
};

struct spec_report {
    enum spec_outcome outcome;
    char text[508]; /* What the closing line says of any outcome but SPEC_ABSENT and SPEC_USED. */
};

enum { MOST_SPECS = 16 };

/* What a recorder counted of its process. */
struct process_counts {
    uint64_t lines;             /* Output lines that reached the log. */
    uint64_t fifo_lines;        /* Of `lines`, those that came through the driver's FIFO. */
    uint64_t lost;              /* Calls or lines that did not reach the log. */
    uint64_t capped;            /* Of `lost`, the oldest lines, dropped for --max-size. */
    uint64_t cut;               /* Calls whose text was cut at a limit. */
    uint64_t filtered;          /* Calls that a capture filter left out. */
    uint64_t unechoed_bytes;    /* Bytes that are in the log, but that stdout did not take. */
    uint64_t asserts;           /* Failed device asserts. */
    uint64_t launches;          /* All kernel launches. */
    uint64_t printing_launches; /* Launches of kernels that can print. */
    uint64_t fifo_launches;     /* Of `printing_launches`, those left on the driver's FIFO. */
    uint64_t unfinished;        /* Of `printing_launches`, those never known to have ended. */
    uint64_t failed_loads;
    uint64_t failed_launches;
    uint64_t hangs; /* Processes that ended, or still are, in a wait that made no progress. */
    uint64_t core_dumps;
    bool has_missed_output; /* The shim could not pass some on, and cannot say how much. */
    bool is_stopped;        /* A line matched --stop-at. */
    bool filtered_more;  /* `filtered` may be too low: the device's last count was out of reach. */
    char error[64];      /* The first CUDA error's name, or empty. */
    char path[PATH_MAX]; /* The log, or empty if none could be created. */
    struct spec_report specs[MOST_SPECS];
};

enum ending {
    ENDING_EXITED,
    ENDING_DIED, /* The process was killed, or skipped its exit handlers. */
    ENDING_RUNNING,
    ENDING_UNFINISHED, /* The log has no `close` note, and no writer any more. */
    ENDING_UNKNOWN,    /* The input is text with neither notes nor times. */
};

/* What a process_counts cannot tell. A zeroed struct is a sound log of a process that exited. */
struct circumstances {
    enum ending ending;
    bool damaged, edited;
    bool excerpt; /* The log lacks its start, so a missing end says nothing about its writer. */
    bool plain;   /* It is plain text, and no log. */
    bool no_context, kernel_filter;
    bool idle_rank; /* `run` wrote the log. With no loss, that is for a rank that used no CUDA. */
};

/* What can make output incomplete or doubtful, in order from the gravest. */
enum finding {
    FINDING_DAMAGED,
    FINDING_PLAIN,
    FINDING_EDITED,
    FINDING_WRITER_DIED,
    FINDING_LOST,
    FINDING_CUT,
    FINDING_RUNNING,
    FINDING_INTERRUPTED,
    FINDING_FIFO,
    FINDING_UNCERTAIN, /* Only for one launch: the log lacks lines, which may be that launch's. */
    FINDING_NONE,
};

/* What went wrong on the GPU. A failure is reported first, since it matters more than
 * any output. */
enum failure { FAILURE_NONE, FAILURE_FAULT, FAILURE_ASSERT, FAILURE_HANG };

struct verdict {
    enum ending ending;
    enum failure failure;
    bool has[FINDING_NONE + 1];
    enum finding gravest;

    /* Why there is no output. Both texts are NULL if there is output, or if output may have been
     * lost. */
    struct why_empty {
        const char *full, *brief;
    } why_empty;
};

struct verdict verdict_of(const struct process_counts *counts, struct circumstances circumstances);

/* `fault`, `assert` or `hang`, or NULL for none. */
const char *failure_name(enum failure failure);

#endif
