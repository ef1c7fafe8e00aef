/* A Vulkan device: what it can do, its queue, its memory and its pipelines. */
#ifndef VULKAN_DEVICE_H
#define VULKAN_DEVICE_H

#include "vulkan/backend.h"
#include "vulkan/disk_cache.h"

#include <pthread.h>
#include <vulkan/vulkan_core.h>

/* Sets the error for a failed call, and returns its status. */
infer_status vulkan_failure(const char *call, VkResult result);

static inline infer_status vulkan_check(const char *call, VkResult result)
{
    if (result >= 0)
        return INFER_OK;
    return vulkan_failure(call, result) == INFER_ERROR_MEMORY ? INFER_ERROR_MEMORY : INFER_ERROR_DEVICE;
}

#define VK(function, ...) vulkan_check(#function, function(__VA_ARGS__))

struct instance {
    VkInstance handle;
    VkDebugUtilsMessengerEXT messenger;
    bool has_nvidia; /* among the devices that it has listed */
};

infer_status instance_create(struct instance *instance);
void instance_destroy(struct instance *instance);

/* Device `index`, or with -1 the best one. Sets `index` to the choice. */
infer_status instance_pick(struct instance *instance, bool allow_software, int32_t *index, VkPhysicalDevice *physical);

/* Indices into infer_device.features. */
enum capability { CAN_SUBGROUPS, CAN_INTEGER_DOT, CAN_MATRICES, CAN_CLOCK, CAN_FRAGMENTS, CAPABILITY_COUNT };

/* An m x k matrix times a k x n one. */
struct matrix_shape {
    uint32_t m, n, k;
};

struct slab;
struct pipeline;

struct vulkan_device {
    infer_device base;
    struct instance instance;
    VkPhysicalDevice physical;
    VkPhysicalDeviceProperties properties;
    VkDevice handle;

    uint32_t lanes; /* in a team: the subgroup size that pipelines ask for */
    /* For kernels that need many registers. On Intel, lanes share their subgroup's, so fewer lanes have more each. */
    uint32_t narrow_lanes;
    bool request_lanes; /* false where the device has only one size */
    struct matrix_shape matrix;
    uint32_t cores; /* multiprocessors or compute units; a guess where the driver does not say */
    uint32_t timestamp_bits;
    double clock_ns_per_tick;

    pthread_mutex_t queue_lock;
    uint32_t queue_family;
    VkQueue queue;

    pthread_mutex_t memory_lock;
    VkPhysicalDeviceMemoryProperties memory_properties;
    uint64_t largest_allocation;
    uint64_t heap_used[VK_MAX_MEMORY_HEAPS];
    struct slab *slabs;

    pthread_mutex_t pipeline_lock;
    bool has_statistics; /* of what the compiler made of a pipeline */
    VkPipelineLayout layout;
    struct disk_cache disk_cache;
    struct pipeline *pipelines;
    size_t pipeline_count;
    size_t pipeline_capacity;

    /* For work outside runs: one command buffer, and staging memory. */
    pthread_mutex_t errand_lock;
    VkCommandPool errand_pool;
    VkCommandBuffer errand_commands;
    VkFence errand_fence;
    struct memory staging;
};

static inline struct vulkan_device *vulkan_device_of(infer_device *device)
{
    return (struct vulkan_device *)device;
}

static inline bool device_can(const struct vulkan_device *device, enum capability capability)
{
    return device->base.features[capability].in_use;
}

/* capabilities.c */

/* Checks what every kernel needs, decides which fast ones to use, and creates the VkDevice. */
infer_status capabilities_create_device(struct vulkan_device *device);
void capability_set(struct vulkan_device *device, enum capability capability, bool in_use, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* clock.c */

/* Measures the shader clock against timestamp queries, and turns it off if they disagree. */
infer_status clock_fit(struct vulkan_device *device);

/* fragments.c */

/* Turns the fragment kernels off unless the device's matrices have the layout that they assume. */
infer_status fragments_probe(struct vulkan_device *device);

/* peaks.c */

infer_status peaks_measure(infer_device *base, infer_device_peaks *peaks);

/* queue.c */

infer_status queue_set_up(struct vulkan_device *device);
void queue_tear_down(struct vulkan_device *device);
infer_status queue_submit(struct vulkan_device *device, const VkCommandBuffer *commands, size_t count, VkFence fence);
/* Waits for the fence and resets it. Given how long the work should take, it polls near the end. */
infer_status queue_wait(struct vulkan_device *device, VkFence fence, uint64_t expected_ns);

infer_status commands_create_pool(struct vulkan_device *device, VkCommandPool *pool, VkFence *fence);
infer_status commands_allocate(struct vulkan_device *device, VkCommandPool pool, VkCommandBuffer *commands);
infer_status commands_begin(VkCommandBuffer commands);
/* Between kernels. */
void commands_barrier(VkCommandBuffer commands);
/* Before the host reads what kernels wrote. It is a barrier between kernels too. */
void commands_host_barrier(VkCommandBuffer commands);

/* Records and runs a little work, ordered against everything else, and waits for it. The caller
 * holds errand_lock. */
typedef void errand_fn(VkCommandBuffer commands, void *user);
infer_status errand_run(struct vulkan_device *device, errand_fn *record, void *user);

/* memory.c */

/* Reads the heaps, and sets memory_total. */
void memory_survey(struct vulkan_device *device);
infer_status memory_allocate(infer_device *base, enum memory_use use, size_t size, struct memory *memory);
/* Accepts memory that was never allocated, if it is zeroed. */
void memory_release(infer_device *base, struct memory *memory);
VkBuffer memory_buffer(const struct memory *memory);
VkDeviceSize memory_offset(const struct memory *memory);

/* planes.c */

infer_status planes_write(infer_buffer *buffer, size_t offset, const void *data, size_t size);
infer_status planes_read(const infer_buffer *buffer, size_t offset, void *data, size_t size);

#endif
