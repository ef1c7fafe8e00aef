/* A finished run as a list of commands, each with its time on the device. */
#ifndef TRACEPOINTS_LAYER_TIMELINE_H
#define TRACEPOINTS_LAYER_TIMELINE_H

#include "tracepoints/layer/runs.h"

struct source {
    uint64_t script; /* its serial */
    uint32_t first;  /* dispatch */
    uint32_t position;
};

/* Zeroed, it is ready. A step or a span lasts from the start of its first command to the end of its last. */
struct timeline {
    LIST(struct dispatch) dispatches;
    LIST(struct stamps) stamps; /* one for each, in nanoseconds since the run's first */
    enum clock_kind clock;      /* NONE where some span has no stamps */
    bool stepwise;
    uint64_t header; /* of its segment, as schema/stamps.h has it */

    LIST(uint64_t) ticks; /* of one execution */
    /* Where the dispatches came from. The next run mostly has the same, and then they stay. */
    LIST(struct source) sources;
};

/* The run has finished. Some drivers wait in this, asked to or not, so the device's lock must be free.
 * False without memory. */
bool timeline_read(struct timeline *line, struct device *device, const struct run *run);
void timeline_clear(struct timeline *line);

#endif
