/* Messages on stderr from code that must not block, such as that inside the application. */
#ifndef CUSCRIBE_WARNING_H
#define CUSCRIBE_WARNING_H

/* Prints "cuscribe: TEXT" as one line on stderr, unless that would block. */
void warning(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* As warning() with the prefix "cuscribe[PID]: ", but only if CUSCRIBE_DEBUG is set. */
void trace(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
