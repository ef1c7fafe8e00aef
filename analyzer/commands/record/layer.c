#include "analyzer/commands/record/layer.h"

#include "tracepoints/base/support.h"
#include "tracepoints/schema/layer.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const char *layer_find(struct layer_files *files)
{
    char prefix[PATH_MAX];
    if (!realpath("/proc/self/exe", prefix))
        return "/proc/self/exe";
    for (int level = 0; level < 2 && strrchr(prefix, '/'); level++)
        *strrchr(prefix, '/') = '\0';
    char *paths[] = {files->manifest, files->library, files->shim, files->folder};
    static const char *const names[] = {LAYER_MANIFEST, LAYER_LIBRARY, LAYER_SHIM, LAYER_MANIFEST_FOLDER};
    for (size_t i = 0; i < LENGTH_OF(paths); i++)
        if (snprintf(paths[i], PATH_MAX, "%s/%s", prefix, names[i]) >= PATH_MAX || access(paths[i], R_OK) != 0)
            return paths[i];
    return NULL;
}

bool layer_can_preload(const struct layer_files *files)
{
    return !strpbrk(files->shim, ": ");
}

static bool list_has(const char *list, const char *item)
{
    size_t length = strlen(item);
    for (const char *at = list; (at = strstr(at, item)); at++)
        if ((at == list || at[-1] == ':') && (!at[length] || at[length] == ':'))
            return true;
    return false;
}

static bool add_to(const char *variable, const char *item, bool first)
{
    const char *old = getenv(variable);
    if (!old || !*old)
        return setenv(variable, item, 1) == 0;
    if (list_has(old, item))
        return true;
    char *both;
    if (asprintf(&both, "%s:%s", first ? item : old, first ? old : item) < 0)
        return false;
    bool ok = setenv(variable, both, 1) == 0;
    free(both);
    return ok;
}

/* The first layer is the nearest to the program. The loader ignores VK_ADD_LAYER_PATH where VK_LAYER_PATH is set.
 * The shim comes last, as a sanitizer's library must come first. */
bool layer_enable(const struct layer_files *files)
{
    return add_to(getenv("VK_LAYER_PATH") ? "VK_LAYER_PATH" : "VK_ADD_LAYER_PATH", files->folder, true) &&
           add_to("VK_INSTANCE_LAYERS", LAYER_NAME, true) && setenv("GGML_VK_DEBUG_MARKERS", "1", 0) == 0 &&
           (!layer_can_preload(files) || add_to("LD_PRELOAD", files->shim, false));
}
