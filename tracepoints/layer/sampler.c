#include "tracepoints/layer/sampler.h"

#include "tracepoints/layer/map.h"

/* The overdraft is the budget's share of two seconds. An opening that was away for so many runs counts as new. */
enum { OVERDRAFT_NS = 2000000000, FORGOTTEN_RUNS = 64 };

void sampler_init(struct sampler *sampler, double budget, uint64_t seed)
{
    *sampler = (struct sampler){.budget = budget, .random = seed};
}

/* Its own entry, or else the one that has gone unused the longest. */
static struct opening *find_opening(struct sampler *sampler, uint64_t hash)
{
    struct opening *oldest = sampler->openings;
    for (struct opening *opening = sampler->openings; opening < sampler->openings + SAMPLER_OPENINGS; opening++) {
        if (opening->hash == hash)
            return opening;
        if (opening->latest < oldest->latest)
            oldest = opening;
    }
    return oldest;
}

static bool is_recent(const struct sampler *sampler, const struct opening *opening, uint64_t hash)
{
    return opening->hash == hash && sampler->runs - opening->latest < FORGOTTEN_RUNS;
}

bool sampler_choose(struct sampler *sampler, uint64_t opening, unsigned epoch)
{
    if (epoch != sampler->epoch) {
        sampler_init(sampler, sampler->budget, sampler->random);
        sampler->epoch = epoch;
    }
    if (sampler->has_chosen)
        return sampler->choice;
    const struct opening *known = find_opening(sampler, opening);
    bool is_repeat = is_recent(sampler, known, opening) && known->repeated;
    sampler->has_chosen = true;
    sampler->choice = sampler->budget >= 1 || sampler->debt_ns <= (is_repeat ? 0 : sampler->budget * OVERDRAFT_NS);
    return sampler->choice;
}

void sampler_start_run(struct sampler *sampler)
{
    sampler->has_chosen = false;
}

/* The debt is from half to one and a half times the cost, so that the sample cannot keep step with the program.
 * The factor changes only between runs: one for each of a run's submits would average out. */
void sampler_charge(struct sampler *sampler, uint32_t queries)
{
    double factor = 0.5 + (double)(hash_mix(sampler->random, sampler->runs) >> 11) * 0x1p-53;
    sampler->debt_ns += factor * QUERY_COST_NS * queries;
}

/* The queries that every run has come out of the budget too, but half of it is always left for the sample. */
void sampler_end_run(struct sampler *sampler, uint64_t opening, uint64_t hash, uint32_t span_queries,
                     uint64_t duration_ns)
{
    double earned = sampler->budget * (double)duration_ns;
    double spent = (double)QUERY_COST_NS * span_queries;
    sampler->debt_ns -= spent < earned / 2 ? earned - spent : earned / 2;
    if (sampler->debt_ns < 0)
        sampler->debt_ns = 0;
    sampler->random = hash_mix(sampler->random, sampler->runs);
    struct opening *known = find_opening(sampler, opening);
    if (!is_recent(sampler, known, opening))
        *known = (struct opening){.hash = opening};
    known->latest = ++sampler->runs;
    known->repeated = false;
    for (uint32_t i = 0; i < min_u64(known->sequel_count, SAMPLER_SEQUELS); i++)
        known->repeated |= known->sequels[i] == hash;
    if (!known->repeated)
        known->sequels[known->sequel_count++ % SAMPLER_SEQUELS] = hash;
}
