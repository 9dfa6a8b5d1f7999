/* The FIFO path: libcuda prints what its own vprintf collected, and failed asserts, by vfprintf. */
#ifndef CUSCRIBE_VFPRINTF_H
#define CUSCRIBE_VFPRINTF_H

#include <stdarg.h>
#include <stdio.h>

typedef int (*vfprintf_function)(FILE *stream, const char *format, va_list args);

/* Our own vfprintf, even where the name `vfprintf` resolves to libc's. */
extern const vfprintf_function own_vfprintf;

#endif
