#include "verdict.h"

#include <string.h>

/* A core dump that no hang accounts for is a fault even without an `error`: the driver aborts the
 * process after the dump, so no call returns that error. */
static enum failure failure_of(const struct process_counts *counts)
{
    if (counts->asserts || strcmp(counts->error, "CUDA_ERROR_ASSERT") == 0)
        return FAILURE_ASSERT;
    if (counts->error[0] || counts->core_dumps > counts->hangs)
        return FAILURE_FAULT;
    return counts->hangs ? FAILURE_HANG : FAILURE_NONE;
}

const char *failure_name(enum failure failure)
{
    static const char *const names[] = {
        [FAILURE_FAULT] = "fault", [FAILURE_ASSERT] = "assert", [FAILURE_HANG] = "hang"};
    return names[failure];
}

static struct why_empty because(const char *full, const char *brief)
{
    return (struct why_empty){full, brief ? brief : full};
}

static struct why_empty why_empty(const struct process_counts *counts, struct circumstances known)
{
    if (known.idle_rank)
        return because("no process of this rank created a CUDA context in our sight", NULL);
    if (counts->filtered)
        return because("the capture filters left out every call",
                       "--kernel, --launch, --block or --thread filtered out all of it");
    if (counts->filtered_more)
        return because("the capture filters may have left out every call",
                       "--block or --thread may have filtered out all of it");
    if (counts->failed_launches)
        return because("the driver refused a launch, so that kernel never ran",
                       "a kernel launch failed");
    /* Libraries try images that they expect to fail, so a failed load is named as the only cause
     * only if nothing was launched. */
    if (counts->failed_loads && !counts->launches)
        return because("the driver refused to load an image, so its kernels never ran",
                       "the driver refused to load the GPU code");
    if (failure_of(counts) && counts->fifo_launches)
        return because("the driver's FIFO gave none, but a fault or a hang can strand lines there",
                       "any lines are stranded in the driver's FIFO");
    if (failure_of(counts) == FAILURE_HANG && known.ending != ENDING_RUNNING)
        return because("the GPU hung before any printf", NULL);
    if (failure_of(counts) != FAILURE_HANG && failure_of(counts) != FAILURE_NONE)
        return because("a CUDA error came before any printf", NULL);
    if (known.ending == ENDING_RUNNING)
        return because("nothing has been printed yet", NULL);
    if (counts->unfinished)
        return because("the process ended before its kernels had printed; synchronise before exit",
                       "the process ended before its kernels had printed");
    if (!counts->launches)
        return because(known.no_context ? "the process never got a GPU context"
                                        : "no kernel was launched",
                       NULL);
    if (!counts->printing_launches)
        return because(counts->failed_loads
                           ? "the driver refused to load an image, and no kernel that was launched "
                             "has a printf in it"
                           : "none of the kernels that were launched has a printf in it",
                       "no kernel that can print was launched");
    if (known.kernel_filter)
        return because("no kernel that the --kernel capture filter lets through reached a printf",
                       NULL);
    return because("kernels that can print were launched, but no thread reached a printf",
                   "kernels that can print were launched, but printed nothing");
}

struct verdict verdict_of(const struct process_counts *counts, struct circumstances known)
{
    struct verdict verdict = {
        .ending = known.ending,
        .failure = failure_of(counts),
        .has[FINDING_DAMAGED] = known.damaged,
        .has[FINDING_PLAIN] = known.plain,
        .has[FINDING_EDITED] = known.edited && !known.damaged && !known.plain,
        .has[FINDING_WRITER_DIED] =
            known.ending == ENDING_UNFINISHED && !known.damaged && !known.excerpt,
        .has[FINDING_LOST] = counts->lost,
        .has[FINDING_CUT] = counts->cut,
        .has[FINDING_RUNNING] = known.ending == ENDING_RUNNING,
        .has[FINDING_INTERRUPTED] = counts->unfinished,
        .has[FINDING_FIFO] = counts->fifo_lines || counts->fifo_launches,
    };
    while (verdict.gravest < FINDING_NONE && !verdict.has[verdict.gravest])
        verdict.gravest++;
    if (!counts->lines && verdict.gravest > FINDING_LOST)
        verdict.why_empty = why_empty(counts, known);
    return verdict;
}
