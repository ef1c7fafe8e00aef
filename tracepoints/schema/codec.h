/* A plan's description to and from the words of its `infer:plan` events. doc/trace-format.md has the layout. */
#ifndef TRACEPOINTS_SCHEMA_CODEC_H
#define TRACEPOINTS_SCHEMA_CODEC_H

#include "tracepoints/schema/desc.h"

/* Of a definition or of one run's timings: 256 MiB, several times what a million nodes take. */
enum { PAYLOAD_MAX_WORDS = 1 << 25 };

/* Raised only for a change that an older reader would misread. */
enum { DEFINITION_VERSION = 1 };

enum record_tag {
    RECORD_END, /* the padding of the last word */
    RECORD_STRING,
    RECORD_TYPE,
    RECORD_NODE,
    RECORD_STEP,
    RECORD_SUBMIT,
    RECORD_SEGMENT,
    RECORD_DECISION,
};

enum { NODE_FLAG_CAUSAL = 1, NODE_FLAG_OUTPUT = 2, NODE_FLAG_OPAQUE = 4 };

/* Returns words to free(), and sets desc->id. NULL without memory. */
uint64_t *desc_encode(struct plan_desc *desc, uint32_t *count);

/* Returns what is wrong with the words, or NULL: then desc_check() comes next. Either way, desc_clear() releases
 * `desc`. */
const char *desc_decode(const uint64_t *words, uint32_t count, struct plan_desc *desc);

/* The id of the plan that the words encode. */
uint64_t desc_hash(const uint64_t *words, uint32_t count);

#endif
