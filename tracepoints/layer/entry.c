/* The loader's side: joining the chains of instances and devices, and handing out the hooks. */
#include "tracepoints/layer/features.h"
#include "tracepoints/layer/markers.h"
#include "tracepoints/layer/slot.h"

#include <stdlib.h>

_Atomic(struct object_entry *) entries;
static pthread_mutex_t entries_lock = PTHREAD_MUTEX_INITIALIZER;

static bool add_entry(const void *object, void *value)
{
    pthread_mutex_lock(&entries_lock);
    struct object_entry *entry = entry_find(NULL);
    if (!entry && (entry = calloc(1, sizeof *entry))) {
        entry->next = entries;
        entries = entry;
    }
    if (entry) {
        entry->value = value;
        entry->key = entry_key(object);
    }
    pthread_mutex_unlock(&entries_lock);
    return entry;
}

static void *take_entry(const void *object)
{
    struct object_entry *entry = entry_find(entry_key(object));
    void *value = entry->value;
    entry->key = NULL;
    return value;
}

static bool is_named(const char *text, const char *name)
{
    return text && strcmp(text, name) == 0;
}

static VKAPI_ATTR VkResult VKAPI_CALL create_instance(const VkInstanceCreateInfo *info,
                                                      const VkAllocationCallbacks *allocator, VkInstance *handle)
{
    VkLayerInstanceCreateInfo *link = (void *)chain_find(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
    while (link && link->function != VK_LAYER_LINK_INFO)
        link = (void *)chain_find(link->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
    if (!link)
        return VK_ERROR_INITIALIZATION_FAILED;
    PFN_vkGetInstanceProcAddr get = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    VkResult result = ((PFN_vkCreateInstance)get(NULL, "vkCreateInstance"))(info, allocator, handle);
    if (result != VK_SUCCESS)
        return result;

    const VkApplicationInfo *program = info->pApplicationInfo ? info->pApplicationInfo : &(VkApplicationInfo){0};
    struct instance made = {
        .handle = *handle,
        .get_proc = get,
        .destroy = (PFN_vkDestroyInstance)get(*handle, "vkDestroyInstance"),
        .get_properties = (PFN_vkGetPhysicalDeviceProperties)get(*handle, "vkGetPhysicalDeviceProperties"),
        .get_families =
            (PFN_vkGetPhysicalDeviceQueueFamilyProperties)get(*handle, "vkGetPhysicalDeviceQueueFamilyProperties"),
        .get_memory = (PFN_vkGetPhysicalDeviceMemoryProperties)get(*handle, "vkGetPhysicalDeviceMemoryProperties"),
        .get_extensions =
            (PFN_vkEnumerateDeviceExtensionProperties)get(*handle, "vkEnumerateDeviceExtensionProperties"),
        .ignored = is_named(program->pEngineName, "infer"),
        .ggml = is_named(program->pApplicationName, "ggml-vulkan"),
    };
    if (program->apiVersion >= VK_API_VERSION_1_1) {
        made.get_features2 = (PFN_vkGetPhysicalDeviceFeatures2)get(*handle, "vkGetPhysicalDeviceFeatures2");
        made.get_properties2 = (PFN_vkGetPhysicalDeviceProperties2)get(*handle, "vkGetPhysicalDeviceProperties2");
    }
    struct instance *instance = malloc(sizeof *instance);
    if (instance && add_entry(*handle, memcpy(instance, &made, sizeof made)))
        return VK_SUCCESS;
    free(instance);
    made.destroy(*handle, allocator);
    return VK_ERROR_OUT_OF_HOST_MEMORY;
}

static VKAPI_ATTR void VKAPI_CALL destroy_instance(VkInstance handle, const VkAllocationCallbacks *allocator)
{
    if (!handle)
        return;
    struct instance *instance = take_entry(handle);
    if (instance->ggml)
        markers_find(NULL);
    instance->destroy(handle, allocator);
    free(instance);
}

/* Where an extension is enabled its name is the safe one, whatever the device's version.
 * Older layers give VK_EXT_debug_utils only through the instance. */
static PFN_vkVoidFunction find_next(const struct instance *instance, const struct device *device, const char *name,
                                    const char *alias)
{
    PFN_vkVoidFunction found = device->get_proc(device->handle, alias);
    if (!found)
        found = device->get_proc(device->handle, name);
    return found || !strstr(name, "DebugUtils") ? found : instance->get_proc(instance->handle, name);
}

static VKAPI_ATTR VkResult VKAPI_CALL create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                                                    const VkAllocationCallbacks *allocator, VkDevice *handle)
{
    VkLayerDeviceCreateInfo *link = (void *)chain_find(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
    while (link && link->function != VK_LAYER_LINK_INFO)
        link = (void *)chain_find(link->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
    if (!link)
        return VK_ERROR_INITIALIZATION_FAILED;
    const struct instance *instance = entry_find(entry_key(physical))->value;
    const VkLayerDeviceLink *next = link->u.pLayerInfo;
    link->u.pLayerInfo = next->pNext;
    if (instance->ggml)
        markers_find(instance->handle);
    struct features features;
    features_add(&features, instance, physical, info);
    struct device *device = device_create(instance, physical, &features);
    if (!device) {
        features_clear(&features);
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    }
    device->get_proc = next->pfnNextGetDeviceProcAddr;
    PFN_vkVoidFunction create = next->pfnNextGetInstanceProcAddr(instance->handle, "vkCreateDevice");
    VkResult result = ((PFN_vkCreateDevice)create)(physical, &features.info, allocator, handle);
    features_clear(&features);
    if (result == VK_SUCCESS) {
        device->handle = *handle;
#define LOAD(name) device->next.name = (PFN_vk##name)find_next(instance, device, "vk" #name, "vk" #name "KHR");
        HOOKS(LOAD)
        OWN_CALLS(LOAD)
        device->next.ResetQueryPool =
            (PFN_vkResetQueryPool)find_next(instance, device, "vkResetQueryPool", "vkResetQueryPoolEXT");
        device->host_reset &= device->next.ResetQueryPool != NULL;
        if (add_entry(*handle, device)) {
            slot_set_up(device);
            return VK_SUCCESS;
        }
        device->next.DestroyDevice(*handle, allocator);
        result = VK_ERROR_OUT_OF_HOST_MEMORY;
    }
    device_free(device);
    return result;
}

static VKAPI_ATTR void VKAPI_CALL destroy_device(VkDevice handle, const VkAllocationCallbacks *allocator)
{
    if (!handle)
        return;
    struct device *device = take_entry(handle);
    PFN_vkDestroyDevice destroy = device->next.DestroyDevice;
    device_free(device);
    destroy(handle, allocator);
}

/* Where the driver lacks a function, the layer offers no hook for it. */
static PFN_vkVoidFunction hook_or(PFN_vkVoidFunction next, const char *name)
{
#define ROW(call) {"vk" #call, (PFN_vkVoidFunction)hook_##call},
    static const struct {
        const char *name;
        PFN_vkVoidFunction hook;
    } hooks[] = {HOOKS(ROW)};
    for (size_t i = 0; next && i < LENGTH_OF(hooks); i++) {
        size_t length = strlen(hooks[i].name);
        if (strncmp(name, hooks[i].name, length) == 0 && (!name[length] || is_named(name + length, "KHR")))
            return hooks[i].hook;
    }
    return next;
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL get_device_proc(VkDevice handle, const char *name)
{
    if (is_named(name, "vkGetDeviceProcAddr"))
        return (PFN_vkVoidFunction)get_device_proc;
    if (is_named(name, "vkDestroyDevice"))
        return (PFN_vkVoidFunction)destroy_device;
    const struct device *device = device_of(handle);
    PFN_vkVoidFunction next = device->get_proc(handle, name);
    return device->ignored ? next : hook_or(next, name);
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL get_instance_proc(VkInstance handle, const char *name)
{
    static const struct {
        const char *name;
        PFN_vkVoidFunction function;
    } own[] = {
        {"vkGetInstanceProcAddr", (PFN_vkVoidFunction)get_instance_proc},
        {"vkGetDeviceProcAddr", (PFN_vkVoidFunction)get_device_proc},
        {"vkCreateInstance", (PFN_vkVoidFunction)create_instance},
        {"vkDestroyInstance", (PFN_vkVoidFunction)destroy_instance},
        {"vkCreateDevice", (PFN_vkVoidFunction)create_device},
        {"vkDestroyDevice", (PFN_vkVoidFunction)destroy_device},
    };
    for (size_t i = 0; i < LENGTH_OF(own); i++)
        if (is_named(name, own[i].name))
            return own[i].function;
    const struct object_entry *entry = handle ? entry_find(entry_key(handle)) : NULL;
    if (!entry)
        return NULL;
    const struct instance *instance = entry->value;
    PFN_vkVoidFunction next = instance->get_proc(handle, name);
    return instance->ignored ? next : hook_or(next, name);
}

PROVIDER_API VKAPI_ATTR VkResult VKAPI_CALL
vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *pVersionStruct)
{
    if (pVersionStruct->loaderLayerInterfaceVersion < 2)
        return VK_ERROR_INITIALIZATION_FAILED;
    pVersionStruct->loaderLayerInterfaceVersion = 2;
    pVersionStruct->pfnGetInstanceProcAddr = get_instance_proc;
    pVersionStruct->pfnGetDeviceProcAddr = get_device_proc;
    pVersionStruct->pfnGetPhysicalDeviceProcAddr = NULL;
    return VK_SUCCESS;
}
