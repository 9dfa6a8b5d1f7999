/* Chooses between the GPU and the CPU that tests run the device code on. */
#ifndef CUSCRIBE_MACHINE_H
#define CUSCRIBE_MACHINE_H

#include "ring.h"

#ifdef __CUDA__
#include "gpu.h"

DEVICE_VARIABLE(struct tap_state __cuscribe_state)
DEVICE_VARIABLE(struct ring_counters __cuscribe_counters)

DEVICE_INLINE struct tap_state *tap_state(void)
{
    return &__cuscribe_state;
}
#else
#include "cpu.h"
#endif

#endif
