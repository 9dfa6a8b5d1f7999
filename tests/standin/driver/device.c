/* The driver's life, and its devices. */
#include <stdio.h>

#include "internal.h"

enum { MOST_DEVICES = 4 };

pthread_mutex_t driver_lock = PTHREAD_MUTEX_INITIALIZER;

static _Atomic CUresult life = CUDA_ERROR_NOT_INITIALIZED;
static struct device *devices[MOST_DEVICES];
static int device_count;

CUresult enter_driver(void)
{
    pthread_mutex_lock(&driver_lock);
    return life;
}

void leave_driver(const CUresult *unused)
{
    pthread_mutex_unlock(&driver_lock);
}

bool has_quirk(const char *name)
{
    const char *quirks = getenv("STANDIN_QUIRKS");
    return quirks && strstr(quirks, name);
}

CUresult check_new_driver(void)
{
    return has_quirk("old-driver") ? CUDA_ERROR_NOT_FOUND : CUDA_SUCCESS;
}

void *allocate(size_t size)
{
    void *memory = calloc(1, size ? size : 1);
    if (!memory)
        abort();
    return memory;
}

/* Takes no lock: a signal handler may call exit() while its own thread holds it. */
static void end_life(void)
{
    life = CUDA_ERROR_DEINITIALIZED;
}

static void disown_child(void)
{
    pthread_mutex_init(&driver_lock, NULL);
    life = CUDA_ERROR_NOT_INITIALIZED;
}

static void add_devices(void)
{
    char *list = getenv("STANDIN_DEVICES");
    do {
        struct device *device = devices[device_count] = allocate(sizeof *device);
        device->ordinal = device_count;
        device->sm = list ? (unsigned)strtoul(list, &list, 10) : STANDIN_SM;
    } while (++device_count < MOST_DEVICES && list && *list++);
}

CUresult cuInit(unsigned flags)
{
    pthread_mutex_lock(&driver_lock);
    if (!device_count) {
        add_devices();
        life = CUDA_SUCCESS;
        atexit(end_life);
        pthread_atfork(NULL, NULL, disown_child);
    }
    CUresult result = life;
    pthread_mutex_unlock(&driver_lock);
    return result;
}

CUresult find_device(CUdevice ordinal, struct device **device)
{
    if (ordinal < 0 || ordinal >= device_count)
        return CUDA_ERROR_INVALID_DEVICE;
    *device = devices[ordinal];
    return CUDA_SUCCESS;
}

uint64_t next_grid_id(struct device *device)
{
    if (has_quirk("hidden-counter"))
        return -(--device->hidden_grid_id);
    uint64_t count = __atomic_add_fetch(&device->last_grid_id, 1, __ATOMIC_RELAXED);
    if (count <= 20 || !has_quirk("skewed-counter"))
        return count;
    if (count == 21)
        count = __atomic_add_fetch(&device->last_grid_id, 1000, __ATOMIC_RELAXED);
    return count - 1000;
}

CUresult cuDriverGetVersion(int *version)
{
    *version = STANDIN_VERSION;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **name)
{
#define NAME(code)     \
    if (error == code) \
    *name = #code
    *name = "CUDA_ERROR_UNKNOWN";
    NAME(CUDA_SUCCESS);
    NAME(CUDA_ERROR_INVALID_VALUE);
    NAME(CUDA_ERROR_OUT_OF_MEMORY);
    NAME(CUDA_ERROR_INVALID_IMAGE);
    NAME(CUDA_ERROR_INVALID_CONTEXT);
    NAME(CUDA_ERROR_NO_BINARY_FOR_GPU);
    NAME(CUDA_ERROR_INVALID_PTX);
    NAME(CUDA_ERROR_INVALID_HANDLE);
    NAME(CUDA_ERROR_ILLEGAL_ADDRESS);
    NAME(CUDA_ERROR_ASSERT);
    NAME(CUDA_ERROR_MISALIGNED_ADDRESS);
    NAME(CUDA_ERROR_LAUNCH_FAILED);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    ENTER();
    *count = device_count;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    ENTER();
    *device = ordinal;
    return find_device(ordinal, &(struct device *){NULL});
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
    snprintf(name, (size_t)size, "Stand-in (CPU threads)");
    return cuDeviceGet(&device, device);
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device)
{
    *bytes = 1 << 30;
    return cuDeviceGet(&device, device);
}

CUresult cuDeviceGetAttribute(int *value, int attribute, CUdevice device)
{
    TRY(cuDeviceGet(&device, device));
    int sm = (int)devices[device]->sm;
    *value = attribute == CU_ATTRIBUTE_SM_MAJOR   ? sm / 10
             : attribute == CU_ATTRIBUTE_SM_MINOR ? sm % 10
                                                  : 1;
    return CUDA_SUCCESS;
}
