// How threads print, and how the process around them behaves.
#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "say.cuh"

__global__ void talk(int launch, int lines)
{
    for (int i = 0; i < lines; i++)
        SAY(launch, i);
}

static void talk_once(int launch)
{
    talk<<<2, 4>>>(launch, 1);
    finish();
}

// many BLOCKS THREADS LINES
static void many(char **arguments)
{
    talk<<<number(arguments[0]), number(arguments[1])>>>(1, number(arguments[2]));
    finish();
}

// A small two-dimensional grid, whose diagonal prints more.
__global__ void tile()
{
    printf("tile %u,%u\n", blockIdx.x, blockIdx.y);
    if (blockIdx.x == blockIdx.y)
        printf("on the diagonal\n");
}

static void tiles(char **)
{
    tile<<<dim3(12, 12), dim3(2, 2)>>>();
    finish();
}

__global__ void aside(int launch)
{
    SAY(launch, 0);
}

// The second launch of `talk` is silent, and still takes a number.
static void mixed(char **)
{
    talk<<<dim3(4, 3, 2), dim3(8, 2, 2)>>>(1, 1);
    aside<<<1, 2>>>(1);
    talk<<<1, 1>>>(2, 0);
    talk_once(3);
}

__global__ void diverge()
{
    unsigned lane = threadIdx.x;
    if (lane % 3 == 0)
        printf("int %u\n", lane);
    else if (lane % 3 == 1)
        printf("float %.1f %u\n", lane + 0.5, lane);
    else
        printf("string %s\n", "abcdefgh" + lane % 8);
    // One call site, which the lanes reach together with formats of different sizes.
    printf(lane % 2 ? "odd %u\n" : "even %u %u %u\n", lane, 2 * lane, 3 * lane);
}

static void lanes(char **)
{
    diverge<<<1, 64>>>();
    finish();
}

__global__ void spell()
{
    for (const char *letter = "thread "; *letter; letter++)
        printf("%c", *letter);
    for (unsigned unit = 1000; unit > 0; unit /= 10)
        printf("%c", '0' + threadIdx.x / unit % 10);
    printf("\n");
}

static void characters(char **)
{
    spell<<<1, 1024>>>();
    finish();
}

// Each thread adds its piece to one row, in turn.
__global__ void build_row()
{
    for (unsigned turn = 0; turn < blockDim.x; turn++) {
        if (turn == threadIdx.x)
            printf(turn + 1 < blockDim.x ? "%u," : "%u\n", turn);
        __syncthreads();
    }
}

static void row(char **)
{
    build_row<<<1, 8>>>();
    finish();
}

// Says how many words of its frame a call changed.
__global__ void __launch_bounds__(1024) deep()
{
    enum { WORDS = 6 * 1024 / 4 };
    volatile unsigned frame[WORDS];
    unsigned seed = (blockIdx.x * blockDim.x + threadIdx.x) * WORDS;
    for (unsigned i = 0; i < WORDS; i++)
        frame[i] = seed + i;
    SAY(1, 0);
    int changed = 0;
    for (unsigned i = 0; i < WORDS; i++)
        changed += frame[i] != seed + i;
    SAY(1, 1 + changed);
}

static void frame(char **)
{
    deep<<<8, 1024>>>();
    finish();
}

__global__ void await_host(const int *flag)
{
    SAY(1, 0);
    if (wait_for(flag, 10000))
        SAY(1, 1);
}

static void flag(char **)
{
    int *flag = mapped_integers(1);
    await_host<<<1, 4>>>(flag);
    *(volatile int *)flag = 1;
    finish();
}

__global__ void dawdle(const int *never)
{
    wait_for(never, 100);
    SAY(1, 0);
}

static void no_sync(char **)
{
    dawdle<<<2, 4>>>(mapped_integers(1));
    CHECK(cudaGetLastError());
}

static void after_launch(char **)
{
    no_sync(NULL);
    printf("launched\n");
    finish();
}

__global__ void announce(int step)
{
    printf("device %d\n", step);
}

// Each kind of synchronising call has a host line before and after it.
static void ordered(char **)
{
    int *word, copy;
    cudaEvent_t event;
    CHECK(cudaMalloc(&word, sizeof *word));
    CHECK(cudaEventCreate(&event));
    for (int step = 0; step < 40; step++) {
        printf("host %d\n", step);
        announce<<<1, 1>>>(step);
        CHECK(cudaEventRecord(event));
        CHECK(step % 4 == 0   ? cudaDeviceSynchronize()
              : step % 4 == 1 ? cudaStreamSynchronize(0)
              : step % 4 == 2 ? cudaEventSynchronize(event)
                              : cudaMemcpy(&copy, word, sizeof copy, cudaMemcpyDeviceToHost));
    }
}

static void CUDART_CB say_step(void *step)
{
    printf("host %d\n", (int)(intptr_t)step);
}

static void CUDART_CB say_step_back(cudaStream_t, cudaError_t, void *step)
{
    say_step(step);
}

// Each kind of host callback follows a launch, in each kind of stream, with no wait in between.
static void callbacks(char **)
{
    cudaStream_t streams[] = {0, cudaStreamPerThread, 0};
    CHECK(cudaStreamCreateWithFlags(&streams[2], cudaStreamNonBlocking));
    intptr_t step = 0;
    for (cudaStream_t stream : streams) {
        for (int i = 0; i < 10; i++, step++) {
            announce<<<1, 1, 0, stream>>>((int)step);
            CHECK(i % 2 ? cudaLaunchHostFunc(stream, say_step, (void *)step)
                        : cudaStreamAddCallback(stream, say_step_back, (void *)step, 0));
        }
        finish();
    }
}

static void fifo_limit(char **)
{
    size_t size;
    CHECK(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 4096));
    talk_once(1);
    CHECK(cudaDeviceGetLimit(&size, cudaLimitPrintfFifoSize));
    fprintf(stderr, "fifo %zu\n", size);
}

static void reset(char **)
{
    for (int launch = 1; launch <= 3; launch++) {
        talk<<<2, 4>>>(launch, 1);
        CHECK(cudaDeviceReset());
    }
}

// The second launch goes to a file, the way pytest and notebooks catch output.
static void redirect(char **)
{
    talk_once(1);
    fflush(stdout);
    int saved = dup(STDOUT_FILENO);
    dup2(open("redirected", O_WRONLY | O_CREAT, 0644), STDOUT_FILENO);
    talk_once(2);
    dup2(saved, STDOUT_FILENO);
    talk_once(3);
}

static void reap(int children)
{
    int status;
    for (int i = 0; i < children; i++)
        CHECK(wait(&status) < 0 || status != 0);
    CHECK(waitpid(-1, &status, WNOHANG) != -1 || errno != ECHILD);
}

static void fork_after(char **)
{
    talk_once(1);
    fflush(stdout);
    if (fork() == 0)
        exit(0);
    reap(1);
    talk_once(2);
}

static void fork_before(char **)
{
    for (int i = 0; i < 2; i++) {
        if (fork() == 0) {
            talk_once(1);
            exit(0);
        }
    }
    reap(2);
}

static void exec(char **)
{
    talk_once(1);
    fflush(stdout);
    CHECK(execl("/proc/self/exe", "printing", "many", "2", "4", "1", (char *)NULL));
}

static void close_stdout(char **)
{
    talk_once(1);
    close(STDOUT_FILENO);
    talk_once(2);
}

int main(int, char **argv)
{
    return run_scenario(argv, {{"many", many},
                               {"tiles", tiles},
                               {"mixed", mixed},
                               {"lanes", lanes},
                               {"characters", characters},
                               {"row", row},
                               {"frame", frame},
                               {"flag", flag},
                               {"no-sync", no_sync},
                               {"after-launch", after_launch},
                               {"ordered", ordered},
                               {"callbacks", callbacks},
                               {"fifo-limit", fifo_limit},
                               {"reset", reset},
                               {"redirect", redirect},
                               {"fork-after", fork_after},
                               {"fork-before", fork_before},
                               {"exec", exec},
                               {"close-stdout", close_stdout}});
}
