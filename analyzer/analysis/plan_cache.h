/* What an analysis has worked out about a plan, which spares each run all work on strings. */
#ifndef ANALYZER_ANALYSIS_PLAN_CACHE_H
#define ANALYZER_ANALYSIS_PLAN_CACHE_H

#include "tracepoints/profile/profile.h"

#include <glib.h>

enum { CACHED_PLANS = 256 };

/* Its keys are uint64_t. */
static inline GHashTable *plan_cache_new(GDestroyNotify free_entry)
{
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, free_entry);
}

/* Takes the entry over, and returns it. A cache that is full starts again. */
static inline void *plan_cache_add(GHashTable *cache, uint64_t key, void *entry)
{
    if (g_hash_table_size(cache) == CACHED_PLANS)
        g_hash_table_remove_all(cache);
    g_hash_table_insert(cache, g_memdup2(&key, sizeof key), entry);
    return entry;
}

/* A key for what follows from the labels of a run's steps, which do not depend on its KV length. */
static inline uint64_t plan_key_of(const struct run_figures *run)
{
    uint64_t key = hash_mix(run->desc->id, phase_named(run->phase));
    return hash_mix(hash_mix(key, run->lengths.of[AXIS_TOKENS]), run->lengths.of[AXIS_OUTPUTS]);
}

#endif
