/* Usage: reload PLUGIN TIMES. Loads, runs and unloads plugin.c, and links neither libinfer nor LTTng. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    for (long left = argc == 3 ? strtol(argv[2], NULL, 10) : 0; left > 0; left--) {
        void *plugin = dlopen(argv[1], RTLD_NOW);
        int (*decode_once)(void) = plugin ? (int (*)(void))dlsym(plugin, "decode_once") : NULL;
        if (!decode_once || decode_once() != 0 || dlclose(plugin) != 0) {
            const char *problem = dlerror();
            fprintf(stderr, "reload: %s\n", problem ? problem : "the run failed");
            return EXIT_FAILURE;
        }
    }
    return argc == 3 ? EXIT_SUCCESS : 2;
}
