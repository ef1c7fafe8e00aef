/* Streams the events of the Trace Event format. Jansson would take several times as long over millions of them. */
#ifndef ANALYZER_OUTPUT_PERFETTO_EVENTS_H
#define ANALYZER_OUTPUT_PERFETTO_EVENTS_H

#include "tracepoints/table/page.h"

struct track {
    uint32_t pid;
    uint32_t tid;
};

/* With no `out` it only counts the events, and finds the earliest. Times are ns from 1970. */
struct events {
    FILE *out;
    uint64_t zero_ns; /* times are written from here, since a double cannot hold one from 1970 to the nanosecond */
    uint64_t count;
    bool has_arguments;
};

/* Each of these begins an event. Its arguments follow, and then event_end(). */
void event_slice(struct events *events, struct track track, const char *category, const char *name, uint64_t start_ns,
                 uint64_t end_ns);
void event_instant(struct events *events, struct track track, const char *category, const char *name, uint64_t time_ns);
void event_metadata(struct events *events, struct track track, const char *name);

/* An empty text and FIGURE_UNKNOWN are left out. */
void event_text(struct events *events, const char *key, const char *text);
void event_number(struct events *events, const char *key, uint64_t number);
void event_end(struct events *events);

#endif
