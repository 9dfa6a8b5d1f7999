// Long waits, healthy and hung, for --core-after.
#include <cuda.h>
#include <unistd.h>

#include <atomic>
#include <thread>
#include <vector>

#include "say.cuh"

// Healthy jobs

__global__ void work(unsigned microseconds)
{
    linger(microseconds);
}

static void end_well()
{
    finish();
    printf("finished\n");
}

// Each of 960 launches fills the GPU for 5 ms, so a stream often has to wait its turn.
static void many_streams(char **)
{
    int processors;
    CHECK(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0));
    std::vector<cudaStream_t> streams(48);
    for (cudaStream_t &stream : streams)
        stream = new_stream(cudaStreamDefault);
    for (int round = 0; round < 20; round++)
        for (cudaStream_t stream : streams)
            work<<<2 * processors, 1024, 0, stream>>>(5000);
    end_well();
}

// 30 replays of 150 ms, and one wait for them all.
static void replays(char **)
{
    cudaStream_t stream = new_stream();
    cudaGraph_t graph;
    cudaGraphExec_t replayable;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int node = 0; node < 150; node++)
        work<<<1, 1, 0, stream>>>(1000);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&replayable, graph, 0));
    for (int replay = 0; replay < 30; replay++)
        CHECK(cudaGraphLaunch(replayable, stream));
    end_well();
}

// steps COUNT MILLISECONDS: waits for each launch.
static void steps(char **arguments)
{
    for (int step = 0; step < number(arguments[0]); step++) {
        work<<<1, 1>>>(1000 * number(arguments[1]));
        if (step == 0) {
            printf("pid %d\n", getpid());
            fflush(stdout);
        }
        finish();
    }
    end_well();
}

// Hangs, which give up in the end so that a failed test leaves the GPU free.

__global__ void stuck(const int *flag)
{
    wait_for(flag, 15000);
}

__global__ void release(int *flag)
{
    *flag = 1;
}

static int *new_flag()
{
    int *flag;
    CHECK(cudaMalloc(&flag, sizeof *flag));
    CHECK(cudaMemset(flag, 0, sizeof *flag));
    finish();
    return flag;
}

// blocked launch|module|free: the host would release the kernel, but first blocks in a call that
// waits for an idle GPU. With lazy loading, a kernel's first launch is such a call.
static void blocked(char **arguments)
{
    int *flag = new_flag(), *spare;
    cudaStream_t first = new_stream(), second = new_stream();
    CUmodule module;
    CHECK(cudaMalloc(&spare, 64 << 20));
    stuck<<<1, 32, 0, first>>>(flag);
    if (same(arguments[0], "module"))
        CHECK(cuModuleLoadData(&module, ".version 7.0\n.target sm_75\n.address_size 64\n"
                                        ".visible .entry late() { ret; }\n"));
    if (same(arguments[0], "free"))
        CHECK(cudaFree(spare));
    release<<<1, 1, 0, second>>>(flag);
    end_well();
}

// beside loader|launcher: another thread makes progress in its own stream throughout the hang.
// The main thread blocks in a copy to pageable memory, as PyTorch's item() does.
static void beside(char **arguments)
{
    int *flag = new_flag(), *batch = mapped_integers(1), *on_device = new_flag(), result;
    cudaStream_t hung = new_stream(), busy = new_stream();
    std::atomic<bool> is_over(false);
    auto step = [&] {
        if (same(arguments[0], "loader"))
            cudaMemcpyAsync(on_device, batch, sizeof *batch, cudaMemcpyHostToDevice, busy);
        else
            work<<<1, 1, 0, busy>>>(5000);
        return cudaStreamSynchronize(busy);
    };
    CHECK(step());
    stuck<<<1, 32, 0, hung>>>(flag);
    std::thread other([&] {
        for (int done = 1; !is_over && step() == cudaSuccess; done++) {
            printf("step %d\n", done);
            fflush(stdout);
            usleep(same(arguments[0], "loader") ? 50000 : 0);
        }
    });
    if (same(arguments[0], "loader"))
        cudaMemcpyAsync(&result, flag, sizeof result, cudaMemcpyDeviceToHost, hung);
    cudaStreamSynchronize(hung);
    is_over = true;
    other.join();
    end_well();
}

int main(int, char **argv)
{
    return run_scenario(argv, {{"streams", many_streams},
                               {"replays", replays},
                               {"steps", steps},
                               {"blocked", blocked},
                               {"beside", beside}});
}
