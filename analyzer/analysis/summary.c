#include "analyzer/analysis/summary.h"

#include "analyzer/base/message.h"
#include "tracepoints/base/plain_text.h"

enum { MAX_ERRORS = 20, MAX_KINDS = 64 };

void summary_clear(struct summary *summary)
{
    profile_free(summary->profile);
    free(summary->contexts.items);
    free(summary->stalls.items);
    free(summary->missed.items);
    free(summary->errors.items);
    g_clear_pointer(&summary->kernels, g_hash_table_unref);
    request_summary_clear(&summary->requests);
    for (size_t i = 0; i < summary->parts.count; i++) {
        profile_free(summary->parts.items[i].profile);
        request_summary_clear(&summary->parts.items[i].requests);
    }
    free(summary->parts.items);
    *summary = (struct summary){0};
}

const char *summary_intern(struct summary *summary, const char *text)
{
    text = plain_text_add(&summary->profile->strings, text ? text : "");
    need_memory(text);
    return text;
}

static void add_to_kind(struct summary *summary, kind_summaries *kinds, struct kind_summary more)
{
    const char *kind = summary_intern(summary, more.kind);
    size_t place = 0;
    while (place < kinds->count && kinds->items[place].kind != kind)
        place++;
    if (place == MAX_KINDS)
        return;
    need_memory(place < kinds->count || LIST_ADD(*kinds));
    struct kind_summary *sum = &kinds->items[place];
    sum->kind = kind;
    sum->count = figure_add(sum->count, more.count);
    sum->total_ns = figure_add(sum->total_ns, more.total_ns);
    sum->bytes = figure_add(sum->bytes, more.bytes);
    if (sum->longest && more.longest_ns <= sum->longest_ns)
        return;
    sum->longest_ns = more.longest_ns;
    sum->longest = summary_intern(summary, more.longest);
}

void summary_add_stalls(struct summary *summary, struct kind_summary stalls)
{
    add_to_kind(summary, &summary->stalls, stalls);
}

static bool add_stall(void *user, G_GNUC_UNUSED const struct origin *origin, const struct stall_event *event)
{
    uint64_t ns = event->duration_ns;
    summary_add_stalls(user, (struct kind_summary){event->kind, 1, ns, event->bytes, ns, event->what});
    return true;
}

void summary_add_errors(struct summary *summary, const struct error_event *first, uint64_t count)
{
    summary->error_count += count;
    if (summary->errors.count == MAX_ERRORS)
        return;
    struct error_event *error = LIST_ADD(summary->errors);
    need_memory(error);
    *error = *first;
    error->status = summary_intern(summary, first->status);
    error->message = summary_intern(summary, first->message);
}

static bool add_error(void *user, G_GNUC_UNUSED const struct origin *origin, const struct error_event *event)
{
    summary_add_errors(user, event, 1);
    return true;
}

void summary_add_missed(struct summary *summary, const char *reason, uint64_t count)
{
    add_to_kind(summary, &summary->missed, (struct kind_summary){reason, .count = count});
}

static bool add_missed(void *user, const struct missed_event *event)
{
    summary_add_missed(user, event->reason, event->count);
    return true;
}

static bool add_kernel(void *user, const struct kernel_event *event)
{
    summary_add_kernel(user, event);
    return true;
}

static void add_block(struct profile *profile, const struct joined_run *run)
{
    const struct logged_block *block = run->block;
    for (size_t i = 0; i < block->rows.count; i++) {
        const struct logged_row *row = &block->rows.items[i];
        struct step_label label = *row->label;
        need_memory(label_keep(&profile->strings, &label) &&
                    profile_add_sum(profile, phase_named(block->phase), &label, row->count, &row->sum));
    }
    for (size_t i = 0; i < block->fusions.count; i++) {
        const struct logged_fusion *fusion = &block->fusions.items[i];
        need_memory(profile_count_fusion(profile, fusion->pattern, fusion->members, fusion->count));
    }
    struct run_figures sum = *run->figures;
    sum.lengths.of[AXIS_TOKENS] = block->total_tokens;
    sum.span_ns = block->time_ns;
    sum.unattributed_ns = block->unattributed_ns;
    need_memory(profile_count_logged(profile, &sum, block->runs, block->inferred));
}

static void add_to_profile(struct profile *profile, const struct joined_run *run)
{
    enum phase phase = phase_named(run->figures->phase);
    profile->phases[phase].inferred |= run->inferred;
    struct row *labelled = NULL;
    if (profile->groupings >> BY_LABEL & 1 && !run->block) {
        labelled = profile_add_labelled(profile, run->event ? run->event->run.label : "", run->figures);
        need_memory(labelled);
    }
    for (const struct detail_step *step = run->steps; step && step < run->steps + run->step_count; step++) {
        struct step_label label = step->label;
        need_memory(label_keep(&profile->strings, &label) &&
                    profile_add_step(profile, phase, &label, step->dispatches, &step->figures));
        need_memory(!labelled || !step->dispatches || row_add_step(labelled, step->dispatches, &step->figures));
    }
    if (run->block)
        add_block(profile, run);
    else
        need_memory((run->event ? profile_add_run : profile_count_run)(profile, run->figures));
}

/* NULL where the summary does not split, or has too many parts. */
static struct summary_part *part_for(struct summary *summary, const struct context_summary *context)
{
    return summary->splits ? summary_find_part(summary, context->event.settings) : NULL;
}

static bool add_run(void *user, const struct joined_run *run)
{
    struct summary *summary = user;
    struct summary_part *part = part_for(summary, run->context);
    if (part && part->profile)
        add_to_profile(part->profile, run);
    add_to_profile(summary->profile, run);
    return part || !summary->splits;
}

static bool add_request(void *user, const struct joined_request *request)
{
    struct summary *summary = user;
    struct summary_part *part = part_for(summary, request->context);
    if (part)
        request_summary_add(&part->requests, request);
    request_summary_add(&summary->requests, request);
    return part || !summary->splits;
}

static bool add_token_gap(void *user, const struct context_summary *context, uint64_t gap_ns)
{
    struct summary *summary = user;
    struct summary_part *part = part_for(summary, context);
    need_memory(!part || histogram_add(&part->requests.times[REQUEST_TOKEN_GAP], gap_ns));
    need_memory(histogram_add(&summary->requests.times[REQUEST_TOKEN_GAP], gap_ns));
    return part || !summary->splits;
}

void summary_add_gpu_use(struct summary *summary, struct summary_part *part, enum phase phase, struct gpu_use use)
{
    use.throttled = summary_intern(summary, use.throttled);
    gpu_use_add(&summary->gpu[phase], &use);
    if (part)
        gpu_use_add(&part->gpu[phase], &use);
}

/* The context's runs have made its part. */
static bool add_gpu_use(void *user, const struct context_summary *context, enum phase phase, const struct gpu_use *use)
{
    summary_add_gpu_use(user, part_for(user, context), phase, *use);
    return true;
}

void summary_add_context(struct summary *summary, const struct context_summary *context)
{
    struct context_summary *kept = LIST_ADD(summary->contexts);
    need_memory(kept);
    *kept = *context;
    struct context_event *event = &kept->event;
    const char **texts[] = {&kept->host, CONTEXT_TEXTS(event)};
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        *texts[i] = summary_intern(summary, *texts[i]);
}

static bool add_context(void *user, const struct context_summary *context)
{
    summary_add_context(user, context);
    return true;
}

struct subscriber summary_start(struct summary *summary, unsigned groupings)
{
    *summary = (struct summary){.profile = profile_create(groupings)};
    need_memory(summary->profile);
    return (struct subscriber){summary,
                               .run = add_run,
                               .stall = add_stall,
                               .error = add_error,
                               .missed = add_missed,
                               .kernel = add_kernel,
                               .request = add_request,
                               .token_gap = add_token_gap,
                               .gpu_use = add_gpu_use,
                               .context_end = add_context};
}

static int compare_ids(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

int summary_id_digits(const struct summary *summary)
{
    size_t count = summary->contexts.count;
    g_autofree uint64_t *ids = g_new(uint64_t, count + 1);
    for (size_t i = 0; i < count; i++)
        ids[i] = summary->contexts.items[i].event.context;
    qsort(ids, count, sizeof *ids, compare_ids);
    int digits = id_digits_between(0, 0);
    for (size_t i = 1; i < count; i++)
        digits = MAX(digits, id_digits_between(ids[i - 1], ids[i]));
    return digits;
}

GArray *summary_group_contexts(const struct summary *summary)
{
    GArray *groups = g_array_new(false, true, sizeof(struct context_group));
    g_autoptr(GHashTable) numbers =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    for (size_t i = 0; i < summary->contexts.count; i++) {
        const struct context_summary *context = &summary->contexts.items[i];
        const struct context_event *event = &context->event;
        const char *texts[] = {context->host,   event->program, event->build,  event->device, event->driver,
                               event->features, event->model,   event->fusion, event->clock,  event->settings};
        GBytes *key = g_bytes_new(texts, sizeof texts);
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, key)); /* from 1 */
        number = number ? number : g_array_set_size(groups, groups->len + 1)->len;
        g_hash_table_insert(numbers, key, GUINT_TO_POINTER(number));
        struct context_group *group = &g_array_index(groups, struct context_group, number - 1);
        if (group->contexts < LENGTH_OF(group->first))
            group->first[group->contexts] = context;
        group->contexts++;
        group->runs += context->runs;
    }
    return groups;
}
