#include "analyzer/analysis/activity.h"

static struct context_activity *activity_of(struct activity *activity, const struct context_summary *context)
{
    const struct context_event *event = &context->event;
    struct context_activity *found = g_hash_table_lookup(activity->by_id, &event->context);
    if (!found) {
        found = g_new0(struct context_activity, 1);
        found->id = event->context;
        g_hash_table_add(activity->by_id, found);
        g_ptr_array_add(activity->contexts, found);
    }
    if (!found->event.pid)
        found->event = (struct context_event){.pid = event->pid,
                                              .program = summary_intern(&activity->summary, event->program),
                                              .model = summary_intern(&activity->summary, event->model),
                                              .device = summary_intern(&activity->summary, event->device)};
    return found;
}

static uint64_t gpu_time(const struct run_figures *figures)
{
    const struct plan_desc *desc = figures->desc;
    uint64_t ns = 0;
    for (size_t i = 0; i < desc->steps.count; i++)
        if (strcmp(desc->segments.items[desc->steps.items[i].segment].backend, "cpu") != 0)
            ns = figure_add(ns, figures->steps[i].ns);
    /* Between two samples of query timing, only the whole is known. */
    if (ns == FIGURE_UNKNOWN && desc->segments.count == 1 && figures->span_ns != FIGURE_UNKNOWN)
        return figures->span_ns - figures->idle_ns;
    return ns;
}

static bool add_run(void *user, const struct joined_run *run)
{
    if (!run->event)
        return true;
    struct context_activity *context = activity_of(user, run->context);
    context->runs++;
    *(phase_named(run->figures->phase) == PHASE_DECODE ? &context->decode_tokens : &context->other_tokens) +=
        run->event->run.tokens;
    context->gpu_ns = figure_add(context->gpu_ns, gpu_time(run->figures));
    context->wall_ns = figure_add(context->wall_ns, run->figures->wall_ns);
    return true;
}

static bool add_running(void *user, const struct context_summary *context, uint64_t start_ns)
{
    activity_of(user, context)->running_since_ns = start_ns;
    return true;
}

static GHashTable *new_table(void)
{
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
}

void activity_start(struct activity *activity, enum grouping by, uint64_t now_ns, struct subscriber subscribers[2])
{
    *activity = (struct activity){by,
                                  .contexts = g_ptr_array_new(),
                                  .ops = g_array_new(false, false, sizeof(struct op_activity)),
                                  .by_id = new_table(),
                                  .earlier = new_table(),
                                  .start_ns = now_ns};
    subscribers[0] = summary_start(&activity->summary, 1U << by);
    activity->summary.splits = true;
    subscribers[1] = (struct subscriber){activity, .run = add_run, .running = add_running};
}

/* When the run that was going on at `now_ns` began, or else `now_ns`. */
static uint64_t last_boundary(const struct context_activity *context, uint64_t now_ns)
{
    return context && context->running_since_ns ? min_u64(context->running_since_ns, now_ns) : now_ns;
}

/* A run counts in the interval in which it ends. So a context's rates are over the time from the start of its first
 * such run to the start of the one that still goes on. Returns that time in seconds. */
static double finish_context(struct activity *activity, struct context_activity *context, uint64_t now_ns)
{
    uint64_t from = last_boundary(g_hash_table_lookup(activity->earlier, context), activity->start_ns);
    uint64_t to = last_boundary(context, now_ns);
    double seconds = (double)max_u64(to - min_u64(from, to), max_u64(context->wall_ns, 1)) / 1e9;
    bool has_tokens = context->decode_tokens || context->other_tokens;
    context->rates = (struct rates){
        (double)context->runs / seconds,
        has_tokens ? (double)context->decode_tokens / seconds : NAN,
        has_tokens ? (double)context->other_tokens / seconds : NAN,
        context->runs ? known_or_nan(context->gpu_ns) / seconds / 1e7 : NAN,
    };
    context->run_ms = (context->runs ? (double)context->wall_ns / (double)context->runs : (double)(now_ns - to)) / 1e6;
    activity->longest_running_ns = max_u64(activity->longest_running_ns, now_ns - to);
    return seconds;
}

static double add_known(double sum, double value)
{
    return isnan(sum) ? value : isnan(value) ? sum : sum + value;
}

static void add_ops(struct activity *activity, const struct summary *part, enum phase which, double seconds)
{
    const struct phase_profile *phase = &part->profile->phases[which];
    for (size_t i = 0; i < phase->rows[activity->by].count; i++) {
        const struct row *row = phase->rows[activity->by].items[i];
        struct row_figures figures = row_figures(phase, row, 0);
        struct op_activity op = {&row->label,
                                 which,
                                 part->part ? part->part->title : NULL,
                                 row->charged.ns,
                                 known_or_nan(figures.total_ns) / seconds / 1e7,
                                 (double)row->count / seconds,
                                 figures.mean_ns / 1e3,
                                 figures.flops_per_second / 1e9,
                                 figures.bytes_per_second / 1e9};
        op.time_percent = op.time_percent > 100 ? 100 : op.time_percent;
        if (row->dispatches)
            g_array_append_val(activity->ops, op);
    }
}

static int compare_ops(const void *a, const void *b)
{
    return COMPARE(((const struct op_activity *)b)->total_ns, ((const struct op_activity *)a)->total_ns);
}

/* A context whose one run fills the interval comes first. */
static int compare_contexts(const void *a, const void *b)
{
    const struct context_activity *left = *(const struct context_activity *const *)a;
    const struct context_activity *right = *(const struct context_activity *const *)b;
    double more = (right->runs ? (double)right->wall_ns / 1e6 : right->run_ms) -
                  (left->runs ? (double)left->wall_ns / 1e6 : left->run_ms);
    return (more > 0) - (more < 0);
}

void activity_finish(struct activity *activity, uint64_t now_ns)
{
    struct rates *sum = &activity->rates;
    *sum = (struct rates){0, NAN, NAN, 0};
    double busy_ns = 0;
    double busy_ns_per_second = 0;
    for (unsigned i = 0; i < activity->contexts->len; i++) {
        struct context_activity *context = activity->contexts->pdata[i];
        busy_ns_per_second += (double)context->wall_ns / finish_context(activity, context, now_ns);
        busy_ns += (double)context->wall_ns;
        activity->runs += context->runs;
        sum->runs += context->rates.runs;
        sum->decode_tokens = add_known(sum->decode_tokens, context->rates.decode_tokens);
        sum->other_tokens = add_known(sum->other_tokens, context->rates.other_tokens);
        /* A run that has not ended in a whole interval may well have kept the GPU busy. */
        if (context->runs || context->running_since_ns < activity->start_ns)
            sum->gpu_percent += context->rates.gpu_percent;
    }
    sum->gpu_percent = sum->gpu_percent > 100 ? 100 : sum->gpu_percent;
    summary_name_parts(&activity->summary);
    for (size_t i = 0; i < summary_part_count(&activity->summary); i++) {
        struct summary part = summary_of_part(&activity->summary, i);
        for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
            add_ops(activity, &part, phase, busy_ns / busy_ns_per_second);
    }
    g_array_sort(activity->ops, compare_ops);
    g_ptr_array_sort(activity->contexts, compare_contexts);
    for (size_t i = 0; i < activity->summary.stalls.count; i++) {
        const struct kind_summary *stall = &activity->summary.stalls.items[i];
        activity->stalled_ns = figure_add(activity->stalled_ns, stall->total_ns);
        if (!activity->worst_stall || stall->total_ns > activity->worst_stall->total_ns)
            activity->worst_stall = stall;
    }
    activity->start_ns = now_ns;
}

void activity_next(struct activity *activity)
{
    g_hash_table_unref(activity->earlier);
    summary_clear(&activity->summary);
    *activity = (struct activity){activity->by,         .contexts = activity->contexts, .ops = activity->ops,
                                  .by_id = new_table(), .earlier = activity->by_id,     .start_ns = activity->start_ns};
    g_ptr_array_set_size(activity->contexts, 0);
    g_array_set_size(activity->ops, 0);
    summary_start(&activity->summary, 1U << activity->by);
    activity->summary.splits = true;
}

void activity_clear(struct activity *activity)
{
    summary_clear(&activity->summary);
    g_ptr_array_unref(activity->contexts);
    g_array_unref(activity->ops);
    g_hash_table_unref(activity->by_id);
    g_hash_table_unref(activity->earlier);
}
