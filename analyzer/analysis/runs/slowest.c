/* Chooses the slowest runs: those that most exceed their peers, and those that are long for the work that they do. */
#include "analyzer/analysis/largest.h"
#include "analyzer/analysis/runs/explain.h"
#include "analyzer/analysis/runs/runs.h"

/* Long runs take only some of the places, so that a server's varied prompts do not hide its hiccups. */
enum { LONG_RUNS = 2, LONG_FACTOR = 3 };

struct candidate {
    const struct run *run;
    int64_t ns;
};

static void free_times(void *times)
{
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        histogram_clear((struct histogram *)times + phase);
    g_free(times);
}

struct histogram *run_analysis_wall_times(struct run_analysis *analysis, unsigned settings)
{
    if (!analysis->wall_times)
        analysis->wall_times = g_hash_table_new_full(g_int_hash, g_int_equal, g_free, free_times);
    struct histogram *times = g_hash_table_lookup(analysis->wall_times, &settings);
    if (!times) {
        times = g_new0(struct histogram, PHASE_COUNT);
        g_hash_table_insert(analysis->wall_times, g_memdup2(&settings, sizeof settings), times);
    }
    return times;
}

/* Of the runs of its phase and settings; FIGURE_UNKNOWN with too few. */
static uint64_t phase_median(struct run_analysis *analysis, const struct run *run)
{
    const struct histogram *times =
        &run_analysis_wall_times(analysis, (unsigned)run->peers->key[SETTINGS_KEY_AT])[run->phase];
    return times->count < FEWEST_PEERS ? FIGURE_UNKNOWN : histogram_percentile(times, 50);
}

/* What its work takes from submit to fence: the median of its peers, or without one its own time. */
static uint64_t work_ns(const struct run *run)
{
    const uint64_t *parts = run->peers->median_ns == FIGURE_UNKNOWN ? run->parts : run->peers->part_medians;
    return parts[PART_STEPS] + parts[PART_IDLE] + parts[PART_WAIT];
}

static bool dwarfs_its_phase(struct run_analysis *analysis, const struct run *run)
{
    return run->phase != PHASE_WARMUP && work_ns(run) / LONG_FACTOR > phase_median(analysis, run);
}

static void count_slow(struct slowest_runs *slowest, const struct peers *peers)
{
    if (peers->median_ns == FIGURE_UNKNOWN)
        return;
    uint64_t limit = peers->median_ns / 2 * 3;
    uint64_t slow = peers->times.count - histogram_count_up_to(&peers->times, limit);
    struct delay *delay = &slowest->by_phase[RUN_AT(peers->slowest, 0)->phase];
    slowest->compared += peers->times.count;
    slowest->slow += slow;
    delay->runs += slow;
    delay->ns = figure_add(delay->ns, histogram_sum_above(&peers->times, limit) - slow * peers->median_ns);
}

static void list(struct run_analysis *analysis, const struct run *run, bool as_long)
{
    struct explained_run entry = explain_run(run, analysis->id_digits);
    g_autofree char *causes = explain_in_words(&entry);
    g_autoptr(GString) why = g_string_new("");
    entry.rank_ns = entry.excess_ns;
    bool dwarfs = as_long && dwarfs_its_phase(analysis, run);
    if (as_long)
        g_string_printf(why, "%s run%s%s", dwarfs ? "a long" : "the longest", run->tokens ? ", of " : "",
                        run->tokens ? count_text(run->tokens, "token").text : "");
    if (dwarfs) {
        uint64_t median = phase_median(analysis, run);
        entry.rank_ns = (int64_t)(run->time_ns - median);
        g_string_append_printf(why, ", where the median %s takes %s", entry.phase, duration_text(median).text);
    }
    g_string_append_printf(why, "%s%s", why->len && *causes ? "; " : "", causes);
    entry.why = peers_intern(&analysis->groups, why->str);
    KEEP_LARGEST(analysis->slowest.runs, analysis->slowest.count, entry, rank_ns);
}

void find_slowest(struct run_analysis *analysis)
{
    struct candidate slow[SLOWEST_RUNS];
    struct candidate lengthy[LONG_RUNS];
    size_t slow_count = 0;
    size_t long_count = 0;
    struct candidate longest = {0};
    for (size_t i = 0; i < analysis->groups.all->len; i++) {
        struct peers *peers = analysis->groups.all->pdata[i];
        peers_settle(peers);
        count_slow(&analysis->slowest, peers);
        for (size_t j = 0; j < peers->slowest->len; j++) {
            const struct run *run = RUN_AT(peers->slowest, j);
            struct candidate by_excess = {run, run_excess(run)};
            struct candidate by_work = {run, (int64_t)work_ns(run)};
            if (by_excess.ns > 0)
                KEEP_LARGEST(slow, slow_count, by_excess, ns);
            /* One run stands for a group that has a median. */
            if (dwarfs_its_phase(analysis, run) && (!j || peers->median_ns == FIGURE_UNKNOWN))
                KEEP_LARGEST(lengthy, long_count, by_work, ns);
            if (run->phase != PHASE_WARMUP && by_work.ns > longest.ns)
                longest = by_work;
        }
    }
    /* With no peers, the longest of all could never be listed for its excess. */
    if (longest.run && longest.run->peers->median_ns == FIGURE_UNKNOWN && !dwarfs_its_phase(analysis, longest.run))
        KEEP_LARGEST(lengthy, long_count, longest, ns);
    for (size_t i = 0; i < long_count; i++)
        list(analysis, lengthy[i].run, true);
    for (size_t i = 0; i < slow_count && analysis->slowest.count < SLOWEST_RUNS; i++) {
        bool listed = false;
        for (size_t j = 0; j < long_count; j++)
            listed |= lengthy[j].run == slow[i].run;
        if (!listed)
            list(analysis, slow[i].run, false);
    }
}
