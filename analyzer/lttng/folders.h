/* The folders that sessions write to. A function that fails says why. */
#ifndef ANALYZER_LTTNG_FOLDERS_H
#define ANALYZER_LTTNG_FOLDERS_H

#include <limits.h>
#include <stdbool.h>

/* A socket's path has 107 bytes, and LTTng puts its own some 35 below the scratch folder. */
enum { TMPDIR_MAX = 32, SCRATCH_MAX = TMPDIR_MAX + 40 };

/* A new, private folder that is named after the command and our pid. */
bool folder_make_scratch(const char *command, char scratch[SCRATCH_MAX]);

/* Makes sure of an empty folder at `path`, or in `scratch` if that is NULL. */
bool folder_prepare_output(const char *path, const char *scratch, char absolute[PATH_MAX]);

bool folder_has_files(const char *path);
void folder_empty(const char *path);
void folder_remove(const char *path);

#endif
