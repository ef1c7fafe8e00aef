/* Opening and closing a Vulkan device. */
#include "base/util.h"
#include "vulkan/executor.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_QUEUE_FAMILIES = 16 };

static void destroy(infer_device *base)
{
    struct vulkan_device *device = vulkan_device_of(base);
    if (device->handle) {
        memory_release(base, &device->staging);
        pipelines_tear_down(device);
        queue_tear_down(device);
        vkDestroyDevice(device->handle, NULL);
    }
    instance_destroy(&device->instance);
    free(device);
}

static const struct device_ops ops = {
    .destroy = destroy,
    .allocate = memory_allocate,
    .release = memory_release,
    .write = planes_write,
    .read = planes_read,
    .create_executor = executor_create,
    .measure_peaks = peaks_measure,
};

/* One with timestamps if possible, and then one that a desktop's drawing does not share. */
static infer_status pick_queue_family(struct vulkan_device *device)
{
    VkQueueFamilyProperties families[MAX_QUEUE_FAMILIES];
    uint32_t count = MAX_QUEUE_FAMILIES;
    vkGetPhysicalDeviceQueueFamilyProperties(device->physical, &count, families);
    int best = 0;
    for (uint32_t i = 0; i < count; i++) {
        int rank = 1 + 2 * (families[i].timestampValidBits > 0) + !(families[i].queueFlags & VK_QUEUE_GRAPHICS_BIT);
        if (families[i].queueFlags & VK_QUEUE_COMPUTE_BIT && rank > best) {
            best = rank;
            device->queue_family = i;
            device->timestamp_bits = families[i].timestampValidBits;
        }
    }
    return best ? INFER_OK : FAIL(INFER_ERROR_UNSUPPORTED, "%s has no compute queue", device->base.name);
}

static infer_status set_up(struct vulkan_device *device, bool allow_software)
{
    TRY(instance_create(&device->instance));
    TRY(instance_pick(&device->instance, allow_software, &device->base.index, &device->physical));
    vkGetPhysicalDeviceProperties(device->physical, &device->properties);
    VkPhysicalDeviceLimits *limits = &device->properties.limits; /* every workgroup is one line of threads */
    limits->maxComputeWorkGroupInvocations =
        MIN(limits->maxComputeWorkGroupInvocations, limits->maxComputeWorkGroupSize[0]);
    snprintf(device->base.name, sizeof device->base.name, "%s", device->properties.deviceName);
    device->base.software = device->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;

    memory_survey(device);
    TRY(pick_queue_family(device));
    TRY(capabilities_create_device(device));
    TRY(queue_set_up(device));
    TRY(pipelines_set_up(device));
    if (device_can(device, CAN_FRAGMENTS))
        TRY(fragments_probe(device));
    return device_can(device, CAN_CLOCK) ? clock_fit(device) : INFER_OK;
}

infer_status vulkan_device_open(const infer_device_options *options, bool allow_software, infer_device **device)
{
    struct vulkan_device *created = malloc(sizeof *created);
    if (!created)
        return FAIL_NO_MEMORY();
    *created = (struct vulkan_device){
        .base = {.ops = &ops,
                 .backend = INFER_BACKEND_VULKAN,
                 .index = options->index,
                 .memory_limit = options->memory_limit},
        .queue_lock = PTHREAD_MUTEX_INITIALIZER,
        .memory_lock = PTHREAD_MUTEX_INITIALIZER,
        .pipeline_lock = PTHREAD_MUTEX_INITIALIZER,
        .errand_lock = PTHREAD_MUTEX_INITIALIZER,
    };
    infer_status status = set_up(created, allow_software);
    if (status == INFER_OK)
        *device = &created->base;
    else
        destroy(&created->base);
    return status;
}
