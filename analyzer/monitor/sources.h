/* The live figures, by source: the contexts that share a model, a program, a device and a host. */
#ifndef ANALYZER_MONITOR_SOURCES_H
#define ANALYZER_MONITOR_SOURCES_H

#include "analyzer/join/join.h"
#include "analyzer/output/metrics.h"

enum { SLOT_SECONDS = 2, SLOT_COUNT = 300 };

/* The runs and requests that ended in one stretch of SLOT_SECONDS. */
struct slot {
    uint64_t number; /* of such stretches since 1970 */
    uint64_t runs;
    uint64_t decode_tokens;
    uint64_t other_tokens;
    struct histogram token_times; /* of decodes and mixed runs: each one's wall time, and the wait before it */
    struct histogram first_tokens;
};

struct source {
    char *labels;
    char *model, *program, *device, *host;
    struct summary chunk; /* zeroed while the chunk has nothing of it */
    struct subscriber to_chunk;
    uint64_t microjoules;             /* in the chunk */
    uint64_t unfinished_ns;           /* the age of its oldest unfinished run, at the end of the chunk */
    const struct join *unfinished_in; /* NULL unless it had one in that host's previous chunk */
    struct profile *recent[2];        /* by shape: its latest minute of work so far, and the one before */
    uint64_t recent_since_ns;
    uint64_t first_slot; /* these two are numbers of slots that had something */
    uint64_t latest_slot;
    struct slot slots[SLOT_COUNT]; /* a ring */
};

struct sources {
    size_t most;       /* further ones share one more, whose labels are OTHER_SERIES */
    bool by_host;      /* or else hosts are not told apart */
    struct join *join; /* the one that is being fed */
    uint64_t chunk_end_ns;
    GPtrArray *all;
    GHashTable *by_labels;
    GArray *stalls; /* of the chunk, as struct stall_event */
    GStringChunk *kinds;
};

/* It must stay where it is. */
struct subscriber sources_start(struct sources *sources, size_t most, bool by_host);
/* Adds what came since the previous call to the metrics, unless they are NULL. The time counts from 1970. */
void sources_end_chunk(struct sources *sources, struct metrics *metrics, uint64_t now_ns);
void sources_clear(struct sources *sources);

/* Adds the source's slots from `first` to before `end` to a sum that starts out zeroed. */
void source_sum(const struct source *source, uint64_t first, uint64_t end, struct slot *sum);
void slot_clear(struct slot *slot);

#endif
