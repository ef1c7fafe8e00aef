/* A layer that says that the device was lost, at the third wait for a fence. It serves one instance and one device. */
#include <string.h>
#include <vulkan/vk_layer.h>

static PFN_vkGetInstanceProcAddr next_instance_proc;
static PFN_vkGetDeviceProcAddr next_device_proc;
static VkInstance instance;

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
    return ((PFN_vkCreateDevice)next_instance_proc(instance, "vkCreateDevice"))(physical, info, allocator, made);
}

static VkResult wait_for_fences(VkDevice device, uint32_t count, const VkFence *fences, VkBool32 all, uint64_t timeout)
{
    static int waits;
    VkResult result =
        ((PFN_vkWaitForFences)next_device_proc(device, "vkWaitForFences"))(device, count, fences, all, timeout);
    return ++waits == 3 ? VK_ERROR_DEVICE_LOST : result;
}

static PFN_vkVoidFunction device_proc(VkDevice device, const char *name)
{
    return strcmp(name, "vkWaitForFences") == 0 ? (PFN_vkVoidFunction)wait_for_fences : next_device_proc(device, name);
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
