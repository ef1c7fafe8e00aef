/* The driver's compiled pipelines, kept in a file between starts. The file is only ever a help: where it is missing,
 * damaged or cannot be written, pipelines are compiled as if there were none. */
#ifndef VULKAN_DISK_CACHE_H
#define VULKAN_DISK_CACHE_H

#include <infer/core.h>
#include <vulkan/vulkan_core.h>

struct disk_cache {
    VkDevice device;
    VkPipelineCache handle;
    char *path;        /* NULL where nothing is kept */
    size_t saved_size; /* of the driver's data */
};

infer_status disk_cache_open(struct disk_cache *cache, VkDevice device, const VkPhysicalDeviceProperties *properties);
/* Does nothing unless the driver has added to the cache. One thread at a time. */
void disk_cache_save(struct disk_cache *cache);
/* Accepts a zeroed one. */
void disk_cache_close(struct disk_cache *cache);

#endif
