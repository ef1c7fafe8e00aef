/* What the monitor's own files share. */
#ifndef ANALYZER_MONITOR_STATE_H
#define ANALYZER_MONITOR_STATE_H

#include "analyzer/history/history.h"
#include "analyzer/lttng/gpu_sampler.h"
#include "analyzer/lttng/standing.h"
#include "analyzer/monitor/captures.h"
#include "analyzer/monitor/monitor.h"
#include "analyzer/monitor/sources.h"
#include "analyzer/output/otlp.h"

/* Of rotations. A request shows after two, and LTTng takes half a second to close a chunk: that is under five. */
#define PERIOD_NS (3 * SECOND_NS / 2)

/* Our own session. Its times are on CLOCK_MONOTONIC. */
struct tracing {
    struct standing_session session;
    bool on;
    uint64_t due_ns;     /* the next rotation, or the next try at a session */
    uint64_t rotated_ns; /* the latest that the daemon accepted */
    uint64_t retry_ns;
    uint64_t epoch_ns; /* when that clock was 0, counted from 1970, at the latest look */
    bool disk_was_full;
    struct gpu_sampler sampler;
};

/* The latest trouble, for the page. */
struct notice {
    char *text;
    uint64_t time_ns;
};

/* What the page takes from the history. The texts are markup, to free(). */
struct past {
    char *changes;
    char *charts;
    size_t change_count;
    uint64_t due_ns;
};

struct monitor {
    const struct monitor_options *options;
    char *dir;  /* these two are absolute */
    char *root; /* of the chunks */
    struct tracing tracing;
    GHashTable *feeds; /* by host */
    GHashTable *seen;  /* the names of the chunks that were read, and are still on disk */
    struct history *history;
    struct metrics *metrics;
    struct sources sources;
    struct subscriber to_sources;
    struct captures captures;
    struct otlp *otlp;          /* or NULL */
    bool replaying;             /* a chunk that an earlier monitor has counted */
    uint64_t uncommitted_bytes; /* of chunks */
    uint64_t fresh_ns;          /* the end of the latest chunk, from 1970 */
    struct notice notice;
    GTree *cards; /* a line for each, by its labels */
    struct past past;
};

static inline uint64_t real_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

static inline uint64_t monotonic_ns(void)
{
    return (uint64_t)g_get_monotonic_time() * 1000;
}

/* monitor.c: both say it, and show it on the page. The second also counts it, in the metrics and the history. */
void monitor_warn(struct monitor *monitor, const char *text);
void monitor_count_outage(struct monitor *monitor, const char *why);
/* What the function prints, to free(). */
char *monitor_print(struct monitor *monitor, void (*print)(FILE *out, struct monitor *monitor));

/* tracing.c */
/* False after saying why there can be no session. */
bool tracing_start(struct monitor *monitor, uint64_t most_bytes);
/* Call it often, but only while no chunk waits: a monitor that cannot keep up must let the session stop itself. */
void tracing_tend(struct monitor *monitor);
void tracing_stop(struct monitor *monitor);

/* feeds.c */
GHashTable *feeds_new(void);
/* Reads new chunks, for about `limit_ns`. Returns how many, and sets `more` where some are left. */
size_t feeds_read(struct monitor *monitor, uint64_t limit_ns, bool *more);
/* Where no chunk will follow: gives out what the joins still hold. */
void feeds_finish(struct monitor *monitor);
/* Commits the history, and deletes the chunks that no restart needs. False after saying why. */
bool feeds_commit(struct monitor *monitor, bool finished);

/* sensors.c */
struct subscriber sensors_subscriber(struct monitor *monitor);

/* past.c: sets `past`, where that is due. */
void past_refresh(struct monitor *monitor);

/* page.c */
void page_draw(FILE *out, struct monitor *monitor);

/* Such as "2030-01-31 14:05:00", in UTC. */
struct short_text second_text(uint64_t ns);

#endif
