#include "analyzer/analysis/report/sample.h"

#include "tracepoints/attribution/label.h"

static int longest_first(const void *a, const void *b)
{
    const struct slice *left = *(const struct slice *const *)a;
    const struct slice *right = *(const struct slice *const *)b;
    return (left->end - left->start < right->end - right->start) -
           (left->end - left->start > right->end - right->start);
}

static int in_order(const void *a, const void *b)
{
    const struct slice *left = *(const struct slice *const *)a;
    const struct slice *right = *(const struct slice *const *)b;
    return (left > right) - (left < right);
}

static struct kept_slice keep_slice(struct summary *summary, const struct slice *slice,
                                    const struct run_figures *figures)
{
    const struct plan_desc *desc = figures->desc;
    struct label_storage storage;
    struct step_label label = {.name = "", .members = "", .role = "", .shape = "", .layer = -1};
    if (slice->kind == SLICE_STEP)
        label = step_label(desc, &desc->steps.items[slice->index], &figures->lengths, &storage);
    if (slice->kind == SLICE_SEGMENT)
        label.name = desc->segments.items[slice->index].backend;
    return (struct kept_slice){*slice, summary_intern(summary, label.name),
                               summary_intern(summary, *label.role ? label.role : label.shape), label.layer,
                               family_of(&label)};
}

/* Keeps the longest slices, in their order. */
static void keep_slices(struct kept_run *run, struct summary *summary, const struct joined_run *joined)
{
    struct layout layout = {0};
    layout_run(&layout, joined->event, joined->figures);
    g_autoptr(GPtrArray) slices = g_ptr_array_new();
    for (guint i = 0; i < layout.slices->len; i++)
        g_ptr_array_add(slices, layout_slice(&layout, i));
    run->end_ns = layout.end;
    run->slice_count = MIN(slices->len, KEPT_SLICES_MAX);
    run->left_out = slices->len - run->slice_count;
    g_ptr_array_sort(slices, longest_first);
    g_ptr_array_set_size(slices, (gint)run->slice_count);
    g_ptr_array_sort(slices, in_order);
    run->slices = g_new(struct kept_slice, run->slice_count);
    for (size_t i = 0; i < run->slice_count; i++) {
        const struct slice *slice = slices->pdata[i];
        run->slices[i] = keep_slice(summary, slice, joined->figures);
        run->uncertainty_ns = max_u64(run->uncertainty_ns, slice->on_device ? slice->uncertainty_ns : 0);
    }
    layout_clear(&layout);
}

void sample_offer(struct sample *sample, struct summary *summary, uint64_t started_ns, const struct joined_run *joined)
{
    const struct run_event *run = &joined->event->run;
    const struct run_figures *figures = joined->figures;
    if (sample->count && figures->stepwise != sample->runs[0].stepwise) {
        if (!figures->stepwise)
            return;
        sample_clear(sample);
    }
    /* A hash for a rank makes the sample the same in whatever order the runs come. */
    uint64_t rank = hash_mix(hash_mix(run->context, run->run), run->run);
    struct kept_run *place = &sample->runs[0];
    for (size_t i = 1; i < SAMPLE_SIZE; i++)
        place = sample->runs[i].rank < place->rank ? &sample->runs[i] : place;
    if (sample->count < SAMPLE_SIZE)
        place = &sample->runs[sample->count++];
    else if (rank <= place->rank)
        return;
    g_free(place->slices);
    *place = (struct kept_run){run->context,          run->run,      started_ns,
                               figures->wall_ns,      .kv = run->kv, .stepwise = figures->stepwise,
                               .tokens = run->tokens, .rank = rank};
    keep_slices(place, summary, joined);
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
        g_free(sample->runs[i].slices);
    *sample = (struct sample){0};
}
