/* The Vulkan instance, its validation layer, and the choice among its devices. */
#include "base/util.h"
#include "vulkan/device.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEVICES = 64, VENDOR_NVIDIA = 0x10de, NVIDIA_UNLOADS = 8 };

infer_status vulkan_failure(const char *call, VkResult result)
{
    static const struct {
        VkResult result;
        infer_status status;
        const char *meaning;
    } known[] = {
        {VK_ERROR_OUT_OF_HOST_MEMORY, INFER_ERROR_MEMORY, "out of host memory"},
        {VK_ERROR_OUT_OF_DEVICE_MEMORY, INFER_ERROR_MEMORY, "out of device memory"},
        {VK_ERROR_DEVICE_LOST, INFER_ERROR_DEVICE, "the device was lost"},
        {VK_ERROR_INITIALIZATION_FAILED, INFER_ERROR_DEVICE, "the driver could not start"},
        {VK_ERROR_INCOMPATIBLE_DRIVER, INFER_ERROR_DEVICE, "no Vulkan driver is installed, or none could be loaded"},
        {VK_ERROR_LAYER_NOT_PRESENT, INFER_ERROR_DEVICE, "INFER_VULKAN_VALIDATE needs the validation layer"},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (known[i].result == result)
            return FAIL(known[i].status, "%s (%s)", known[i].meaning, call);
    return FAIL(INFER_ERROR_DEVICE, "%s failed with VkResult %d", call, (int)result);
}

static VKAPI_ATTR VkBool32 VKAPI_CALL on_validation_message(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                                                            VkDebugUtilsMessageTypeFlagsEXT types,
                                                            const VkDebugUtilsMessengerCallbackDataEXT *data,
                                                            void *user)
{
    (void)severity, (void)types, (void)user;
    log_message(INFER_LOG_WARNING, "vulkan validation: %s", data->pMessage);
    return VK_FALSE;
}

infer_status instance_create(struct instance *instance)
{
    static const char *const layer = "VK_LAYER_KHRONOS_validation";
    static const char *const extension = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
    const char *setting = getenv("INFER_VULKAN_VALIDATE");
    bool validate = setting && *setting && strcmp(setting, "0") != 0;

    VkApplicationInfo application = {
        .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "infer", .apiVersion = VK_API_VERSION_1_3};
    VkInstanceCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
        .pApplicationInfo = &application,
        .enabledLayerCount = validate,
        .ppEnabledLayerNames = &layer,
        .enabledExtensionCount = validate,
        .ppEnabledExtensionNames = &extension,
    };
    VkInstance handle;
    TRY(VK(vkCreateInstance, &info, NULL, &handle));
    instance->handle = handle;
    if (!validate)
        return INFER_OK;

    VkDebugUtilsMessengerCreateInfoEXT messenger = {
        .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
        .messageSeverity =
            VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
        .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
        .pfnUserCallback = on_validation_message,
    };
    PFN_vkCreateDebugUtilsMessengerEXT create_messenger =
        (PFN_vkCreateDebugUtilsMessengerEXT)vkGetInstanceProcAddr(handle, "vkCreateDebugUtilsMessengerEXT");
    return VK(create_messenger, handle, &messenger, NULL, &instance->messenger);
}

/* The loader unloads a driver with its last instance, and NVIDIA's stops loading after about 30 times. One instance
 * that is never destroyed keeps it loaded. It is not the first, so that a program may look at devices and then fork. */
static bool must_stay(const struct instance *instance)
{
    static atomic_uint_fast64_t ended;
    return instance->has_nvidia && ++ended == NVIDIA_UNLOADS;
}

void instance_destroy(struct instance *instance)
{
    if (instance->messenger) {
        PFN_vkVoidFunction destroy = vkGetInstanceProcAddr(instance->handle, "vkDestroyDebugUtilsMessengerEXT");
        ((PFN_vkDestroyDebugUtilsMessengerEXT)destroy)(instance->handle, instance->messenger, NULL);
    }
    if (!must_stay(instance))
        vkDestroyInstance(instance->handle, NULL);
}

static infer_status list_devices(struct instance *instance, VkPhysicalDevice devices[MAX_DEVICES], uint32_t *count)
{
    *count = MAX_DEVICES;
    TRY(VK(vkEnumeratePhysicalDevices, instance->handle, count, devices));
    for (uint32_t i = 0; i < *count; i++) {
        VkPhysicalDeviceProperties properties;
        vkGetPhysicalDeviceProperties(devices[i], &properties);
        instance->has_nvidia |= properties.vendorID == VENDOR_NVIDIA;
    }
    return *count ? INFER_OK : FAIL(INFER_ERROR_DEVICE, "the installed Vulkan drivers found no device");
}

int32_t vulkan_device_count(void)
{
    struct instance instance = {0};
    VkPhysicalDevice devices[MAX_DEVICES];
    uint32_t count = 0;
    if (instance_create(&instance) != INFER_OK || list_devices(&instance, devices, &count) != INFER_OK)
        count = 0;
    instance_destroy(&instance);
    return (int32_t)count;
}

/* 0 for a software driver. */
static int rank_of(VkPhysicalDevice physical)
{
    VkPhysicalDeviceProperties properties;
    vkGetPhysicalDeviceProperties(physical, &properties);
    switch (properties.deviceType) {
    case VK_PHYSICAL_DEVICE_TYPE_CPU:
        return 0;
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU:
        return 2;
    default:
        return 1;
    }
}

infer_status instance_pick(struct instance *instance, bool allow_software, int32_t *index, VkPhysicalDevice *physical)
{
    VkPhysicalDevice devices[MAX_DEVICES];
    uint32_t count;
    TRY(list_devices(instance, devices, &count));
    if (*index >= (int32_t)count)
        return FAIL(INFER_ERROR_DEVICE, "there is no Vulkan device %d: the last is %u", *index, count - 1);
    if (*index < 0) {
        *index = 0;
        for (uint32_t i = 1; i < count; i++)
            if (rank_of(devices[i]) > rank_of(devices[*index]))
                *index = (int32_t)i;
    }
    *physical = devices[*index];
    if (!allow_software && rank_of(*physical) == 0)
        return FAIL(INFER_ERROR_DEVICE, "Vulkan has no GPU here, only a software driver");
    return INFER_OK;
}
