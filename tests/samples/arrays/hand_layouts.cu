// Common hand-written ways to print a matrix. It is always 4 x 6, with m[r][c] = 10 r + c + 0.5 and
// a NaN at [2][3]. nvcc -arch=sm_90 -lineinfo. Read with: cuscribe tile -k KERNEL ...
#include <cstdio>

__device__ float m(int r, int c)
{
    return r == 2 && c == 3 ? nanf("") : 10 * r + c + 0.5f;
}

__global__ void thread_each()
{
    printf("As[%d][%d] = %f\n", threadIdx.y, threadIdx.x, m(threadIdx.y, threadIdx.x));
}
__global__ void x_is_row()
{
    printf("Bs[%d][%d] = %f\n", threadIdx.x, threadIdx.y, m(threadIdx.x, threadIdx.y));
}
__global__ void flat_threads()
{
    int r = threadIdx.x / 6, c = threadIdx.x % 6;
    printf("Cs(%d,%d) = %f\n", r, c, m(r, c));
}
__global__ void across_blocks()
{
    int r = blockIdx.y * 2 + threadIdx.y, c = blockIdx.x * 3 + threadIdx.x;
    printf("row %d col %d sum %f\n", r, c, m(r, c));
}
__global__ void one_loops()
{
    for (int r = 0; r < 4; r++)
        for (int c = 0; c < 6; c++)
            printf("Ds[%d][%d] = %f\n", r, c, m(r, c));
}
__global__ void row_a_line()
{
    for (int r = 0; r < 4; r++) {
        for (int c = 0; c < 6; c++)
            printf("%8.2f ", m(r, c));
        printf("\n");
    }
}
__global__ void strided()
{
    for (int i = threadIdx.x; i < 24; i += 8)
        printf("out[%d] = %f\n", i, m(i / 6, i % 6));
}
// The bracket holds the thread, not an element, and two values follow.
__global__ void bracket_first()
{
    printf("[%d, %d]: %d -> %f\n", threadIdx.y, threadIdx.x, 7, m(threadIdx.y, threadIdx.x));
}
__global__ void two_values()
{
    printf("lane [%d]: %f %f\n", threadIdx.x, m(2, 0), m(2, threadIdx.x));
}

int main()
{
    thread_each<<<1, dim3(6, 4)>>>();
    x_is_row<<<1, dim3(4, 6)>>>();
    flat_threads<<<1, 24>>>();
    across_blocks<<<dim3(2, 2), dim3(3, 2)>>>();
    one_loops<<<1, 1>>>();
    row_a_line<<<1, 1>>>();
    strided<<<1, 8>>>();
    bracket_first<<<1, dim3(6, 4)>>>();
    two_values<<<1, 6>>>();
    return cudaDeviceSynchronize();
}
