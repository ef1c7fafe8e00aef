/* Finds the real function behind one of the shim's wrappers. */
#include "tracepoints/shim/shim.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

atomic_uint_fast64_t known_unloads;

static void *find_in(const char *library, const char *name, const void *own)
{
    void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    void *found = handle ? dlsym(handle, name) : NULL;
    if (handle)
        dlclose(handle);
    return found == own ? NULL : found;
}

/* A libllama that came with a plug-in is in no global scope, but is among what that plug-in needs. */
void *find_real(const char *name, const void *caller, const void *own)
{
    void *found = dlsym(RTLD_NEXT, name);
    Dl_info info;
    return !found && dladdr(caller, &info) ? find_in(info.dli_fname, name, own) : found;
}

struct library {
    size_t skip;
    char path[PATH_MAX];
};

/* dlopen() is not allowed inside dl_iterate_phdr(), so this only copies one library's path. */
static int fetch_library(struct dl_phdr_info *info, size_t size, void *data)
{
    struct library *library = data;
    (void)size;
    if (library->skip--)
        return 0;
    snprintf(library->path, sizeof library->path, "%s", info->dlpi_name);
    return 1;
}

/* After a tail call, the caller seems to be some other library. */
static void *require_real(const char *name, const void *caller, const void *own)
{
    void *found = find_real(name, caller, own);
    for (size_t place = 0; !found; place++) {
        struct library library = {.skip = place};
        if (!dl_iterate_phdr(fetch_library, &library)) {
            fprintf(stderr, "libinfer-llama-shim: %s was called, and no library has it\n", name);
            abort();
        }
        found = find_in(library.path, name, own);
    }
    return found;
}

static int count_unloads(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    known_unloads = info->dlpi_subs;
    return 1;
}

void bindings_check_unloads(void)
{
    dl_iterate_phdr(count_unloads, NULL);
}

/* ggml's wrappers are called too often to look for unloads, and a run's description points into ggml. */
static void keep_loaded(const void *function)
{
    Dl_info info;
    if (dladdr(function, &info))
        dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

void *bind_anew(binding_list *bindings, const char *name, const void *caller, const void *own)
{
    uint64_t unloads = known_unloads;
    void *global = dlsym(RTLD_NEXT, name);
    void *real = global ? global : require_real(name, caller, own);
    if (strncmp(name, "ggml_", strlen("ggml_")) == 0)
        keep_loaded(real);
    struct binding *binding = malloc(sizeof *binding);
    if (binding) {
        *binding = (struct binding){*bindings, real, global ? NULL : caller, unloads};
        while (!atomic_compare_exchange_weak(bindings, &binding->next, binding))
            continue;
    }
    return real;
}
