/* Every interval and time limit of the shim and the recorder, in nanoseconds. */
#ifndef CUSCRIBE_TIMING_H
#define CUSCRIBE_TIMING_H

#include "base/clock.h"

/* A limit of whole seconds, in nanoseconds. The test build shortens all limits that go through
 * here. */
uint64_t timing_seconds(unsigned seconds);

/* The shim and the GPU give a recorder up once its heartbeat has stood still
 * for RECORDER_TIMEOUT. */
#define RECORDER_TIMEOUT timing_seconds(5)
#define RECORDER_START_TIMEOUT (20 * SECOND)

/* The heartbeat goes on for DISK_TIMEOUT while the recorder's main thread is held up, as by a slow
 * disk. */
#define DISK_TIMEOUT timing_seconds(60)
#define HEARTBEAT_INTERVAL timing_seconds(1)

/* The waits for the GPU that we add, under --sync and at exit. Each is bounded, because a kernel
 * may be waiting for what the host does next. EXIT_QUIET_TIMEOUT applies while no
 * output arrives. */
#define SYNC_OPTION_TIMEOUT timing_seconds(5)
#define EXIT_QUIET_TIMEOUT timing_seconds(3)
#define EXIT_TIMEOUT timing_seconds(10)

/* The wait at exit for kernels that cannot print, which matter only if they are about to fault. */
#define EXIT_FAULT_TIMEOUT (250 * MILLISECOND)

/* Exit waits this long for threads that compile or load code, since the driver can crash if it
 * shuts down beside them. Such a call that begins during exit is held as long. */
#define EXIT_SETUP_TIMEOUT timing_seconds(3)

/* The monitor thread asks for faults every MONITOR_IDLE_INTERVAL. It polls pending end events at
 * most every MONITOR_BUSY_INTERVAL. */
#define MONITOR_IDLE_INTERVAL (100 * MILLISECOND)
#define MONITOR_BUSY_INTERVAL MILLISECOND

/* The monitor reports a fault only after FAULT_REPORT_DELAY, so that the application can meet it
 * first and the log can name that call. Launch calls that are under way get as long to post their
 * events. */
#define FAULT_REPORT_DELAY (50 * MILLISECOND)

/* Waits for work in our own stream, which may be stuck in a hardware queue behind the
 * application's. Nothing is lost if one of these waits times out. */
#define PROBE_TIMEOUT (500 * MILLISECOND)
#define OWN_STREAM_TIMEOUT (20 * MILLISECOND)

/* A call waits this long to learn whether its context outlives another thread's call. */
#define CONTEXT_END_TIMEOUT (500 * MILLISECOND)

/* How long a launch waits for another thread's launch lock. The shorter limit applies once the
 * holder's launch has taken its grid id, which shows that the holder is blocked in the driver. */
#define LAUNCH_LOCK_TIMEOUT (50 * MILLISECOND)
#define BLOCKED_LAUNCH_LOCK_TIMEOUT (50 * MICROSECOND)

/* A thread that finds another posting an event retries every POSTING_RETRY. After POSTING_SPIN it
 * sleeps for as long as it has waited, up to POSTING_SLEEP. */
#define POSTING_RETRY (MICROSECOND / 4)
#define POSTING_SPIN (20 * MICROSECOND)
#define POSTING_SLEEP MILLISECOND

/* The longest that a synchronising call waits for output that lies behind an unfinished record. */
#define GAP_TIMEOUT timing_seconds(2)

/* A record's seal may reach the host later than the proof that its launch has ended. So the record
 * is given up only SEAL_DELAY after that proof. */
#define SEAL_DELAY (100 * MILLISECOND)

/* The longest that a record stays in the ring for an event that could tell which launch it belongs
 * to. */
#define ATTRIBUTION_TIMEOUT (100 * MILLISECOND)

/* A line with no newline yet is logged as it stands after NEWLINE_TIMEOUT. */
#define NEWLINE_TIMEOUT SECOND

/* A wait for the GPU that makes no progress for LONG_WAIT is noted as a possible hang. */
#define LONG_WAIT SECOND

/* A thread that polls the GPU with gaps shorter than POLLING_PAUSE counts as waiting for it. */
#define POLLING_PAUSE (750 * MILLISECOND)

/* Between flush points, sparse output is echoed every ECHO_INTERVAL and logged every
 * MEMBER_INTERVAL. */
#define ECHO_INTERVAL (100 * MILLISECOND)
#define MEMBER_INTERVAL (50 * MILLISECOND)

/* A reader waits up to READER_TIMEOUT for a running log to be brought up to date. If it cannot
 * reach the recorder, it waits DISTANT_WRITER_DELAY, in which the recorder writes of its own
 * accord. */
#define READER_TIMEOUT timing_seconds(3)
#define DISTANT_WRITER_DELAY (IDLE_POLL_INTERVAL + 2 * MEMBER_INTERVAL)

/* The GPU cannot wake the recorder, so the recorder polls: without pause for POLL_SPIN after
 * output, and then ever less often, down to IDLE_POLL_INTERVAL. Its housekeeping runs every
 * CHORE_INTERVAL. */
#define POLL_SPIN (200 * MICROSECOND)
#define IDLE_POLL_INTERVAL (100 * MILLISECOND)
#define CHORE_INTERVAL (30 * MILLISECOND)

/* The shim spins this long for an answer before it sleeps: a recorder that is awake answers sooner
 * than a sleep could end. */
#define ANSWER_SPIN (100 * MICROSECOND)

/* After this long without load, the recorder's workers end and their memory is given back. */
#define WORKER_IDLE_LIMIT (5 * SECOND)

/* A reading verb shows its progress after this long. */
#define PROGRESS_DELAY timing_seconds(2)

/* The longest that `run` delays its end to find out what went wrong on the GPU. */
#define VERDICT_TIMEOUT timing_seconds(10)

/* After a fault under --core, how long to wait for the driver's dump to appear, and for it
 * to grow. */
#define DUMP_START_TIMEOUT timing_seconds(10)
#define DUMP_GROWTH_TIMEOUT timing_seconds(120)

/* Before the abort under --core, how long to try to flush files whose locks another thread may
 * hold. */
#define ABORT_FLUSH_TIMEOUT (3 * SECOND)

/* A kernel runs on for a moment after its process is killed. So the recorder ends only once the
 * rings have been quiet for AFTER_DEATH_QUIET, or for AFTER_DEATH_LIMIT while the process still
 * exists. */
#define AFTER_DEATH_QUIET (100 * MILLISECOND)
#define AFTER_DEATH_LIMIT SECOND

#endif
