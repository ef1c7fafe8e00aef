/* The file is the driver's data and then its hash, since a driver may crash on damaged data. */
#include "vulkan/disk_cache.h"

#include "base/util.h"
#include "vulkan/device.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A driver never drops an entry, so a file that has outgrown this is begun anew. */
enum { MAX_FILE_BYTES = 256 << 20 };

static char *path_for(const VkPhysicalDeviceProperties *properties)
{
    const char *own = secure_getenv("INFER_CACHE_DIR");
    const char *user = secure_getenv("XDG_CACHE_HOME");
    bool has_user = user && *user == '/';
    const char *folder = own ? own : has_user ? user : secure_getenv("HOME");
    const char *below = own ? "" : has_user ? "/infer" : "/.cache/infer";
    char *path;
    if (!folder || !*folder ||
        asprintf(&path, "%s%s/pipelines-%04x-%04x-%016" PRIx64, folder, below, properties->vendorID,
                 properties->deviceID, hash_bytes(HASH_SEED, properties->pipelineCacheUUID, VK_UUID_SIZE)) < 0)
        return NULL;
    return path;
}

/* The driver's data, or NULL. Only the user's own file is trusted, as it holds code. */
static void *read_data(const char *path, size_t *size)
{
    int file = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (file < 0)
        return NULL;
    struct stat about;
    uint64_t hash;
    char *data = NULL;
    if (fstat(file, &about) == 0 && about.st_uid == geteuid() && about.st_size > (off_t)sizeof hash &&
        about.st_size <= MAX_FILE_BYTES) {
        *size = (size_t)about.st_size - sizeof hash;
        data = malloc(*size);
    }
    if (data && (read(file, data, *size) != (ssize_t)*size || read(file, &hash, sizeof hash) != sizeof hash ||
                 hash != hash_bytes(HASH_SEED, data, *size))) {
        free(data);
        data = NULL;
    }
    close(file);
    return data;
}

/* Sets `size` to the bytes that the file gave. */
static infer_status create_from_file(const struct disk_cache *cache, VkPipelineCache *handle, size_t *size)
{
    void *data = read_data(cache->path, size);
    *size = data ? *size : 0;
    VkPipelineCacheCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO, .initialDataSize = *size, .pInitialData = data};
    infer_status status = VK(vkCreatePipelineCache, cache->device, &info, NULL, handle);
    free(data);
    return status;
}

infer_status disk_cache_open(struct disk_cache *cache, VkDevice device, const VkPhysicalDeviceProperties *properties)
{
    *cache = (struct disk_cache){.device = device, .path = path_for(properties)};
    return cache->path ? create_from_file(cache, &cache->handle, &cache->saved_size) : INFER_OK;
}

static void make_folders(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

/* Another process sees the old file or the new one, never a part. Returns 0 or an errno. */
static int write_data(char *path, const void *data, size_t size)
{
    char *draft;
    if (asprintf(&draft, "%s.XXXXXX", path) < 0)
        return ENOMEM;
    make_folders(path);
    uint64_t hash = hash_bytes(HASH_SEED, data, size);
    errno = ENOSPC; /* for a short write */
    int file = mkostemp(draft, O_CLOEXEC);
    bool written =
        file >= 0 && write(file, data, size) == (ssize_t)size && write(file, &hash, sizeof hash) == sizeof hash;
    int error = file >= 0 && close(file) == 0 && written && rename(draft, path) == 0 ? 0 : errno;
    if (error && file >= 0)
        unlink(draft);
    free(draft);
    return error;
}

void disk_cache_save(struct disk_cache *cache)
{
    size_t own_size;
    if (!cache->path || vkGetPipelineCacheData(cache->device, cache->handle, &own_size, NULL) != VK_SUCCESS ||
        own_size == cache->saved_size)
        return;
    cache->saved_size = own_size;

    /* Other processes may have added to the file since it was read. */
    VkPipelineCache merged;
    size_t size;
    if (create_from_file(cache, &merged, &size) != INFER_OK)
        return;
    void *data = NULL;
    if (vkMergePipelineCaches(cache->device, merged, 1, &cache->handle) == VK_SUCCESS &&
        vkGetPipelineCacheData(cache->device, merged, &size, NULL) == VK_SUCCESS)
        data = malloc(size);
    int error = 0;
    if (data && vkGetPipelineCacheData(cache->device, merged, &size, data) == VK_SUCCESS)
        error = write_data(cache->path, data, size);
    free(data);
    vkDestroyPipelineCache(cache->device, merged, NULL);
    if (error) {
        log_message(INFER_LOG_WARNING,
                    "cannot keep compiled pipelines in %s: %s; INFER_CACHE_DIR names another folder, or none if empty",
                    cache->path, strerror(error));
        free(cache->path);
        cache->path = NULL;
    }
}

void disk_cache_close(struct disk_cache *cache)
{
    if (cache->handle)
        vkDestroyPipelineCache(cache->device, cache->handle, NULL);
    free(cache->path);
}
