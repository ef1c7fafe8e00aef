#include "vulkan/backend.h"

int32_t vulkan_device_count(void)
{
    error_set("this build has no Vulkan backend");
    return 0;
}

infer_status vulkan_device_open(const infer_device_options *options, bool allow_software, infer_device **device)
{
    (void)options, (void)allow_software, (void)device;
    return FAIL(INFER_ERROR_DEVICE, "this build has no Vulkan backend");
}
