/* Sends each finished request's spans to an OpenTelemetry collector, as OTLP over HTTP. A helper process does the
 * sending, so nobody else ever waits for the collector. */
#ifndef ANALYZER_OUTPUT_OTLP_H
#define ANALYZER_OUTPUT_OTLP_H

#include "analyzer/join/subscriber.h"

/* Spans beyond this are dropped while the collector is behind. */
enum { OTLP_QUEUE_BYTES = 8 << 20 };

struct otlp;

/* A URL with no path gets /v1/traces. NULL after saying why. */
struct otlp *otlp_start(const char *url);
struct subscriber otlp_subscriber(struct otlp *otlp);

/* Of spans, since the start. */
struct otlp_counts {
    uint64_t sent;
    uint64_t dropped;
};

/* Call it often: it hands over the spans that have gathered. False after saying that the helper has ended. */
bool otlp_tend(struct otlp *otlp);
struct otlp_counts otlp_counts(const struct otlp *otlp);
/* Sends what is left, for up to a second, frees it, and returns the last counts. It may be NULL. */
struct otlp_counts otlp_stop(struct otlp *otlp);

#endif
