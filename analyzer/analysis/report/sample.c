#include "analyzer/analysis/report/sample.h"

#include "analyzer/base/id_map.h"
#include "tracepoints/attribution/label.h"
#include "tracepoints/base/plain_text.h"

#include <stdlib.h>

static int longest_first(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a;
    uint64_t right = *(const uint64_t *)b;
    return (left < right) - (left > right);
}

/* Leaves the longest slices, in their order. */
static bool thin_out(struct layout *layout)
{
    struct slice *slices = layout->slices.items;
    size_t count = layout->slices.count;
    uint64_t *lengths = malloc(count * sizeof *lengths);
    if (!lengths)
        return false;
    for (size_t i = 0; i < count; i++)
        lengths[i] = slices[i].end - slices[i].start;
    qsort(lengths, count, sizeof *lengths, longest_first);
    uint64_t least = lengths[KEPT_SLICES_MAX - 1];
    size_t ties = 0;
    for (size_t i = 0; i < KEPT_SLICES_MAX; i++)
        ties += lengths[i] == least;
    free(lengths);
    layout->slices.count = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t length = slices[i].end - slices[i].start;
        if (length < least || (length == least && !ties))
            continue;
        ties -= length == least;
        slices[layout->slices.count++] = slices[i];
    }
    return true;
}

static bool keep_slice(struct kept_run *run, struct string_pool *strings, const struct slice *slice,
                       const struct run_figures *figures)
{
    const struct plan_desc *desc = figures->desc;
    struct kept_slice *kept = LIST_ADD(run->slices);
    if (!kept)
        return false;
    struct label_storage storage;
    struct step_label label = {.name = "", .members = "", .role = "", .shape = "", .layer = -1};
    if (slice->kind == SLICE_STEP)
        label = step_label(desc, &desc->steps.items[slice->index], &figures->lengths, &storage);
    if (slice->kind == SLICE_SEGMENT)
        label.name = desc->segments.items[slice->index].backend;
    *kept = (struct kept_slice){*slice, plain_text_add(strings, label.name),
                                plain_text_add(strings, *label.role ? label.role : label.shape), label.layer,
                                family_of(&label)};
    return kept->name && kept->role;
}

static bool keep_slices(struct kept_run *run, struct string_pool *strings, const struct run_timings_event *event,
                        const struct run_figures *figures)
{
    struct layout layout = {0};
    bool ok = layout_run(&layout, event, figures);
    run->end_ns = layout.end;
    if (ok && layout.slices.count > KEPT_SLICES_MAX) {
        run->left_out = layout.slices.count - KEPT_SLICES_MAX;
        ok = thin_out(&layout);
    }
    for (size_t i = 0; ok && i < layout.slices.count; i++)
        ok = keep_slice(run, strings, &layout.slices.items[i], figures);
    free(layout.slices.items);
    return ok;
}

bool sample_offer(struct sample *sample, struct string_pool *strings, uint64_t started_ns,
                  const struct run_timings_event *event, const struct run_figures *figures)
{
    const struct run_event *run = &event->run;
    if (sample->count && figures->stepwise != sample->runs[0].stepwise) {
        if (!figures->stepwise)
            return true;
        sample_clear(sample);
    }
    /* A hash for a rank makes the sample the same in whatever order the runs come. */
    uint64_t rank = id_mix(id_mix(run->context, run->run), run->run);
    struct kept_run *place = &sample->runs[0];
    for (size_t i = 1; i < SAMPLE_SIZE; i++)
        place = sample->runs[i].rank < place->rank ? &sample->runs[i] : place;
    if (sample->count < SAMPLE_SIZE)
        place = &sample->runs[sample->count++];
    else if (rank <= place->rank)
        return true;
    free(place->slices.items);
    *place = (struct kept_run){run->context,          run->run,      started_ns,
                               figures->wall_ns,      .kv = run->kv, .stepwise = figures->stepwise,
                               .tokens = run->tokens, .rank = rank};
    return keep_slices(place, strings, event, figures);
}

const struct kept_run *sample_median(const struct sample *sample)
{
    const struct kept_run *median = NULL;
    for (const struct kept_run *run = sample->runs; run < sample->runs + sample->count; run++) {
        size_t no_longer = 0;
        for (size_t i = 0; i < sample->count; i++)
            no_longer += sample->runs[i].wall_ns <= run->wall_ns;
        if (2 * no_longer >= sample->count && (!median || run->wall_ns < median->wall_ns))
            median = run;
    }
    return median;
}

void sample_clear(struct sample *sample)
{
    for (size_t i = 0; i < sample->count; i++)
        free(sample->runs[i].slices.items);
    *sample = (struct sample){0};
}
