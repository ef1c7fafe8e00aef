/* What the layer keeps for one VkDevice, which is one context of the trace.
 *
 * The program's threads only note what happens: dispatches.c and commands.c what is recorded, and queues.c what runs.
 * The reporter's thread reads the times, makes plans and writes the events. */
#ifndef TRACEPOINTS_LAYER_DEVICE_H
#define TRACEPOINTS_LAYER_DEVICE_H

#include "tracepoints/layer/context_writer.h"
#include "tracepoints/layer/entry.h"
#include "tracepoints/layer/hooks.h"
#include "tracepoints/layer/llama_batch.h"
#include "tracepoints/layer/map.h"
#include "tracepoints/layer/plans.h"
#include "tracepoints/layer/sampler.h"
#include "tracepoints/layer/script.h"

#include <pthread.h>
#include <stdatomic.h>

enum { MAX_FAMILIES = 32, RECENT_BUFFERS = 64, MAX_BLOCK_POOLS = 512 };
/* A driver may copy all of a layout's range for each dispatch, and few devices have more. */
enum { MAX_PUSH_BYTES = MAX_PUSH_WORDS * sizeof(uint32_t) };
enum { BLOCK_QUERIES = 32, BLOCK_STAMPS = 96, BLOCK_TICKS = BLOCK_QUERIES + BLOCK_STAMPS };

struct instance {
    VkInstance handle;
    PFN_vkGetInstanceProcAddr get_proc;
    PFN_vkDestroyInstance destroy;
    PFN_vkGetPhysicalDeviceProperties get_properties;
    PFN_vkGetPhysicalDeviceProperties2 get_properties2; /* both are NULL before Vulkan 1.1 */
    PFN_vkGetPhysicalDeviceFeatures2 get_features2;
    PFN_vkGetPhysicalDeviceMemoryProperties get_memory;
    PFN_vkEnumerateDeviceExtensionProperties get_extensions;
    PFN_vkGetPhysicalDeviceQueueFamilyProperties get_families;
    bool ignored; /* libinfer's, which traces itself */
    bool ggml;
};

/* The reasons of `infer:missed`. */
enum miss { MISS_RECORDED_EARLIER, MISS_NO_QUERIES, MISS_NO_MEMORY, MISS_COUNT };

struct device {
    struct calls next;
    atomic_uint open_recordings;           /* while there is none, most commands only pass through */
    atomic_bool foreign_layouts;           /* the program has made one that was not widened; see slot.h */
    uint32_t last_slot;                    /* the highest offset that one can have */
    atomic_uint_fast64_t pipeline_changes; /* counts those made, named and destroyed */
    atomic_uint live_runs;                 /* on either list; while there is none, waits only pass through too */
    VkDevice handle;
    PFN_vkGetDeviceProcAddr get_proc;
    bool ignored;
    bool ggml;
    bool host_reset; /* the program has enabled hostQueryReset */
    bool has_statistics;
    bool patches;
    atomic_bool trusts_clock;         /* until it proves to be another counter than that of the queries */
    atomic_int_fast64_t clock_credit; /* its sound stamps, less the wild ones */
    VkPipelineLayout slot_layout;
    VkPhysicalDeviceMemoryProperties memory;
    _Atomic uint64_t context; /* its own, or that of the latest batch that used it */
    double ns_per_tick;
    uint32_t stamp_bits[MAX_FAMILIES]; /* 0 where a family's command buffers cannot be timed */
    struct reporter *reporter;
    atomic_uint_fast64_t missed[MISS_COUNT];
    _Atomic(struct buffer *) recent_buffers[RECENT_BUFFERS]; /* by a hash of the handle; any may be stale */

    pthread_mutex_t read_lock; /* over the results of executions; no other is taken under it */

    pthread_mutex_t objects_lock; /* over the next ten; no other is taken under it */
    struct map modules;
    struct map pipelines;     /* to their kernels */
    struct map patched;       /* from the pipelines that stamp to their slots */
    struct map roomy_layouts; /* from those with room for a slot to the end of their range */
    struct map pools;
    struct map buffers;
    struct buffer *spare_buffers;
    void *kernels;
    size_t kernel_count;
    LIST(struct build) builds;

    pthread_mutex_t lock; /* over the rest, and all that it points to */
    struct map queues;
    LIST(struct signal) signals;
    struct run *runs;     /* open or unfinished; both lists have the oldest first */
    struct run *finished; /* and not yet written */
    struct run *last_finished;
    struct block_pool *block_pools[MAX_BLOCK_POOLS];
    size_t block_pool_count;
    struct block *free_blocks;
    struct recording *free_recordings;
    size_t free_recording_count;
    struct scripts scripts;
    struct sampler sampler;
    bool mid_graph; /* the latest graph, or its batch, began with nobody listening */
};

struct features;

/* NULL without memory. Its `next` is for the caller to fill. */
struct device *device_create(const struct instance *instance, VkPhysicalDevice physical,
                             const struct features *features);
/* Writes what is left. The device is idle, and not yet destroyed. */
void device_free(struct device *device);

/* For a dispatch with no pipeline that the layer knows, as with shader objects. */
extern const struct kernel unknown_kernel;

struct build {
    VkPipeline pipeline;
    const struct kernel *kernel;
    uint64_t start_ns;
    uint64_t duration_ns;
};

/* Gives a new pipeline its kernel. `code` is a hash. */
void kernels_add(struct device *device, const VkPipelineShaderStageCreateInfo *stage, uint64_t code,
                 const struct kernel_event *statistics, struct build *build);

/* Writes a stall for each pipeline built since the last call. They wait for that, as a name comes after its build. */
void kernels_report_builds(struct device *device);
void kernels_clear(struct device *device);

/* Some queries, and some places for shaders to store the clock. Both give ticks. */
struct block {
    VkQueryPool pool;
    uint32_t first;
    uint32_t queries_used;
    uint32_t stamps_used;
    uint64_t *stamps; /* NULL where it has none */
    VkDeviceAddress address;
    uint32_t references;       /* a secondary command buffer's are held by its primaries too */
    struct execution *pending; /* the execution whose results are still to be read from it, or NULL */
    struct block *next;        /* among the free ones */
};

/* These two need the device's lock. A new block has one reference; NULL where there are no more. */
struct block *blocks_take(struct device *device);
void blocks_release(struct device *device, struct block *block);

/* Before each execution. */
void blocks_reset(struct device *device, struct block *block);
/* The queries, and then the stamps. It asks for no wait. A result that is not there becomes FIGURE_UNKNOWN. */
void blocks_read(struct device *device, const struct block *block, uint64_t ticks[BLOCK_TICKS]);

void blocks_clear(struct device *device);

/* Sets the device's reporter and context. False without memory. */
bool reporter_create(struct device *device, const struct context_event *context);

/* Writes what is left. Takes NULL. */
void reporter_free(struct reporter *reporter);

/* With the device's lock. Its thread starts at the first call. */
void reporter_wake(struct reporter *reporter);

/* Without the lock. The error is written at once, since many a program aborts on one. */
void reporter_fail(struct device *device, const char *call, VkResult result);

static inline void device_miss(struct device *device, enum miss reason, uint64_t count)
{
    if (count)
        atomic_fetch_add_explicit(&device->missed[reason], count, memory_order_relaxed);
}

static inline void *device_find(struct device *device, const struct map *objects, const void *handle)
{
    pthread_mutex_lock(&device->objects_lock);
    void *value = map_get(objects, handle);
    pthread_mutex_unlock(&device->objects_lock);
    return value;
}

/* For memory that is about to be written. Takes NULL. */
static inline void prefetch(const void *memory, size_t bytes)
{
    enum { CACHE_LINE = 64 };
    for (size_t at = 0; memory && at < bytes; at += CACHE_LINE)
        __builtin_prefetch((const char *)memory + at, 1);
}

/* The first structure of that type in a pNext chain, or NULL. */
static inline const void *chain_find(const void *chain, VkStructureType type)
{
    const VkBaseInStructure *link = chain;
    while (link && link->sType != type)
        link = link->pNext;
    return link;
}

static inline bool is_device_group(const VkDeviceCreateInfo *info)
{
    const VkDeviceGroupDeviceCreateInfo *group =
        chain_find(info->pNext, VK_STRUCTURE_TYPE_DEVICE_GROUP_DEVICE_CREATE_INFO);
    return group && group->physicalDeviceCount > 1;
}

#endif
