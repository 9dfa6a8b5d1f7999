/* A fuzz target defines the first two functions. */
#ifndef CUSCRIBE_FUZZ_H
#define CUSCRIBE_FUZZ_H

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Calls add_seed() for each input to start from. */
void make_seeds(void);

void add_seed(const void *data, size_t size);

/* Adds the first `most` bytes of each gzip file that matches, both as it is and unpacked. */
void add_sample_seeds(const char *pattern, unsigned most);

#endif
