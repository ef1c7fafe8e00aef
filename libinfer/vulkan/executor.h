/* A context's use of a Vulkan device. */
#ifndef VULKAN_EXECUTOR_H
#define VULKAN_EXECUTOR_H

#include "vulkan/pipeline.h"

struct vulkan_executor {
    struct executor base;
    struct vulkan_device *device;
    struct executor_options options;
    VkCommandPool pool;
    VkFence fence;
    uint64_t submitted_at;
};

infer_status executor_create(infer_device *base, const struct executor_options *options, struct executor **executor);
/* One that lasted from `start` until now. */
void executor_report_stall(const struct vulkan_executor *executor, enum stall_kind kind, const char *what,
                           uint64_t start);

#endif
