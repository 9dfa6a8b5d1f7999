#include "fault_queue.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "protocol/channel.h"
#include "shim/hot.h"

#define UVM_DEVICE "/dev/nvidia-uvm"
#define TOOLS_DEVICE "/dev/nvidia-uvm-tools"

enum { UVM_INIT_EVENT_TRACKER = 56, UVM_ENABLE_EVENTS = 58, UVM_EVENT_FATAL_FAULT = 6 };

/* The driver wants ENTRIES to be a power of two, and both the cursors and the entries to start on a
 * page boundary. */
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
    /* Room in case a driver's entries are larger. */
    char spare[ENTRIES * sizeof(struct fault_entry)];
};

HOT_DATA struct fault_cursors *_Atomic fault_cursors;
atomic_int fault_queue_id = -1;

/* `lock` guards the two cursors that we move, get_ahead and get_behind. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Returns a descriptor that must stay open for the subscription to last, or -1. */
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

/* libcuda opens UVM_DEVICE more than once, and a subscription works only on the descriptor that has
 * the process's GPU memory, so each is tried. */
static const char *subscribe_to_libcuda(struct fault_memory *memory)
{
    DIR *descriptors = opendir("/proc/self/fd");
    if (!descriptors)
        return "/proc/self/fd cannot be read";
    const char *failure = "the driver does not use " UVM_DEVICE;
    for (const struct dirent *entry; failure && (entry = readdir(descriptors));)
        if (is_uvm_descriptor(descriptors, entry->d_name))
            failure = subscribe(memory, (int)strtol(entry->d_name, NULL, 10)) < 0 ? TOOLS_DEVICE
                          " is missing or refuses us"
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
    if (!failure && pthread_atfork(NULL, NULL, forget_queue)) /* A forked child has no queue. */
        failure = "out of memory";
    if (failure) {
        shared_detach(memory);
        return failure;
    }
    fault_queue_id = id;
    fault_cursors = &memory->cursors;
    return NULL;
}

/* The queue also has the CPU's faults on managed memory, and those of prefetches. Neither harms a
 * kernel. */
static bool is_gpu_fault(const struct fault_entry *entry)
{
    enum { CPU = 0 };
    return entry->event == UVM_EVENT_FATAL_FAULT && entry->processor != CPU &&
           entry->access >= FAULT_READ && entry->access <= FAULT_ATOMIC;
}

static void read_up_to(struct fault_cursors *cursors, uint32_t index)
{
    __atomic_store_n(&cursors->get_ahead, index, __ATOMIC_RELEASE);
    __atomic_store_n(&cursors->get_behind, index, __ATOMIC_RELEASE);
}

bool fault_queue_peek(struct page_fault *fault)
{
    struct fault_memory *memory = (struct fault_memory *)fault_cursors;
    bool is_found = false;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; memory && i < ENTRIES && !is_found && has_queued_faults(&memory->cursors);
         i++) {
        uint32_t oldest = memory->cursors.get_behind % ENTRIES;
        const struct fault_entry *entry = &memory->entries[oldest];
        if ((is_found = is_gpu_fault(entry)))
            *fault = (struct page_fault){entry->address, (enum fault_access)entry->access};
        else
            read_up_to(&memory->cursors, (oldest + 1) % ENTRIES);
    }
    pthread_mutex_unlock(&lock);
    return is_found;
}

void fault_queue_clear(void)
{
    struct fault_cursors *cursors = fault_cursors;
    if (!cursors)
        return;
    pthread_mutex_lock(&lock);
    read_up_to(cursors, __atomic_load_n(&cursors->put_behind, __ATOMIC_ACQUIRE));
    pthread_mutex_unlock(&lock);
}
