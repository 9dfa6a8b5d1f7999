// Launches from the device. Each child prints a ticket in place of its launch number.
#include "say.cuh"

__global__ void child(int ticket)
{
    SAY(ticket, 0);
}

__global__ void parent(int launch)
{
    SAY(launch, 0);
    child<<<2, 4>>>((launch - 1) * gridDim.x + blockIdx.x + 1);
}

int main()
{
    parent<<<3, 1>>>(1);
    parent<<<3, 1>>>(2);
    finish();
}
