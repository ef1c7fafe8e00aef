/* Places a run's segments, submits and steps on the host's clock. doc/formats.md gives the rules. */
#ifndef ANALYZER_ANALYSIS_TIMELINE_LAYOUT_H
#define ANALYZER_ANALYSIS_TIMELINE_LAYOUT_H

#include "tracepoints/attribution/attribution.h"

#include <glib.h>

enum { LANES = 16, NO_LANE = LANES };

/* When each lane is next free. Zeroed, all are. */
struct lanes {
    uint64_t free_from[LANES];
};

/* Takes the first lane that is free from `start`; NO_LANE if none is. */
uint8_t lanes_take(struct lanes *lanes, uint64_t start, uint64_t end);

enum slice_kind { SLICE_SEGMENT, SLICE_SUBMIT, SLICE_STEP };

struct slice {
    enum slice_kind kind;
    uint32_t index; /* among the plan's segments, submits or steps */
    uint64_t start; /* both in ns from the run's start */
    uint64_t end;
    uint64_t uncertainty_ns; /* how far it may lie to either side */
    uint8_t lane;            /* of a step; a device and the CPU each have their own */
    bool on_device;
};

/* Zeroed, it is empty. A segment comes before its submits, and a submit before its steps. */
struct layout {
    GArray *slices;
    uint64_t end; /* of the last slice; past the run's fence only where the device's clock is wrong */
};

/* Replaces what the layout held. `figures` are those of `event`. */
void layout_run(struct layout *layout, const struct run_timings_event *event, const struct run_figures *figures);
void layout_clear(struct layout *layout);

static inline struct slice *layout_slice(const struct layout *layout, size_t index)
{
    return &g_array_index(layout->slices, struct slice, index);
}

#endif
