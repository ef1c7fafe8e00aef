/* Puts the chunks of a plan's definition or of a run's timings back together, in whatever order and however often they
 * come. */
#ifndef ANALYZER_JOIN_PAYLOADS_H
#define ANALYZER_JOIN_PAYLOADS_H

#include "analyzer/join/ranges.h"
#include "tracepoints/schema/events.h"

enum { PAYLOADS_OPEN = 256 };

struct payload {
    uint64_t owner;
    uint64_t id;
    uint32_t total;
    uint64_t *words;
    struct ranges received;
};

/* Zeroed, it is empty. When too many are unfinished, the oldest is given up. */
struct payloads {
    struct payload open[PAYLOADS_OPEN];
    size_t count;
    uint64_t *finished;
};

enum payload_state { PAYLOAD_WHOLE, PAYLOAD_PARTIAL, PAYLOAD_INVALID };

/* With PAYLOAD_WHOLE, `chunk` has become the whole payload, which holds until the next call. */
enum payload_state payloads_add(struct payloads *payloads, uint64_t owner, uint64_t id, struct chunk *chunk);

void payloads_clear(struct payloads *payloads);

#endif
