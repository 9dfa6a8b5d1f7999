#include "dumped_launch.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ledger/graph.h"
#include "ledger/suspects.h"
#include "output/launch_notes.h"
#include "symbols/core_dump.h"

/* The grid that a dump blames. Without `stop.has_block`, only its kernel is known. */
struct blamed_grid {
    struct core_stop stop;
    bool is_found, is_disputed;
};

/* A hang's dump blames a grid only if all its warps are of that one. */
static void add_hung_warp(void *context, const struct core_stop *stop)
{
    struct blamed_grid *grid = context;
    if (!grid->is_found)
        *grid = (struct blamed_grid){*stop, .is_found = true};
    grid->is_disputed |= !stop->has_block || stop->grid_id != grid->stop.grid_id ||
                         stop->kernel != grid->stop.kernel;
}

/* False only if the launch is proved to have another grid id. Ids that other threads took during an
 * instantiation widen the graph's slack, so its bounds hold then too. */
static bool may_have_id(const struct context *context, const struct launch *launch, uint64_t id)
{
    const struct submission *submission = launch->submission;
    if (!id || (int64_t)id < 0 || context->grids.is_untracked || context->grids.distrusts_count)
        return true;
    if (submission->nodes)
        return nodes_may_give_id(submission->nodes, &launch->shape, id);
    return !submission->id_range.grid_id || submission->id_range.grid_id == id;
}

static bool fits(const struct launch *launch, const struct core_stop *stop)
{
    if (launch->shape.is_disabled || launch->submission->operation != OPERATION_KERNEL)
        return false;
    if (launch->kernel && strcmp(launch->kernel->symbol, stop->kernel) != 0)
        return false;
    return !stop->has_block || !launch->shape.grid[0] ||
           (memcmp(launch->shape.grid, stop->grid_size, sizeof stop->grid_size) == 0 &&
            memcmp(launch->shape.block, stop->block_size, sizeof stop->block_size) == 0);
}

/* Returns false if the context may have candidates that the ledger does not know. */
static bool add_candidates(struct author *found, const struct ledger *ledger,
                           const struct context *context, const struct core_stop *stop)
{
    struct suspect_set suspects = {0};
    suspects_list(ledger, context, &suspects);
    bool is_whole = !suspects.forgotten && !suspects.submissions.failed;
    VECTOR_EACH (each, &suspects.submissions) {
        if ((*each)->state == SUBMISSION_QUEUED)
            continue;
        is_whole &= !(*each)->nodes || !(*each)->nodes->layout.is_opaque;
        for (size_t i = 0; i < submission_size(*each); i++) {
            struct launch launch = submission_peek(*each, i);
            if (fits(&launch, stop) && may_have_id(context, &launch, stop->grid_id))
                author_add(found, *each, i);
        }
    }
    vector_free(&suspects.submissions);
    return is_whole;
}

/* The only warps in a hang's dump can be those of another stream, which was making progress. */
static bool is_stalled(const struct ledger *ledger, const struct submission *submission)
{
    const struct context *context = ledger_context(ledger, submission->context);
    const struct stream *stream = table_get(&context->streams, submission->stream);
    return stream && stream->is_stalled;
}

static void note_sole_candidate(struct pipeline *pipeline, const struct core_stop *stop,
                                bool is_of_hang)
{
    struct author found = {0};
    bool is_whole = true;
    struct context *context;
    LIST_FOREACH (context, &pipeline->ledger.contexts, link) {
        struct submission_list ended = SUBMISSION_LIST(ended);
        ledger_pass_checkpoints(context, &ended);
        pipeline_retire(pipeline, context, &ended);
        is_whole &= add_candidates(&found, &pipeline->ledger, context, stop);
    }
    if (!is_whole || found.count != 1 || !found.kernel ||
        (is_of_hang && !is_stalled(&pipeline->ledger, found.submission)))
        return;
    struct launch launch = submission_peek(found.submission, found.index);
    note_about(&pipeline->output, &launch, NOTE_DUMPED,
               FIELDS(field_nonzero(KEY_MARK, found.submission->mark)));
    note_before(&pipeline->output, &pipeline->ledger, found.submission, found.index);
}

/* A bad store can be reported when its warp has left, and then be laid on the next launch of the
 * same kernel. A wild read holds its warp up, and an assert or a trap stops it. */
static bool has_own_grid_id(const struct pipeline *pipeline, const struct core_fault *fault)
{
    const struct fault_memory *queue = pipeline->first_fault.queue;
    struct fault_entry entry;
    return !fault->exception || fault->exception == CORE_EXCEPTION_ASSERT ||
           (queue && fault_memory_first(queue, &entry) && entry.access == FAULT_READ);
}

static void read_dump(struct pipeline *pipeline, struct span bytes, bool is_of_hang)
{
    const char *problem;
    struct core_dump *dump = core_dump_open(bytes, &problem);
    struct blamed_grid grid = {0};
    struct core_fault fault = {0};
    if (dump && is_of_hang)
        core_dump_stops(dump, add_hung_warp, &grid);
    else if (dump && core_dump_fault(dump, &fault))
        grid.stop = fault.stop;
    if (!is_of_hang && !has_own_grid_id(pipeline, &fault))
        grid.stop.grid_id = 0;
    if (grid.stop.kernel && !grid.is_disputed)
        note_sole_candidate(pipeline, &grid.stop, is_of_hang);
    core_dump_close(dump);
}

void note_dumped_launch(struct pipeline *pipeline, const char *path, bool is_of_hang)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (file < 0)
        return;
    size_t size = fstat(file, &status) == 0 ? (size_t)status.st_size : 0;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (bytes == MAP_FAILED)
        return;
    read_dump(pipeline, (struct span){bytes, size}, is_of_hang);
    munmap(bytes, size);
}
