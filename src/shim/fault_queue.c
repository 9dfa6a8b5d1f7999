#include "fault_queue.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "protocol/channel.h"

#define UVM_DEVICE "/dev/nvidia-uvm"
#define TOOLS_DEVICE "/dev/nvidia-uvm-tools"

enum { UVM_INIT_EVENT_TRACKER = 56, UVM_ENABLE_EVENTS = 58, UVM_EVENT_FATAL_FAULT = 6 };

/* The driver takes a power of two of entries, and wants both parts on page boundaries. */
enum { ENTRIES = 1024, LARGEST_PAGE = 64 << 10 };

struct fault_entry {
    uint8_t event, kind, access, processor, reason, padding[3];
    uint64_t address, time, unused[5];
};

struct fault_memory {
    union {
        struct fault_cursors cursors;
        char first_page[LARGEST_PAGE];
    };
    struct fault_entry entries[ENTRIES];
    char spare[ENTRIES * sizeof(struct fault_entry)]; /* For a driver with larger entries. */
};

struct fault_cursors *_Atomic fault_cursors;

/* Returns the descriptor that keeps the subscription, or -1. */
static int subscribe(struct fault_memory *memory, int uvm)
{
    struct {
        uint64_t queue, entries, control;
        uint8_t processor[16];
        uint32_t all_processors, uvm, status;
    } tracker = {(uintptr_t)memory->entries, ENTRIES, (uintptr_t)&memory->cursors,
                 .all_processors = 1, .uvm = (uint32_t)uvm};
    struct {
        uint64_t events;
        uint32_t status;
    } enable = {1U << UVM_EVENT_FATAL_FAULT, 0};
    int tools = open(TOOLS_DEVICE, O_RDWR | O_CLOEXEC);
    if (tools < 0 || (!ioctl(tools, UVM_INIT_EVENT_TRACKER, &tracker) && !tracker.status &&
                      !ioctl(tools, UVM_ENABLE_EVENTS, &enable) && !enable.status))
        return tools;
    close(tools);
    return -1;
}

static bool is_uvm_descriptor(DIR *descriptors, const char *number)
{
    char target[sizeof UVM_DEVICE + 1] = "";
    return readlinkat(dirfd(descriptors), number, target, sizeof target - 1) > 0 &&
           strcmp(target, UVM_DEVICE) == 0;
}

/* libcuda opens the device more than once, and the driver takes only the one with its memory. */
static const char *subscribe_to_libcuda(struct fault_memory *memory)
{
    DIR *descriptors = opendir("/proc/self/fd");
    if (!descriptors)
        return "/proc/self/fd cannot be read";
    const char *failure = "the driver does not use " UVM_DEVICE;
    for (const struct dirent *entry; failure && (entry = readdir(descriptors));)
        if (is_uvm_descriptor(descriptors, entry->d_name))
            failure = subscribe(memory, (int)strtol(entry->d_name, NULL, 10)) < 0
                          ? TOOLS_DEVICE " is missing or refuses us"
                          : NULL;
    closedir(descriptors);
    return failure;
}

static void forget_queue(void)
{
    fault_cursors = NULL;
}

const char *fault_queue_open(void)
{
    int id;
    struct fault_memory *memory = shared_create(sizeof *memory, &id);
    const char *failure = memory ? subscribe_to_libcuda(memory) : "out of shared memory";
    if (!failure && pthread_atfork(NULL, NULL, forget_queue) == 0) /* A fork lacks the memory. */
        fault_cursors = &memory->cursors;
    else
        shared_detach(memory);
    return failure || fault_cursors ? failure : "out of memory";
}

bool fault_queue_peek(uint64_t *page)
{
    const struct fault_memory *memory = (const struct fault_memory *)fault_cursors;
    if (!memory)
        return false;
    uint32_t oldest = memory->cursors.get_behind;
    if (oldest == memory->cursors.put_behind)
        return false;
    *page = memory->entries[oldest % ENTRIES].address;
    return true;
}

void fault_queue_clear(void)
{
    struct fault_cursors *cursors = fault_cursors;
    if (cursors)
        cursors->get_behind = cursors->get_ahead = cursors->put_behind;
}
