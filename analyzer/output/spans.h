/* A request as OpenTelemetry's spans, by its conventions for generative AI. */
#ifndef ANALYZER_OUTPUT_SPANS_H
#define ANALYZER_OUTPUT_SPANS_H

#include "analyzer/join/subscriber.h"

#include <glib.h>

/* Adds the request's spans to an ExportTraceServiceRequest, and returns how many they are. */
unsigned spans_add(GByteArray *message, const struct joined_request *request);

#endif
