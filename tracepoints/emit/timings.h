/* Writes a run's timings. */
#ifndef TRACEPOINTS_EMIT_TIMINGS_H
#define TRACEPOINTS_EMIT_TIMINGS_H

#include "tracepoints/emit/definitions.h"

/* `event` has all the words of schema/stamps.h. They go out packed, and count towards the next definitions. */
void timings_write(struct definitions *definitions, const struct run_timings_event *event);

#endif
