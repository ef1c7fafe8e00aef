/* Loads a plug-in twice, with its libllama at two addresses, for a prompt and then a warm-up. */
#include "tests/programs/layer/fake_llama.h"

#include <dlfcn.h>
#include <sys/mman.h>

static void do_nothing(void)
{
}

int main(int argc, char **argv)
{
    struct fake_context context = {"toy", .inside = do_nothing};
    for (int round = 0; round < 2; round++) {
        void *plugin = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
        Dl_info llama;
        if (!plugin || !dladdr(dlsym(plugin, "llama_get_model"), &llama))
            return 1;
        if (round)
            ((void (*)(struct fake_context *))dlsym(plugin, "plugin_warm_up"))(&context);
        if (((int32_t(*)(struct fake_context *))dlsym(plugin, "plugin_decode"))(&context) || context.evaluated != 3)
            return 1;
        dlclose(plugin);
        if (mmap(llama.dli_fbase, 1 << 13, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
            return 1;
    }
    return !context.warming_up;
}
