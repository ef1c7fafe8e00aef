#include "small_layer.h"

#include <string.h>
#include <vulkan/vk_layer.h>

static PFN_vkGetInstanceProcAddr next_instance_proc;
static PFN_vkGetDeviceProcAddr next_device_proc;
static VkInstance instance;
VkDevice the_device;

/* The loader's links for instances and for devices begin alike. */
static void *find_link(const void *chain, VkStructureType type)
{
    const VkLayerDeviceCreateInfo *link = chain;
    while (link->sType != type || link->function != VK_LAYER_LINK_INFO)
        link = link->pNext;
    return (void *)link;
}

static VkResult create_instance(const VkInstanceCreateInfo *info, const VkAllocationCallbacks *allocator,
                                VkInstance *made)
{
    VkLayerInstanceCreateInfo *link = find_link(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
    next_instance_proc = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    VkResult result = ((PFN_vkCreateInstance)next_instance_proc(NULL, "vkCreateInstance"))(info, allocator, made);
    instance = *made;
    return result;
}

static VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkDevice *made)
{
    VkLayerDeviceCreateInfo *link = find_link(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
    next_device_proc = link->u.pLayerInfo->pfnNextGetDeviceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    VkResult result =
        ((PFN_vkCreateDevice)next_instance_proc(instance, "vkCreateDevice"))(physical, info, allocator, made);
    the_device = *made;
    return result;
}

PFN_vkVoidFunction next_function(const char *name)
{
    return next_device_proc(the_device, name);
}

static PFN_vkVoidFunction device_proc(VkDevice device, const char *name)
{
    for (const struct hook *hook = hooks; hook->name; hook++)
        if (strcmp(name, hook->name) == 0)
            return hook->function;
    return next_device_proc(device, name);
}

static PFN_vkVoidFunction instance_proc(VkInstance handle, const char *name)
{
    if (strcmp(name, "vkCreateInstance") == 0)
        return (PFN_vkVoidFunction)create_instance;
    return strcmp(name, "vkCreateDevice") == 0 ? (PFN_vkVoidFunction)create_device : next_instance_proc(handle, name);
}

__attribute__((visibility("default"))) VkResult
vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *pVersionStruct)
{
    pVersionStruct->pfnGetInstanceProcAddr = instance_proc;
    pVersionStruct->pfnGetDeviceProcAddr = device_proc;
    return VK_SUCCESS;
}
