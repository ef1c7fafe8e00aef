/* Shader modules and compute pipelines, which are followed whether or not anyone listens. */
#ifndef TRACEPOINTS_LAYER_KERNELS_H
#define TRACEPOINTS_LAYER_KERNELS_H

#include "tracepoints/layer/device.h"
#include "tracepoints/layer/dispatch.h"

/* For a dispatch with no pipeline that the layer knows, as with shader objects. */
extern const struct kernel unknown_kernel;

/* The kernels of the pipelines bound since any pipeline last changed. It saves a lock at every bind. Zeroed, it is
 * empty. */
struct kernel_cache {
    uint64_t changes;
    struct bound_kernel {
        VkPipeline pipeline;
        const struct kernel *kernel;
    } bound[64];
};

static inline struct bound_kernel *cache_entry(struct kernel_cache *cache, VkPipeline pipeline)
{
    return &cache->bound[hash_mix(0, (uintptr_t)pipeline) % LENGTH_OF(cache->bound)];
}

const struct kernel *kernel_find(struct device *device, struct kernel_cache *cache, VkPipeline pipeline);

/* Never NULL. */
static inline const struct kernel *kernel_of(struct device *device, struct kernel_cache *cache, VkPipeline pipeline)
{
    const struct bound_kernel *entry = cache_entry(cache, pipeline);
    bool current = cache->changes == atomic_load_explicit(&device->pipeline_changes, memory_order_acquire);
    return current && entry->kernel && entry->pipeline == pipeline ? entry->kernel
                                                                   : kernel_find(device, cache, pipeline);
}

/* Writes a stall for each build since the last call. They wait for that, as a name comes after its pipeline. */
void kernels_report_builds(struct device *device);

void kernels_clear(struct device *device);

#endif
