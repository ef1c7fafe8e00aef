/* The summary as metrics, in OpenMetrics or in Prometheus's older text format. doc/formats.md lists them. */
#include "analyzer/output/summary.h"

#include <inttypes.h>
#include <stdlib.h>

enum { NS_PER_SECOND = 1000000000 };

enum quantity { RUNS, TOKENS, SPAN, IDLE, GAP, EXECUTIONS, DISPATCHES, TIME, FLOPS, BYTES, QUANTITIES };

/* What samples are about: a phase, with the quantities before EXECUTIONS, or one of its rows, with the others. */
struct subject {
    bool is_row;
    char *labels;
    uint64_t values[QUANTITIES];
    const struct histogram *times; /* NULL where single times are not known */
    uint64_t times_ns;
};

static const struct counter {
    const char *name;
    const char *help;
    bool in_seconds;
} counters[QUANTITIES] = {
    [RUNS] = {"infer_runs", "Runs in the figures.", false},
    [TOKENS] = {"infer_tokens", "Tokens that those runs evaluated.", false},
    [SPAN] = {"infer_span_seconds", "Time from the start to the end of those runs.", true},
    [IDLE] = {"infer_idle_seconds", "The part of the span in which no step ran.", true},
    [GAP] = {"infer_between_runs_seconds", "Host time before those runs.", true},
    [EXECUTIONS] = {"infer_op_executions", "Executions of steps.", false},
    [DISPATCHES] = {"infer_op_dispatches", "Kernel dispatches.", false},
    [TIME] = {"infer_op_seconds", "Time charged to the steps.", true},
    [FLOPS] = {"infer_op_flops", "Floating-point operations, computed from the shapes.", false},
    [BYTES] = {"infer_op_bytes", "Bytes that crossed the boundary of the steps.", false},
};

/* The text is plain, so it has no line break. */
static void add_label(GString *labels, const char *name, const char *value)
{
    if (!*value)
        return;
    g_string_append_printf(labels, ",%s=\"", name);
    for (; *value; value++)
        g_string_append_printf(labels, *value == '"' || *value == '\\' ? "\\%c" : "%c", *value);
    g_string_append_c(labels, '"');
}

/* They are all that tells one row from another, so no two series are the same. */
static void add_row_labels(GString *labels, const struct step_label *label, enum grouping by)
{
    add_label(labels, rows_are_ops(by) ? "op" : grouping_names[by], label->name);
    if (rows_are_ops(by))
        add_label(labels, "members", label->members);
    if (rows_are_ops(by) || by == BY_KERNEL)
        add_label(labels, "backend", label->backend);
    if (by == BY_SHAPE || by == BY_NODE)
        add_label(labels, "type", label->type);
    if (by == BY_SHAPE) {
        add_label(labels, "role", label->role);
        add_label(labels, "shape", label->shape);
    }
    if (by == BY_NODE) {
        add_label(labels, "tensor", label->tensor);
        g_string_append_printf(labels, ",layer=\"%d\",node=\"%u\"", label->layer, label->node);
    }
}

static void add_subjects(GArray *subjects, const struct summary_view *view, enum phase which)
{
    struct phase_table table = summary_table(view, which);
    const struct phase_profile *phase = table.sums;
    GString *phase_labels = g_string_new("");
    g_string_printf(phase_labels, "phase=\"%s\"", phase_names[which]);
    add_label(phase_labels, "settings", view->summary->part ? view->summary->part->settings : "");
    struct subject whole = {false,
                            g_string_free(phase_labels, false),
                            {phase->runs, phase->tokens ? phase->tokens : FIGURE_UNKNOWN, table.totals.span_ns,
                             table.totals.idle_ns, table.totals.gap_ns},
                            phase->averaged ? NULL : &phase->spans,
                            phase->span_ns};
    g_array_append_val(subjects, whole);
    for (const struct row_figures *row = table.rows; row < table.rows + table.count; row++) {
        if (!row->row->dispatches)
            continue;
        GString *labels = g_string_new(whole.labels);
        add_row_labels(labels, &row->label, view->by);
        struct subject subject = {true,
                                  g_string_free(labels, false),
                                  {[EXECUTIONS] = row->count, row->dispatches, row->total_ns, row->flops, row->bytes},
                                  &row->row->measured,
                                  row->measured_ns};
        g_array_append_val(subjects, subject);
    }
    free(table.rows);
}

static void print_family(FILE *out, const char *name, const char *suffix, const char *type, const char *help)
{
    fprintf(out, "# TYPE %s%s %s\n# HELP %s%s %s\n", name, suffix, type, name, suffix, help);
}

static void print_sample(FILE *out, const char *name, const char *suffix, const char *labels, uint64_t value,
                         bool in_seconds)
{
    if (value == FIGURE_UNKNOWN)
        return;
    fprintf(out, "%s%s{%s} %" PRIu64, name, suffix, labels, in_seconds ? value / NS_PER_SECOND : value);
    if (in_seconds)
        fprintf(out, ".%09" PRIu64, value % NS_PER_SECOND);
    fputc('\n', out);
}

/* The bounds are 1, 2 and 5 times each power of ten, from a microsecond to 50 seconds. */
static void print_histogram(FILE *out, const char *name, const struct subject *subject)
{
    static const uint64_t factors[] = {1, 2, 5};
    for (uint64_t decade = 1000; decade <= UINT64_C(10) * NS_PER_SECOND; decade *= 10) {
        for (size_t i = 0; i < LENGTH_OF(factors); i++) {
            uint64_t bound = decade * factors[i];
            fprintf(out, "%s_bucket{%s,le=\"%g%s\"} %" PRIu64 "\n", name, subject->labels,
                    (double)bound / NS_PER_SECOND, bound >= NS_PER_SECOND ? ".0" : "",
                    histogram_count_up_to(subject->times, bound));
        }
    }
    fprintf(out, "%s_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", name, subject->labels, subject->times->count);
    if (subject->times_ns != FIGURE_UNKNOWN) /* OpenMetrics takes the count and the sum only together */
        print_sample(out, name, "_count", subject->labels, subject->times->count, false);
    print_sample(out, name, "_sum", subject->labels, subject->times_ns, true);
}

static void print_histograms(FILE *out, const GArray *subjects, bool of_rows, const char *name, const char *help)
{
    print_family(out, name, "", "histogram", help);
    for (size_t i = 0; i < subjects->len; i++) {
        const struct subject *subject = &g_array_index(subjects, struct subject, i);
        if (subject->is_row == of_rows && subject->times && subject->times->count)
            print_histogram(out, name, subject);
    }
}

static void print_health(FILE *out, const struct summary_view *view, const char *suffix)
{
    static const char lost[] = "infer_trace_lost";
    print_family(out, lost, suffix, "counter", "What happened and is in no figure.");
    print_sample(out, lost, "_total", "what=\"runs\"", view->diagnostics->loss.runs, false);
    print_sample(out, lost, "_total", "what=\"events\"", view->diagnostics->loss.events, false);
    print_sample(out, lost, "_total", "what=\"packets\"", view->diagnostics->loss.packets, false);
    print_family(out, "infer_errors", suffix, "counter", "Errors in the traced programs.");
    fprintf(out, "infer_errors_total %" PRIu64 "\n", view->summary->error_count);
    print_family(out, "infer_trace_complete", "", "gauge", "1 if nothing was lost or damaged.");
    fprintf(out, "infer_trace_complete %d\n", diagnostics_are_complete(view->diagnostics));
}

void summary_metrics(const struct summary_view *view, FILE *out)
{
    /* The formats differ only in whether a counter's family has the suffix of its samples. */
    const char *suffix = view->format == FORMAT_PROMETHEUS ? "_total" : "";
    g_autoptr(GArray) subjects = g_array_new(false, false, sizeof(struct subject));
    for (struct part_view part = {0}; part_view_next(&part, view);)
        for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
            if (part.summary.profile->phases[phase].runs)
                add_subjects(subjects, &part.view, phase);
    for (enum quantity quantity = 0; quantity < QUANTITIES; quantity++) {
        const struct counter *counter = &counters[quantity];
        print_family(out, counter->name, suffix, "counter", counter->help);
        for (size_t i = 0; i < subjects->len; i++) {
            const struct subject *subject = &g_array_index(subjects, struct subject, i);
            if (subject->is_row == (quantity >= EXECUTIONS))
                print_sample(out, counter->name, "_total", subject->labels, subject->values[quantity],
                             counter->in_seconds);
        }
    }
    print_histograms(out, subjects, false, "infer_run_duration_seconds", "The span of one run.");
    print_histograms(out, subjects, true, "infer_op_duration_seconds",
                     "The time of one execution, over those that were measured.");
    print_health(out, view, suffix);
    fputs("# EOF\n", out);
    diagnostics_say(view->diagnostics);
    for (size_t i = 0; i < subjects->len; i++)
        g_free(g_array_index(subjects, struct subject, i).labels);
}
