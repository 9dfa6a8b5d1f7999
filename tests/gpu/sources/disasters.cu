// Faults, deaths, hangs and floods.
#include <assert.h>
#include <signal.h>
#include <unistd.h>

#include "say.cuh"

enum Fault { BAD_ADDRESS, TRAP, ASSERT };

static Fault fault_named(const char *name)
{
    return same(name, "address") ? BAD_ADDRESS : same(name, "trap") ? TRAP : ASSERT;
}

__device__ void commit(Fault fault)
{
    if (fault == BAD_ADDRESS)
        *(volatile int *)8 = 1;
    if (fault == TRAP)
        __trap();
    assert(fault != ASSERT);
}

__global__ void doomed(Fault fault)
{
    SAY(1, 0);
    SAY(1, 1);
    if (is_last_to_arrive())
        commit(fault);
}

__global__ void innocent()
{
    SAY(1, 0);
}

// fault KIND BLOCKS THREADS: every call has finished when the fault comes.
static void fault(char **arguments)
{
    cudaFuncAttributes attributes; // Loading a kernel later would wait for the fault.
    CHECK(cudaFuncGetAttributes(&attributes, innocent));
    doomed<<<number(arguments[1]), number(arguments[2])>>>(fault_named(arguments[0]));
    innocent<<<1, 1>>>();
    fprintf(stderr, "error %d\n", cudaDeviceSynchronize());
    abort();
}

__global__ void interrupted(Fault fault, volatile int *finished)
{
    unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
    for (int i = 0; i < 40; i++) {
        SAY(1, i);
        __threadfence_system();
        finished[thread] = i + 1;
        if (thread == 0 && i == 10)
            commit(fault);
    }
}

// The fault comes while others print. The file `finished` gets each thread's finished calls.
static void fault_midway(char **arguments)
{
    enum { BLOCKS = 32, THREADS = 64 };
    int *finished = mapped_integers(BLOCKS * THREADS);
    FILE *file = fopen("finished", "w");
    interrupted<<<BLOCKS, THREADS>>>(fault_named(arguments[0]), finished);
    fprintf(stderr, "error %d\n", cudaDeviceSynchronize());
    fwrite(finished, sizeof(int), BLOCKS * THREADS, file);
    fclose(file);
    abort();
}

__global__ void bounds(int limit)
{
    SAY(1, 0);
    assert(threadIdx.x < limit);
}

static void asserts(char **)
{
    bounds<<<1, 8>>>(5);
    fprintf(stderr, "error %d\n", cudaDeviceSynchronize());
}

static void refused(char **)
{
    innocent<<<1, 4096>>>();
    fprintf(stderr, "error %d\n", cudaGetLastError());
}

static void spin_until(const volatile int *flag)
{
    alarm(40);
    while (!*flag)
        continue;
    alarm(0);
}

__global__ void backlog(volatile int *ended)
{
    SAY(1, 0);
    if (is_last_to_arrive())
        *ended = 1;
}

// die HOW: the moment that the last of 500,000 calls returns, with no sync.
static void die(char **arguments)
{
    const char *how = arguments[0];
    int *ended = mapped_integers(1);
    backlog<<<2000, 250>>>(ended);
    CHECK(cudaGetLastError());
    spin_until(ended);
    if (same(how, "_exit"))
        _exit(0);
    if (same(how, "exec"))
        execlp("true", "true", (char *)NULL);
    if (same(how, "abort"))
        abort();
    raise(same(how, "segv") ? SIGSEGV : SIGKILL);
}

__global__ void steady(int launch, const int *never)
{
    for (int i = 0; i < 4; i++) {
        SAY(launch, i);
        wait_for(never, 1);
    }
}

// Goes on until it is killed, and reports each launch that has ended.
static void until_killed(char **)
{
    int *never = mapped_integers(1);
    alarm(40);
    for (int launch = 1;; launch++) {
        steady<<<2, 64>>>(launch, never);
        finish();
        fprintf(stderr, "ended %d\n", launch);
    }
}

__global__ void stuck(unsigned odd_block, int *flags)
{
    printf("entering\n");
    printf(blockIdx.x == odd_block ? "waiting for the lock\n" : "leaving\n");
    if (is_last_to_arrive())
        *(volatile int *)&flags[0] = 1;
    if (blockIdx.x == odd_block)
        wait_for(&flags[1], 30000);
}

// hang BLOCKS ODD_BLOCK
static void hang(char **arguments)
{
    int *flags = mapped_integers(2);
    stuck<<<number(arguments[0]), 1>>>(number(arguments[1]), flags);
    CHECK(cudaGetLastError());
    spin_until(flags);
    fprintf(stderr, "hanging\n");
    finish();
}

__global__ void count_up(int first)
{
    for (int i = first; i < first + 10; i++)
        printf("%d %d\n", blockIdx.x * blockDim.x + threadIdx.x, i);
}

// Ten launches of ten million lines, in the form that check_flood.c expects.
static void flood(char **)
{
    for (int i = 0; i < 10; i++) {
        count_up<<<4000, 250>>>(10 * i);
        finish();
        fprintf(stderr, "tenth done\n");
    }
}

int main(int, char **argv)
{
    return run_scenario(argv, {{"fault", fault},
                               {"fault-midway", fault_midway},
                               {"asserts", asserts},
                               {"refused", refused},
                               {"die", die},
                               {"until-killed", until_killed},
                               {"hang", hang},
                               {"flood", flood}});
}
