/* Saves and loads numbers, texts and histograms, in an encoding that is the same on every host.
 *   number     unsigned LEB128
 *   text       its length, and its bytes
 *   histogram  how many values; if any, the least, the greatest, and the count of each bucket between them. After a
 *              count of 0 comes the number of further buckets that are empty, and so left out
 *
 * Each function does both, so that the two cannot disagree. Saving, it writes the value that it is given and returns
 * it. Loading, it returns what it reads, which after a failure is 0 or empty. */
#ifndef TRACEPOINTS_PROFILE_CODER_H
#define TRACEPOINTS_PROFILE_CODER_H

#include "tracepoints/profile/histogram.h"

#include <stdio.h>

struct coder {
    FILE *out;                   /* NULL when loading */
    struct string_pool *strings; /* keeps the texts that are loaded; without it they are passed over */
    const uint8_t *at;
    size_t left;
    const char *failure; /* the first */
};

extern const char coder_damaged[];
extern const char coder_no_memory[];

/* Returns whether there has been no failure. */
static inline bool coder_require(struct coder *coder, bool holds, const char *failure)
{
    if (!holds && !coder->failure)
        coder->failure = failure;
    return !coder->failure;
}

/* Loading fails on a number above `most`. */
uint64_t code_number(struct coder *coder, uint64_t value, uint64_t most);
const char *code_text(struct coder *coder, const char *text);
/* Loading adds to the histogram, or with NULL passes over it. */
void code_histogram(struct coder *coder, struct histogram *histogram);

/* Loading adds to the sum. */
static inline void code_sum(struct coder *coder, uint64_t *sum)
{
    uint64_t value = code_number(coder, *sum, UINT64_MAX);
    if (!coder->out)
        *sum = figure_add(*sum, value);
}

#endif
