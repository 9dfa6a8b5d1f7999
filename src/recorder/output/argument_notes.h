/* The notes on the arguments of the launches involved in a failure or a hang, and on the memory
 * that an argument or a fault's address points to. */
#ifndef CUSCRIBE_RECORDER_OUTPUT_ARGUMENT_NOTES_H
#define CUSCRIBE_RECORDER_OUTPUT_ARGUMENT_NOTES_H

#include "base/vector.h"
#include "output.h"
#include "symbols/signature.h"

struct host_mapping {
    uint64_t start, stop;
};

/* Writes the arguments for one list of launches. Once the list has had its share of the log, later
 * launches get none. */
struct argument_writer {
    struct output *output;
    const struct ledger *ledger;
    size_t room;                      /* In bytes of notes. */
    bool may_read_maps;               /* The application lives, and `host` has not been read yet. */
    VECTOR(struct host_mapping) host; /* The application's ordinary memory, in rising order. */
    struct table signatures;          /* By kernel and layout. */
    bool has_doubtful_transfers;      /* Of the replay that is being noted. */
    struct buffer id, value;
};

/* `why` is that of the list's `inflight` notes. */
struct argument_writer argument_writer_open(struct output *output, const struct ledger *ledger,
                                            const char *why);
void argument_writer_close(struct argument_writer *writer);

/* Why a replay's copies and memsets may have faulted: "freed" or "unchecked". NULL if all their
 * memory was live, or the submission is no replay. */
const char *doubt_of_transfers(const struct ledger *ledger, const struct submission *submission);

/* Call after the submission's `inflight` note. A replay gets notes for each enabled node. */
void note_arguments(struct argument_writer *writer, struct submission *submission);

/* For launch `index` of the submission, after its `launch-failed` or `before` note. */
void note_arguments_of_one(struct output *output, const struct ledger *ledger,
                           struct submission *submission, size_t index);

/* Writes the `memory` note for a fault that lies within `size` bytes at `address`. */
void note_fault_memory(struct output *output, const struct ledger *ledger, uint64_t address,
                       uint64_t size);

/* Reads the names and types of the kernel's parameters into `signature`, which is empty before, and
 * stays so if they are unknown or do not fit `layout`. */
void read_kernel_signature(struct output *output, const struct ledger *ledger,
                           struct kernel *kernel, const struct layout *layout,
                           struct signature *signature);

#endif
