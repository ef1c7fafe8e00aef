/* Watches the readers, and turns what they find into the events of a timeline. */
#ifndef ANALYZER_OUTPUT_PERFETTO_TIMELINE_H
#define ANALYZER_OUTPUT_PERFETTO_TIMELINE_H

#include "analyzer/output/perfetto/tracks.h"

/* About 1 GB of JSON. */
enum { TIMELINE_MAX_EVENTS = 4000000 };

struct timeline {
    struct events events;
    struct tracks tracks;
    struct layout layout;
    struct id_map last_begins;
    uint64_t placed_runs;
    uint64_t counted_runs; /* with those that have no place in time */
};

/* `known` is an earlier reading of the same inputs, or NULL. */
struct subscriber timeline_start(struct timeline *timeline, struct events events, const struct summary *known);

/* Adds what only the end of the input tells. False after saying why. */
bool timeline_finish(struct timeline *timeline, const struct summary *summary);

/* Also for one that is only zeroed. */
void timeline_clear(struct timeline *timeline);

#endif
