#include "analyzer/history/totals.h"

#include "analyzer/analysis/stacks.h"
#include "analyzer/base/message.h"

static void add_requests(struct request_summary *requests, const struct tally *tally)
{
    for (enum request_time which = 0; tally_is(tally, "latency") && which < REQUEST_TIMES; which++)
        need_memory(strcmp(tally->name, latency_names[which]) != 0 ||
                    histogram_merge(&requests->times[which], &tally->times));
    if (!tally_is(tally, "requests"))
        return;
    const uint64_t *sums = tally->sums;
    requests->count += sums[SUM_REQUESTS];
    requests->cancelled += strcmp(tally->name, "cancelled") == 0 ? sums[SUM_REQUESTS] : 0;
    requests->failed += strcmp(tally->name, "error") == 0 ? sums[SUM_REQUESTS] : 0;
    requests->inferred += sums[SUM_INFERRED];
    requests->slow += sums[SUM_SLOW];
    requests->prompt_tokens += sums[SUM_PROMPT];
    requests->cached_tokens += sums[SUM_CACHED];
    requests->generated_tokens += sums[SUM_GENERATED];
    requests->device_ns += sums[SUM_DEVICE_NS];
}

static void add_events(struct summary *summary, const struct tally *tally, uint64_t source,
                       struct diagnostics *diagnostics)
{
    const uint64_t *sums = tally->sums;
    struct loss *loss = &diagnostics->loss;
    uint64_t *losses[] = {&loss->runs, &loss->undefined_runs, &loss->partial_runs, &loss->events, &loss->packets};
    for (size_t i = 0; tally_is(tally, "loss") && i < LENGTH_OF(losses); i++)
        *losses[i] = figure_add(*losses[i], sums[i]);
    if (tally_is(tally, "outage"))
        diagnostics_damage(diagnostics, "%s (%s)", tally->name, count_text(sums[0], "time").text);
    if (tally_is(tally, "stall"))
        summary_add_stalls(summary, (struct kind_summary){tally->name, tally->times.count, sums[0], sums[1],
                                                          tally->times.max, tally->example});
    if (tally_is(tally, "error"))
        summary_add_errors(summary, &(struct error_event){source, FIGURE_UNKNOWN, tally->name, tally->example},
                           sums[0]);
    if (tally_is(tally, "missed"))
        summary_add_missed(summary, tally->name, sums[0]);
}

/* A profile counts fusions over all phases, so with some left out they are counted anew from the fusions' rows. */
static void keep_phases(struct record *record, const struct selection *selection)
{
    struct profile *profile = record->summary.profile;
    if (!selection->phases || selection->phases == ALL_PHASES)
        return;
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        if (!(selection->phases >> phase & 1))
            profile_reset_phase(&profile->phases[phase]);
    profile->fusions.count = profile->patterns.count = 0;
    GHashTableIter rows;
    g_hash_table_iter_init(&rows, record->fusions.rows);
    for (struct fusion_sums *sums; g_hash_table_iter_next(&rows, NULL, (void **)&sums);) {
        const struct fusion_row *row = &sums->row;
        if (!(selection->phases >> sums->phase & 1)) {
            g_hash_table_iter_remove(&rows);
        } else if (sums->kind != FUSION_CHAIN && row->total.count > 0 && row->total.count < 0x1p63) {
            struct fusion_count *fusion =
                profile_fusion(profile, row->name, row->reason, *row->reason ? row->tensor : row->members);
            need_memory(fusion);
            fusion->count += (uint64_t)row->total.count;
        }
    }
}

bool totals_add(const struct history_readers *readers, struct record *record, const struct context_summary *source,
                const struct selection *selection, struct diagnostics *diagnostics)
{
    struct summary *summary = readers->summary;
    struct profile *rows = record->summary.profile;
    struct context_summary context = *source;
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        uint64_t runs = tally_of(record->tallies, "runs", phase_names[phase])->sums[2];
        runs = selection_has_phase(selection, phase_names[phase]) ? runs : 0;
        context.runs += runs;
        summary->profile->phases[phase].runs += rows ? 0 : runs;
    }
    struct summary_part *part =
        summary->splits && context.runs ? summary_find_part(summary, source->event.settings) : NULL;
    if (!part && summary->splits && context.runs)
        return false;
    if (context.runs || context.described)
        summary_add_context(summary, &context);
    for (guint i = 0; i < record->tallies->all->len; i++) {
        const struct tally *tally = record->tallies->all->pdata[i];
        add_events(summary, tally, source->event.context, diagnostics);
        add_requests(&summary->requests, tally);
        if (part)
            add_requests(&part->requests, tally);
        struct gpu_use use = tally_gpu_use(tally);
        if (tally_is(tally, "gpu") && selection_has_phase(selection, tally->name))
            summary_add_gpu_use(summary, part, phase_named(tally->name), use);
    }
    if (!rows)
        return true;
    keep_phases(record, selection);
    need_memory(profile_merge(summary->profile, rows) &&
                (!part || !part->profile || profile_merge(part->profile, rows)));
    if (readers->stacks)
        stacks_add_profile(readers->stacks, source->event.model, rows);
    if (readers->fusions)
        fusions_merge(readers->fusions, &record->fusions);
    return true;
}
