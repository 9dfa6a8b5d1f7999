// The kernel behind extension.cpp.
#include "say.cuh"

__global__ void speak(const int *launch)
{
    SAY(*launch, 0);
}

void launch_speak(const int *launch)
{
    speak<<<2, 4>>>(launch);
}
