#include "analyzer/analysis/report/overview.h"

/* A smaller row would only stretch the roofline's axes. */
#define ROOFLINE_LEAST_SHARE 0.005

/* FLOPs or bytes, with the time of the rows in which they are known. */
struct work {
    double amount;
    double bounded; /* the part of it that is an upper bound */
    double ns;
};

static double per_run(const struct overview *overview, uint64_t total_ns)
{
    return known_or_nan(total_ns) / (double)runs_with_times(overview->phase);
}

static void add_work(struct work *work, uint64_t amount, uint64_t ns, bool bound)
{
    if (amount == FIGURE_UNKNOWN)
        return;
    work->amount += (double)amount;
    work->bounded += bound ? (double)amount : 0;
    work->ns += (double)ns;
}

static struct rate rate_of(struct work work, double all_ns, double peak)
{
    double per_second = work.amount > 0 ? work.amount / work.ns * 1e9 : NAN;
    return (struct rate){per_second, work.ns / all_ns, per_second / peak, work.bounded > 0.01 * work.amount};
}

static void compute_headline(struct overview *overview, size_t row_count, const struct peaks *peaks)
{
    const struct phase_profile *phase = overview->phase;
    const struct series *series = overview->series;
    struct phase_figures totals = phase_figures(phase);
    double wall_ns = overview->clocked ? series->sum_ns / (double)series->times.count : NAN;
    overview->speed = phase_speed(phase);
    overview->p50_ns = known_or_nan(histogram_percentile(&series->times, 50));
    overview->p99_ns = known_or_nan(histogram_percentile(&series->times, 99));
    overview->compute_ns = per_run(overview, totals.steps_ns);
    overview->compute_share = wall_ns > 0 ? overview->compute_ns / wall_ns : NAN;
    struct work bytes = {0};
    struct work flops = {0};
    double all_ns = 0;
    for (size_t i = 0; i < row_count; i++) {
        const struct row *row = phase->rows[BY_SHAPE].items[i];
        add_work(&bytes, row->charged.bytes, row->charged.ns, row->marks & MARK_BYTES_BOUND);
        add_work(&flops, row->charged.flops, row->charged.ns, row->marks & MARK_FLOPS_BOUND);
        all_ns += (double)row->charged.ns;
        overview->steps += row->dispatches ? (double)row->count : 0;
    }
    overview->steps /= (double)phase->runs;
    overview->bytes = rate_of(bytes, all_ns, peaks->bytes_per_second);
    overview->flops = rate_of(flops, all_ns, peaks->flops_per_second);
}

static void rank_rows(struct overview *overview, size_t row_count, const struct peaks *peaks)
{
    const struct phase_profile *phase = overview->phase;
    uint64_t whole_ns = phase_figures(phase).whole_ns;
    double rest_ns = (double)whole_ns;
    for (size_t i = 0; i < row_count; i++) {
        const struct row *row = phase->rows[BY_SHAPE].items[i];
        struct row_figures figures = row_figures(phase, row, whole_ns);
        if (!(figures.share > 0))
            break;
        struct ranked_row ranked = {row,
                                    i + 1,
                                    family_of(&row->label),
                                    figures,
                                    per_run(overview, figures.total_ns),
                                    figures.flops_per_second / figures.bytes_per_second,
                                    limit_of(peaks, phase, row)};
        overview->family_shares[ranked.family] += figures.share;
        rest_ns -= (double)figures.total_ns;
        if (i < RANKED_ROWS) {
            overview->ranked[overview->ranked_count++] = ranked;
        } else {
            overview->other_rows.count++;
            overview->other_rows.ns += ranked.run_ns;
            overview->other_rows.share += figures.share;
        }
        if (figures.flops_per_second > 0 && figures.bytes_per_second > 0 && overview->roofline_count < ROOFLINE_ROWS &&
            (figures.share >= ROOFLINE_LEAST_SHARE || i < RANKED_ROWS))
            overview->roofline[overview->roofline_count++] = ranked;
    }
    overview->family_shares[FAMILY_COUNT] = rest_ns >= 1 ? rest_ns / (double)whole_ns : 0;
}

static void sum_layers(struct overview *overview)
{
    struct row *const *rows = overview->phase->rows[BY_NODE].items;
    size_t count = overview->phase->rows[BY_NODE].count;
    int32_t last = 0;
    for (size_t i = 0; i < count; i++)
        last = rows[i]->label.layer > last ? rows[i]->label.layer : last;
    overview->column_layers = (unsigned)last / LAYER_COLUMNS + 1;
    overview->column_count = (unsigned)last / overview->column_layers + 1;
    for (size_t i = 0; i < count; i++) {
        double ns = fmax(per_run(overview, row_figures(overview->phase, rows[i], FIGURE_UNKNOWN).total_ns), 0);
        if (rows[i]->label.layer < 0) {
            overview->no_layer_ns += ns;
            continue;
        }
        struct layer_column *column = &overview->columns[(unsigned)rows[i]->label.layer / overview->column_layers];
        column->family_ns[family_of(&rows[i]->label)] += ns;
        column->ns += ns;
        overview->tallest_column_ns = fmax(overview->tallest_column_ns, column->ns);
    }
}

void overview_compute(struct overview *overview, struct profile *profile, const struct peaks *peaks)
{
    size_t row_count = profile_sort(profile, overview->which, BY_SHAPE);
    compute_headline(overview, row_count, peaks);
    rank_rows(overview, row_count, peaks);
    sum_layers(overview);
}
