/* The words of a run's `infer:run_timings` events. For each segment of the plan, in order:
 *
 *   its header
 *   its host interval, from the run's start
 *   unless its clock is CLOCK_KIND_NONE, for each submit:
 *       the submit's interval
 *       if the segment is stepwise, the interval of each of the submit's steps but the views
 */
#ifndef TRACEPOINTS_SCHEMA_STAMPS_H
#define TRACEPOINTS_SCHEMA_STAMPS_H

#include "tracepoints/schema/events.h"

enum clock_kind { CLOCK_KIND_NONE, CLOCK_KIND_HOST, CLOCK_KIND_DEVICE, CLOCK_KIND_QUERY, CLOCK_KINDS };

/* From this bit on, a header has 16 for the most nanoseconds that a query is taken to add to its group. */
enum { HEADER_QUERY_COST_BIT = 16 };

enum { HEADER_CLOCK_MASK = 0xff, HEADER_STEPWISE = 0x100, STAMP_MAX_SHIFT = 24 };

static inline const char *clock_kind_name(enum clock_kind kind)
{
    static const char *const names[CLOCK_KINDS] = {"off", "host", "clock", "query"};
    return names[kind];
}

/* Either may be FIGURE_UNKNOWN. */
struct stamps {
    uint64_t start;
    uint64_t end;
};

/* The finest unit in which `longest` fits twice over. A run under two seconds keeps every nanosecond. */
static inline uint8_t stamps_shift(uint64_t longest)
{
    uint8_t shift = 0;
    while (shift < STAMP_MAX_SHIFT && longest >> shift > INT32_MAX)
        shift++;
    return shift;
}

/* A stamp that does not fit becomes unknown. */
static inline uint64_t stamps_pack(uint64_t start, uint64_t end, uint8_t shift)
{
    return min_u64(start >> shift, UINT32_MAX) << 32 | min_u64(end >> shift, UINT32_MAX);
}

static inline struct stamps stamps_unpack(uint64_t word, uint8_t shift)
{
    uint64_t start = word >> 32;
    uint64_t end = word & UINT32_MAX;
    return (struct stamps){start == UINT32_MAX ? FIGURE_UNKNOWN : start << shift,
                           end == UINT32_MAX ? FIGURE_UNKNOWN : end << shift};
}

#endif
