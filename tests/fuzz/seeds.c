/* Writes a target's seeds to the folder that FUZZ_CORPUS names, before libFuzzer reads it. */
#include <err.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

#include "fuzz.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);

static const char *folder;

void add_seed(const void *data, size_t size)
{
    static unsigned count;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/seed-%u", folder, count++);
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(data, 1, size, file) != size || fclose(file) != 0)
        err(EXIT_FAILURE, "%s", path);
}

static void add_sample(const char *path, char *bytes, unsigned most)
{
    FILE *file = fopen(path, "rb");
    size_t size = file ? fread(bytes, 1, most, file) : 0;
    if (!size || fclose(file) != 0)
        err(EXIT_FAILURE, "%s", path);
    add_seed(bytes, size);

    gzFile packed = gzopen(path, "rb");
    int unpacked = gzread(packed, bytes, most);
    if (unpacked <= 0)
        errx(EXIT_FAILURE, "cannot unpack %s", path);
    gzclose(packed); /* Which fails for a sample that was cut short. */
    add_seed(bytes, (size_t)unpacked);
}

void add_sample_seeds(const char *pattern, unsigned most)
{
    glob_t found;
    if (glob(pattern, 0, NULL, &found) != 0)
        errx(EXIT_FAILURE, "no %s: run this from the top of the tree", pattern);
    char *bytes = malloc(most);
    for (size_t i = 0; i < found.gl_pathc; i++)
        add_sample(found.gl_pathv[i], bytes, most);
    free(bytes);
    globfree(&found);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    folder = getenv("FUZZ_CORPUS");
    if (folder)
        make_seeds();
    return 0;
}
