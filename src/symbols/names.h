/* The names that a kernel goes by in the log. */
#ifndef CUSCRIBE_NAMES_H
#define CUSCRIBE_NAMES_H

/* The demangled signature, or the symbol itself if it is not mangled or is longer than the C++
 * runtime takes (about 1,000 bytes). The caller frees it. NULL if memory ran out. */
char *name_full(const char *symbol);

/* The kernel's name in a line's tag: no return type, template arguments, parameters, ABI tags or
 * spaces, and no byte that could break a tag. Never empty. The caller frees it. NULL if memory ran
 * out. */
char *name_short(const char *symbol);

#endif
