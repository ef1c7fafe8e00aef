/* Prints a diff as headings, lines and tables. */
#include "analyzer/output/diff/diff.h"
#include "tracepoints/table/summary.h"

#include <inttypes.h>

/* The legend's marks: a bit for each verdict, and these. */
enum { MARK_APPORTIONED = 1 << VERDICT_COUNT, MARK_SLOW_RUNS = MARK_APPORTIONED << 1 };

static const char *const verdict_marks[VERDICT_COUNT] = {"~", "slower", "faster", "unlike", "?"};
const char *const unit_names[] = {[UNIT_TOKEN] = "token", [UNIT_RUN] = "run", [UNIT_TEST] = "pass over the ops"};

static struct short_text executions_text(double count)
{
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%.*f", fabs(count - round(count)) < 0.005 ? 0 : 2, count);
    return result;
}

static struct short_text ns_text(double ns)
{
    return duration_text(ns < 0x1p63 ? (uint64_t)llround(fmax(ns, 0)) : FIGURE_UNKNOWN);
}

static void append_label(GString *text, const struct step_label *label, enum grouping by)
{
    struct row row = {.label = *label, .dispatches = 1};
    row.label.members = ""; /* they would crowd out what changed */
    char name[PAGE_LINE_MAX];
    summary_name_row(name, &row, by);
    if (by == BY_NODE && *label->members)
        g_string_append_printf(text, "%" PRIu32 " ", label->node);
    g_string_append(text, name);
    if (by == BY_NODE && *label->tensor)
        g_string_append_printf(text, " %s", label->tensor);
    if (by == BY_NODE && label->layer >= 0)
        g_string_append_printf(text, ", layer %" PRId32, label->layer);
}

/* Such as "64 MUL_MAT + 32 GLU". */
static void append_totals(GString *text, const struct diff_row *row)
{
    for (size_t i = 0; i < MIN(row->total_count, NAMED_PARTS); i++)
        g_string_append_printf(text, "%s%s %s%s", i ? " + " : "", executions_text(row->totals[i].count).text,
                               row->totals[i].label.name, row->totals[i].apportioned ? "^" : "");
    g_string_append(text, row->total_count > NAMED_PARTS ? " + ..." : "");
}

/* What a kept row was before, where that differs. */
static void append_former(GString *text, const struct diff_row *row, enum grouping by)
{
    const struct row_side *sides = row->sides;
    const struct step_label *was = &sides[BEFORE].costliest->label;
    const struct step_label *is = &sides[AFTER].costliest->label;
    const char *pairs[][SIDES] = {{was->name, is->name},
                                  {was->type, is->type},
                                  {was->role, is->role},
                                  {was->shape, is->shape},
                                  {was->backend, is->backend}};
    const char *joint = "; was ";
    for (size_t i = 0; row->relabelled && i < LENGTH_OF(pairs); i++) {
        if (*pairs[i][BEFORE] && strcmp(pairs[i][BEFORE], pairs[i][AFTER]) != 0) {
            g_string_append_printf(text, "%s%s", joint, pairs[i][BEFORE]);
            joint = " ";
        }
    }
    if (rows_are_ops(by) && names_differ(&sides[BEFORE].kernels, &sides[AFTER].kernels)) {
        g_autofree char *before = names_text(&sides[BEFORE].kernels);
        g_autofree char *after = names_text(&sides[AFTER].kernels);
        g_string_append_printf(text, "; kernel %s -> %s", before, after);
    }
}

char *row_text(const struct phase_diff *phase, const struct diff_row *row, enum grouping by)
{
    static const char *const statuses[ROW_STATUSES] = {"", "; added", "; removed", "; was ", "; now "};
    GString *text = g_string_new("");
    const GPtrArray *parts = row->sides[row->named_side].parts;
    for (size_t i = 0; i < MIN(parts->len, NAMED_PARTS); i++)
        append_label(g_string_append(text, i ? " + " : ""), &((const struct part *)parts->pdata[i])->label, by);
    const struct samples *before = phase->sides[BEFORE].samples;
    if (row->kind == ROW_SLOW_RUNS)
        g_string_append_printf(text, ": the excess of %" PRIu64 " before and %" PRIu64 " after", before->slow_runs,
                               phase->sides[AFTER].samples->slow_runs);
    else if (row->one_sided)
        g_string_append_printf(text, "; not measured %s", side_names[before->has_idle ? AFTER : BEFORE]);
    else if (row->status == ROW_FUSED || row->status == ROW_UNFUSED)
        append_totals(g_string_append(text, statuses[row->status]), row);
    else if (row->kind == ROW_OP)
        g_string_append_printf(text, "%s%s", row->apportioned ? "^" : "", statuses[row->status]);
    if (row->kind == ROW_OP && row->status == ROW_KEPT)
        append_former(text, row, by);
    return g_string_free(text, false);
}

/* A percentage of a negative time would mislead. */
static void add_line(struct table *table, const char *title, const char *counts, struct diff_row row,
                     const char *verdict)
{
    row.time.change_share = row.time.ns[BEFORE] < 0 ? NAN : row.time.change_share;
    table_add_record(table, &(struct diff_record){row, title, counts, .verdict = verdict}, 0);
}

static unsigned add_row(struct table *table, const struct phase_diff *phase, const struct diff_row *row,
                        enum grouping by)
{
    struct short_text before = executions_text(row->sides[BEFORE].count);
    struct short_text after = executions_text(row->sides[AFTER].count);
    g_autofree char *name = row_text(phase, row, by);
    g_autofree char *counts = g_strdup_printf("%s -> %s", before.text, after.text);
    const char *count = row->kind != ROW_OP ? "" : strcmp(before.text, after.text) == 0 ? after.text : counts;
    add_line(table, name, count, *row, verdict_marks[row->verdict]);
    if (row->kind == ROW_SLOW_RUNS || row->one_sided)
        return row->one_sided ? 0 : MARK_SLOW_RUNS;
    return 1U << row->verdict | (row->apportioned ? MARK_APPORTIONED : 0);
}

unsigned diff_print_rows(const struct phase_diff *phase, enum grouping by, struct page *page)
{
    struct table table = table_of(diff_row_columns, 0, by == BY_SHAPE ? "op, type and shape" : grouping_names[by]);
    unsigned marks = 0;
    for (size_t i = 0; i < phase->shown->len; i++)
        marks |= add_row(&table, phase, phase->shown->pdata[i], by);
    if (phase->unchosen)
        marks |= add_row(&table, phase, phase->unchosen, by);
    if (phase->other_count)
        add_line(&table, count_text(phase->other_count, "other row").text, "", (struct diff_row){.time = phase->others},
                 "");
    add_line(&table, phase->unit == UNIT_TEST ? "each op once" : "whole run", "",
             (struct diff_row){.time = phase->span}, "");
    page_table(page, &table);
    return marks;
}

char *verdict_text(const struct phase_diff *phase)
{
    static const char *const others[VERDICT_COUNT] = {
        [VERDICT_NOISE] = "within noise", [VERDICT_UNLIKE] = "not like for like", [VERDICT_UNKNOWN] = "not judged"};
    double percent = fabs(phase->significant_share) * 100;
    if (!verdict_is_change(phase->verdict))
        return g_strdup(others[phase->verdict]);
    return g_strdup_printf("%.*f%% %s", percent < 0.1 ? 3 : 1, percent, verdict_marks[phase->verdict]);
}

void diff_print_verdict(const struct phase_diff *phase, struct page *page)
{
    const struct phase_side *sides = phase->sides;
    g_autoptr(GString) line = g_string_new("");
    /* For unequal work, a time per token would invite the comparison that the verdict refuses. */
    bool per_run = phase->not_judged && phase->verdict == VERDICT_UNLIKE;
    const struct time_change *time = per_run ? &phase->span : &phase->wall;
    if (!per_run)
        g_string_append(line, phase->has_host_time ? "wall time " : "device time ");
    g_string_append_printf(line, "per %s %s -> %s",
                           unit_names[per_run && phase->unit == UNIT_TOKEN ? UNIT_RUN : phase->unit],
                           ns_text(time->ns[BEFORE]).text, ns_text(time->ns[AFTER]).text);
    if (per_run && !isnan(time->change_share))
        g_string_append_printf(line, ", %+.1f%%", time->change_share * 100);
    if (!phase->not_judged) {
        g_string_append(line, phase->kv_differs ? "; at equal KV length" : ",");
        if (phase->exceeds_margin)
            g_string_append_printf(line, " %+.1f%%", time->change_share * 100);
        g_string_append_printf(line, " +- %.1f%%", phase->margin_share * 100);
    }
    g_autofree char *verdict = verdict_text(phase);
    page_line(page, "%s: %s%s%s", line->str, verdict, phase->not_judged ? ", since " : "",
              phase->not_judged ? phase->not_judged : "");
    if (!per_run && sides[BEFORE].gap_p50_ns != FIGURE_UNKNOWN && sides[AFTER].gap_p50_ns != FIGURE_UNKNOWN)
        page_line(page, "of that, host time that is in no row: %s -> %s; between runs: p50 %s -> %s",
                  ns_text(sides[BEFORE].host_ns).text, ns_text(sides[AFTER].host_ns).text,
                  duration_text(sides[BEFORE].gap_p50_ns).text, duration_text(sides[AFTER].gap_p50_ns).text);
    if (phase->median_row_explains)
        page_line(page,
                  "the median row changed by %+.1f%%: what moves them all is often the device, its clock or other work",
                  phase->median_row_share * 100);
}

char *difference_text(const struct difference *difference)
{
    g_autofree char *before = names_text(&difference->values[BEFORE]);
    g_autofree char *after = names_text(&difference->values[AFTER]);
    return g_strdup_printf("%s: %s -> %s", difference->name, before, after);
}

void diff_print_differences(const struct diff *diff, struct page *page)
{
    bool any = diff->differences.count;
    for (size_t i = 0; i < diff->differences.count; i++) {
        g_autofree char *text = difference_text(&diff->differences.items[i]);
        page_line(page, "%s", text);
    }
    for (const struct phase_diff *phase = diff->phases; phase < diff->phases + diff->phase_count; phase++) {
        if (phase->work_moved)
            page_line(page, "%s: the device does %s work after; see the warnings", phase_names[phase->phase],
                      phase->lesser_side == AFTER ? "less" : "more");
        any |= phase->work_moved;
    }
    if (!any)
        page_line(page, "no difference is recorded in device, driver, model, build or settings");
}

void diff_print_legend(unsigned marks, struct page *page)
{
    static const struct {
        unsigned mark;
        const char *meaning;
    } legend[] = {
        {1 << VERDICT_NOISE,
         "~ noise: inside its 99% interval (+-), or no more than two recordings of one build differ by"},
        {1 << VERDICT_UNLIKE, "unlike: no more than the difference in tokens, KV length or placement could explain"},
        {1 << VERDICT_UNKNOWN, "? too few runs to tell a change from noise"},
        {MARK_APPORTIONED, "^ a share of a row's time, apportioned by count"},
        {MARK_SLOW_RUNS,
         "slow runs: a cold clock, other work or a rare stall held them up; `infer-analyze runs` lists them"},
    };
    for (size_t i = 0; i < LENGTH_OF(legend); i++)
        if (marks & legend[i].mark)
            page_line(page, "%s", legend[i].meaning);
}

static void print_page(const void *data, struct page *page)
{
    const struct diff *diff = data;
    page_heading(page, "%s -> %s", diff->inputs[BEFORE].name, diff->inputs[AFTER].name);
    diff_print_differences(diff, page);
    unsigned marks = 0;
    for (const struct phase_diff *phase = diff->phases; phase < diff->phases + diff->phase_count; phase++) {
        page_heading(page, "%s%s: %s before, %" PRIu64 " after", phase_names[phase->phase],
                     phase->inferred ? " (inferred)" : "", count_text(phase->sides[BEFORE].samples->runs, "run").text,
                     phase->sides[AFTER].samples->runs);
        diff_print_verdict(phase, page);
        marks |= diff_print_rows(phase, diff->by, page);
    }
    diff_print_legend(marks, page);
    warnings_print(&diff->diagnostics, page);
}

const struct printers diff_printers = {print_page,
                                       {[FORMAT_JSON] = diff_json, [FORMAT_CSV] = diff_csv, [FORMAT_HTML] = diff_html}};
