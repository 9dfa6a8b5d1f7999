// The image that `driver` loads, in each form that the driver takes.
#include "say.cuh"

extern "C" __global__ void loaded(int launch)
{
    SAY(launch, 0);
}
