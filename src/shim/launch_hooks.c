/* Hooks on the calls that launch one kernel. */
#include "hook.h"
#include "hot.h"
#include "silent.h"

static inline void begin(struct launch *launch, const void *kernel, const unsigned grid[3],
                         const unsigned block[3], CUstream stream, bool per_thread)
{
    if ((per_thread && !stream) || !silent_launch(launch, kernel, grid, block, stream)) {
        *launch = (struct launch){0};
        launch_begin(launch, kernel, grid, block, stream, per_thread);
    }
}

static inline void begin_configured(struct launch *launch, const struct launch_config *config,
                                    const void *kernel, bool per_thread)
{
    if (config)
        begin(launch, kernel, config->grid, config->block, config->stream, per_thread);
}

static inline void end(const struct launch *launch, CUresult result)
{
    if (launch->can_print || result != CUDA_SUCCESS)
        launch_end(launch, result);
}

#define SHAPE_PARAMETERS                                                                \
    CUfunction kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, \
        unsigned bz, unsigned shared, CUstream stream, void **parameters
#define SHAPE_ARGUMENTS kernel, gx, gy, gz, bx, by, bz, shared, stream, parameters
#define BEGIN_SHAPED            \
    struct launch launch = {0}; \
    begin(&launch, kernel, (unsigned[]){gx, gy, gz}, (unsigned[]){bx, by, bz}, stream, per_thread)

#undef HOOK_PLACEMENT
#define HOOK_PLACEMENT HOT_CODE

// clang-format off
HOOK_WITH_TWIN(cuLaunchKernel, _ptsz, (SHAPE_PARAMETERS, void **extra), (SHAPE_ARGUMENTS, extra),
     BEGIN_SHAPED, end(&launch, result))
HOOK_WITH_TWIN(cuLaunchCooperativeKernel, _ptsz, (SHAPE_PARAMETERS), (SHAPE_ARGUMENTS),
     BEGIN_SHAPED, end(&launch, result))
HOOK_WITH_TWIN(cuLaunchKernelEx, _ptsz,
     (const struct launch_config *config, CUfunction kernel, void **parameters, void **extra),
     (config, kernel, parameters, extra),
     struct launch launch = {0}; begin_configured(&launch, config, kernel, per_thread),
     end(&launch, result))
// clang-format on
