#include "tracepoints/layer/features.h"

#include <stdlib.h>

#define TYPE(name) VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##name

/* A feature, by its place in a structure. */
struct feature {
    const char *extension; /* or NULL */
    VkStructureType type;
    size_t offset;
};

static const struct feature device_clock = {VK_KHR_SHADER_CLOCK_EXTENSION_NAME, TYPE(SHADER_CLOCK_FEATURES_KHR),
                                            offsetof(VkPhysicalDeviceShaderClockFeaturesKHR, shaderDeviceClock)};
static const struct feature addresses = {VK_KHR_BUFFER_DEVICE_ADDRESS_EXTENSION_NAME,
                                         TYPE(BUFFER_DEVICE_ADDRESS_FEATURES),
                                         offsetof(VkPhysicalDeviceBufferDeviceAddressFeatures, bufferDeviceAddress)};
static const struct feature core_addresses = {NULL, TYPE(VULKAN_1_2_FEATURES),
                                              offsetof(VkPhysicalDeviceVulkan12Features, bufferDeviceAddress)};
static const struct feature statistics = {
    VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME, TYPE(PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR),
    offsetof(VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR, pipelineExecutableInfo)};

/* With these, pipelines, push constants or dispatches can reach the device unseen, or outlive the layer. The last
 * excludes the addresses that the patch needs. */
static const char *const bar_patching[] = {
    "VK_EXT_shader_object",           "VK_EXT_device_generated_commands", "VK_NV_device_generated_commands_compute",
    "VK_NV_per_stage_descriptor_set", "VK_NV_push_constant_bank",         "VK_EXT_descriptor_heap",
    "VK_KHR_pipeline_binary",         "VK_KHR_device_address_commands",   "VK_QCOM_tile_shading",
    "VK_AMDX_shader_enqueue",         "VK_EXT_buffer_device_address",
};

/* 0 for a structure that cannot be copied, since its size is not known. */
static size_t size_of(VkStructureType type)
{
#define ROW(NAME, name)                                                                                                \
    {                                                                                                                  \
        TYPE(NAME), sizeof(VkPhysicalDevice##name)                                                                     \
    }
    static const struct {
        VkStructureType type;
        size_t size;
    } sizes[] = {
        {VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO, sizeof(VkLayerDeviceCreateInfo)},
        ROW(FEATURES_2, Features2),
        ROW(VULKAN_1_1_FEATURES, Vulkan11Features),
        ROW(VULKAN_1_2_FEATURES, Vulkan12Features),
        ROW(VULKAN_1_3_FEATURES, Vulkan13Features),
        ROW(16BIT_STORAGE_FEATURES, 16BitStorageFeatures),
        ROW(BUFFER_DEVICE_ADDRESS_FEATURES, BufferDeviceAddressFeatures),
        ROW(DYNAMIC_RENDERING_FEATURES, DynamicRenderingFeatures),
        ROW(MAINTENANCE_4_FEATURES, Maintenance4Features),
        ROW(PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR, PipelineExecutablePropertiesFeaturesKHR),
        ROW(SHADER_CLOCK_FEATURES_KHR, ShaderClockFeaturesKHR),
        ROW(SHADER_INTEGER_DOT_PRODUCT_FEATURES, ShaderIntegerDotProductFeatures),
        ROW(SUBGROUP_SIZE_CONTROL_FEATURES, SubgroupSizeControlFeatures),
        ROW(SYNCHRONIZATION_2_FEATURES, Synchronization2Features),
    };
    for (size_t i = 0; i < LENGTH_OF(sizes); i++)
        if (sizes[i].type == type)
            return sizes[i].size;
    return 0;
}

/* Zeroed memory that lasts until features_clear(), or NULL. */
static void *allocate(struct features *features, size_t size)
{
    void *memory = size ? calloc(1, size) : NULL;
    if (memory && LIST_APPEND(features->owned, memory))
        return memory;
    free(memory);
    return NULL;
}

static VkBool32 *flag_in(const void *structure, const struct feature *feature)
{
    return (VkBool32 *)((const char *)structure + feature->offset);
}

/* Returns a structure of that type which is in the chain and may be changed, or NULL. */
static void *own_link(struct features *features, VkStructureType type)
{
    VkBaseOutStructure *before = (VkBaseOutStructure *)&features->info;
    bool chained = chain_find(before->pNext, type);
    for (;;) {
        size_t size = size_of(chained ? before->pNext->sType : type);
        VkBaseOutStructure *link = allocate(features, size);
        if (!link)
            return NULL;
        if (chained)
            memcpy(link, before->pNext, size);
        else
            *link = (VkBaseOutStructure){type, before->pNext};
        before = before->pNext = link;
        if (link->sType == type)
            return link;
    }
}

static bool has_enabled(const VkDeviceCreateInfo *info, const char *extension)
{
    for (uint32_t i = 0; i < info->enabledExtensionCount; i++)
        if (strcmp(info->ppEnabledExtensionNames[i], extension) == 0)
            return true;
    return false;
}

static bool enable_extension(struct features *features, const char *extension)
{
    VkDeviceCreateInfo *info = &features->info;
    if (!extension || has_enabled(info, extension))
        return true;
    const char **names = allocate(features, (info->enabledExtensionCount + 1) * sizeof *names);
    if (!names)
        return false;
    for (uint32_t i = 0; i < info->enabledExtensionCount; i++)
        names[i] = info->ppEnabledExtensionNames[i];
    names[info->enabledExtensionCount++] = extension;
    info->ppEnabledExtensionNames = names;
    return true;
}

static bool enable(struct features *features, const struct feature *feature)
{
    const void *link = chain_find(features->info.pNext, feature->type);
    if (!link || !*flag_in(link, feature)) {
        link = own_link(features, feature->type);
        if (!link)
            return false;
        *flag_in(link, feature) = VK_TRUE;
    }
    return enable_extension(features, feature->extension);
}

struct offer {
    const struct instance *instance;
    VkPhysicalDevice physical;
    VkExtensionProperties *extensions;
    uint32_t count;
};

static bool offers_extension(const struct offer *offer, const char *extension)
{
    for (uint32_t i = 0; i < offer->count; i++)
        if (strcmp(offer->extensions[i].extensionName, extension) == 0)
            return true;
    return false;
}

static bool offers(struct features *features, const struct offer *offer, const struct feature *feature)
{
    VkBaseOutStructure *link = allocate(features, size_of(feature->type));
    if (!link || !offers_extension(offer, feature->extension))
        return false;
    link->sType = feature->type;
    offer->instance->get_features2(offer->physical, &(VkPhysicalDeviceFeatures2){TYPE(FEATURES_2), link, {0}});
    return *flag_in(link, feature);
}

static bool may_patch(const VkDeviceCreateInfo *info)
{
    const char *timing = getenv("INFER_TIMING");
    for (size_t i = 0; i < LENGTH_OF(bar_patching); i++)
        if (has_enabled(info, bar_patching[i]))
            return false;
    return !is_device_group(info) && !(timing && strcmp(timing, "query") == 0);
}

void features_add(struct features *features, const struct instance *instance, VkPhysicalDevice physical,
                  const VkDeviceCreateInfo *info)
{
    *features = (struct features){.info = *info};
    VkPhysicalDeviceProperties properties;
    struct offer offer = {instance, physical, NULL, 0};
    instance->get_properties(physical, &properties);
    if (instance->ignored || !instance->get_features2 || properties.apiVersion < VK_API_VERSION_1_1 ||
        instance->get_extensions(physical, NULL, &offer.count, NULL) < 0)
        return;
    offer.extensions = allocate(features, offer.count * sizeof *offer.extensions);
    if (!offer.extensions || instance->get_extensions(physical, NULL, &offer.count, offer.extensions) < 0)
        return;
    features->tells_bus = offers_extension(&offer, VK_EXT_PCI_BUS_INFO_EXTENSION_NAME);
    features->statistics = offers(features, &offer, &statistics) && enable(features, &statistics);
    /* A chain may not have both structures. */
    bool has_core = chain_find(info->pNext, core_addresses.type);
    features->clock = may_patch(info) && offers(features, &offer, &device_clock) &&
                      offers(features, &offer, &addresses) &&
                      enable(features, has_core ? &core_addresses : &addresses) && enable(features, &device_clock);
}

void features_clear(struct features *features)
{
    for (size_t i = 0; i < features->owned.count; i++)
        free(features->owned.items[i]);
    free(features->owned.items);
}
