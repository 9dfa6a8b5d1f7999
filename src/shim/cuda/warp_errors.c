#include "warp_errors.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>

#include "loader.h"
#include "protocol/warning.h"

#define CONTROL_REQUEST 0xc020462aU
#define READ_ALL_SM_ERRORS 0x83de030cU

enum { SMS_PER_REPLY = 100 };

/* The low bits of a warp's error register. A page fault, a trap and an assert leave none. */
enum { WARP_ERROR_MASK = 0xffff };
enum { WARP_OUT_OF_RANGE = 0x0e, WARP_MISALIGNED = 0x0f, WARP_WRONG_SPACE = 0x10 };

struct control_call {
    uint32_t client, object, command, flags;
    const void *reply;
    uint32_t reply_size, status;
};

struct sm_errors {
    uint32_t channel, count;
    struct sm_error {
        uint32_t global_error, warp_error, low_pc, masks[2];
        uint64_t address, pc;
        uint32_t cluster[2];
    } sms[SMS_PER_REPLY];
    uint32_t mmu_fault[3], first_sm;
};

typedef int (*ioctl_function)(int descriptor, unsigned long request, ...);

static _Atomic(ioctl_function) next_ioctl;

/* The thread that sets `is_claimed` writes `first`, and then sets `has_first`. */
static struct warp_error first;
static atomic_bool is_claimed, has_first;

/* For the trace, which must not be written from inside libcuda. */
static _Atomic uint32_t replies, last_size, last_status, last_register;

static void read_reply(const struct control_call *call)
{
    replies++;
    last_size = call->reply_size;
    last_status = call->status;
    const struct sm_errors *reply = call->reply;
    if (call->status || call->reply_size != sizeof *reply || !reply)
        return;
    for (uint32_t i = 0; i < reply->count && i < SMS_PER_REPLY; i++) {
        const struct sm_error *sm = &reply->sms[i];
        uint32_t kind = sm->warp_error & WARP_ERROR_MASK;
        if (sm->warp_error)
            last_register = sm->warp_error;
        CUresult error = kind == WARP_OUT_OF_RANGE  ? CUDA_ERROR_ILLEGAL_ADDRESS
                         : kind == WARP_MISALIGNED  ? CUDA_ERROR_MISALIGNED_ADDRESS
                         : kind == WARP_WRONG_SPACE ? CUDA_ERROR_INVALID_ADDRESS_SPACE
                                                    : CUDA_SUCCESS;
        if (error && !atomic_exchange(&is_claimed, true)) {
            first = (struct warp_error){error, sm->pc, sm->address};
            has_first = true;
        }
    }
}

/* libcuda, and nothing else, calls this in place of ioctl(). */
static int ioctl_for_driver(int descriptor, unsigned long request, ...)
{
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    int result = next_ioctl(descriptor, request, argument);
    const struct control_call *call = argument;
    if (!result && (uint32_t)request == CONTROL_REQUEST && call->command == READ_ALL_SM_ERRORS)
        read_reply(call);
    return result;
}

static void divert(void)
{
    const void *libcuda = driver_symbol("cuInit");
    next_ioctl = (ioctl_function)loader_import(libcuda, "ioctl");
    if (next_ioctl)
        loader_divert_import(libcuda, "ioctl", (any_function)ioctl_for_driver);
}

const char *warp_errors_listen(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, divert);
    return next_ioctl ? NULL : "the driver does not call ioctl";
}

bool warp_errors_first(struct warp_error *error)
{
    trace("%" PRIu32 " replies about warp errors; the last had %" PRIu32 " bytes of %zu and status "
          "%" PRIu32 "; last error register %#" PRIx32,
          (uint32_t)replies, (uint32_t)last_size, sizeof(struct sm_errors), (uint32_t)last_status,
          (uint32_t)last_register);
    bool is_found = has_first;
    if (is_found)
        *error = first;
    return is_found;
}
