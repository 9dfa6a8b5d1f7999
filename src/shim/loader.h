/* The dynamic loader's own functions, past our hook on dlsym. */
#ifndef CUSCRIBE_LOADER_H
#define CUSCRIBE_LOADER_H

#define EXPORT __attribute__((visibility("default")))

/* dlsym is called inside a sanitizer's start-up, before instrumented code or libc's can run. */
#define RUNS_EARLY __attribute__((no_sanitize("address", "thread", "undefined")))

typedef void (*any_function)(void);
typedef void *(*dlsym_function)(void *handle, const char *name);

/* The dlsym that the application would have reached without us, and a call of it. */
dlsym_function chained_dlsym(void);
void *next_dlsym(void *handle, const char *name);

/* libc's own, past any other preload's. */
void *libc_symbol(const char *name);
void *plain_dlsym(void *handle, const char *name);
void *plain_dlopen(const char *name, int flags);

/* Looks `name` up in the global scope. A miss leaves nothing for the application's dlerror(). */
void *global_symbol(const char *name);

/* The program or library that holds this address, or NULL. */
struct link_map *loader_object_at(const void *address);

/* Makes the library that holds the address `inside` call `function` where it calls `name`. */
void loader_divert_import(const void *inside, const char *name, any_function function);

#endif
