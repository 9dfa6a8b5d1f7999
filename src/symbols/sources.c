#include "sources.h"

#include <sys/stat.h>

bool source_is_toolkit(struct span path)
{
    static const char *const folders[] = {"/usr/include/",      "/usr/local/cuda",
                                          "/bin/../include/",   "-linux/include/",
                                          "/include/crt/",      "/include/cccl/",
                                          "/include/cuda/std/", "/include/thrust/",
                                          "/include/cub/",      "/include/c++/",
                                          "-packages/nvidia/",  "/torch/include/",
                                          "/triton/language/",  "/torch/_inductor/runtime/"};
    for (size_t i = 0; path.size && i < sizeof folders / sizeof *folders; i++)
        if (memmem(path.data, path.size, folders[i], strlen(folders[i])))
            return true;
    return false;
}

bool source_place_read(const struct source_place *place, uint64_t started_at,
                       char text[SOURCE_LINE_SIZE])
{
    struct stat status;
    if (!place->modified)
        return source_line_read(place->path, place->line, started_at, text);
    return stat(place->path, &status) == 0 && (uint64_t)status.st_mtime == place->modified &&
           source_line_read(place->path, place->line, UINT64_MAX, text);
}
