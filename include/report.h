/* What a recorder tells `cuscribe run` about its process, and the closing line made from it. */
#ifndef CUSCRIBE_REPORT_H
#define CUSCRIBE_REPORT_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct report {
    uint64_t lines;             /* Output lines that reached the log. */
    uint64_t fifo_lines;        /* Those of them that came through the driver's FIFO. */
    uint64_t lost;              /* Calls or lines that did not reach the log. */
    uint64_t cut;               /* Calls whose text was cut at a limit. */
    uint64_t filtered;          /* Calls that --kernel, --block or --thread left out. */
    uint64_t unechoed_bytes;    /* In the log, but stdout would not take them. */
    uint64_t asserts;           /* Failed device asserts. */
    uint64_t launches;          /* All kernel launches. */
    uint64_t printing_launches; /* Launches of kernels that can print. */
    uint64_t fifo_launches;     /* Those of them that were left on the driver's FIFO. */
    uint64_t unfinished;        /* Those of them not known to have ended when the process did. */
    uint64_t failed_loads;
    uint64_t failed_launches;
    char error[64];      /* The first CUDA error's name, or empty. */
    char path[PATH_MAX]; /* The log, or empty if none could be created. */
};

/* Tells the `cuscribe run` above this process, if any, that `application` is being recorded.
 * Returns a descriptor for report_finish(), or -1 under bare preload. */
int report_begin(pid_t application);

/* Hands the totals to `cuscribe run`, or with none listening prints the closing line on stderr. */
void report_finish(int listener, const struct report *report, bool quiet);

#endif
