#include "analyzer/output/roofline.h"

#include "analyzer/analysis/roofline/limit.h"
#include "analyzer/output/json.h"
#include "analyzer/output/values.h"
#include "tracepoints/table/summary.h"

static const double NOTABLE_SHARE = 0.05;

static void add_columns(struct table *table, const char *name)
{
    static const char *const numbers[] = {"mean us", "limit us", "of limit %", "to win us/run"};
    table_add_column(table, name, false);
    table_add_column(table, "bound by", false);
    for (size_t i = 0; i < LENGTH_OF(numbers); i++)
        table_add_column(table, numbers[i], true);
}

static void add_microseconds(struct table *table, double ns)
{
    if (isnan(ns))
        table_add_cell(table, "-");
    else
        table_add_cell(table, "%.*f", decimals_for(ns / 1e3), ns / 1e3);
}

static void add_row(struct table *table, const struct phase_profile *phase, const struct row *row, enum grouping by,
                    const struct limit *limit)
{
    char name[PAGE_LINE_MAX];
    summary_name_row(name, row, by);
    struct row_figures figures = row_figures(phase, row, FIGURE_UNKNOWN);
    table_add_cell(table, "%s%s%s", name, by == BY_NODE ? " " : "", by == BY_NODE ? row->label.tensor : "");
    table_add_cell(table, "%s", limit->bound ? bound_names[limit->bound] : "-");
    add_microseconds(table, figures.mean_ns);
    add_microseconds(table, limit->floor_ns);
    if (limit->bound)
        table_add_cell(table, "%s%.0f", figures.marks ? "~" : "", 100 * limit->share);
    else
        table_add_cell(table, "-");
    add_microseconds(table, limit->gain_ns);
}

void roofline_print_phase(const struct summary_view *view, enum phase which, struct page *page)
{
    enum grouping by = view->by;
    if (!peaks_are_known(&view->peaks))
        return;
    const struct phase_profile *phase = &view->summary->profile->phases[which];
    size_t count = profile_choose(view->summary->profile, which, by, &view->rows);
    struct table table = {0};
    add_columns(&table, "against the device's limits");
    for (size_t i = 0; i < count; i++) {
        const struct row *row = phase->rows[by].items[i];
        struct limit limit = limit_of(&view->peaks, phase, row);
        if (row->dispatches)
            add_row(&table, phase, row, by, &limit);
    }
    page_table(page, &table);
}

void roofline_print_gains(const struct summary_view *view, struct page *page)
{
    enum grouping by = view->by;
    const struct peaks *peaks = &view->peaks;
    if (!peaks_are_known(peaks))
        return;
    struct gain gains[GAINS_SHOWN];
    size_t count = largest_gains(peaks, view->summary->profile, by, gains);
    page_heading(page, count ? "the largest gains" : "the largest gains: no row is known to be short of its limit");
    page_line(page, "at %.6g GB/s, %.6g GFLOP/s and %s for a launch", peaks->bytes_per_second / 1e9,
              peaks->flops_per_second / 1e9,
              peaks->launch_ns > 0 ? duration_text((uint64_t)peaks->launch_ns).text : "no cost");
    for (enum phase which = PHASE_PREFILL; which < PHASE_COUNT; which++) {
        double share = share_without_limit(peaks, &view->summary->profile->phases[which], by);
        if (share >= NOTABLE_SHARE)
            page_line(page, "%.0f%% of %s is in rows with no known bound, which may have more to win", 100 * share,
                      phase_names[which]);
    }
    if (!count)
        return;
    struct table table = {0};
    table_add_column(&table, "phase", false);
    add_columns(&table, "row");
    table_add_column(&table, "of phase %", true);
    for (const struct gain *gain = gains; gain < gains + count; gain++) {
        table_add_cell(&table, "%s", phase_names[gain->phase]);
        add_row(&table, &view->summary->profile->phases[gain->phase], gain->row, by, &gain->limit);
        table_add_cell(&table, "%.1f", 100 * gain->share);
    }
    page_table(page, &table);
}

json_t *row_with_limit(json_t *object, const struct peaks *peaks, const struct phase_profile *phase,
                       const struct row *row)
{
    if (!peaks_are_known(peaks))
        return object;
    struct limit limit = limit_of(peaks, phase, row);
    const struct member members[] = {
        {"bound", text(bound_names[limit.bound])},
        {"limit_ns", real(limit.floor_ns)},
        {"limit_share", real(limit.share)},
        {"gain_per_run_ns", real(limit.gain_ns)},
    };
    return object_with(object, members, LENGTH_OF(members));
}

static json_t *gain_to_json(const struct summary_view *view, const struct gain *gain, enum grouping by)
{
    const struct phase_profile *phase = &view->summary->profile->phases[gain->phase];
    json_t *row = row_to_json(phase, gain->row, phase_figures(phase).whole_ns, by);
    const struct member members[] = {
        {"phase", json_string(phase_names[gain->phase])},
        {"share", real(gain->share)},
        {"row", row_with_limit(row, &view->peaks, phase, gain->row)},
    };
    return object_of(members, LENGTH_OF(members));
}

json_t *summary_with_gains(json_t *object, const struct summary_view *view, enum grouping by)
{
    const struct peaks *peaks = &view->peaks;
    if (!peaks_are_known(peaks))
        return object;
    struct gain gains[GAINS_SHOWN];
    size_t count = largest_gains(peaks, view->summary->profile, by, gains);
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        append(&array, gain_to_json(view, &gains[i], by));
    const struct member limits[] = {
        {"bytes_per_second", real(peaks->bytes_per_second)},
        {"flops_per_second", real(peaks->flops_per_second)},
        {"launch_ns", real(peaks->launch_ns > 0 ? peaks->launch_ns : NAN)},
    };
    const struct member members[] = {{"peaks", object_of(limits, LENGTH_OF(limits))}, {"gains", array}};
    return object_with(object, members, LENGTH_OF(members));
}
