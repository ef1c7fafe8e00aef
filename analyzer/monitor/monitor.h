/* The monitor: one more user of the join, fed for ever. doc/monitor.md describes it. */
#ifndef ANALYZER_MONITOR_MONITOR_H
#define ANALYZER_MONITOR_MONITOR_H

#include <stdbool.h>
#include <stdint.h>

struct monitor_options {
    const char *dir;
    const char *listen;
    const char *relay; /* the folder to follow in place of a session, or NULL */
    const char *otlp;  /* or NULL */
    uint64_t interval_ns;
    uint64_t keep_bytes;
    uint64_t keep_ns;
    uint64_t most_sources;
};

/* Returns at SIGINT, SIGTERM or SIGHUP. False after saying why it could not start, or not save its last figures. */
bool monitor_run(const struct monitor_options *options);

#endif
