/* The thread that writes a device's finished runs. It starts when there is first something to write. */
#ifndef TRACEPOINTS_LAYER_REPORTER_H
#define TRACEPOINTS_LAYER_REPORTER_H

#include "tracepoints/layer/device.h"

/* Sets the device's reporter and context. False without memory. */
bool reporter_create(struct device *device, const struct context_event *context);

/* Writes what is left. Takes NULL. */
void reporter_free(struct reporter *reporter);

/* With the device's lock. */
void reporter_wake(struct reporter *reporter);

/* Without it. The error is written at once, since many a program aborts on one. */
void reporter_fail(struct device *device, const char *call, VkResult result);

static inline VkResult reporter_check(struct device *device, const char *call, VkResult result)
{
    if (result < VK_SUCCESS)
        reporter_fail(device, call, result);
    return result;
}

#endif
