/* Finding the Vulkan layer, and having a command load it. */
#ifndef ANALYZER_COMMANDS_RECORD_LAYER_H
#define ANALYZER_COMMANDS_RECORD_LAYER_H

#include <limits.h>
#include <stdbool.h>

/* They lie under the same prefix as this program. */
struct layer_files {
    char folder[PATH_MAX]; /* of the manifest */
    char manifest[PATH_MAX];
    char library[PATH_MAX];
    char shim[PATH_MAX];
};

/* Returns the first of them that is missing, or NULL. */
const char *layer_find(struct layer_files *files);

/* LD_PRELOAD has no way to quote its separators. */
bool layer_can_preload(const struct layer_files *files);

/* Adds to this process's environment. */
void layer_enable(const struct layer_files *files);

#endif
