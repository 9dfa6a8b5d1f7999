/* NVTX's payload extension gives a range a struct, and a schema tells which member is its name. */
#ifndef CUSCRIBE_NVTX_PAYLOADS_H
#define CUSCRIBE_NVTX_PAYLOADS_H

#include <stddef.h>
#include <stdint.h>

struct nvtx_schema;

struct nvtx_payload {
    uint64_t schema;
    size_t size;
    const char *data;
};

/* A string or the handle of a registered one. Both are NULL if no name was found. */
struct nvtx_message {
    const char *text;
    size_t most; /* Bytes of `text`, which need not end with a NUL within them. */
    const void *handle;
};

/* Returns the id by which payloads name the schema. */
uint64_t nvtx_schema_add(uintptr_t domain, const struct nvtx_schema *schema);

struct nvtx_message nvtx_payload_message(uintptr_t domain, const struct nvtx_payload *payload);

#endif
