/* A phase's few most important figures. */
#include "analyzer/output/html/cards.h"

#include <math.h>

/* FLOPs or bytes, over the rows in which they are known. */
struct work {
    double amount;
    double bounded; /* the part of it that is an upper bound */
    double ns;
};

struct short_text speed_text(const struct view *view)
{
    const struct phase_profile *phase = view->phase;
    const struct series *series = &view->runs->by_clock;
    struct short_text result = {"–"};
    double ns = series->times.count ? series->sum_ns / (double)series->times.count
                                    : per_run(view, known_or_nan(view->totals.span_ns));
    double each = phase->tokens ? (double)phase->tokens / (double)phase->runs : 1;
    if (ns > 0)
        snprintf(result.text, sizeof result.text, "%.20s %s", number_text(each / ns * 1e9).text,
                 phase->tokens ? "tokens/s" : "graphs/s");
    return result;
}

static void put_times(const struct view *view)
{
    const struct histogram *times = &series_of(view->runs)->times;
    const char *basis = !times->count                       ? "the input has no run times"
                        : !view->runs->by_clock.times.count ? "by device time alone"
                        : counts_gaps(view)                 ? "per context, host time included"
                                                            : "from submit to fence";
    put_tile(view->out, "Speed", speed_text(view).text, basis);
    char name[64];
    char note[PAGE_LINE_MAX];
    snprintf(name, sizeof name, "%s, p50", series_title(view));
    snprintf(note, sizeof note, "p99 %s, slowest %s", time_text(known_or_nan(histogram_percentile(times, 99))).text,
             time_text((double)times->max).text);
    if (!times->count || view->phase->averaged)
        put_tile(view->out, name, "–", times->count ? "the log sums several runs" : basis);
    else
        put_tile(view->out, name, time_text((double)histogram_percentile(times, 50)).text, note);
}

static void put_compute(const struct view *view)
{
    const struct series *series = &view->runs->by_clock;
    double ns = per_run(view, known_or_nan(view->totals.steps_ns));
    double count = 0;
    for (size_t i = 0; i < view->row_count; i++)
        count += view->rows[i]->dispatches ? (double)view->rows[i]->count : 0;
    char note[PAGE_LINE_MAX];
    int length = snprintf(note, sizeof note, "%.0f steps", count / (double)view->phase->runs);
    if (series->sum_ns > 0 && !isnan(ns))
        snprintf(note + length, sizeof note - (size_t)length, ", %s of the time",
                 percent_text(ns * (double)series->times.count / series->sum_ns).text);
    put_tile(view->out, view->phase->tokens ? "Compute per run, mean" : "Compute per graph, mean", time_text(ns).text,
             note);
}

static void add_work(struct work *work, uint64_t amount, uint64_t ns, bool bound)
{
    if (amount != FIGURE_UNKNOWN) {
        work->amount += (double)amount;
        work->bounded += bound ? (double)amount : 0;
        work->ns += (double)ns;
    }
}

static void put_rate(const struct view *view, const char *name, const char *unit, struct work work, double all_ns,
                     double peak)
{
    double rate = work.amount > 0 ? work.amount / work.ns * 1e9 : NAN;
    char note[PAGE_LINE_MAX] = "over the compute time";
    if (isnan(rate))
        snprintf(note, sizeof note, "the input does not tell");
    else if (work.ns < 0.99 * all_ns)
        snprintf(note, sizeof note, "known for %s of the time", percent_text(work.ns / all_ns).text);
    else if (peak > 0)
        snprintf(note, sizeof note, "%.0f%% of the peak, %s", 100 * rate / peak, rate_text(peak, unit).text);
    char title[64];
    snprintf(title, sizeof title, "%s%s", name, work.bounded > 0.01 * work.amount ? ", at most" : "");
    put_tile(view->out, title, rate_text(rate, unit).text, note);
}

void draw_headline(const struct view *view)
{
    const struct peaks *peaks = &view->findings->peaks;
    struct work bytes = {0};
    struct work flops = {0};
    double all_ns = 0;
    for (size_t i = 0; i < view->row_count; i++) {
        const struct row *row = view->rows[i];
        add_work(&bytes, row->charged.bytes, row->charged.ns, row->marks & MARK_BYTES_BOUND);
        add_work(&flops, row->charged.flops, row->charged.ns, row->marks & MARK_FLOPS_BOUND);
        all_ns += (double)row->charged.ns;
    }
    put(view->out, "<dl class=\"tiles\">\n");
    put_times(view);
    put_compute(view);
    put_rate(view, "Memory traffic", "B/s", bytes, all_ns, peaks->bytes_per_second);
    put_rate(view, "Arithmetic", "FLOP/s", flops, all_ns, peaks->flops_per_second);
    put(view->out, "</dl>\n");
}
