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

enum { UVM_INIT_EVENT_TRACKER = 56, UVM_ENABLE_EVENTS = 58 };

HOT_DATA struct fault_cursors *_Atomic watched_faults;
atomic_int fault_queue_id = -1;

static struct fault_memory *_Atomic queue;
static const char *no_queue;

/* `lock` guards the two cursors that we move, get_ahead and get_behind, and the queue's `first`. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Returns a descriptor that must stay open for the subscription to last, or -1. */
static int subscribe(struct fault_memory *memory, int uvm)
{
    struct {
        uint64_t queue, entries, control;
        uint8_t processor[16];
        uint32_t all_processors, uvm, status;
    } tracker = {(uintptr_t)memory->entries, FAULT_ENTRIES, (uintptr_t)&memory->cursors,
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
    queue = NULL;
    watched_faults = NULL;
}

static void open_queue(void)
{
    int id;
    struct fault_memory *memory = shared_create(sizeof *memory, &id);
    if (!memory || pthread_atfork(NULL, NULL, forget_queue)) /* A forked child has no queue. */
        no_queue = "out of memory";
    else
        no_queue = subscribe_to_libcuda(memory);
    if (no_queue) {
        shared_detach(memory);
        return;
    }
    fault_queue_id = id;
    queue = memory;
}

const char *fault_queue_open(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_queue);
    return no_queue;
}

void fault_queue_watch(void)
{
    struct fault_memory *memory = queue;
    watched_faults = memory ? &memory->cursors : NULL;
}

static void read_up_to(struct fault_cursors *cursors, uint32_t index)
{
    __atomic_store_n(&cursors->get_ahead, index, __ATOMIC_RELEASE);
    __atomic_store_n(&cursors->get_behind, index, __ATOMIC_RELEASE);
}

bool fault_queue_peek(struct fault_entry *fault)
{
    struct fault_memory *memory = queue;
    if (!memory || !has_queued_faults(&memory->cursors))
        return false;
    uint32_t index;
    pthread_mutex_lock(&lock);
    bool is_found = fault_memory_seek(memory, &index);
    if (is_found)
        *fault = memory->entries[index];
    if (is_found && !memory->has_first) {
        memory->first = *fault;
        memory->has_first = true;
    }
    read_up_to(&memory->cursors, index);
    pthread_mutex_unlock(&lock);
    return is_found;
}

/* The peek keeps the first fault for the recorder. */
void fault_queue_clear(void)
{
    struct fault_memory *memory = queue;
    if (!fault_queue_peek(&(struct fault_entry){0}))
        return;
    pthread_mutex_lock(&lock);
    read_up_to(&memory->cursors, __atomic_load_n(&memory->cursors.put_behind, __ATOMIC_ACQUIRE));
    pthread_mutex_unlock(&lock);
}
