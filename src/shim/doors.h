/* The three ways to a driver function: a linked symbol, dlsym and cuGetProcAddress. */
#ifndef CUSCRIBE_DOORS_H
#define CUSCRIBE_DOORS_H

typedef void (*any_function)(void);
typedef void *(*dlsym_function)(void *handle, const char *name);

/* The dlsym that the application would have reached without us. */
void *next_dlsym(void *handle, const char *name);

/* libc's own, past any other preload's. */
void *plain_dlsym(void *handle, const char *name);
void *plain_dlopen(const char *name, int flags);

/* Called from dlsym.S. */
dlsym_function route_dlsym(void *handle, const char *name);

#endif
