/* The profile as metrics for Prometheus. doc/production.md lists them. Warnings go to stderr. */
#include "analyzer/base/message.h"
#include "analyzer/output/summary.h"

#include <inttypes.h>
#include <stdlib.h>

enum { NS_PER_SECOND = 1000000000 };

/* What a sample is about: a phase, or one of its rows. */
struct subject {
    const struct phase_profile *phase;
    const struct row *row;
    char *labels;
};

struct subjects {
    LIST(struct subject) list;
};

enum quantity { RUNS, TOKENS, SPAN, IDLE, GAP, EXECUTIONS, DISPATCHES, TIME, FLOPS, BYTES, QUANTITIES };

static const struct counter {
    const char *name;
    const char *help;
    bool in_seconds;
} counters[QUANTITIES] = {
    [RUNS] = {"infer_runs_total", "Runs in the figures.", false},
    [TOKENS] = {"infer_tokens_total", "Tokens that those runs evaluated.", false},
    [SPAN] = {"infer_span_seconds_total", "Time from the start to the end of those runs.", true},
    [IDLE] = {"infer_idle_seconds_total", "The part of the span in which no step ran.", true},
    [GAP] = {"infer_between_runs_seconds_total", "Host time before those runs.", true},
    [EXECUTIONS] = {"infer_op_executions_total", "Executions of steps.", false},
    [DISPATCHES] = {"infer_op_dispatches_total", "Kernel dispatches.", false},
    [TIME] = {"infer_op_seconds_total", "Time charged to the steps.", true},
    [FLOPS] = {"infer_op_flops_total", "Floating-point operations, computed from the shapes.", false},
    [BYTES] = {"infer_op_bytes_total", "Bytes that crossed the boundary of the steps.", false},
};

static uint64_t quantity_of(const struct subject *subject, enum quantity quantity)
{
    const struct phase_profile *phase = subject->phase;
    const struct row *row = subject->row;
    if (quantity < EXECUTIONS) {
        struct phase_figures totals = phase_figures(phase);
        uint64_t tokens = phase->tokens ? phase->tokens : FIGURE_UNKNOWN;
        const uint64_t values[] = {phase->runs, tokens, totals.span_ns, totals.idle_ns, totals.gap_ns};
        return row ? FIGURE_UNKNOWN : values[quantity];
    }
    if (!row)
        return FIGURE_UNKNOWN;
    struct row_figures figures = row_figures(phase, row, 0);
    const uint64_t values[] = {row->count, figures.dispatches, figures.total_ns, row->flops, row->bytes};
    return values[quantity - EXECUTIONS];
}

/* The text is plain, so it has no line break. */
static void print_label(FILE *out, const char *name, const char *value)
{
    if (!*value)
        return;
    fprintf(out, ",%s=\"", name);
    for (; *value; value++)
        fprintf(out, *value == '"' || *value == '\\' ? "\\%c" : "%c", *value);
    fputc('"', out);
}

/* They are all that tells one row from another, so no two series are the same. */
static void print_row_labels(FILE *out, const struct row *row, enum grouping by)
{
    const struct step_label *label = &row->label;
    print_label(out, rows_are_ops(by) ? "op" : grouping_names[by], label->name);
    if (rows_are_ops(by))
        print_label(out, "members", label->members);
    if (rows_are_ops(by) || by == BY_KERNEL)
        print_label(out, "backend", label->backend);
    if (by == BY_SHAPE || by == BY_NODE)
        print_label(out, "type", label->type);
    if (by == BY_SHAPE) {
        print_label(out, "role", label->role);
        print_label(out, "shape", label->shape);
    }
    if (by == BY_NODE) {
        print_label(out, "tensor", label->tensor);
        fprintf(out, ",layer=\"%d\",node=\"%u\"", label->layer, label->node);
    }
}

static bool add_subject(struct subjects *subjects, const struct profile *profile, enum phase phase,
                        const struct row *row, enum grouping by)
{
    struct subject *subject = LIST_ADD(subjects->list);
    size_t size;
    FILE *out = subject ? open_memstream(&subject->labels, &size) : NULL;
    if (!out)
        return false;
    subject->phase = &profile->phases[phase];
    subject->row = row;
    fprintf(out, "phase=\"%s\"", phase_names[phase]);
    if (row)
        print_row_labels(out, row, by);
    return fclose(out) == 0;
}

static bool find_subjects(struct subjects *subjects, struct profile *profile, enum grouping by)
{
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        if (profile->phases[phase].runs && !add_subject(subjects, profile, phase, NULL, by))
            return false;
        size_t count = profile_sort(profile, phase, by);
        for (size_t i = 0; i < count; i++) {
            const struct row *row = profile->phases[phase].rows[by].items[i];
            if (row->dispatches && !add_subject(subjects, profile, phase, row, by))
                return false;
        }
    }
    return true;
}

static void print_family(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# TYPE %s %s\n# HELP %s %s\n", name, type, name, help);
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
static void print_histogram(FILE *out, const char *name, const char *labels, const struct histogram *histogram,
                            uint64_t sum_ns)
{
    static const uint64_t factors[] = {1, 2, 5};
    if (!histogram->count)
        return;
    for (uint64_t decade = 1000; decade <= UINT64_C(10) * NS_PER_SECOND; decade *= 10) {
        for (size_t i = 0; i < LENGTH_OF(factors); i++) {
            uint64_t bound = decade * factors[i];
            fprintf(out, "%s_bucket{%s,le=\"%g%s\"} %" PRIu64 "\n", name, labels, (double)bound / NS_PER_SECOND,
                    bound >= NS_PER_SECOND ? ".0" : "", histogram_count_up_to(histogram, bound));
        }
    }
    fprintf(out, "%s_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", name, labels, histogram->count);
    print_sample(out, name, "_count", labels, histogram->count, false);
    print_sample(out, name, "_sum", labels, sum_ns, true);
}

static void print_histograms(FILE *out, const struct subjects *subjects)
{
    static const char runs[] = "infer_run_duration_seconds";
    static const char ops[] = "infer_op_duration_seconds";
    print_family(out, runs, "histogram", "The span of one run.");
    for (size_t i = 0; i < subjects->list.count; i++) {
        const struct subject *subject = &subjects->list.items[i];
        if (!subject->row && !subject->phase->averaged)
            print_histogram(out, runs, subject->labels, &subject->phase->spans, subject->phase->span_ns);
    }
    print_family(out, ops, "histogram", "The time of one execution, over those that were measured.");
    for (size_t i = 0; i < subjects->list.count; i++) {
        const struct row *row = subjects->list.items[i].row;
        if (row)
            print_histogram(out, ops, subjects->list.items[i].labels, &row->measured,
                            row->charged.count == row->measured.count ? row->charged.ns
                                                                      : histogram_sum(&row->measured));
    }
}

static void print_loss(FILE *out, const struct summary_view *view)
{
    static const char lost[] = "infer_trace_lost_total";
    print_family(out, lost, "counter", "What happened and is in no figure.");
    print_sample(out, lost, "", "what=\"runs\"", view->diagnostics->loss.runs, false);
    print_sample(out, lost, "", "what=\"events\"", view->diagnostics->loss.events, false);
    print_sample(out, lost, "", "what=\"packets\"", view->diagnostics->loss.packets, false);
    print_family(out, "infer_errors_total", "counter", "Errors in the traced programs.");
    fprintf(out, "infer_errors_total %" PRIu64 "\n", view->summary->error_count);
    print_family(out, "infer_trace_complete", "gauge", "1 if nothing was lost or damaged.");
    fprintf(out, "infer_trace_complete %d\n", diagnostics_are_complete(view->diagnostics));
    warnings_say(view->diagnostics);
}

void summary_openmetrics(const struct summary_view *view, FILE *out)
{
    struct subjects subjects = {0};
    bool ok = find_subjects(&subjects, view->summary->profile, view->by);
    for (enum quantity quantity = 0; ok && quantity < QUANTITIES; quantity++) {
        const struct counter *counter = &counters[quantity];
        print_family(out, counter->name, "counter", counter->help);
        for (size_t i = 0; i < subjects.list.count; i++)
            print_sample(out, counter->name, "", subjects.list.items[i].labels,
                         quantity_of(&subjects.list.items[i], quantity), counter->in_seconds);
    }
    if (ok) {
        print_histograms(out, &subjects);
        print_loss(out, view);
        fputs("# EOF\n", out);
    }
    for (size_t i = 0; i < subjects.list.count; i++)
        free(subjects.list.items[i].labels);
    free(subjects.list.items);
    need_memory(ok);
}
