// CuTe's own printer on a 4 x 6 tile in shared memory: s(r,c) = 10 r + c + 0.5, NaN at (2,3).
// nvcc -arch=sm_90 -std=c++17 -lineinfo -I CUTLASS/include
#include <cute/tensor.hpp>
using namespace cute;

template <int MODE> __device__ void show()
{
    __shared__ float store[24];
    Tensor s = make_tensor(make_smem_ptr(store), make_layout(make_shape(_4{}, _6{})));
    int r = threadIdx.x % 4, c = threadIdx.x / 4;
    s(r, c) = r == 2 && c == 3 ? nanf("") : 10 * r + c + 0.5f;
    __syncthreads();
    if (MODE == 0 && thread0()) {
        print("sA: ");
        print_tensor(s);
    }
    if (MODE == 1 && threadIdx.x < 4)
        print_tensor(s(threadIdx.x, _));
}
__global__ void whole_tile()
{
    show<0>();
}
__global__ void fragments()
{
    show<1>();
}

int main()
{
    whole_tile<<<1, 24>>>();
    fragments<<<1, 24>>>();
    return cudaDeviceSynchronize();
}
