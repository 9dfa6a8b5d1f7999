/* A preload that stands in for the kernel's fault queue. Each SIGUSR1 adds a fault of the CPU, and
 * each SIGUSR2 a GPU's bad store. It also lets the stand-in's call for warp errors succeed. */
#undef _FORTIFY_SOURCE /* It would define the functions that we replace. */
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REPLACES __attribute__((visibility("default")))

enum { INIT_EVENT_TRACKER = 56, ENABLE_EVENTS = 58, FATAL_FAULT = 6, WRITE = 2, PUT_BEHIND = 3 };

#define CONTROL 0xc020462aU

static struct tracker {
    struct entry {
        uint8_t event, kind, access, processor;
        uint64_t address, rest[6];
    } * entries;
    uint64_t count;
    uint32_t *cursors;
} tracker;

/* A test sends both signals at once, and two threads can take one each. */
static void add_fault(int number)
{
    static atomic_flag is_adding = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&is_adding))
        ;
    uint32_t *put = &tracker.cursors[PUT_BEHIND];
    uint8_t is_gpu = number == SIGUSR2;
    // NOLINTBEGIN(bugprone-signal-handler): nothing changes the environment meanwhile.
    const char *chosen = getenv("UVM_FAULT_PAGE");
    uint64_t page = chosen ? strtoull(chosen, NULL, 0) : 0xbad000;
    // NOLINTEND(bugprone-signal-handler)
    tracker.entries[*put] =
        (struct entry){FATAL_FAULT, 0, WRITE, is_gpu, .address = is_gpu ? page : 0x1000};
    __atomic_fetch_add(put, 1, __ATOMIC_RELEASE);
    atomic_flag_clear(&is_adding);
}

/* Descriptor 0 passes for libcuda's. */
REPLACES ssize_t readlinkat(int folder, const char *name, char *target, size_t size)
{
    return strcmp(name, "0") == 0 ? snprintf(target, size + 1, "/dev/nvidia-uvm")
                                  : syscall(SYS_readlinkat, folder, name, target, size);
}

REPLACES int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return openat(AT_FDCWD, strcmp(path, "/dev/nvidia-uvm-tools") ? path : "/dev/null", flags,
                  mode);
}

REPLACES int ioctl(int descriptor, unsigned long request, ...)
{
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (request == INIT_EVENT_TRACKER) {
        tracker = *(struct tracker *)argument;
        struct sigaction action = {.sa_handler = add_fault, .sa_flags = SA_RESTART};
        sigfillset(&action.sa_mask);
        sigaction(SIGUSR1, &action, NULL);
        sigaction(SIGUSR2, &action, NULL);
    } else if (request != ENABLE_EVENTS && request != CONTROL) {
        return (int)syscall(SYS_ioctl, descriptor, request, argument);
    }
    return 0;
}
