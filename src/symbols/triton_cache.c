#include "triton_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "signature.h"

/* A cache can hold 100,000 folders on a network file system, and a crashed application waits for
 * us. So in each SEARCH_PERIOD, all searches together take at most SEARCH_TIME. */
#define SEARCH_TIME (1000 * MILLISECOND)
#define SEARCH_PERIOD (10 * SEARCH_TIME)

enum { LARGEST_FILE = 16 << 20 };

/* Reads the first `size` bytes of ENTRY/KERNEL.SUFFIX, or with 0 all. False if it has fewer. */
static bool read_file(DIR *folder, const char *entry, const char *kernel, const char *suffix,
                      size_t size, struct buffer *content)
{
    char path[PATH_MAX];
    struct stat status;
    int file = snprintf(path, sizeof path, "%s/%s.%s", entry, kernel, suffix) < (int)sizeof path
                   ? openat(dirfd(folder), path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                   : -1;
    if (file < 0)
        return false;
    bool is_read = !fstat(file, &status) && S_ISREG(status.st_mode) &&
                   status.st_size <= LARGEST_FILE && size <= (size_t)status.st_size;
    if (is_read && !size)
        size = (size_t)status.st_size;
    buffer_clear(content);
    is_read = is_read && buffer_reserve(content, size) &&
              pread(file, content->data, size, 0) == (ssize_t)size;
    content->size = is_read ? size : 0;
    close(file);
    return is_read;
}

static char *find_head(struct span ttir, const char *kernel)
{
    struct buffer start = {0};
    buffer_printf(&start, "tt.func public @%s(", kernel);
    const char *at = start.failed ? NULL : memmem(ttir.data, ttir.size, start.data, start.size);
    buffer_free(&start);
    if (!at)
        return NULL;
    struct span rest = span_from(ttir, (size_t)(at - ttir.data)), line = span_of("");
    span_take_line(&rest, &line);
    return strndup(line.data, line.size);
}

/* Two heads can also differ in their attributes and source locations, which do not matter. */
static bool declare_the_same(const char *one, const char *other)
{
    struct signature a = {0}, b = {0};
    signature_read_ttir(&a, span_of(one));
    signature_read_ttir(&b, span_of(other));
    bool is_same = a.parameters.count == b.parameters.count;
    for (size_t i = 0; is_same && i < a.parameters.count; i++) {
        struct declared_parameter x = a.parameters.items[i], y = b.parameters.items[i];
        is_same = !strcmp(x.type, y.type) && !strcmp(x.name ? x.name : "", y.name ? y.name : "");
    }
    signature_clear(&a);
    signature_clear(&b);
    return is_same;
}

/* Kernels that differ only in the names or types of their parameters can have the same cubin, so
 * all its folders must agree. */
static char *search(DIR *folder, const char *kernel, uint64_t hash, size_t size, uint64_t deadline)
{
    struct buffer content = {0};
    char *found = NULL;
    bool is_sure = true;
    for (const struct dirent *entry; is_sure && (entry = readdir(folder));) {
        is_sure = clock_now() < deadline;
        if (!read_file(folder, entry->d_name, kernel, "cubin", size, &content) ||
            span_hash(span_of_buffer(&content), 0) != hash ||
            !read_file(folder, entry->d_name, kernel, "ttir", 0, &content))
            continue;
        char *head = find_head(span_of_buffer(&content), kernel);
        is_sure &= head && (!found || declare_the_same(found, head));
        free(found);
        found = head;
    }
    buffer_free(&content);
    if (is_sure)
        return found;
    free(found);
    return NULL;
}

const char *triton_cache_find(struct triton_cache *cache, const char *folder, const char *kernel,
                              uint64_t hash, uint64_t size)
{
    uint64_t key = span_hash(span_of(kernel), hash);
    char *head = table_get(&cache->heads, key);
    if (head)
        return *head ? head : NULL;
    uint64_t now = clock_now();
    if (now - cache->period_start > SEARCH_PERIOD)
        *cache = (struct triton_cache){cache->heads, .period_start = now};
    uint64_t deadline = now + SEARCH_TIME - cache->time_spent;
    DIR *listing = now < deadline && !strchr(kernel, '/') ? opendir(folder) : NULL;
    if (!listing)
        return NULL;
    head = search(listing, kernel, hash, size, deadline);
    closedir(listing);
    cache->time_spent += clock_now() - now;
    if (!head && clock_now() < deadline)
        head = strdup("");
    if (head && table_put(&cache->heads, key, head))
        return *head ? head : NULL;
    free(head);
    return NULL;
}
