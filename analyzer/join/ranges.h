/* A set of integers, kept as ranges that are in order and never touch: small while its members are mostly
 * consecutive. */
#ifndef ANALYZER_JOIN_RANGES_H
#define ANALYZER_JOIN_RANGES_H

#include "tracepoints/base/support.h"

#include <glib.h>

struct range {
    uint64_t first;
    uint64_t end;
};

/* An array of struct range. */
GArray *ranges_new(void);
void ranges_add(GArray *ranges, uint64_t first, uint64_t end);
bool ranges_have(const GArray *ranges, uint64_t value);
/* How many integers of `within` they lack. */
uint64_t ranges_lack(const GArray *ranges, struct range within);

#endif
