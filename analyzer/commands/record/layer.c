#include "analyzer/commands/record/layer.h"

#include "tracepoints/schema/layer.h"

#include <glib.h>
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
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        if (snprintf(paths[i], PATH_MAX, "%s/%s", prefix, names[i]) >= PATH_MAX || access(paths[i], R_OK) != 0)
            return paths[i];
    return NULL;
}

bool layer_can_preload(const struct layer_files *files)
{
    return !strpbrk(files->shim, ": ");
}

static void add_to(const char *variable, const char *item, bool first)
{
    const char *old = getenv(variable);
    g_auto(GStrv) items = g_strsplit(old ? old : "", ":", 0);
    g_autofree char *both = *items ? g_strjoin(":", first ? item : old, first ? old : item, NULL) : g_strdup(item);
    if (!g_strv_contains((const char *const *)items, item))
        g_setenv(variable, both, true);
}

/* The first layer is the nearest to the program. The loader ignores VK_ADD_LAYER_PATH where VK_LAYER_PATH is set.
 * The shim comes last, as a sanitizer's library must come first. */
void layer_enable(const struct layer_files *files)
{
    add_to(getenv("VK_LAYER_PATH") ? "VK_LAYER_PATH" : "VK_ADD_LAYER_PATH", files->folder, true);
    add_to("VK_INSTANCE_LAYERS", LAYER_NAME, true);
    g_setenv("GGML_VK_DEBUG_MARKERS", "1", false);
    if (layer_can_preload(files))
        add_to("LD_PRELOAD", files->shim, false);
}
