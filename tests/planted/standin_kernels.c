/* The kernels of kernels.cu, for the stand-in. */
#include "base/clock.h"
#include "orders.h"
#include "standin.h"
#include "support/fake_cubin.h"

static void wait_for(const struct gpu *gpu, const int *flag, uint64_t milliseconds)
{
    uint64_t deadline = clock_now() + milliseconds * MILLISECOND;
    while (!(flag && __atomic_load_n(flag, __ATOMIC_ACQUIRE)) && clock_now() < deadline)
        gpu->pause();
}

/* `asserter` is the function that holds the kernel's assert, as nvcc spells it. */
static void obey(const struct gpu *gpu, uint64_t argument, bool prints, const char *asserter)
{
    const struct orders *own = (const struct orders *)argument;
    if (gpu->thread[0])
        return;
    if (prints)
        gpu->printf("line %d block %u\n", own->line, gpu->block[0]);
    if (own->awaits)
        gpu->await_primary();
    if (own->action == ACT_LINGER)
        gpu->pause();
    if (own->action < ACT_LOAD || gpu->block[0] != BLOCKS - 1)
        return;
    struct gate *gate = (struct gate *)own->gate;
    wait_for(gpu, &gate->is_open, GATE_MILLISECONDS);
    __atomic_store_n(&gate->is_passed, 1, __ATOMIC_RELEASE);
    if (own->action == ACT_HANG)
        wait_for(gpu, NULL, HANG_MILLISECONDS);
    else if (own->action == ACT_ASSERT)
        gpu->fail_assert_in(asserter, "is_fine", "kernels.cu", 1);
    else if (own->action == ACT_MISALIGN)
        gpu->fault(CUDA_ERROR_MISALIGNED_ADDRESS);
    else
        gpu->fault(own->action == ACT_TRAP ? CUDA_ERROR_LAUNCH_FAILED : CUDA_ERROR_ILLEGAL_ADDRESS);
}

KERNEL(_Z6silentPK6orders)
{
    obey(gpu, argument, false, NULL);
}

KERNEL(_Z6talkerPK6orders)
{
    obey(gpu, argument, true, NULL);
}

KERNEL(_Z6reducePK6orders)
{
    obey(gpu, argument, false, "void reduce(const orders *)");
}

KERNEL(_Z7softmaxPK6orders)
{
    obey(gpu, argument, false, "void Row::reduce(__nv_bool) const");
}

KERNEL(_Z4twinIiEvPK6orders)
{
    obey(gpu, argument, true, "void twin(const orders *) [with T = int]");
}

KERNEL(_Z4twinIfEvPK6orders)
{
    obey(gpu, argument, true, "void twin(const orders *) [with T = float]");
}

const void *standin_cubin(void)
{
    /* The variable's name puts the assert's file and text into the cubin, as a real one has them.
     */
    static const struct fake_function kernels[] = {
        {"_Z6silentPK6orders", .variable = "kernels.cu is_fine", .is_kernel = true},
        {"_Z6talkerPK6orders", {"vprintf"}, .is_kernel = true},
        {"_Z6reducePK6orders", {"__assertfail"}, .is_kernel = true},
        {"_Z7softmaxPK6orders", {"__assertfail"}, .is_kernel = true},
        {"_Z4twinIiEvPK6orders", {"vprintf", "__assertfail"}, .is_kernel = true},
        {"_Z4twinIfEvPK6orders", {"vprintf", "__assertfail"}, .is_kernel = true},
    };
    static struct buffer cubin;
    fake_cubin(&cubin, STANDIN_SM, kernels, sizeof kernels / sizeof *kernels);
    return cubin.data;
}
