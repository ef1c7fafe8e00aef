#include "tracepoints/layer/sampler.h"

#include "tracepoints/layer/map.h"

/* The overdraft is the budget's share of two seconds. A first dispatch not seen for so many runs is new. */
enum { OVERDRAFT_NS = 2000000000, FORGOTTEN_RUNS = 64 };

void sampler_init(struct sampler *sampler, double budget, uint64_t seed)
{
    *sampler = (struct sampler){.budget = budget, .random = seed};
}

/* The entry with that hash, or else the one that has gone unused the longest. */
static struct history *find_history(struct sampler *sampler, uint64_t hash)
{
    struct history *oldest = sampler->histories;
    for (struct history *history = sampler->histories; history < sampler->histories + SAMPLER_HISTORIES; history++) {
        if (history->hash == hash)
            return history;
        if (history->latest < oldest->latest)
            oldest = history;
    }
    return oldest;
}

static bool is_recent(const struct sampler *sampler, const struct history *history, uint64_t hash)
{
    return history->hash == hash && sampler->runs - history->latest < FORGOTTEN_RUNS;
}

bool sampler_choose(struct sampler *sampler, uint64_t first_dispatch, unsigned epoch)
{
    if (epoch != sampler->epoch) {
        sampler_init(sampler, sampler->budget, sampler->random);
        sampler->epoch = epoch;
    }
    if (sampler->has_chosen)
        return sampler->choice;
    const struct history *known = find_history(sampler, first_dispatch);
    bool is_repeat = is_recent(sampler, known, first_dispatch) && known->repeated;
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
void sampler_end_run(struct sampler *sampler, uint64_t first_dispatch, uint64_t hash, uint32_t span_queries,
                     uint64_t duration_ns)
{
    double earned = sampler->budget * (double)duration_ns;
    double spent = (double)QUERY_COST_NS * span_queries;
    sampler->debt_ns -= spent < earned / 2 ? earned - spent : earned / 2;
    if (sampler->debt_ns < 0)
        sampler->debt_ns = 0;
    sampler->random = hash_mix(sampler->random, sampler->runs);
    struct history *known = find_history(sampler, first_dispatch);
    if (!is_recent(sampler, known, first_dispatch))
        *known = (struct history){.hash = first_dispatch};
    known->latest = ++sampler->runs;
    known->repeated = false;
    for (uint32_t i = 0; i < min_u64(known->run_count, HISTORY_RUNS); i++)
        known->repeated |= known->run_hashes[i] == hash;
    if (!known->repeated)
        known->run_hashes[known->run_count++ % HISTORY_RUNS] = hash;
}
