/* Linked into every program that is built with AddressSanitizer. Mesa keeps a few allocations in globals,
 * which would look leaked once the Vulkan loader had unloaded it. */
#include <dlfcn.h>

int dlclose(void *handle)
{
    (void)handle;
    return 0;
}
