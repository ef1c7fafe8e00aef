/* A set of integers, kept as ranges: small while its members are mostly consecutive. */
#ifndef ANALYZER_JOIN_RANGES_H
#define ANALYZER_JOIN_RANGES_H

#include "tracepoints/base/support.h"

struct range {
    uint64_t first;
    uint64_t end;
};

/* Zeroed, it is empty. The ranges are in order, and never touch. */
struct ranges {
    LIST(struct range) list;
};

void ranges_add(struct ranges *ranges, uint64_t first, uint64_t end);
bool ranges_have(const struct ranges *ranges, uint64_t value);
uint64_t ranges_size(const struct ranges *ranges);
/* How many integers of `within` it lacks. */
uint64_t ranges_lack(const struct ranges *ranges, struct range within);
void ranges_clear(struct ranges *ranges);

#endif
