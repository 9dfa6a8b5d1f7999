// The kernels of script.c, for a GPU. standin_kernels.c has their twins.
#include <cstdio>

#include "orders.h"

static __device__ uint64_t now()
{
    uint64_t nanoseconds;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
    return nanoseconds;
}

static __device__ void obey(const poke_orders *orders)
{
    poke_orders own = *orders;
    for (uint64_t i = 0; i < own.count * own.size; i++)
        ((volatile char *)own.address)[i] = (char)(own.bits >> 8 * (i % own.size));
    for (uint64_t end = now() + own.milliseconds * 1000000; now() < end;)
        ;
    if (own.faults)
        *(volatile int *)8 = 1;
}

extern "C" __global__ void look(const poke_orders *orders, void *buffer, int number)
{
    obey(orders);
}

extern "C" __global__ void poke(const poke_orders *orders, void *buffer, int number)
{
    obey(orders);
}

#ifdef TALKS
extern "C" __global__ void talk(const poke_orders *orders, void *buffer, int number)
{
    obey(orders);
    printf("talk\n");
}
#endif

extern "C" __global__ void packed(const poke_orders *orders, pointer_in_struct buffer, int number)
{
    obey(orders);
}
