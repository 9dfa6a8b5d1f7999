__global__ void silent(int *x)
{
    *x = 1;
}
