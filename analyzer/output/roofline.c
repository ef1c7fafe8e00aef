#include "analyzer/output/roofline.h"

#include "tracepoints/table/summary.h"

static const double NOTABLE_SHARE = 0.05;

enum { OF_ONE_PHASE = 1 };

const struct column limit_columns[] = {
    {NULL, "phase", MEMBER(struct limit_record, phase), .unless = OF_ONE_PHASE},
    {NULL, "", MEMBER(struct limit_record, title)},
    {"bound", NULL, MEMBER(struct limit_record, bound)},
    {NULL, "bound by", MEMBER(struct limit_record, bound_words)},
    {NULL, "mean us", MEMBER(struct limit_record, mean_ns), .unit = 1e3},
    {"limit_ns", "limit us", MEMBER(struct limit_record, limit.floor_ns), .unit = 1e3},
    {"limit_share", "of limit %", MEMBER(struct limit_record, limit.share), .percent = true, .format = "%.0f",
     .marks = MARK_APPROXIMATE},
    {"gain_per_run_ns", "to win us/run", MEMBER(struct limit_record, limit.gain_ns), .unit = 1e3},
    {NULL, "of phase %", MEMBER(struct limit_record, share), .unless = OF_ONE_PHASE, .percent = true, .format = "%.1f"},
    {0},
};

struct limit_record limit_record(const struct summary_view *view, enum phase phase, const struct row_figures *row)
{
    struct limit limit = limit_of(&view->peaks, &view->summary->profile->phases[phase], row->row);
    return (struct limit_record){phase_names[phase], .bound = limit.bound == BOUND_NONE ? "" : bound_names[limit.bound],
                                 .bound_words = limit.bound ? bound_names[limit.bound] : "-", .mean_ns = row->mean_ns,
                                 .limit = limit};
}

static void add_row(struct table *table, const struct summary_view *view, const struct gain *gain)
{
    char name[PAGE_LINE_MAX];
    summary_name_row(name, gain->figures.row, view->by);
    g_autofree char *title = g_strjoin(" ", name, view->by == BY_NODE ? gain->figures.label.tensor : NULL, NULL);
    struct limit_record record = limit_record(view, gain->phase, &gain->figures);
    record.title = title;
    record.share = gain->share;
    table_add_record(table, &record, gain->figures.marks ? MARK_APPROXIMATE : 0);
}

void roofline_print_phase(const struct summary_view *view, const struct phase_table *rows, struct page *page)
{
    if (!peaks_are_known(&view->peaks))
        return;
    struct table table = table_of(limit_columns, OF_ONE_PHASE, "against the device's limits");
    for (size_t i = 0; i < rows->count; i++)
        if (rows->rows[i].row->dispatches)
            add_row(&table, view, &(struct gain){rows->phase, .figures = rows->rows[i]});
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
    struct table table = table_of(limit_columns, 0, "row");
    for (size_t i = 0; i < count; i++)
        add_row(&table, view, &gains[i]);
    page_table(page, &table);
}
