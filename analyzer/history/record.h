/* A record has the figures of one source over some time. Loading adds to a record, and that is how records merge. */
#ifndef ANALYZER_HISTORY_RECORD_H
#define ANALYZER_HISTORY_RECORD_H

#include "analyzer/analysis/fusions/fusions.h"
#include "analyzer/analysis/work.h"

/* The rows by op, backend and layer are sums of these. */
enum { STORED_GROUPINGS = 1 << BY_SHAPE | 1 << BY_NODE | 1 << BY_KERNEL };

/* The same runs are in a record of each kind. A profile is far larger, so it is merged sooner. */
enum record_kind { RECORD_WORK, RECORD_PROFILE, RECORD_KINDS };

extern const char *const record_kind_names[RECORD_KINDS];

/* Any figure but a step's. A new kind of tally, or a sum in a free place, needs no new version of the format.
 *
 *   kind       name                 sums                                     times
 *   runs       a phase              ns, tokens, runs                         of each run, with its wait
 *   requests   why they ended       see enum request_sum
 *   latency    see latency_names    ns                                       each one
 *   stall      its kind             ns, bytes                                each one; the example is the longest
 *   error      its status           count                                    the example is a message
 *   missed     the layer's reason   count
 *   loss       empty                as struct loss
 *   outage     what happened        count
 *   gpu        a phase              see enum gpu_sum                         the example is why it was throttled */
enum { TALLY_SUMS = 8 };

enum request_sum { SUM_REQUESTS, SUM_PROMPT, SUM_CACHED, SUM_GENERATED, SUM_DEVICE_NS, SUM_INFERRED, SUM_SLOW };

extern const char *const latency_names[REQUEST_TIMES];

struct tally {
    const char *kind;
    const char *name;
    const char *example;
    uint64_t sums[TALLY_SUMS];
    struct histogram times;
};

struct tallies {
    GPtrArray *all;
    GHashTable *index;
    struct string_pool strings;
};

/* Finds or adds it. Past a few hundred, the new names of a kind share one. It holds until the tallies are freed. */
struct tally *tally_of(struct tallies *tallies, const char *kind, const char *name);
void tally_add_sums(struct tally *tally, const uint64_t sums[TALLY_SUMS]);
/* To its times and its first sum, unless it is unknown. */
void tally_add_time(struct tally *tally, uint64_t ns);
void tally_set_example(struct tallies *tallies, struct tally *tally, const char *example);
void tallies_add_loss(struct tallies *tallies, const struct loss *loss);

struct gpu_use tally_gpu_use(const struct tally *tally);

static inline bool tally_is(const struct tally *tally, const char *kind)
{
    return strcmp(tally->kind, kind) == 0;
}

/* It has only the parts that it was made with. */
struct record {
    struct tallies *tallies;
    struct work *work;
    struct summary summary; /* for its profile, which keeps the fusions' texts too */
    struct fusions fusions;
};

/* Bit k of `kinds` gives it the detail of kind k. */
struct record *record_create(unsigned kinds, unsigned groupings);
void record_free(struct record *record);

/* encoding.c */
GBytes *record_save_tallies(struct record *record);
GBytes *record_save_detail(struct record *record, enum record_kind kind);
/* These return NULL, or what is wrong with the bytes; the record then has a part of them. */
const char *record_load_tallies(struct record *record, const void *bytes, size_t size);
const char *record_load_detail(struct record *record, enum record_kind kind, const void *bytes, size_t size);

/* For whatever else is saved by a coder: the second returns what was written since the first. */
struct saving {
    struct coder coder;
    char *bytes;
    size_t size;
};

struct coder *saving_start(struct saving *saving);
GBytes *saving_finish(struct saving *saving);

#endif
