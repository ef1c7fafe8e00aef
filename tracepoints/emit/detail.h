/* The events of the detail level. */
#ifndef TRACEPOINTS_EMIT_DETAIL_H
#define TRACEPOINTS_EMIT_DETAIL_H

#include "tracepoints/attribution/attribution.h"

/* Writes an op_dispatch for each step, and a gpu_timestamp for each that was timed.
 * Returns about how many bytes that took. */
uint64_t detail_write(const struct run_event *run, const struct run_figures *figures);

#endif
