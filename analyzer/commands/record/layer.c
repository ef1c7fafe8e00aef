/* Finding the Vulkan layer, and having a command load it. */
#include "analyzer/commands/record/record.h"

#include <unistd.h>

const char *installed_path(const char *name)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *prefix = g_build_filename(self ? self : "/", "..", "..", NULL);
    g_autofree char *path = g_canonicalize_filename(name, prefix);
    return g_intern_string(path);
}

const char *layer_missing_file(void)
{
    static const char *const names[] = {LAYER_MANIFEST, LAYER_LIBRARY, LAYER_SHIM};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (access(installed_path(names[i]), R_OK) != 0)
            return installed_path(names[i]);
    return NULL;
}

/* LD_PRELOAD has no way to quote its separators. */
bool layer_can_preload(void)
{
    return !strpbrk(installed_path(LAYER_SHIM), ": ");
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
void layer_enable(void)
{
    add_to(getenv("VK_LAYER_PATH") ? "VK_LAYER_PATH" : "VK_ADD_LAYER_PATH", installed_path(LAYER_MANIFEST_FOLDER),
           true);
    add_to("VK_INSTANCE_LAYERS", LAYER_NAME, true);
    g_setenv("GGML_VK_DEBUG_MARKERS", "1", false);
    if (layer_can_preload())
        add_to("LD_PRELOAD", installed_path(LAYER_SHIM), false);
}
