/* The names and types of a kernel's parameters, from its C++ signature or from Triton's IR. */
#ifndef CUSCRIBE_SYMBOLS_SIGNATURE_H
#define CUSCRIBE_SYMBOLS_SIGNATURE_H

#include "base/span.h"
#include "base/vector.h"

/* The type that we give the pointers which Triton appends to a kernel's parameters. */
#define TRITON_SCRATCH_TYPE "triton-scratch"

struct declared_parameter {
    char *name; /* NULL if unknown. */
    char *type;
};

/* A zeroed struct has no parameters, and so has one that could not be read. */
struct signature {
    VECTOR(struct declared_parameter) parameters;
};

/* `demangled` is from name_full(). */
void signature_read_cxx(struct signature *signature, struct span demangled);

/* `head` is the line of a .ttir file that declares the kernel. */
void signature_read_ttir(struct signature *signature, struct span head);

/* False if memory ran out. */
bool signature_add(struct signature *signature, struct span name, struct span type);

/* signature_clear() frees the parameters; signature_free() also frees the struct. */
void signature_clear(struct signature *signature);
void signature_free(void *signature);

struct type {
    enum { TYPE_OTHER, TYPE_SIGNED, TYPE_UNSIGNED, TYPE_FLOAT, TYPE_POINTER } form;
    size_t size; /* 0 if the name does not tell. */
};

/* `name` is a type of C++ or Triton, or NULL. */
struct type type_of(const char *name);

/* The size of what a pointer of this type points to; 0 if unknown. */
size_t type_element_size(struct span name);

#endif
