/* Every interval and time limit of the shim and the recorder, in nanoseconds. */
#ifndef CUSCRIBE_TIMING_H
#define CUSCRIBE_TIMING_H

#include "base/clock.h"

/* A limit of seconds. Tests shorten all of these alike, by the factor in CUSCRIBE_TEST_HASTE. */
uint64_t timing_seconds(unsigned seconds);

/* The shim and the GPU wait this long for a recorder whose heart has stopped beating. */
#define RECORDER_TIMEOUT timing_seconds(5)
#define RECORDER_START_TIMEOUT (20 * SECOND)

/* The heart beats on for this long while the recorder is held up, as by a slow disk. */
#define DISK_TIMEOUT timing_seconds(60)
#define HEARTBEAT_INTERVAL timing_seconds(1)

/* A kernel may wait for what the host does next, so no wait of ours for the GPU is endless. */
#define SYNC_OPTION_TIMEOUT timing_seconds(5)
#define EXIT_QUIET_TIMEOUT timing_seconds(3) /* With no output. */
#define EXIT_TIMEOUT timing_seconds(10)

/* For kernels that cannot print, which matter only if they are about to fault. */
#define EXIT_FAULT_TIMEOUT (250 * MILLISECOND)

/* The monitor asks for faults this often, and for end events up to that often. */
#define MONITOR_IDLE_INTERVAL (100 * MILLISECOND)
#define MONITOR_BUSY_INTERVAL MILLISECOND

/* The monitor leaves a fault to the application for this long, so that the log can name the call
 * that met it. Launch calls that are under way get as long to be posted. */
#define FAULT_REPORT_DELAY (50 * MILLISECOND)

/* For work in our own stream, which may share a hardware queue with the application's. Nothing is
 * lost when they run out. */
#define PROBE_TIMEOUT (500 * MILLISECOND)
#define OWN_STREAM_TIMEOUT (20 * MILLISECOND)

/* A call waits this long to learn whether its context outlives another thread's call. */
#define CONTEXT_END_TIMEOUT (500 * MILLISECOND)

/* A launch waits for another thread's: briefly if that has its grid id, and is blocked. */
#define LAUNCH_LOCK_TIMEOUT (50 * MILLISECOND)
#define BLOCKED_LAUNCH_LOCK_TIMEOUT (50 * MICROSECOND)

/* A thread that finds another posting an event tries again this often, and later gives way. */
#define POSTING_RETRY (MICROSECOND / 4)
#define POSTING_SPIN (20 * MICROSECOND)

/* A synchronising call waits no longer for output that lies behind an unfinished record. */
#define GAP_TIMEOUT timing_seconds(2)

/* A record's seal may reach the host after the proof that it was written. */
#define SEAL_DELAY (100 * MILLISECOND)

/* A record waits this long for news that could tell whose it is. */
#define ATTRIBUTION_TIMEOUT (100 * MILLISECOND)

/* An unfinished line is logged as it stands after this, and a wait is noted as a possible hang. */
#define NEWLINE_TIMEOUT SECOND
#define LONG_WAIT SECOND

/* An application that asks this often whether the GPU is done counts as waiting for it. */
#define POLLING_PAUSE (750 * MILLISECOND)

/* Between flush points, a trickle of echo is written this often, and of log text that often. */
#define ECHO_INTERVAL (100 * MILLISECOND)
#define MEMBER_INTERVAL (50 * MILLISECOND)

/* A reader waits this long for a running log to be brought up to date, or, if it cannot ask, for
 * the recorder to come round by itself. */
#define READER_TIMEOUT timing_seconds(3)
#define DISTANT_WRITER_DELAY (IDLE_POLL_INTERVAL + 2 * MEMBER_INTERVAL)

/* The GPU cannot wake the recorder, so it polls: without pause after output, then ever less. */
#define POLL_SPIN (200 * MICROSECOND)
#define IDLE_POLL_INTERVAL (100 * MILLISECOND)
#define CHORE_INTERVAL (30 * MILLISECOND)

/* An answer from a recorder that is awake comes sooner than a sleep could end. */
#define ANSWER_SPIN (100 * MICROSECOND)

/* After this long without load, the recorder's workers end and their memory is given back. */
#define WORKER_IDLE_LIMIT (5 * SECOND)

/* A reading verb shows its progress after this long. */
#define PROGRESS_DELAY timing_seconds(2)

/* After a fault under --core: the wait for the driver's dump to begin, and for it to grow. */
#define DUMP_START_TIMEOUT timing_seconds(10)
#define DUMP_GROWTH_TIMEOUT timing_seconds(120)

/* Before the abort, the wait for files whose locks another thread may hold. */
#define ABORT_FLUSH_TIMEOUT (3 * SECOND)

/* A kernel runs on for a moment after its process has been killed. */
#define AFTER_DEATH_QUIET (100 * MILLISECOND)
#define AFTER_DEATH_LIMIT SECOND

#endif
