#include "model/files.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_PARTS = 1024 };

#define PART_SUFFIX "-%05" PRIu32 "-of-%05" PRIu32 ".gguf"

static infer_status map_descriptor(int fd, void **data, size_t *size)
{
    struct stat info;
    if (fstat(fd, &info) != 0)
        return FAIL(INFER_ERROR_IO, "%s", strerror(errno));
    if (!S_ISREG(info.st_mode))
        return FAIL(INFER_ERROR_IO, "not a regular file");
    if (info.st_size == 0)
        return FAIL(INFER_ERROR_FORMAT, "the file is empty");
    *size = (size_t)info.st_size;
    *data = mmap(NULL, *size, PROT_READ, MAP_PRIVATE, fd, 0);
    return *data == MAP_FAILED ? FAIL(INFER_ERROR_IO, "cannot map the file: %s", strerror(errno)) : INFER_OK;
}

infer_status file_open(const char *path, struct gguf *gguf)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a FIFO must not block us before we refuse it */
    if (fd < 0)
        return FAIL(INFER_ERROR_IO, "%s", strerror(errno));
    void *data = NULL;
    size_t size = 0;
    infer_status status = map_descriptor(fd, &data, &size);
    close(fd);
    TRY(status);
    status = gguf_parse(gguf, data, size);
    if (status != INFER_OK)
        file_close(gguf);
    return status;
}

void file_close(struct gguf *gguf)
{
    if (gguf->data)
        munmap((void *)gguf->data, gguf->size);
    gguf_release(gguf);
}

infer_status file_blame(const char *path, infer_status status)
{
    return status == INFER_OK ? INFER_OK : FAIL(status, "%s: %s", path, infer_last_error());
}

struct split {
    uint32_t number; /* from 0 */
    uint32_t count;
};

static infer_status read_split(const struct gguf *gguf, struct split *split)
{
    *split = (struct split){0, 1};
    TRY(gguf_get_uint(gguf, "split.no", 0, MAX_PARTS - 1, &split->number));
    TRY(gguf_get_uint(gguf, "split.count", 0, MAX_PARTS, &split->count));
    if (split->count == 0) /* what merging a split file leaves */
        split->count = 1;
    return INFER_OK;
}

static infer_status open_part(const char *path, struct split expected, struct gguf *part)
{
    struct split found;
    TRY(file_open(path, part));
    TRY(read_split(part, &found));
    if (found.number != expected.number || found.count != expected.count)
        return FAIL(INFER_ERROR_FORMAT, "it says that it is part %" PRIu32 " of %" PRIu32, found.number + 1,
                    found.count);
    return gguf_locate_tensors(part);
}

static infer_status open_other_parts(struct files *files, const char *first_path)
{
    char suffix[32];
    uint32_t count = (uint32_t)files->count;
    size_t suffix_size = (size_t)snprintf(suffix, sizeof suffix, PART_SUFFIX, 1, count);
    size_t size = strlen(first_path);
    if (size < suffix_size || strcmp(first_path + size - suffix_size, suffix) != 0)
        return FAIL(INFER_ERROR_FORMAT, "the first of %" PRIu32 " parts must have a name that ends in %s", count,
                    suffix);
    char *path = strdup(first_path);
    if (!path)
        return FAIL_NO_MEMORY();
    infer_status status = INFER_OK;
    for (uint32_t i = 1; i < count && status == INFER_OK; i++) {
        snprintf(suffix, sizeof suffix, PART_SUFFIX, i + 1, count);
        memcpy(path + size - suffix_size, suffix, suffix_size + 1);
        status = file_blame(path, open_part(path, (struct split){i, count}, &files->parts[i]));
    }
    free(path);
    return status;
}

static infer_status check_tensor_count(const struct files *files)
{
    size_t found = 0;
    for (size_t i = 0; i < files->count; i++)
        found += files->parts[i].tensor_count;
    if (found > GGUF_MAX_TENSORS)
        return FAIL(INFER_ERROR_LIMIT, "the parts hold %zu tensors; the limit is %d", found, GGUF_MAX_TENSORS);
    uint32_t expected = (uint32_t)found;
    TRY(gguf_get_uint(files->parts, "split.tensors.count", 0, GGUF_MAX_TENSORS, &expected));
    if (expected != found)
        return FAIL(INFER_ERROR_FORMAT, "split.tensors.count is %" PRIu32 ", but the parts hold %zu tensors", expected,
                    found);
    return INFER_OK;
}

infer_status files_open(struct files *files, const char *path)
{
    *files = (struct files){.parts = calloc(MAX_PARTS, sizeof *files->parts)};
    if (!files->parts)
        return FAIL_NO_MEMORY();
    TRY(file_open(path, files->parts));
    files->count = 1;

    struct split split;
    TRY(read_split(files->parts, &split));
    if (split.number != 0)
        return FAIL(INFER_ERROR_ARGUMENT, "this is part %" PRIu32 " of a split model: name the first part",
                    split.number + 1);
    TRY(gguf_locate_tensors(files->parts));
    files->count = split.count;
    if (split.count > 1)
        TRY(open_other_parts(files, path));
    return check_tensor_count(files);
}

void files_close(struct files *files)
{
    for (size_t i = 0; i < files->count; i++)
        file_close(&files->parts[i]);
    free(files->parts);
    *files = (struct files){0};
}

const struct gguf_tensor *files_find_tensor(const struct files *files, const char *name)
{
    const struct gguf_tensor *tensor = NULL;
    for (size_t i = 0; i < files->count && !tensor; i++)
        tensor = gguf_find_tensor(&files->parts[i], name);
    return tensor;
}

static void advise(const struct gguf_tensor *tensor, int advice)
{
    size_t lead = (uintptr_t)tensor->data % (size_t)sysconf(_SC_PAGESIZE);
    madvise((void *)(tensor->data - lead), lead + tensor->size, advice);
}

void file_fetch(const struct gguf_tensor *tensor)
{
#ifdef MADV_POPULATE_READ
    advise(tensor, MADV_POPULATE_READ);
#else
    advise(tensor, MADV_WILLNEED);
#endif
}

void file_forget(const struct gguf_tensor *tensor)
{
    advise(tensor, MADV_DONTNEED);
}
