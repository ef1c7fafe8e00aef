/* The chunks that sessions have closed: finding them, and reading them. `top` shares the reading. */
#ifndef ANALYZER_MONITOR_CHUNKS_H
#define ANALYZER_MONITOR_CHUNKS_H

#include "analyzer/input/reader.h"

#include <glib.h>

/* The names, below `root`, of all that match HOST/SESSION/archives/CHUNK. Each session's are in the order of time. */
GPtrArray *chunks_list(const char *root);

/* When its last event was, from 1970 and to the second, as its name tells; or 0. */
uint64_t chunk_end_ns(const char *name);

/* An idle session's chunk has no file at all. False after saying why. */
bool chunk_read(const char *path, struct sink sink, struct selection *selection, struct diagnostics *diagnostics);

#endif
