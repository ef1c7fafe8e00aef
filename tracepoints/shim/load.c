/* Loads the layer's library, which lies beside the shim. Only a program that computes pays for it and for LTTng. */
#include "tracepoints/schema/layer.h"
#include "tracepoints/shim/shim.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>

static const struct tracer *tracer;

static void load(void)
{
    char path[PATH_MAX] = "";
    Dl_info shim;
    const char *slash = dladdr(load, &shim) ? strrchr(shim.dli_fname, '/') : NULL;
    if (slash)
        snprintf(path, sizeof path, "%.*s%s", (int)(slash - shim.dli_fname), shim.dli_fname,
                 strrchr(LAYER_LIBRARY, '/'));
    void *library = dlopen(path, RTLD_NOW);
    tracer = library ? dlsym(library, TRACER_SYMBOL) : NULL;
    if (!tracer)
        fprintf(stderr, "libinfer-llama-shim: nothing is traced: %s\n", dlerror());
}

const struct tracer *tracer_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return tracer;
}
