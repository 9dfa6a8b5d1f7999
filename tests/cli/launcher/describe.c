/* Prints the rank and the run id that this process's log would have. */
#include <stdio.h>

#include "environment/job.h"

int main(void)
{
    struct job job;
    job_describe(&job);
    printf("%d %s\n", job.rank, job.run_id);
    return 0;
}
