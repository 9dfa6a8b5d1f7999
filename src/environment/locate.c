#include "locate.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The Makefile defines TOOL_TO_LIBRARY and LIBRARY_TO_TOOL, the relative paths between the two
 * installed folders. Nothing absolute is compiled in, so an installed tree can be moved. */

static bool find_from(const char *known, const char *relative, int access_mode, char path[PATH_MAX])
{
    char candidate[PATH_MAX];
    if (!realpath(known, candidate))
        return false;
    char *name = strrchr(candidate, '/') + 1;
    size_t room = (size_t)(candidate + sizeof candidate - name);
    return (size_t)snprintf(name, room, "%s", relative) < room && realpath(candidate, path) &&
           access(path, access_mode) == 0;
}

bool locate_tool(const char *library_path, char path[PATH_MAX])
{
    return find_from(library_path, "cuscribe", X_OK, path) ||
           find_from(library_path, LIBRARY_TO_TOOL "/cuscribe", X_OK, path);
}

bool locate_library(char path[PATH_MAX])
{
    return find_from("/proc/self/exe", LIBRARY_NAME, R_OK, path) ||
           find_from("/proc/self/exe", TOOL_TO_LIBRARY "/" LIBRARY_NAME, R_OK, path);
}
