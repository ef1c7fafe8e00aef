/* Counts, durations and dates in words. */
#ifndef TRACEPOINTS_TABLE_UNITS_H
#define TRACEPOINTS_TABLE_UNITS_H

#include <stdint.h>

/* Short enough to return by value, so that it can stand in a list of arguments. */
struct short_text {
    char text[48];
};

/* Such as "1 run" or "2 runs". */
struct short_text count_text(uint64_t count, const char *noun);
enum { HOURS_FROM_SECONDS = 10000 };

/* With its unit, such as "3.14 ms". */
struct short_text duration_text(uint64_t ns);
/* Nanoseconds from 1970 as "2026-03-01 09:30:00.250", in UTC. */
struct short_text clock_text(uint64_t ns);

/* How many to print, to keep three digits or more. */
int decimals_for(double value);

#endif
