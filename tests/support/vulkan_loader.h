/* For a suite that defines Vulkan's functions itself, to stand between libinfer and the loader. */
#ifndef TESTS_SUPPORT_VULKAN_LOADER_H
#define TESTS_SUPPORT_VULKAN_LOADER_H

#include <dlfcn.h>
#include <string.h>
#include <vulkan/vulkan_core.h>

static inline PFN_vkVoidFunction loader_function(const char *name)
{
    PFN_vkVoidFunction function;
    void *symbol = dlsym(dlopen("libvulkan.so.1", RTLD_NOW), name);
    memcpy(&function, &symbol, sizeof function);
    return function;
}

/* The real one of that name. */
#define NEXT(name) ((PFN_##name)loader_function(#name))

#endif
