/* Sets up and takes down what the layer keeps for a device. */
#include "tracepoints/emit/budget.h"
#include "tracepoints/layer/features.h"
#include "tracepoints/layer/runs.h"
#include "tracepoints/schema/layer.h"
#include "tracepoints/schema/stamps.h"
#include "version.h"

#include <stdio.h>
#include <stdlib.h>

enum { BUS_TEXT_MAX = 40 };

static double read_budget(void)
{
    const char *text = getenv(BUDGET_VARIABLE);
    double percent = DEFAULT_BUDGET_PERCENT;
    if (text && *text && !budget_parse(text, &percent))
        fprintf(stderr, LAYER_NAME ": " BUDGET_COMPLAINT "\n", text, DEFAULT_BUDGET_PERCENT);
    return percent / 100;
}

/* Resetting a query needs a family that computes or draws. A group of devices would write each several times. */
static void find_timed_families(struct device *device, const struct instance *instance, VkPhysicalDevice physical,
                                const VkDeviceCreateInfo *info)
{
    if (is_device_group(info))
        return;
    VkQueueFamilyProperties families[MAX_FAMILIES];
    uint32_t count = MAX_FAMILIES;
    instance->get_families(physical, &count, families);
    for (uint32_t i = 0; i < count; i++)
        if (families[i].queueFlags & (VK_QUEUE_COMPUTE_BIT | VK_QUEUE_GRAPHICS_BIT))
            device->stamp_bits[i] = families[i].timestampValidBits;
}

static bool has_host_reset(const VkDeviceCreateInfo *info)
{
    const VkPhysicalDeviceVulkan12Features *core =
        chain_find(info->pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
    const VkPhysicalDeviceHostQueryResetFeatures *own =
        chain_find(info->pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_HOST_QUERY_RESET_FEATURES);
    return (core && core->hostQueryReset) || (own && own->hostQueryReset);
}

static void find_bus(const struct instance *instance, VkPhysicalDevice physical, char text[BUS_TEXT_MAX])
{
    VkPhysicalDevicePCIBusInfoPropertiesEXT bus = {.sType =
                                                       VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT};
    VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &bus};
    instance->get_properties2(physical, &all);
    snprintf(text, BUS_TEXT_MAX, "%04x:%02x:%02x.%x", bus.pciDomain, bus.pciBus, bus.pciDevice, bus.pciFunction);
}

static bool start_context(struct device *device, const struct instance *instance, VkPhysicalDevice physical,
                          const struct features *features)
{
    char bus[BUS_TEXT_MAX] = "";
    if (features->tells_bus)
        find_bus(instance, physical, bus);
    VkPhysicalDeviceDriverProperties driver = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
    VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &driver};
    instance->get_properties(physical, &all.properties);
    char driver_text[VK_MAX_DRIVER_NAME_SIZE + VK_MAX_DRIVER_INFO_SIZE];
    if (instance->get_properties2 && all.properties.apiVersion >= VK_API_VERSION_1_2) {
        instance->get_properties2(physical, &all);
        snprintf(driver_text, sizeof driver_text, "%s %s", driver.driverName, driver.driverInfo);
    } else {
        snprintf(driver_text, sizeof driver_text, "version 0x%x", all.properties.driverVersion);
    }
    device->ns_per_tick = all.properties.limits.timestampPeriod;
    device->last_slot = (uint32_t)(min_u64(all.properties.limits.maxPushConstantsSize, MAX_PUSH_BYTES) / 8 * 8 -
                                   sizeof(VkDeviceAddress));
    const struct context_event context = {
        .writer = LAYER_NAME " " INFER_VERSION,
        .backend = "vulkan",
        .device = all.properties.deviceName,
        .driver = driver_text,
        .features = device->ggml ? "ggml" : "",
        .clock = clock_kind_name(device->patches ? CLOCK_KIND_DEVICE : CLOCK_KIND_QUERY),
        .bus = bus,
        .ns_per_tick = device->ns_per_tick,
    };
    return reporter_create(device, &context);
}

struct device *device_create(const struct instance *instance, VkPhysicalDevice physical,
                             const struct features *features)
{
    struct device *device = calloc(1, sizeof *device);
    if (!device)
        return NULL;
    pthread_mutex_init(&device->objects_lock, NULL);
    pthread_mutex_init(&device->read_lock, NULL);
    pthread_mutex_init(&device->lock, NULL);
    device->ignored = instance->ignored;
    if (device->ignored)
        return device;
    device->ggml = instance->ggml;
    device->host_reset = has_host_reset(&features->info);
    device->has_statistics = features->statistics;
    device->patches = features->clock;
    instance->get_memory(physical, &device->memory);
    find_timed_families(device, instance, physical, &features->info);
    if (!start_context(device, instance, physical, features)) {
        device_free(device);
        return NULL;
    }
    sampler_init(&device->sampler, read_budget(), device->context);
    return device;
}

void device_free(struct device *device)
{
    pthread_mutex_lock(&device->lock);
    queues_complete_all(device);
    pthread_mutex_unlock(&device->lock);
    reporter_free(device->reporter);
    buffers_clear(device);
    runs_clear(device);
    queues_clear(device);
    recordings_clear(device);
    blocks_clear(device);
    kernels_clear(device);
    slot_tear_down(device);
    pthread_mutex_destroy(&device->lock);
    pthread_mutex_destroy(&device->read_lock);
    pthread_mutex_destroy(&device->objects_lock);
    free(device);
}

VkResult hook_AllocateMemory(VkDevice handle, const VkMemoryAllocateInfo *info, const VkAllocationCallbacks *allocator,
                             VkDeviceMemory *memory)
{
    const struct device *device = device_of(handle);
    uint64_t start = monotonic_ns();
    VkResult result = device->next.AllocateMemory(handle, info, allocator, memory);
    char what[48];
    snprintf(what, sizeof what, "memory type %u%s", info->memoryTypeIndex, result == VK_SUCCESS ? "" : ", refused");
    infer_trace_stall(&(struct stall_event){device->context, "allocation", what, start, monotonic_ns() - start,
                                            result == VK_SUCCESS ? info->allocationSize : 0});
    return result;
}
