/* DIR/captures/: the chunks around each incident, with a report. doc/monitor.md gives the limits. */
#ifndef ANALYZER_MONITOR_CAPTURES_H
#define ANALYZER_MONITOR_CAPTURES_H

#include "analyzer/analysis/runs/outliers.h"

#define CAPTURE_REPORT "report.html"

struct capture {
    char *name; /* of its folder */
    struct incident incident;
    char *model;
    uint64_t bytes;
    enum { CAPTURE_OPEN, CAPTURE_UNREPORTED, CAPTURE_REPORTED, CAPTURE_UNREPORTABLE } state;
};

struct captures {
    char *folder;
    uint64_t most_bytes;
    uint64_t keep_ns;
    GPtrArray *all;            /* the oldest first */
    struct capture *reporting; /* by the child with this pid */
    pid_t reporter;
};

/* Takes up those that the folder has. */
void captures_open(struct captures *captures, const char *folder, uint64_t most_bytes, uint64_t keep_ns);
/* A report that is not done is made by the next monitor. */
void captures_close(struct captures *captures);

/* NULL where the limit on rate refuses it, or it cannot be written. It is never dropped while it is open. */
struct capture *capture_begin(struct captures *captures, const struct incident *incident, const char *model);
/* Keeps a chunk's or a context's folder, by links where the file system allows. */
void capture_keep(const struct captures *captures, struct capture *capture, const char *folder);
void capture_end(const struct captures *captures, struct capture *capture);

/* Drops what is past the limits, and has the reports written, one at a time. The time counts from 1970. */
void captures_tend(struct captures *captures, uint64_t now_ns);

#endif
