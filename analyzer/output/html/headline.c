/* A phase's few most important figures, as tiles. */
#include "analyzer/output/html/cards.h"

struct short_text speed_text(const struct overview *overview)
{
    struct short_text result = number_text(overview->speed.per_second);
    if (!isnan(overview->speed.per_second))
        g_strlcat(result.text, overview->speed.of_tokens ? " tokens/s" : " graphs/s", sizeof result.text);
    return result;
}

static void put_times(FILE *out, const struct overview *overview)
{
    const struct histogram *times = &overview->series->times;
    const char *basis = !times->count                   ? "the input has no run times"
                        : !overview->speed.by_wall_time ? "by device time alone"
                                                        : "per context, host time included";
    put_tile(out, "Speed", speed_text(overview).text, basis);
    g_autofree char *name = g_strdup_printf("%s, p50", series_title(overview));
    g_autofree char *note =
        g_strdup_printf("p99 %s, slowest %s", time_text(overview->p99_ns).text, time_text((double)times->max).text);
    if (!times->count || overview->phase->averaged)
        put_tile(out, name, "–", times->count ? "the log sums several runs" : basis);
    else
        put_tile(out, name, time_text(overview->p50_ns).text, note);
}

static void put_compute(FILE *out, const struct overview *overview)
{
    g_autofree char *name = g_strdup_printf("Compute per %s, mean", run_noun(overview));
    g_autofree char *note = isnan(overview->compute_share)
                                ? g_strdup_printf("%.0f steps", overview->steps)
                                : g_strdup_printf("%.0f steps, %s of the time", overview->steps,
                                                  percent_text(overview->compute_share).text);
    put_tile(out, name, time_text(overview->compute_ns).text, note);
}

static void put_rate(FILE *out, const char *name, const char *unit, struct rate rate, double peak)
{
    g_autofree char *title = g_strconcat(name, rate.at_most ? ", at most" : "", NULL);
    g_autofree char *note =
        isnan(rate.per_second)    ? g_strdup("the input does not tell")
        : rate.known_share < 0.99 ? g_strdup_printf("known for %s of the time", percent_text(rate.known_share).text)
        : peak > 0 ? g_strdup_printf("%.0f%% of the peak, %s", 100 * rate.peak_share, rate_text(peak, unit).text)
                   : g_strdup("over the compute time");
    put_tile(out, title, rate_text(rate.per_second, unit).text, note);
}

void draw_headline(FILE *out, const struct overview *overview, const struct peaks *peaks)
{
    put(out, "<dl class=\"tiles\">\n");
    put_times(out, overview);
    put_compute(out, overview);
    put_rate(out, "Memory traffic", "B/s", overview->bytes, peaks->bytes_per_second);
    put_rate(out, "Arithmetic", "FLOP/s", overview->flops, peaks->flops_per_second);
    put(out, "</dl>\n");
}
