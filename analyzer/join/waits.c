/* Tells the host time that a user waited for from the time in which a program had no work.
 * The gap before a run is a wait where the run continues a request. doc/trace-format.md gives the rules. */
#include "analyzer/join/state.h"

/* ggml rounds its KV length up to a multiple of 256, or in older builds of 32. */
enum { KV_PADDING = 256, OLD_KV_PADDING = 32 };

/* Where the runs cannot tell, a gap is idleness if it is over a second, and so many times the one before it. */
enum { IDLE_MIN_NS = 1000 * 1000 * 1000, IDLE_MIN_RATIO = 10 };

enum continuation { NO, MAYBE, YES };

static bool generates(const struct recent_run *run)
{
    return run->phase == PHASE_DECODE || run->phase == PHASE_MIXED;
}

static bool is_padded(const struct recent_run *earlier, const struct recent_run *run)
{
    return earlier->kv % OLD_KV_PADDING == 0 && run->kv % OLD_KV_PADDING == 0;
}

/* A prompt that follows an answer is a new request, even where it extends the sequence, as in a chat. */
static enum continuation continues_prompt(const struct recent_run *earlier, const struct recent_run *run)
{
    if (earlier->phase != PHASE_PREFILL)
        return NO;
    bool unfinished = earlier->tokens && !earlier->has_outputs;
    if (run->kv == (uint64_t)earlier->kv + run->tokens && run->tokens)
        return unfinished ? YES : MAYBE;
    bool has_room = !run->kv || run->kv >= (uint64_t)earlier->tokens + run->tokens;
    bool is_beyond_start = run->kv > earlier->kv && run->kv >= (uint64_t)run->tokens + KV_PADDING;
    return is_padded(earlier, run) && has_room && (unfinished || is_beyond_start) ? MAYBE : NO;
}

static enum continuation continues_by_kv(const struct recent_run *earlier, const struct recent_run *run)
{
    if (earlier->phase == PHASE_WARMUP || run->phase == PHASE_WARMUP)
        return NO;
    /* A new label is a new request, unless the same sequence goes straight on generating. */
    if (earlier->label != run->label)
        return generates(run) && run->tokens && run->kv == (uint64_t)earlier->kv + run->tokens ? MAYBE : NO;
    if (run->phase == PHASE_PREFILL)
        return continues_prompt(earlier, run);
    if (run->tokens && run->kv == (uint64_t)earlier->kv + run->tokens)
        return YES;
    if (!generates(run))
        return NO;
    /* The length stands still in a full window, and falls a little when drafted tokens are rejected. */
    bool is_near = (uint64_t)run->kv + earlier->tokens > earlier->kv && run->kv <= (uint64_t)earlier->kv + run->tokens;
    return is_near || (is_padded(earlier, run) && (!run->kv || run->kv >= earlier->kv)) ? MAYBE : NO;
}

/* The layer's KV lengths are padded. The true ones tell more, where the shim knew both. */
static enum continuation continues(struct recent_run earlier, struct recent_run run)
{
    if (earlier.sequence_length && run.sequence_length) {
        earlier.kv = earlier.sequence_length;
        run.kv = run.sequence_length;
    }
    return continues_by_kv(&earlier, &run);
}

/* NULL where the run so many before `run` has not come. */
static struct recent_run *run_before(struct recent_run *recent, const struct recent_run *run, uint64_t distance)
{
    struct recent_run *earlier = &recent[(run->next - distance) % RECENT_RUNS];
    return earlier->next && earlier->next == run->next - distance ? earlier : NULL;
}

/* Sequences may take turns, so the run that this one extends need not be the last. */
static bool extends_a_sequence(struct recent_run *recent, const struct recent_run *run)
{
    for (uint64_t distance = 1; distance < RECENT_RUNS; distance++) {
        struct recent_run *earlier = run_before(recent, run, distance);
        if (earlier && !earlier->continued && continues(*earlier, *run) == YES)
            return earlier->continued = true;
    }
    return false;
}

uint64_t waits_add(struct recent_run recent[RECENT_RUNS], const struct run_timings_event *event)
{
    const struct run_event *from = &event->run;
    struct recent_run run = {
        .next = from->run + 1,
        .gap_ns = event->gap_ns == FIGURE_UNKNOWN ? 0 : event->gap_ns,
        .label = g_str_hash(from->label),
        .tokens = from->tokens,
        .kv = from->kv,
        .sequence_length = event->sequence_length,
        .phase = phase_named(from->phase),
        .has_outputs = from->outputs,
    };
    const struct recent_run *previous = run_before(recent, &run, 1);
    /* Without the shim a token may be several graphs, and only those with attention show a phase and a length. */
    if (previous && generates(previous) && run.phase == PHASE_UNKNOWN && !run.tokens && !run.kv) {
        run.phase = previous->phase;
        run.kv = previous->kv;
    }
    bool may_continue = previous ? continues(*previous, run) != NO : generates(&run);
    bool is_pause = run.gap_ns > IDLE_MIN_NS && (!previous || run.gap_ns / IDLE_MIN_RATIO > previous->gap_ns);
    bool waited = extends_a_sequence(recent, &run) || (may_continue && !is_pause);
    recent[run.next % RECENT_RUNS] = run;
    return waited ? run.gap_ns : 0;
}
