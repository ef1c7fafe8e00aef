/* Building a plan's pipelines side by side, since a driver takes seconds over each. */
#ifndef VULKAN_PREBUILD_H
#define VULKAN_PREBUILD_H

#include "vulkan/pipeline.h"

enum { MAX_PREBUILT = 64 };

/* Start from zeros. */
struct kernel_list {
    struct kernel kernels[MAX_PREBUILT];
    uint32_t count;
};

/* Adds a kernel once, and only while there is room. */
void kernel_list_add(struct kernel_list *list, const struct kernel *kernel);

/* Returns the shader that took longest. A build that fails is left for pipeline_get() to try again and explain. */
const char *pipelines_prebuild(struct vulkan_device *device, const struct kernel_list *list, bool clock);

#endif
