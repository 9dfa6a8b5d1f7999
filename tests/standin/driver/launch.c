/* The launch calls. A kernel takes one 64-bit parameter unless standinDeclare() has said
 * otherwise, and its body gets the first. */
#include "internal.h"

enum { MOST_THREADS = 1024, MOST_DYNAMIC_SHARED = 48 << 10, OUT_OF_RESOURCES = 701 };

static int most_threads(void)
{
    return has_quirk("many-registers") ? 768 : MOST_THREADS;
}

/* It knows the most threads, the registers and the most dynamic shared memory. */
CUresult cuKernelGetAttribute(int *value, int attribute, CUkernel kernel, CUdevice device)
{
    int registers = has_quirk("many-registers") ? 76 : 32;
    *value = attribute == 0 ? most_threads() : attribute == 4 ? registers : MOST_DYNAMIC_SHARED;
    return CUDA_SUCCESS;
}

FORWARD(cuFuncGetAttribute, (int *value, int attribute, CUfunction function),
        cuKernelGetAttribute(value, attribute, NULL, 0))

enum { MOST_DECLARED = 16 };

static struct declaration {
    const char *kernel;
    unsigned count;
    const unsigned *sizes;
} declarations[MOST_DECLARED];

CUresult standinDeclare(const char *kernel, unsigned count, const unsigned *sizes)
{
    for (struct declaration *each = declarations; each < declarations + MOST_DECLARED; each++)
        if (!each->kernel || strcmp(each->kernel, kernel) == 0) {
            *each = (struct declaration){kernel, count, sizes};
            return CUDA_SUCCESS;
        }
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult find_parameter(const char *kernel, size_t index, size_t *offset, size_t *size)
{
    static const unsigned word = sizeof(uint64_t);
    struct declaration own = {kernel, 1, &word};
    for (size_t i = 0; i < MOST_DECLARED && declarations[i].kernel; i++)
        if (strcmp(declarations[i].kernel, kernel) == 0)
            own = declarations[i];
    if (index >= own.count)
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0, end = 0; i <= index; end = *offset + *size, i++) {
        size_t alignment = (*size = own.sizes[i]) < word ? *size : word;
        *offset = (end + alignment - 1) / alignment * alignment;
    }
    return CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size)
{
    const char *name;
    TRY(cuFuncGetName(&name, function));
    return find_parameter(name, index, offset, size);
}

CUresult cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t *offset, size_t *size)
{
    const char *name;
    TRY(cuKernelGetName(&name, kernel));
    return find_parameter(name, index, offset, size);
}

/* `extra` must name its buffer first. */
const void *find_argument(const struct kernel_node *launch, size_t index, size_t offset)
{
    if (launch->parameters)
        return launch->parameters[index];
    return launch->extra ? (const char *)launch->extra[1] + offset : NULL;
}

CUresult kernel_work(struct work *work, CUcontext context, const struct kernel_node *launch)
{
    *work = (struct work){.kind = WORK_KERNEL};
    CUfunction handle = launch->function ? launch->function : (CUfunction)launch->kernel;
    TRY(resolve_function(handle, context, &work->function));
    const unsigned *grid = launch->grid;
    unsigned threads = launch->block[0] * launch->block[1] * launch->block[2];
    if (!grid[0] || !grid[1] || !grid[2] || !threads || threads > MOST_THREADS ||
        launch->shared_bytes > MOST_DYNAMIC_SHARED)
        return CUDA_ERROR_INVALID_VALUE;
    if (threads > (unsigned)most_threads())
        return OUT_OF_RESOURCES;
    memcpy(work->grid, grid, sizeof work->grid);
    memcpy(work->block, launch->block, sizeof work->block);
    if (strcmp(work->function->name, TAP_BIND) == 0)
        memcpy(&work->order, launch->parameters[0], sizeof work->order);
    else if (strcmp(work->function->name, BUFFERS_PRINT) == 0 ||
             strcmp(work->function->name, BUFFERS_CHECK) == 0)
        memcpy(&work->request, launch->parameters[0], sizeof work->request);
    else if (!find_parameter(work->function->name, 0, &(size_t){0}, &(size_t){0}) &&
             find_argument(launch, 0, 0))
        memcpy(&work->argument, find_argument(launch, 0, 0), sizeof work->argument);
    return CUDA_SUCCESS;
}

static bool is_dependent(const struct launch_config *config)
{
    for (unsigned i = 0; i < config->attribute_count; i++)
        if (config->attributes[i].id == DEPENDENT_LAUNCH_ATTRIBUTE)
            return config->attributes[i].value[0];
    return false;
}

CUresult cuLaunchKernelEx(const struct launch_config *config, CUfunction function,
                          void **parameters, void **extra)
{
    CUstream stream = config->stream;
    ENTER_STREAM(stream);
    struct kernel_node launch = {.function = function,
                                 .shared_bytes = config->shared_bytes,
                                 .parameters = parameters,
                                 .extra = extra};
    memcpy(launch.grid, config->grid, sizeof launch.grid);
    memcpy(launch.block, config->block, sizeof launch.block);
    struct work work;
    TRY(kernel_work(&work, stream->context, &launch));
    work.is_dependent = is_dependent(config);
    submit(stream, work, &launch);
    const char *blocking = getenv("CUDA_LAUNCH_BLOCKING");
    bool waits = blocking && *blocking == '1' && !stream->capture;
    return waits ? synchronize(moment(stream->context, stream)) : CUDA_SUCCESS;
}

CUresult cuLaunchKernel(LAUNCH_PARAMETERS, void **extra)
{
    struct launch_config config = {.grid = {grid_x, grid_y, grid_z},
                                   .block = {block_x, block_y, block_z},
                                   .shared_bytes = shared_bytes,
                                   .stream = stream};
    return cuLaunchKernelEx(&config, function, parameters, extra);
}

#define LAUNCH_IN(stream)                                                                     \
    cuLaunchKernel(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, \
                   stream, parameters, NULL)

FORWARD(cuLaunchKernel_ptsz, (LAUNCH_PARAMETERS, void **extra), LAUNCH_IN(per_thread(stream)))
FORWARD(cuLaunchCooperativeKernel, (LAUNCH_PARAMETERS), LAUNCH_IN(stream))
FORWARD(cuLaunchCooperativeKernel_ptsz, (LAUNCH_PARAMETERS), LAUNCH_IN(per_thread(stream)))

CUresult cuLaunchKernelEx_ptsz(const struct launch_config *config, CUfunction function,
                               void **parameters, void **extra)
{
    struct launch_config own = *config;
    own.stream = per_thread(own.stream);
    return cuLaunchKernelEx(&own, function, parameters, extra);
}
