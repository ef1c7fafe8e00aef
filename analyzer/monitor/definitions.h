/* Keeps the events that define contexts and plans, as a small trace for each context.
 *
 * A writer repeats them only after many runs, so a few chunks may well lack them. With these traces a capture decodes
 * on its own, and so do the first chunks after a restart. */
#ifndef ANALYZER_MONITOR_DEFINITIONS_H
#define ANALYZER_MONITOR_DEFINITIONS_H

#include "analyzer/join/join.h"

#include <glib.h>

struct definitions_store;

/* Takes up the traces that `folder` has. */
struct definitions_store *store_open(const char *folder, struct join *join);
void store_close(struct definitions_store *store);

/* It feeds the join, and notes what passes. Where the join is new, or has forgotten a context that was idle, it tells
 * the join of that context again. */
struct sink store_sink(struct definitions_store *store);
/* Call it after a chunk, and before the join's flush. It writes what is new, and feeds the plans of those contexts. */
void store_end_chunk(struct definitions_store *store);

/* The folders of the contexts that had an event in the latest `chunks`. */
GPtrArray *store_folders(const struct definitions_store *store, uint64_t chunks);

#endif
