/* What the tests' own layers share. Each serves one instance and one device. */
#ifndef TESTS_PROGRAMS_LAYER_SMALL_LAYER_H
#define TESTS_PROGRAMS_LAYER_SMALL_LAYER_H

#include <vulkan/vulkan.h>

struct hook {
    const char *name;
    PFN_vkVoidFunction function;
};

/* The layer defines these. The last has no name. */
extern const struct hook hooks[];

extern VkDevice the_device;

PFN_vkVoidFunction next_function(const char *name);

#define NEXT(name) ((PFN_##name)next_function(#name))

#endif
