#include "analyzer/analysis/runs/explain.h"

#include "analyzer/analysis/largest.h"
#include "analyzer/analysis/runs/peers.h"

#include <inttypes.h>

static const struct explained_part parts[PART_COUNT] = {
    {"stalls", "traced stalls", .part = PART_STALLS},
    {"host_gap", "host gap", .part = PART_GAP},
    {"steps", "steps", .part = PART_STEPS},
    {"idle", "idle between steps", .part = PART_IDLE},
    {"submit_and_wait", "submit and wait", .part = PART_WAIT},
};

struct short_text run_name(uint64_t context, uint64_t number, int digits)
{
    struct short_text name;
    digits = MAX(digits, 1);
    snprintf(name.text, sizeof name.text, "%0*" PRIx64 ":%" PRIu64, digits, context >> (64 - 4 * digits), number);
    return name;
}

static void find_causes(struct explained_run *result, const struct peers *peers)
{
    for (enum run_part which = 0; which < PART_COUNT; which++) {
        struct explained_part *part = &result->parts[which];
        *part = parts[which];
        part->time_ns = result->run.parts[which];
        part->median_ns = peers ? (double)peers->part_medians[which] : NAN;
        part->excess_ns = (double)part->time_ns - part->median_ns;
        if (peers || which == PART_STALLS)
            part->cause_ns = (int64_t)(part->time_ns - (peers ? peers->part_medians[which] : 0));
        if (result->excess_ns > 0 && part->cause_ns > result->excess_ns / 10)
            KEEP_LARGEST(result->causes, result->cause_count, *part, cause_ns);
    }
    if (result->cause_count && (uint64_t)result->excess_ns > (peers ? peers->median_ns : result->run.time_ns) / 10)
        result->slowed_by = result->causes[0].words;
}

struct explained_run explain_run(const struct run *run, int digits)
{
    const struct peers *peers = run->peers;
    bool compared = peers && peers->median_ns != FIGURE_UNKNOWN;
    struct explained_run result = {
        .run = *run,
        .name = run_name(run->context, run->number, digits),
        .phase = phase_names[run->phase],
        .peers = peers ? peers->times.count : 0,
        .median_ns = compared ? peers->median_ns : FIGURE_UNKNOWN,
        .excess_ns = run_excess(run),
        .names = peers && run->steps ? peers->names : NULL,
        .step_medians = compared && run->steps ? peers->step_medians : NULL,
    };
    find_causes(&result, compared ? peers : NULL);
    for (uint32_t i = 0; run->steps && result.step_medians && result.names && i < result.names->count; i++) {
        struct worst_step step = {i, run->steps[i] - result.step_medians[i]};
        if (!(step.excess_ns > 0))
            continue;
        result.slow_steps += step.excess_ns > result.step_medians[i] / 4;
        KEEP_LARGEST(result.worst, result.worst_count, step, excess_ns);
    }
    return result;
}

static uint64_t whole_ns(double ns)
{
    return ns >= 0 && ns < 0x1p62 ? (uint64_t)ns : FIGURE_UNKNOWN;
}

struct explained_step explain_step(const struct explained_run *run, uint32_t place)
{
    const struct step_name *name = &run->names->steps[place];
    double ns = run->run.steps[place];
    double median = run->step_medians ? run->step_medians[place] : NAN;
    const char *last = strrchr(name->tensor, '+');
    struct explained_step step = {*name,
                                  "",
                                  last && last[1] ? last + 1 : name->tensor,
                                  whole_ns(ns),
                                  whole_ns(median),
                                  ns - median,
                                  median > 0 ? ns / median : NAN};
    snprintf(step.title, sizeof step.title, "%s%s%s", name->name, *name->role ? " " : "", name->role);
    return step;
}

static void append_steps(GString *text, const struct explained_run *run)
{
    struct explained_step step = explain_step(run, run->worst[0].place);
    g_string_append(text, " (");
    if (run->slow_steps > 1)
        g_string_append_printf(text, "%u of %u slow, most ", run->slow_steps, run->names->count);
    g_string_append(text, step.title);
    if (step.name.layer >= 0)
        g_string_append_printf(text, " in layer %d", step.name.layer);
    g_string_append_printf(text, " +%s)", duration_text((uint64_t)run->worst[0].excess_ns).text);
}

static void append_stalls(GString *text, const struct run *run)
{
    g_string_append(text, " (");
    if (run->stalls > 1)
        g_string_append_printf(text, "%" PRIu64 ", longest ", run->stalls);
    bool named = *run->stall_what && run->stall_what != run->stall_kind;
    g_string_append_printf(text, "%s%s%s)", run->stall_kind, named ? " " : "", named ? run->stall_what : "");
}

char *explain_in_words(const struct explained_run *run)
{
    GString *text = g_string_new("");
    for (const struct explained_part *cause = run->causes; cause < run->causes + run->cause_count; cause++) {
        g_string_append_printf(text, "%s%s +%s", text->len ? "; " : "", cause->words,
                               duration_text((uint64_t)cause->cause_ns).text);
        if (cause->part == PART_STALLS)
            append_stalls(text, &run->run);
        if (cause->part == PART_STEPS && run->worst_count)
            append_steps(text, run);
    }
    if (text->len && run->run.throttled) {
        g_string_append_printf(text, "; the card was throttled for %s", run->run.throttled);
        if (run->run.core_mhz)
            g_string_append_printf(text, ", at %u MHz", run->run.core_mhz);
    }
    return g_string_free(text, false);
}
