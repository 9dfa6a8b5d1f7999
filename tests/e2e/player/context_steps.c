/* Steps on contexts. Each new one takes the next slot, and becomes current. */
#include "player.h"

static CUcontext contexts[8];
static size_t count;
static CUgreenCtx green;

static void adopt(CUcontext context)
{
    use_slot(count);
    contexts[count++] = context;
    current_stream = NULL;
}

STEP(init)
{
    CU(cuInit, 0);
}

/* context [v1|v2|v3|v4|primary [DEVICE]] */
STEP(context)
{
    const char *how = words.at[0];
    CUdevice device = (CUdevice)number(words.at[1], 0);
    CUcontext context = NULL;
    CU(cuInit, 0);
    if (is(how, "v1"))
        CU(cuCtxCreate, &context, 0, device);
    else if (is(how, "v2"))
        CU(cuCtxCreate_v2, &context, 0, device);
    else if (is(how, "v3"))
        CU(cuCtxCreate_v3, &context, NULL, 0, 0, device);
    else if (is(how, "v4"))
        CU(cuCtxCreate_v4, &context, NULL, 0, device);
    else if (CU(cuDevicePrimaryCtxRetain, &context, device))
        CU(cuCtxSetCurrent, context);
    adopt(context);
}

/* use SLOT */
STEP(use)
{
    use_slot(number(words.at[0], 0));
    CU(cuCtxSetCurrent, contexts[number(words.at[0], 0)]);
    current_stream = NULL;
}

static CUstream kept_stream;

STEP(keep_stream)
{
    kept_stream = current_stream;
}

/* Goes on with the kept stream, whichever context is current. */
STEP(kept_stream)
{
    current_stream = kept_stream;
}

/* end destroy|detach|reset|reset-v1|release|release-v1|green */
STEP(end)
{
    const char *how = words.at[0];
    CUcontext context;
    if (is(how, "reset"))
        CU(cuDevicePrimaryCtxReset_v2, 0);
    else if (is(how, "reset-v1"))
        CU(cuDevicePrimaryCtxReset, 0);
    else if (is(how, "release"))
        CU(cuDevicePrimaryCtxRelease_v2, 0);
    else if (is(how, "release-v1"))
        CU(cuDevicePrimaryCtxRelease, 0);
    else if (is(how, "green"))
        CU(cuGreenCtxDestroy, green);
    else if (is(how, "detach") && CU(cuCtxGetCurrent, &context))
        CU(cuCtxDetach, context);
    else if (CU(cuCtxGetCurrent, &context))
        CU(cuCtxDestroy_v2, context);
}

/* green stream|current: works on in a green context, with the primary context's modules. */
STEP(green)
{
    CUcontext context;
    CU(cuGreenCtxCreate, &green, NULL, 0, 0);
    if (is(words.at[0], "stream"))
        CU(cuGreenCtxStreamCreate, &current_stream, green, CU_STREAM_NON_BLOCKING, 0);
    else if (CU(cuCtxFromGreenCtx, &context, green))
        CU(cuCtxSetCurrent, context);
}

/* limit [BYTES]: asks for a FIFO size, and reports the one in force. */
STEP(limit)
{
    size_t size = 0;
    if (*words.at[0])
        CU(cuCtxSetLimit, CU_LIMIT_PRINTF_FIFO_SIZE, number(words.at[0], 0));
    CU(cuCtxGetLimit, &size, CU_LIMIT_PRINTF_FIFO_SIZE);
    fprintf(stderr, "limit: %zu\n", size);
}
