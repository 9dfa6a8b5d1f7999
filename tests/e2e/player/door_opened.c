/* Reaches a driver that is outside the global scope: by dlsym, or as cudart 11 and 12 do. */
#include <dlfcn.h>

#include "player.h"

static bool cut_suffix(char *name, const char *suffix)
{
    char *found = strstr(name, suffix);
    if (found)
        *found = '\0';
    return found;
}

/* Asks for the name without its suffixes, at a version that gives that very function. */
static void *ask_driver(const char *door, const char *symbol)
{
    char name[64];
    snprintf(name, sizeof name, "%s", symbol);
    uint64_t flags = cut_suffix(name, "_pt") ? PROC_ADDRESS_PER_THREAD : 0;
    int version = cut_suffix(name, "_v4")    ? 12050
                  : cut_suffix(name, "_v3")  ? 11040
                  : !cut_suffix(name, "_v2") ? 3000
                  : is(name, "cuCtxCreate")  ? 3020
                                             : STANDIN_VERSION;
    void *function = NULL;
    if (is(door, "cudart11"))
        CU(cuGetProcAddress, name, &function, version, flags);
    else
        CU(cuGetProcAddress_v2, name, &function, version, flags, NULL);
    return function;
}

void open_door(const char *door)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        abort();
#define FIND(name, function) cu.name = (__typeof__(cu.name))(function);
    FIND(cuGetProcAddress, dlsym(library, "cuGetProcAddress"))
    FIND(cuGetProcAddress_v2, dlsym(library, "cuGetProcAddress_v2"))
#define OPEN(name, parameters) \
    FIND(name, is(door, "dlsym") ? dlsym(library, #name) : ask_driver(door, #name))
    STANDIN_CALLS(OPEN)
}
