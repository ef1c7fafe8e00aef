/* The Vulkan backend, as the runtime sees it. */
#ifndef VULKAN_BACKEND_H
#define VULKAN_BACKEND_H

#include "plan/backend.h"

int32_t vulkan_device_count(void);

/* INFER_ERROR_DEVICE means that there is no such device; any other failure, that there is one but
 * it cannot be used. Without `allow_software`, only a GPU counts. */
infer_status vulkan_device_open(const infer_device_options *options, bool allow_software, infer_device **device);

#endif
