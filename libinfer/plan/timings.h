/* What a backend measured of one run. Backends only report stamps; trace/ gives them a meaning. */
#ifndef PLAN_TIMINGS_H
#define PLAN_TIMINGS_H

#include <stdbool.h>
#include <stdint.h>

#define STAMP_UNKNOWN UINT64_MAX

/* Nanoseconds on the segment's own clock, from the start of its first submit. */
struct interval {
    uint64_t start;
    uint64_t end;
};

enum stamp_method {
    STAMP_NONE,  /* timing is off, nobody listens, or there is no usable timer: no interval is to be read */
    STAMP_HOST,  /* CLOCK_MONOTONIC around each step */
    STAMP_CLOCK, /* every step has a start; one that may overlap others has an end too, maybe early */
    STAMP_QUERY, /* timestamps at completion: a step has an end, and no start */
};

struct run_timings;

struct segment_timing {
    enum stamp_method method;
    bool stepwise;       /* false where only the submits were timed: a query run outside the sample */
    uint64_t host_start; /* CLOCK_MONOTONIC before the first submit */
    uint64_t host_end;   /* and when the wait was over */
    /* Where it is not NULL, the intervals are still to be filled by this. Any thread may call it, once, until the
     * segment finishes again or its program is discarded. */
    void (*read)(const void *source, const struct run_timings *timings);
    const void *source;
};

/* Indexed like the plan's arrays. A submit's interval is exact: its end is taken after a barrier.
 * The intervals of views, and of steps in a segment that is not stepwise, are not to be read. */
struct run_timings {
    struct segment_timing *segments;
    struct interval *submits;
    struct interval *steps;
};

/* Host work that can make a run late. */
enum stall_kind { STALL_PLAN, STALL_PIPELINE, STALL_RECORD, STALL_ALLOCATION, STALL_TRANSFER };

struct stall {
    enum stall_kind kind;
    const char *what; /* a kernel's or buffer's name, say; valid only during the call */
    uint64_t start;   /* CLOCK_MONOTONIC */
    uint64_t end;
    uint64_t bytes;
};

#endif
