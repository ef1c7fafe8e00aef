/* Looking into and removing the folders that sessions write to. Neither follows a link. */
#ifndef ANALYZER_LTTNG_FOLDERS_H
#define ANALYZER_LTTNG_FOLDERS_H

#include <stdbool.h>

/* At any depth. */
bool folder_has_files(const char *path);
void folder_remove(const char *path);

#endif
