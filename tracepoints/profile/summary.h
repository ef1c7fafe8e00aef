/* The tables of a profile, as both infer-analyze and INFER_PERF_LOGGER print them. */
#ifndef TRACEPOINTS_PROFILE_SUMMARY_H
#define TRACEPOINTS_PROFILE_SUMMARY_H

#include "tracepoints/profile/page.h"
#include "tracepoints/profile/profile.h"

/* Each phase that has runs, and then what the marks in its tables mean. */
void summary_print_phases(struct page *page, struct profile *profile, enum grouping by);

void summary_print_fusions(struct page *page, const struct profile *profile);

/* Short enough to return by value, so that it can stand in a list of arguments. */
struct short_text {
    char text[32];
};

/* Such as "1 run" or "2 runs". */
struct short_text count_text(uint64_t count, const char *noun);

/* With its unit, such as "3.14 ms". */
struct short_text duration_text(uint64_t ns);

#endif
