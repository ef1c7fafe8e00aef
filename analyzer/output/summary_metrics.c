/* A summary's figures as metrics. */
#include "analyzer/output/metrics.h"

/* They are all that tells one row from another, so no two series are the same. */
static void add_row_labels(GString *labels, const struct step_label *label, enum grouping by)
{
    labels_add(labels, rows_are_ops(by) ? "op" : grouping_names[by], label->name);
    if (rows_are_ops(by))
        labels_add(labels, "members", label->members);
    if (rows_are_ops(by) || by == BY_KERNEL)
        labels_add(labels, "backend", label->backend);
    if (by == BY_SHAPE || by == BY_NODE)
        labels_add(labels, "type", label->type);
    if (by == BY_SHAPE) {
        labels_add(labels, "role", label->role);
        labels_add(labels, "shape", label->shape);
    }
    if (by == BY_NODE) {
        labels_add(labels, "tensor", label->tensor);
        g_string_append_printf(labels, ",layer=\"%d\",node=\"%u\"", label->layer, label->node);
    }
}

static GString *labels_with(const char *labels, const char *name, const char *value)
{
    GString *more = g_string_new(labels);
    labels_add(more, name, value);
    return more;
}

static void add_row(struct metrics *metrics, const char *of_phase, const struct row_figures *row, enum grouping by)
{
    g_autoptr(GString) labels = g_string_new(of_phase);
    add_row_labels(labels, &row->label, by);
    if (!metrics_have_room(metrics, METRIC_OP_EXECUTIONS, labels->str))
        labels_add(g_string_assign(labels, of_phase), "op", OTHER_SERIES);
    const uint64_t values[] = {row->count, row->dispatches, row->total_ns, row->flops, row->bytes};
    for (size_t i = 0; i < LENGTH_OF(values); i++)
        metrics_add(metrics, METRIC_OP_EXECUTIONS + i, labels->str, values[i]);
    metrics_add_times(metrics, METRIC_OP_DURATION, labels->str, &row->row->measured, row->measured_ns);
}

static void add_phase(struct metrics *metrics, const char *of_phase, struct phase_table table, enum grouping by)
{
    const struct phase_profile *phase = table.sums;
    const uint64_t values[] = {phase->runs, phase->tokens ? phase->tokens : FIGURE_UNKNOWN, table.totals.span_ns,
                               table.totals.idle_ns, table.totals.gap_ns};
    for (size_t i = 0; i < LENGTH_OF(values); i++)
        metrics_add(metrics, METRIC_RUNS + i, of_phase, values[i]);
    if (!phase->averaged)
        metrics_add_times(metrics, METRIC_RUN_DURATION, of_phase, &phase->spans, phase->span_ns);
    for (const struct row_figures *row = table.rows; row < table.rows + table.count; row++)
        if (row->row->dispatches)
            add_row(metrics, of_phase, row, by);
    free(table.rows);
}

static void add_count(struct metrics *metrics, enum metric metric, const char *labels, const char *name,
                      const char *value, uint64_t count)
{
    g_autoptr(GString) more = labels_with(labels, name, value);
    metrics_add(metrics, metric, more->str, count);
}

static void add_requests(struct metrics *metrics, const char *labels, const struct request_summary *requests)
{
    for (enum request_time which = 0; which < REQUEST_TIMES; which++)
        metrics_add_times(metrics, METRIC_QUEUE + which, labels, &requests->times[which],
                          request_total_ns(requests, which));
    if (!requests->count)
        return;
    add_count(metrics, METRIC_REQUESTS, labels, "outcome", "completed", requests_completed(requests));
    add_count(metrics, METRIC_REQUESTS, labels, "outcome", "cancelled", requests->cancelled);
    add_count(metrics, METRIC_REQUESTS, labels, "outcome", "failed", requests->failed);
    metrics_add(metrics, METRIC_PROMPT_TOKENS, labels, requests->prompt_tokens);
    metrics_add(metrics, METRIC_CACHED_TOKENS, labels, requests->cached_tokens);
    metrics_add(metrics, METRIC_GENERATED_TOKENS, labels, requests->generated_tokens);
}

static void add_stall(struct metrics *metrics, const char *of_summary, const struct kind_summary *stall)
{
    g_autoptr(GString) labels = labels_with(of_summary, "kind", stall->kind);
    if (!metrics_have_room(metrics, METRIC_STALLS, labels->str))
        labels_add(g_string_assign(labels, of_summary), "kind", OTHER_SERIES);
    metrics_add(metrics, METRIC_STALLS, labels->str, stall->count);
    metrics_add(metrics, METRIC_STALL_TIME, labels->str, stall->total_ns);
}

static void add_part(struct metrics *metrics, const char *labels, const struct summary_view *view, enum grouping by)
{
    const char *settings = view->summary->part ? view->summary->part->settings : "";
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        g_autoptr(GString) of_phase = labels_with(labels, "phase", phase_names[phase]);
        labels_add(of_phase, "settings", settings);
        if (view->summary->profile->phases[phase].runs)
            add_phase(metrics, of_phase->str, summary_table(view, phase), by);
    }
    g_autoptr(GString) of_part = labels_with(labels, "settings", settings);
    add_requests(metrics, of_part->str, &view->summary->requests);
}

void metrics_add_summary(struct metrics *metrics, const char *labels, const struct summary_view *view, enum grouping by)
{
    const struct summary *summary = view->summary;
    for (struct part_view part = {0}; part_view_next(&part, view);)
        add_part(metrics, labels, &part.view, by);
    for (size_t i = 0; i < summary->stalls.count; i++)
        add_stall(metrics, labels, &summary->stalls.items[i]);
    metrics_add(metrics, METRIC_ERRORS, labels, summary->error_count);
}

void metrics_add_loss(struct metrics *metrics, const char *labels, const struct loss *loss)
{
    add_count(metrics, METRIC_LOST, labels, "what", "runs", loss->runs);
    add_count(metrics, METRIC_LOST, labels, "what", "events", loss->events);
    add_count(metrics, METRIC_LOST, labels, "what", "packets", loss->packets);
}

void summary_metrics(const void *data, FILE *out)
{
    const struct summary_view *view = data;
    struct metrics *metrics = metrics_create(SIZE_MAX, false);
    metrics_add_summary(metrics, "", view, view->by);
    metrics_add_loss(metrics, "", &view->diagnostics->loss);
    metrics_set(metrics, METRIC_COMPLETE, "", diagnostics_are_complete(view->diagnostics));
    metrics_print(metrics, view->format, out);
    fputs("# EOF\n", out);
    diagnostics_say(view->diagnostics);
    metrics_free(metrics);
}
