/* The payload of infer:run_requests: two words for each request that has tokens in the run. */
#ifndef TRACEPOINTS_SCHEMA_SHARES_H
#define TRACEPOINTS_SCHEMA_SHARES_H

#include "tracepoints/base/support.h"

enum { SHARE_WORDS = 2 };

struct share {
    uint64_t request;
    uint32_t position; /* of its first token in this run */
    uint32_t tokens;
    bool sampled; /* the run gave the logits for a new token of its answer */
};

static inline void share_pack(struct share share, uint64_t words[SHARE_WORDS])
{
    words[0] = share.request;
    words[1] = (uint64_t)share.position << 32 | share.tokens << 1 | share.sampled;
}

static inline struct share share_unpack(const uint64_t words[SHARE_WORDS])
{
    return (struct share){words[0], (uint32_t)(words[1] >> 32), (uint32_t)words[1] >> 1, words[1] & 1};
}

#endif
