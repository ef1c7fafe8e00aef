/* Looking into and removing the folders that sessions write to. None of these follows a link. */
#ifndef ANALYZER_LTTNG_FOLDERS_H
#define ANALYZER_LTTNG_FOLDERS_H

#include <stdbool.h>

bool folder_is_empty(const char *path);
/* At any depth. */
bool folder_has_files(const char *path);
void folder_remove(const char *path);
/* Removes all that is in it. */
void folder_empty(const char *path);

#endif
