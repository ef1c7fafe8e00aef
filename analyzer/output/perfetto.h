/* A timeline in the Trace Event format. It is streamed: Jansson would take several times as long over millions. */
#ifndef ANALYZER_OUTPUT_PERFETTO_H
#define ANALYZER_OUTPUT_PERFETTO_H

#include "analyzer/analysis/timeline/timeline.h"

struct perfetto {
    FILE *out;
    uint64_t zero_ns; /* times are written from here, since a double cannot hold one from 1970 to the nanosecond */
    int id_digits;
    bool has_events;
    GHashTable *contexts;   /* by id: the struct context_event of each that is described */
    GHashTable *pids;       /* by what tells processes apart */
    GHashTable *track_pids; /* by the tid of each track that has been named */
};

/* `counted` is a first reading of the inputs, and must outlive the writer. */
struct perfetto perfetto_begin(FILE *out, const struct timeline *counted);
/* A timeline's `write`. False where the output has failed. */
bool perfetto_write(void *user, struct track track, struct timeline_event event);
void perfetto_end(const struct perfetto *perfetto, const struct timeline *timeline);
void perfetto_clear(struct perfetto *perfetto);

#endif
