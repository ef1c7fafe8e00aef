/* Gives each process a group in the timeline, and each context its tracks in that group. */
#ifndef ANALYZER_OUTPUT_PERFETTO_TRACKS_H
#define ANALYZER_OUTPUT_PERFETTO_TRACKS_H

#include "analyzer/analysis/summary.h"
#include "analyzer/analysis/timeline/layout.h"
#include "analyzer/base/id_map.h"
#include "analyzer/output/perfetto/events.h"

/* In the order in which they are shown. */
enum track_kind {
    TRACK_LABELS,
    TRACK_ERRORS,
    TRACK_STALLS,
    TRACK_RUNS,
    TRACK_CPU_STEPS,
    TRACK_SUBMITS,
    TRACK_DEVICE_STEPS,
    TRACK_KINDS
};

/* Slices on a track may nest, and not otherwise overlap. So a run that overlaps another takes a further set. */
enum { TRACK_SETS = 4 };

/* What has tracks: a context, or a host for the stalls of no context. */
struct owner {
    uint64_t id;
    uint32_t pid;
    uint32_t first_tid;
    char name[8];
    uint16_t named[TRACK_SETS][TRACK_KINDS]; /* bit l: lane l has its name */
    struct stamps latest_runs[TRACK_SETS];
    struct lanes stalls;
    struct {
        char *text; /* NULL where no label is open */
        uint64_t next_run;
        uint64_t runs;
        struct stamps time;
    } label;
};

/* Zeroed but for the first two, it is ready. */
struct tracks {
    struct events *events;
    const struct summary *known; /* it describes the contexts; may be NULL */
    struct id_map processes;
    struct id_map owners;
};

/* NULL, after saying so, without memory. */
struct owner *tracks_owner(struct tracks *tracks, const char *host, uint64_t context);

/* Names the track, the first time that it is asked for. Call it between events. */
struct track tracks_get(struct tracks *tracks, struct owner *owner, enum track_kind kind, unsigned set, unsigned lane);

void tracks_clear(struct tracks *tracks);

#endif
