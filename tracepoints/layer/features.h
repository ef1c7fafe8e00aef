/* Adds what the layer needs to a program's VkDeviceCreateInfo. The program's own structures may be in read-only
 * memory, so one that must change is copied, with those that lead to it. */
#ifndef TRACEPOINTS_LAYER_FEATURES_H
#define TRACEPOINTS_LAYER_FEATURES_H

#include "tracepoints/layer/device.h"

struct features {
    VkDeviceCreateInfo info; /* to pass on */
    bool clock;              /* shaders can read the device clock, and store it at an address */
    bool statistics;
    bool tells_bus; /* the device has VK_EXT_pci_bus_info */
    LIST(void *) owned;
};

/* Without memory, it adds less. */
void features_add(struct features *features, const struct instance *instance, VkPhysicalDevice physical,
                  const VkDeviceCreateInfo *info);
void features_clear(struct features *features);

#endif
