/* A diff for people. */
#include "analyzer/analysis/diff/diff.h"
#include "tracepoints/table/summary.h"

#include <inttypes.h>
#include <math.h>

enum { NAMED_PARTS = 8 };

/* What the legend must explain. */
enum { USED_APPORTIONED = 1 << VERDICT_COUNT, USED_SLOW_RUNS = USED_APPORTIONED << 1 };

/* A drift is worth a line from this size, and this share of the phase's change. */
static const double NOTABLE_DRIFT = 0.02;
static const double DRIFT_EXPLAINS = 1.0 / 3;

static const char *const marks[VERDICT_COUNT] = {"~", "slower", "faster", "unlike", "?"};

static struct short_text number_text(double value)
{
    struct short_text result;
    bool whole = fabs(value - round(value)) < 0.005;
    snprintf(result.text, sizeof result.text, "%.*f", whole ? 0 : 2, value);
    return result;
}

static struct short_text time_text(double ns)
{
    return duration_text(ns < 0x1p63 ? (uint64_t)llround(fmax(ns, 0)) : FIGURE_UNKNOWN);
}

static void add_label(struct line *line, const struct step_label *label, enum grouping by)
{
    struct row row = {.label = *label, .dispatches = 1};
    row.label.members = ""; /* they would crowd out what changed */
    struct line name;
    summary_name_row(name.text, &row, by);
    if (by == BY_NODE && *label->members)
        line_add(line, "%" PRIu32 " ", label->node);
    line_add(line, "%s", name.text);
    if (by == BY_NODE && *label->tensor)
        line_add(line, " %s", label->tensor);
    if (by == BY_NODE && label->layer >= 0)
        line_add(line, ", layer %" PRId32, label->layer);
}

/* Such as "64 MUL_MAT + 32 GLU": parts of one name are one. */
static void add_members(struct line *line, const struct half *half)
{
    const struct part *parts = half->parts.items;
    size_t named = 0;
    for (size_t i = 0; i < half->parts.count; i++) {
        double count = 0;
        bool first = true;
        bool apportioned = false;
        for (size_t j = 0; first && j < half->parts.count; j++) {
            if (strcmp(parts[i].label.name, parts[j].label.name) != 0)
                continue;
            first = j >= i;
            count += parts[j].count;
            apportioned |= parts[j].apportioned;
        }
        if (!first)
            continue;
        if (named++ == NAMED_PARTS) {
            line_add(line, " + ...");
            return;
        }
        line_add(line, "%s%s %s%s", i ? " + " : "", number_text(count).text, parts[i].label.name,
                 apportioned ? "^" : "");
    }
}

/* What the row was before, where that differs. */
static void add_differences(struct line *line, const struct diff_row *row, enum grouping by)
{
    const struct half *before = &row->halves[BEFORE];
    const struct half *after = &row->halves[AFTER];
    const struct step_label *was = &half_main(before)->label;
    const struct step_label *is = &half_main(after)->label;
    const char *pairs[][SIDES] = {{was->name, is->name},
                                  {was->type, is->type},
                                  {was->role, is->role},
                                  {was->shape, is->shape},
                                  {was->backend, is->backend}};
    const char *joint = "; was ";
    for (size_t i = 0; half_main(before)->key != half_main(after)->key && i < LENGTH_OF(pairs); i++) {
        if (*pairs[i][BEFORE] && strcmp(pairs[i][BEFORE], pairs[i][AFTER]) != 0) {
            line_add(line, "%s%s", joint, pairs[i][BEFORE]);
            joint = " ";
        }
    }
    if (rows_are_ops(by) && names_differ(&before->kernels, &after->kernels))
        line_add(line, "; kernel %s -> %s", names_text(&before->kernels).text, names_text(&after->kernels).text);
}

static struct line describe(const struct phase_diff *phase, const struct diff_row *row, enum grouping by)
{
    struct line line = {""};
    const struct half *lead = row_lead(row);
    bool regrouped = row->change == CHANGE_FUSED || row->change == CHANGE_UNFUSED;
    for (size_t i = 0; i < min_u64(lead->parts.count, NAMED_PARTS); i++) {
        line_add(&line, "%s", i ? " + " : "");
        add_label(&line, &lead->parts.items[i].label, by);
    }
    if (row->kind == SITE_SLOW_RUNS) {
        line_add(&line, ": the excess of %" PRIu64 " before and %" PRIu64 " after", phase->series[BEFORE]->slow_runs,
                 phase->series[AFTER]->slow_runs);
    } else if (row_is_one_sided(phase, row)) {
        line_add(&line, "; not measured %s", phase->series[BEFORE]->has_idle ? "after" : "before");
    } else if (regrouped) {
        line_add(&line, row->change == CHANGE_FUSED ? "; was " : "; now ");
        add_members(&line, &row->halves[row->change == CHANGE_FUSED ? BEFORE : AFTER]);
    } else if (row->kind == SITE_STEP) {
        if (row_is_apportioned(row))
            line_add(&line, "^");
        if (row->change == CHANGE_KEPT)
            add_differences(&line, row, by);
        else
            line_add(&line, row->change == CHANGE_ADDED ? "; added" : "; removed");
    }
    return line;
}

static void add_time(struct table *table, double ns, const char *sign)
{
    if (isnan(ns))
        table_add_cell(table, "-");
    else
        table_add_cell(table, "%s%.*f", sign, fabs(ns) < 5 ? 0 : (int)min_u64(decimals_for(fabs(ns) / 1e3), 2),
                       fabs(ns) / 1e3);
}

static void add_figures(struct table *table, const double *ns, double margin, const char *mark)
{
    double change = ns[AFTER] - ns[BEFORE];
    add_time(table, ns[BEFORE], ns[BEFORE] <= -5 ? "-" : "");
    add_time(table, ns[AFTER], ns[AFTER] <= -5 ? "-" : "");
    add_time(table, change, fabs(change) < 5 ? "" : change < 0 ? "-" : "+");
    add_time(table, margin, "");
    if (ns[BEFORE] >= 0.5) /* less is what rounding left of a difference */
        table_add_cell(table, "%+.1f", change / ns[BEFORE] * 100);
    else
        table_add_cell(table, "-");
    table_add_cell(table, "%s", mark);
}

/* Returns what the legend must explain for it. */
static unsigned add_row(struct table *table, const struct phase_diff *phase, const struct diff_row *row,
                        enum grouping by)
{
    const struct half *halves = row->halves;
    struct short_text before = number_text(halves[BEFORE].count);
    struct short_text after = number_text(halves[AFTER].count);
    table_add_cell(table, "%s", describe(phase, row, by).text);
    if (row->kind != SITE_STEP || strcmp(before.text, after.text) == 0)
        table_add_cell(table, "%s", row->kind == SITE_STEP ? after.text : "");
    else
        table_add_cell(table, "%s -> %s", before.text, after.text);
    add_figures(table, (const double[]){halves[BEFORE].ns, halves[AFTER].ns}, row->margin_ns, marks[row->verdict]);
    if (row->kind == SITE_SLOW_RUNS || row_is_one_sided(phase, row))
        return row->kind == SITE_SLOW_RUNS ? USED_SLOW_RUNS : 0;
    return 1U << row->verdict | (row_is_apportioned(row) ? USED_APPORTIONED : 0);
}

static unsigned print_rows(struct page *page, const struct phase_diff *phase, enum grouping by)
{
    static const char *const numbers[] = {"count", "before us", "after us", "change us", "+- us", "%"};
    struct table table = {0};
    table_add_column(&table, by == BY_SHAPE ? "op, type and shape" : grouping_names[by], false);
    for (size_t i = 0; i < LENGTH_OF(numbers); i++)
        table_add_column(&table, numbers[i], true);
    table_add_column(&table, "verdict", false);
    unsigned used = 0;
    double rest[SIDES] = {phase->ns[BEFORE], phase->ns[AFTER]};
    /* Slow runs are shown in any case, or they would pass for a change in the other rows. */
    const struct diff_row *slow = id_map_find(&phase->rows, SITE_SLOW_RUNS);
    size_t others = phase->rows.all.count;
    for (size_t i = 0; i < phase->shown.count || slow; i++, others--) {
        const struct diff_row *row = i < phase->shown.count ? phase->shown.items[i] : slow;
        slow = row == slow ? NULL : slow;
        used |= add_row(&table, phase, row, by);
        for (int side = 0; side < SIDES; side++)
            rest[side] -= row->halves[side].ns;
    }
    if (others) {
        table_add_cell(&table, "%s", count_text(others, "other row").text);
        table_add_cell(&table, "%s", "");
        add_figures(&table, rest, NAN, "");
    }
    table_add_cell(&table, "whole run");
    table_add_cell(&table, "%s", "");
    add_figures(&table, phase->ns, NAN, "");
    page_table(page, &table);
    return used;
}

static void print_verdict(struct page *page, const struct phase_diff *phase)
{
    double whole = phase_steady_ns(phase);
    double change = phase->ns[AFTER] - phase->ns[BEFORE];
    double percent = fabs(phase_significant_share(phase)) * 100;
    struct line line = {""};
    line_add(&line, "per run %s -> %s", time_text(phase->ns[BEFORE]).text, time_text(phase->ns[AFTER]).text);
    if (whole > 0)
        line_add(&line, ", %+.1f%%", change / phase->ns[BEFORE] * 100);
    if (whole > 0 && phase_is_judged(phase)) {
        if (fabs(change / phase->ns[BEFORE] - phase->steady_change_ns / whole) >= 0.0005)
            line_add(&line, "; in steady, like runs %+.1f%%", phase->steady_change_ns / whole * 100);
        if (!isnan(phase->margin_ns))
            line_add(&line, " +- %.1f%%", phase->margin_ns / whole * 100);
    }
    if (verdict_is_change(phase->verdict))
        line_add(&line, ": %.*f%% %s", percent < 0.1 ? 3 : 1, percent, marks[phase->verdict]);
    else if (phase->verdict == VERDICT_UNKNOWN)
        line_add(&line, ": not judged, since that takes %d steady runs on each side", FEWEST_RUNS);
    else
        line_add(&line, phase->verdict == VERDICT_UNLIKE ? ": not like for like" : ": within noise");
    page_line(page, "%s", line.text);
}

/* The host's time is in no row, but the user waits for it too. */
static void print_host(struct page *page, const struct diff *diff, enum phase which)
{
    uint64_t gaps[SIDES];
    for (int side = 0; side < SIDES; side++)
        gaps[side] = histogram_percentile(&diff->sides[side].summary.profile->phases[which].gaps, 50);
    if (gaps[BEFORE] != FIGURE_UNKNOWN && gaps[AFTER] != FIGURE_UNKNOWN)
        page_line(page, "host time between runs, which is not judged: p50 %s -> %s", duration_text(gaps[BEFORE]).text,
                  duration_text(gaps[AFTER]).text);
}

static unsigned print_phase(struct page *page, const struct diff *diff, const struct phase_diff *phase)
{
    page_heading(page, "%s%s: %s before, %" PRIu64 " after", phase_names[phase->phase],
                 phase->inferred ? " (inferred)" : "", count_text(phase->series[BEFORE]->runs, "run").text,
                 phase->series[AFTER]->runs);
    print_verdict(page, phase);
    if (fabs(phase->drift) >= NOTABLE_DRIFT && verdict_is_change(phase->verdict) && !phase->lengths_vary &&
        phase->drift / phase_significant_share(phase) >= DRIFT_EXPLAINS)
        page_line(page,
                  "the median row changed by %+.1f%%: what moves them all is often the device, its clock or other work",
                  phase->drift * 100);
    print_host(page, diff, phase->phase);
    return print_rows(page, phase, diff->by);
}

bool diff_page(const struct diff *diff, struct page *page)
{
    static const struct {
        unsigned used;
        const char *meaning;
    } legend[] = {
        {1 << VERDICT_NOISE,
         "~ noise: inside its 99% interval (+-), or no more than two recordings of one build differ by"},
        {1 << VERDICT_UNLIKE, "unlike: no more than the difference in tokens or KV length could explain"},
        {1 << VERDICT_UNKNOWN, "? too few runs to tell a change from noise"},
        {USED_APPORTIONED, "^ a share of a row's time, apportioned by count"},
        {USED_SLOW_RUNS,
         "slow runs: a cold clock, other work or a rare stall held them up; `infer-analyze runs` lists them"},
    };
    page_heading(page, "%s -> %s", diff->sides[BEFORE].input, diff->sides[AFTER].input);
    for (const struct setting *it = diff->settings.items; it && it < diff->settings.items + diff->settings.count; it++)
        page_line(page, "%s: %s -> %s", it->name, names_text(&it->values[BEFORE]).text,
                  names_text(&it->values[AFTER]).text);
    if (!diff->settings.count)
        page_line(page, "no difference is recorded in device, driver, model, build or settings");
    unsigned used = 0;
    for (size_t i = 0; i < diff->phase_count; i++)
        used |= print_phase(page, diff, &diff->phases[i]);
    for (size_t i = 0; i < LENGTH_OF(legend); i++)
        if (used & legend[i].used)
            page_line(page, "%s", legend[i].meaning);
    warnings_print(&diff->status, page);
    return !page->failed;
}
