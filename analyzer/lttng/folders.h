/* Looking into, copying and removing the folders that sessions write to. None follows a link. */
#ifndef ANALYZER_LTTNG_FOLDERS_H
#define ANALYZER_LTTNG_FOLDERS_H

#include <stdbool.h>
#include <stdint.h>

/* At any depth. */
bool folder_has_files(const char *path);
/* What it takes on disk. */
uint64_t folder_bytes(const char *path);
/* Gives `to` the files that it lacks: hard links, or on another file system copies. It passes over what fails. */
void folder_link(const char *from, const char *to);
void folder_remove(const char *path);

#endif
