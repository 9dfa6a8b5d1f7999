/*
 * The notes of a log, their fields and the reasons for a loss. The writer, the reader and the JSON
 * output all take names and types from here; docs/log-format.md says what each means.
 */
#ifndef CUSCRIBE_LOG_SCHEMA_H
#define CUSCRIBE_LOG_SCHEMA_H

enum { LOG_FORMAT_VERSION = 1, MICROSECONDS_PER_SECOND = 1000000 };

/* A longer line of printed text is continued on the next log line, after ` + `. */
enum { LOG_TEXT_LIMIT = 1 << 20 };

/* A launch has up to this many `before` notes. */
enum { LOG_MOST_BEFORE = 8 };

/* Starts the `of` of a `before` note that is about a whole replay, and not the node of that id. */
#define LOG_REPLAY_PREFIX "replay:"

enum value_type { VALUE_UNKNOWN, VALUE_TEXT, VALUE_NUMBER, VALUE_TRIPLE, VALUE_LAUNCH };

/* X(key, name in the log, type of its value) */
#define LOG_KEYS(X)                                             \
    X(KEY_ID, "id", VALUE_LAUNCH)                               \
    X(KEY_ACCESS, "access", VALUE_TEXT)                         \
    X(KEY_ADDRESS, "address", VALUE_TEXT)                       \
    X(KEY_AGE, "age", VALUE_NUMBER)                             \
    X(KEY_BASE, "base", VALUE_TEXT)                             \
    X(KEY_AHEAD, "ahead", VALUE_NUMBER)                         \
    X(KEY_BLOCK, "block", VALUE_TRIPLE)                         \
    X(KEY_BLOCK_FILTER, "block", VALUE_TEXT)                    \
    X(KEY_BYTES, "bytes", VALUE_NUMBER)                         \
    X(KEY_CALL, "call", VALUE_TEXT)                             \
    X(KEY_CALLER, "caller", VALUE_NUMBER)                       \
    X(KEY_CALLS, "calls", VALUE_NUMBER)                         \
    X(KEY_CAPTURE, "capture", VALUE_NUMBER)                     \
    X(KEY_CAPTURE_RANGES, "capture_ranges", VALUE_TEXT)         \
    X(KEY_CODE, "code", VALUE_NUMBER)                           \
    X(KEY_COMMAND, "command", VALUE_TEXT)                       \
    X(KEY_CONTEXT, "context", VALUE_NUMBER)                     \
    X(KEY_CUT, "cut", VALUE_NUMBER)                             \
    X(KEY_DEVICE, "device", VALUE_NUMBER)                       \
    X(KEY_DRIVER, "driver", VALUE_TEXT)                         \
    X(KEY_ENGINE, "engine", VALUE_TEXT)                         \
    X(KEY_ERROR, "error", VALUE_TEXT)                           \
    X(KEY_EXACT, "exact", VALUE_NUMBER)                         \
    X(KEY_FAILED_LOADS, "failed_loads", VALUE_NUMBER)           \
    X(KEY_FAULT, "fault", VALUE_TEXT)                           \
    X(KEY_FIFO, "fifo", VALUE_NUMBER)                           \
    X(KEY_FIFO_LAUNCHES, "fifo_launches", VALUE_NUMBER)         \
    X(KEY_FIFO_LINES, "fifo_lines", VALUE_NUMBER)               \
    X(KEY_FILE, "file", VALUE_TEXT)                             \
    X(KEY_FILTERED, "filtered", VALUE_NUMBER)                   \
    X(KEY_FILTERED_MORE, "filtered_more", VALUE_NUMBER)         \
    X(KEY_FORMAT, "format", VALUE_NUMBER)                       \
    X(KEY_FRAME, "frame", VALUE_NUMBER)                         \
    X(KEY_FUNCTION, "function", VALUE_TEXT)                     \
    X(KEY_GPU, "gpu", VALUE_TEXT)                               \
    X(KEY_GRID, "grid", VALUE_TRIPLE)                           \
    X(KEY_HOST, "host", VALUE_TEXT)                             \
    X(KEY_HOW, "how", VALUE_TEXT)                               \
    X(KEY_INDEX, "index", VALUE_NUMBER)                         \
    X(KEY_KERNEL, "kernel", VALUE_TEXT)                         \
    X(KEY_LAUNCH_FILTER, "launch", VALUE_TEXT)                  \
    X(KEY_LAUNCHES, "launches", VALUE_NUMBER)                   \
    X(KEY_LIMIT, "limit", VALUE_TEXT)                           \
    X(KEY_LINE, "line", VALUE_NUMBER)                           \
    X(KEY_LINES, "lines", VALUE_NUMBER)                         \
    X(KEY_LISTED, "listed", VALUE_NUMBER)                       \
    X(KEY_LOST_CALLS, "lost_calls", VALUE_NUMBER)               \
    X(KEY_LOST_LINES, "lost_lines", VALUE_NUMBER)               \
    X(KEY_MEMORY, "memory", VALUE_TEXT)                         \
    X(KEY_MODIFIED, "modified", VALUE_NUMBER)                   \
    X(KEY_NAME, "name", VALUE_TEXT)                             \
    X(KEY_NO_INSTRUCTIONS, "no_instructions", VALUE_TEXT)       \
    X(KEY_NO_PAGES, "no_pages", VALUE_TEXT)                     \
    X(KEY_NODES, "nodes", VALUE_NUMBER)                         \
    X(KEY_OBJECT, "object", VALUE_TEXT)                         \
    X(KEY_OF, "of", VALUE_TEXT)                                 \
    X(KEY_MARK, "mark", VALUE_NUMBER)                           \
    X(KEY_OFFSET, "offset", VALUE_NUMBER)                       \
    X(KEY_OP, "op", VALUE_TEXT)                                 \
    X(KEY_OPAQUE, "opaque", VALUE_NUMBER)                       \
    X(KEY_OUTER_RUN, "outer_run", VALUE_TEXT)                   \
    X(KEY_ORIGIN, "origin", VALUE_TEXT)                         \
    X(KEY_OURS, "ours", VALUE_NUMBER)                           \
    X(KEY_PID, "pid", VALUE_NUMBER)                             \
    X(KEY_PRINTING_LAUNCHES, "printing_launches", VALUE_NUMBER) \
    X(KEY_PRINTS, "prints", VALUE_NUMBER)                       \
    X(KEY_QUEUED, "queued", VALUE_NUMBER)                       \
    X(KEY_RANGES, "ranges", VALUE_TEXT)                         \
    X(KEY_RANK, "rank", VALUE_NUMBER)                           \
    X(KEY_RANKS, "ranks", VALUE_NUMBER)                         \
    X(KEY_RELEASE, "release", VALUE_TEXT)                       \
    X(KEY_RUN, "run", VALUE_TEXT)                               \
    X(KEY_RUNNING, "running", VALUE_NUMBER)                     \
    X(KEY_SITE, "site", VALUE_TEXT)                             \
    X(KEY_SIZE, "size", VALUE_NUMBER)                           \
    X(KEY_SLOTS, "slots", VALUE_NUMBER)                         \
    X(KEY_SM, "sm", VALUE_NUMBER)                               \
    X(KEY_SOURCE, "source", VALUE_TEXT)                         \
    X(KEY_SPACE, "space", VALUE_TEXT)                           \
    X(KEY_START, "start", VALUE_TEXT)                           \
    X(KEY_STATE, "state", VALUE_TEXT)                           \
    X(KEY_STOCK_FIFO, "stock_fifo", VALUE_NUMBER)               \
    X(KEY_STOP_AT, "stop_at", VALUE_TEXT)                       \
    X(KEY_STREAM, "stream", VALUE_TEXT)                         \
    X(KEY_SWALLOWED, "swallowed", VALUE_NUMBER)                 \
    X(KEY_TARGETS, "targets", VALUE_TEXT)                       \
    X(KEY_TEXT, "text", VALUE_TEXT)                             \
    X(KEY_THREAD, "thread", VALUE_TRIPLE)                       \
    X(KEY_THREAD_FILTER, "thread", VALUE_TEXT)                  \
    X(KEY_TOOLKIT, "toolkit", VALUE_TEXT)                       \
    X(KEY_TRANSFERS, "transfers", VALUE_TEXT)                   \
    X(KEY_TYPE, "type", VALUE_TEXT)                             \
    X(KEY_UNLISTED, "unlisted", VALUE_NUMBER)                   \
    X(KEY_VALUE, "value", VALUE_TEXT)                           \
    X(KEY_VERSION, "version", VALUE_TEXT)                       \
    X(KEY_WHY, "why", VALUE_TEXT)                               \
    X(KEY_WINDOW, "window", VALUE_NUMBER)

/* What becomes of a note when --max-size drops its member. LIFE_OF_TEXT: it is dropped too.
 * LIFE_OF_LAUNCH: it is kept if its launch has not ended. LIFE_OF_LOG: it is kept. */
enum note_life { LIFE_OF_TEXT, LIFE_OF_LAUNCH, LIFE_OF_LOG };

#define LAUNCH_KEYS KEY_ID, KEY_NAME, KEY_GRID, KEY_BLOCK, KEY_DEVICE, KEY_STREAM
#define CALLER_KEYS KEY_FRAME, KEY_CAPTURE, KEY_RANGES, KEY_CAPTURE_RANGES

#define MEMORY_KEYS KEY_MEMORY, KEY_BASE, KEY_SIZE, KEY_STATE

/* X(note, name in the log, life, keys of its fields...). Lookups go down the list, so the commonest
 * notes come first. */
#define LOG_NOTES(X)                                                                               \
    X(NOTE_LAUNCH, "launch", LIFE_OF_LAUNCH, LAUNCH_KEYS, KEY_ENGINE, KEY_ORIGIN, KEY_MARK,        \
      CALLER_KEYS)                                                                                 \
    X(NOTE_END, "end", LIFE_OF_LAUNCH, KEY_ID, KEY_CALLS, KEY_SLOTS, KEY_WINDOW, KEY_STOCK_FIFO)   \
    X(NOTE_HEAD, "cuscribe", LIFE_OF_TEXT, KEY_FORMAT, KEY_VERSION, KEY_START, KEY_HOST, KEY_PID,  \
      KEY_RANK, KEY_RANKS, KEY_RUN, KEY_OUTER_RUN, KEY_ENGINE, KEY_COMMAND, KEY_KERNEL,            \
      KEY_BLOCK_FILTER, KEY_THREAD_FILTER, KEY_LAUNCH_FILTER, KEY_STOP_AT, KEY_EXACT)              \
    X(NOTE_DRIVER, "driver", LIFE_OF_LOG, KEY_VERSION, KEY_RELEASE)                                \
    X(NOTE_GPU, "gpu", LIFE_OF_LOG, KEY_DEVICE, KEY_NAME, KEY_SM, KEY_NO_PAGES,                    \
      KEY_NO_INSTRUCTIONS)                                                                         \
    X(NOTE_CONTEXT, "context", LIFE_OF_LOG, KEY_CONTEXT, KEY_DEVICE, KEY_FIFO)                     \
    X(NOTE_FORMAT, "format", LIFE_OF_LOG, KEY_ID, KEY_TEXT, KEY_FAULT)                             \
    X(NOTE_LOST, "lost", LIFE_OF_TEXT, KEY_ID, KEY_WHY, KEY_CALLS, KEY_LINES)                      \
    X(NOTE_CUT, "cut", LIFE_OF_TEXT, KEY_ID, KEY_CALLS)                                            \
    X(NOTE_UNECHOED, "unechoed", LIFE_OF_TEXT, KEY_BYTES)                                          \
    X(NOTE_STOPPED, "stopped", LIFE_OF_LOG, KEY_ID)                                                \
    X(NOTE_UNTRACKED, "untracked", LIFE_OF_LOG, KEY_NONE)                                          \
    X(NOTE_MARKERS, "markers", LIFE_OF_LOG, KEY_WHY)                                               \
    X(NOTE_ASSERT, "assert", LIFE_OF_LOG, KEY_ID, KEY_BLOCK, KEY_THREAD, KEY_FILE, KEY_LINE,       \
      KEY_FUNCTION, KEY_TEXT)                                                                      \
    X(NOTE_ERROR, "error", LIFE_OF_LOG, KEY_CODE, KEY_NAME, KEY_CALL, KEY_CONTEXT, KEY_SWALLOWED)  \
    X(NOTE_BAD_ADDRESS, "bad-address", LIFE_OF_LOG, KEY_ADDRESS, KEY_EXACT, KEY_ACCESS, KEY_SPACE) \
    X(NOTE_INSTRUCTION, "instruction", LIFE_OF_LOG, KEY_ID, KEY_NAME, KEY_FUNCTION, KEY_OFFSET,    \
      KEY_SITE, KEY_FAULT, KEY_OURS)                                                               \
    X(NOTE_SITE, "site", LIFE_OF_LOG, KEY_FILE, KEY_LINE, KEY_MODIFIED)                            \
    X(NOTE_INFLIGHT, "inflight", LIFE_OF_TEXT, LAUNCH_KEYS, KEY_WHY, KEY_PRINTS, KEY_NODES,        \
      KEY_RUNNING, KEY_OP, KEY_BYTES, KEY_MARK, KEY_TRANSFERS)                                     \
    X(NOTE_LEFT_OUT, "left-out", LIFE_OF_TEXT, KEY_WHY, KEY_LISTED, KEY_QUEUED, KEY_UNLISTED)      \
    X(NOTE_CORE, "core", LIFE_OF_LOG, KEY_WHY, KEY_BYTES)                                          \
    X(NOTE_DUMPED, "dumped", LIFE_OF_TEXT, LAUNCH_KEYS, KEY_MARK)                                  \
    X(NOTE_BEFORE, "before", LIFE_OF_TEXT, LAUNCH_KEYS, KEY_OF, KEY_AHEAD, KEY_NODES, KEY_OP,      \
      KEY_BYTES)                                                                                   \
    X(NOTE_RESUMED, "resumed", LIFE_OF_TEXT, KEY_NONE)                                             \
    X(NOTE_LAUNCH_FAILED, "launch-failed", LIFE_OF_LOG, LAUNCH_KEYS, KEY_CODE, KEY_ERROR,          \
      KEY_LIMIT)                                                                                   \
    X(NOTE_FRAME, "frame", LIFE_OF_TEXT, KEY_FRAME, KEY_CALLER, KEY_FUNCTION, KEY_FILE, KEY_LINE,  \
      KEY_SOURCE, KEY_OBJECT, KEY_ADDRESS, KEY_CUT)                                                \
    X(NOTE_CALLER, "caller", LIFE_OF_TEXT, KEY_ID, CALLER_KEYS)                                    \
    X(NOTE_BAD_STRING, "bad-string", LIFE_OF_LOG, KEY_ADDRESS, KEY_SITE)                           \
    X(NOTE_ARGUMENTS, "arguments", LIFE_OF_TEXT, KEY_ID, KEY_LISTED, KEY_OPAQUE)                   \
    X(NOTE_ARGUMENT, "argument", LIFE_OF_TEXT, KEY_ID, KEY_INDEX, KEY_NAME, KEY_TYPE, KEY_BYTES,   \
      KEY_VALUE, MEMORY_KEYS)                                                                      \
    X(NOTE_POINTER, "pointer", LIFE_OF_TEXT, KEY_ID, KEY_INDEX, KEY_OFFSET, KEY_VALUE,             \
      MEMORY_KEYS)                                                                                 \
    X(NOTE_MEMORY, "memory", LIFE_OF_LOG, KEY_VALUE, MEMORY_KEYS, KEY_AGE)                         \
    X(NOTE_LOAD_FAILED, "load-failed", LIFE_OF_LOG, KEY_CODE, KEY_ERROR, KEY_TARGETS, KEY_TOOLKIT, \
      KEY_GPU, KEY_DRIVER)                                                                         \
    X(NOTE_MISSED, "missed", LIFE_OF_LOG, KEY_WHY)                                                 \
    X(NOTE_FIFO_MODULE, "fifo-module", LIFE_OF_LOG, KEY_WHY)                                       \
    X(NOTE_CLOSE, "close", LIFE_OF_TEXT, KEY_HOW, KEY_CALLS, KEY_FILTERED, KEY_FILTERED_MORE,      \
      KEY_CUT, KEY_FIFO_LINES, KEY_LAUNCHES, KEY_PRINTING_LAUNCHES, KEY_FIFO_LAUNCHES,             \
      KEY_FAILED_LOADS, KEY_LINES, KEY_LOST_LINES, KEY_LOST_CALLS)

/* X(reason, the `why` of a `lost` note, what it means to a user). LOST_OTHER is never written. */
#define LOG_LOSS_REASONS(X)                                                          \
    X(LOST_RING_FULL, "ring-full", "the ring was full, with --on-full=drop")         \
    X(LOST_STALLED, "stalled", "the recorder had stopped draining the ring")         \
    X(LOST_TOO_LARGE, "too-large", "larger than the ring; raise --ring-size")        \
    X(LOST_HALF_WRITTEN, "half-written", "interrupted by a fault or a kill")         \
    X(LOST_OVERWRITTEN, "overwritten", "a kernel wrote over the ring")               \
    X(LOST_NO_RING, "no-ring", "the module ran before it was tied to a ring")        \
    X(LOST_NO_MEMORY, "no-memory", "the recorder ran out of memory")                 \
    X(LOST_DISK, "disk", "the log could not be written")                             \
    X(LOST_MAX_SIZE, "max-size", "the oldest output, dropped for --max-size")        \
    X(LOST_UNRECORDED, "unrecorded", "it went past the preload, or had no recorder") \
    X(LOST_OTHER, "other", "for a reason that this version does not know")

#define SCHEMA_ENUMERATOR(enumerator, ...) enumerator,

enum log_key { KEY_NONE, LOG_KEYS(SCHEMA_ENUMERATOR) KEY_COUNT };

/* NOTE_NONE is an output line, and NOTE_UNKNOWN a note of a later version. */
enum log_note { NOTE_NONE, NOTE_UNKNOWN, LOG_NOTES(SCHEMA_ENUMERATOR) NOTE_COUNT };

enum loss_reason { LOG_LOSS_REASONS(SCHEMA_ENUMERATOR) LOSS_REASON_COUNT };

#endif
