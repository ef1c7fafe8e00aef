#include "analyzer/output/metrics.h"

#include "analyzer/base/message.h"

#include <inttypes.h>

#define MS_NS (SECOND_NS / 1000)

enum kind { COUNTER, GAUGE, HISTOGRAM };

/* Bounds are 1, 2 and 5 times each power of ten, from a microsecond to 50 seconds. In this range there are more. */
struct fine_range {
    uint64_t from_ns;
    uint64_t to_ns;
    unsigned per_decade;
};

/* Bounds that are 6% apart put a token that takes 10% longer into another bucket. */
static const struct fine_range token_range = {MS_NS / 2, 200 * MS_NS, 40};
static const struct fine_range request_range = {MS_NS, 100 * SECOND_NS, 10};

static const struct family {
    const char *name;
    const char *help;
    uint64_t per_unit; /* how many of a value make the unit in the name: a power of ten */
    enum kind kind;
    const struct fine_range *fine;
} families[METRIC_COUNT] = {
    [METRIC_RUNS] = {"infer_runs", "Runs in the figures.", .per_unit = 1},
    [METRIC_TOKENS] = {"infer_tokens", "Tokens that those runs evaluated.", .per_unit = 1},
    [METRIC_SPAN] = {"infer_span_seconds", "Time from the start to the end of those runs.", .per_unit = SECOND_NS},
    [METRIC_IDLE] = {"infer_idle_seconds", "The part of the span in which no step ran.", .per_unit = SECOND_NS},
    [METRIC_GAP] = {"infer_between_runs_seconds", "Host time before those runs.", .per_unit = SECOND_NS},
    [METRIC_OP_EXECUTIONS] = {"infer_op_executions", "Executions of steps.", .per_unit = 1},
    [METRIC_OP_DISPATCHES] = {"infer_op_dispatches", "Kernel dispatches.", .per_unit = 1},
    [METRIC_OP_TIME] = {"infer_op_seconds", "Time charged to the steps.", .per_unit = SECOND_NS},
    [METRIC_OP_FLOPS] = {"infer_op_flops", "Floating-point operations, computed from the shapes.", .per_unit = 1},
    [METRIC_OP_BYTES] = {"infer_op_bytes", "Bytes that crossed the boundary of the steps.", .per_unit = 1},
    [METRIC_RUN_DURATION] = {"infer_run_duration_seconds", "The span of one run.", SECOND_NS, HISTOGRAM, &token_range},
    [METRIC_OP_DURATION] = {"infer_op_duration_seconds", "The time of one execution, over those that were measured.",
                            SECOND_NS, .kind = HISTOGRAM},
    [METRIC_LOST] = {"infer_trace_lost", "What happened and is in no figure.", .per_unit = 1},
    [METRIC_ERRORS] = {"infer_errors", "Errors in the traced programs.", .per_unit = 1},
    [METRIC_COMPLETE] = {"infer_trace_complete", "1 if nothing was lost or damaged.", 1, .kind = GAUGE},
    [METRIC_REQUESTS] = {"infer_requests", "Requests that have ended.", .per_unit = 1},
    [METRIC_PROMPT_TOKENS] = {"infer_prompt_tokens", "Tokens in the prompts of requests.", .per_unit = 1},
    [METRIC_CACHED_TOKENS] = {"infer_cached_tokens", "Those of them that were in the cache.", .per_unit = 1},
    [METRIC_GENERATED_TOKENS] = {"infer_generated_tokens", "Tokens in the answers of requests.", .per_unit = 1},
    [METRIC_QUEUE] = {"infer_request_queue_seconds", "From the arrival of a request to its admission.", SECOND_NS,
                      HISTOGRAM, &request_range},
    [METRIC_FIRST_TOKEN] = {"infer_time_to_first_token_seconds", "From the start of a request to its first token.",
                            SECOND_NS, HISTOGRAM, &request_range},
    [METRIC_TOKEN_GAP] = {"infer_inter_token_latency_seconds", "Between two tokens of an answer.", SECOND_NS, HISTOGRAM,
                          &token_range},
    [METRIC_REQUEST_DURATION] = {"infer_request_duration_seconds", "From the start of a request to its end.", SECOND_NS,
                                 HISTOGRAM, &request_range},
    [METRIC_STALLS] = {"infer_stalls", "Traced host work, such as pipeline builds.", .per_unit = 1},
    [METRIC_STALL_TIME] = {"infer_stall_seconds", "The time that those took.", .per_unit = SECOND_NS},
    [METRIC_RUN_AGE] = {"infer_unfinished_run_seconds", "The age of the oldest run that has not ended.", SECOND_NS,
                        .kind = GAUGE},
    [METRIC_GPU_ENERGY] = {"infer_gpu_energy_joules", "What the card used during the runs.", .per_unit = 1000000},
    [METRIC_GPU_CORE_CLOCK] = {"infer_gpu_core_clock_hertz", "The clock of a card's cores.", 1, .kind = GAUGE},
    [METRIC_GPU_MEMORY_CLOCK] = {"infer_gpu_memory_clock_hertz", "The clock of its memory.", 1, .kind = GAUGE},
    [METRIC_GPU_POWER] = {"infer_gpu_power_watts", "The power that it draws.", 1000, .kind = GAUGE},
    [METRIC_GPU_TEMPERATURE] = {"infer_gpu_temperature_celsius", "Its temperature.", 1, .kind = GAUGE},
    [METRIC_GPU_MEMORY] = {"infer_gpu_memory_used_bytes", "Its memory in use.", 1, .kind = GAUGE},
    [METRIC_GPU_THROTTLED] = {"infer_gpu_throttled", "1 if it holds its clocks down.", 1, .kind = GAUGE},
    [METRIC_SPANS] = {"infer_otlp_spans", "Spans that were sent to the collector, or dropped.", .per_unit = 1},
    [METRIC_CHUNKS] = {"infer_monitor_chunks", "Chunks of the trace that were read.", .per_unit = 1},
    [METRIC_CAPTURES] = {"infer_monitor_captures", "Captures that were made.", .per_unit = 1},
    [METRIC_OUTAGES] = {"infer_monitor_outages", "Times that tracing was cut off.", .per_unit = 1},
    [METRIC_FAILED_COMMITS] = {"infer_monitor_failed_commits", "Times that the history could not be written.",
                               .per_unit = 1},
};

/* A busy card's FLOPs pass 2^64 within a day. */
typedef unsigned __int128 wide_sum;

struct series_sums {
    char *labels;
    wide_sum value; /* of a histogram, its sum */
    bool unknown;
    struct histogram times;
};

struct metrics {
    size_t most_rows;
    bool live;
    GPtrArray *series[METRIC_COUNT];
    GHashTable *by_labels[METRIC_COUNT];
};

static void free_series(void *data)
{
    struct series_sums *series = data;
    histogram_clear(&series->times);
    g_free(series->labels);
    g_free(series);
}

struct metrics *metrics_create(size_t most_rows, bool live)
{
    struct metrics *metrics = g_new(struct metrics, 1);
    *metrics = (struct metrics){most_rows, .live = live};
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        metrics->series[metric] = g_ptr_array_new_with_free_func(free_series);
        metrics->by_labels[metric] = g_hash_table_new(g_str_hash, g_str_equal);
    }
    return metrics;
}

void metrics_free(struct metrics *metrics)
{
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        g_hash_table_unref(metrics->by_labels[metric]);
        g_ptr_array_unref(metrics->series[metric]);
    }
    g_free(metrics);
}

/* The text is plain, so it has no line break. */
void labels_add(GString *labels, const char *name, const char *value)
{
    if (!*value)
        return;
    g_string_append_printf(labels, "%s%s=\"", labels->len ? "," : "", name);
    for (; *value; value++) {
        if (*value == '"' || *value == '\\')
            g_string_append_c(labels, '\\');
        g_string_append_c(labels, *value);
    }
    g_string_append_c(labels, '"');
}

static struct series_sums *series_of(struct metrics *metrics, enum metric metric, const char *labels)
{
    struct series_sums *series = g_hash_table_lookup(metrics->by_labels[metric], labels);
    if (!series) {
        series = g_new0(struct series_sums, 1);
        series->labels = g_strdup(labels);
        g_ptr_array_add(metrics->series[metric], series);
        g_hash_table_insert(metrics->by_labels[metric], series->labels, series);
    }
    return series;
}

bool metrics_have_room(const struct metrics *metrics, enum metric metric, const char *labels)
{
    return metrics->series[metric]->len < metrics->most_rows ||
           g_hash_table_contains(metrics->by_labels[metric], labels);
}

void metrics_add(struct metrics *metrics, enum metric metric, const char *labels, uint64_t value)
{
    if (value != FIGURE_UNKNOWN)
        series_of(metrics, metric, labels)->value += value;
}

void metrics_set(struct metrics *metrics, enum metric metric, const char *labels, uint64_t value)
{
    struct series_sums *series = series_of(metrics, metric, labels);
    series->value = value;
    series->unknown = value == FIGURE_UNKNOWN;
}

void metrics_add_times(struct metrics *metrics, enum metric metric, const char *labels, const struct histogram *times,
                       uint64_t sum_ns)
{
    if (!times->count)
        return;
    struct series_sums *series = series_of(metrics, metric, labels);
    need_memory(histogram_merge(&series->times, times));
    series->value += sum_ns;
    series->unknown |= sum_ns == FIGURE_UNKNOWN;
}

static void print_sample(FILE *out, const char *name, const char *suffix, const char *labels, wide_sum value,
                         uint64_t per_unit)
{
    fprintf(out, *labels ? "%s%s{%s} " : "%s%s%s ", name, suffix, labels);
    if (value / per_unit > UINT64_MAX)
        fprintf(out, "%.17g", (double)value / (double)per_unit);
    else
        fprintf(out, "%" PRIu64, (uint64_t)(value / per_unit));
    if (per_unit > 1 && value / per_unit <= UINT64_MAX)
        fprintf(out, ".%0*" PRIu64, (int)lround(log10((double)per_unit)), (uint64_t)(value % per_unit));
    fputc('\n', out);
}

static void print_histogram(FILE *out, const char *name, const struct series_sums *series,
                            const struct fine_range *fine)
{
    /* Renard's preferred numbers. */
    static const uint64_t factors[] = {100, 106, 112, 118, 125, 132, 140, 150, 160, 170, 180, 190, 200, 212,
                                       224, 236, 250, 265, 280, 300, 315, 335, 355, 375, 400, 425, 450, 475,
                                       500, 530, 560, 600, 630, 670, 710, 750, 800, 850, 900, 950};
    const char *labels = series->labels;
    const char *comma = *labels ? "," : "";
    for (uint64_t decade = 1000; decade <= 10 * SECOND_NS; decade *= 10) {
        for (size_t i = 0; i < LENGTH_OF(factors); i++) {
            uint64_t bound = decade * factors[i] / 100;
            if (factors[i] == 100 || factors[i] == 200 || factors[i] == 500 ||
                (fine && bound > fine->from_ns && bound < fine->to_ns &&
                 i % (LENGTH_OF(factors) / fine->per_decade) == 0))
                fprintf(out, "%s_bucket{%s%sle=\"%g%s\"} %" PRIu64 "\n", name, labels, comma, (double)bound / SECOND_NS,
                        bound % SECOND_NS ? "" : ".0", histogram_count_up_to(&series->times, bound));
        }
    }
    fprintf(out, "%s_bucket{%s%sle=\"+Inf\"} %" PRIu64 "\n", name, labels, comma, series->times.count);
    if (series->unknown) /* OpenMetrics takes the count and the sum only together */
        return;
    print_sample(out, name, "_count", labels, series->times.count, 1);
    print_sample(out, name, "_sum", labels, series->value, SECOND_NS);
}

void metrics_print(const struct metrics *metrics, enum format_kind format, FILE *out)
{
    static const char *const types[] = {"counter", "gauge", "histogram"};
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const struct family *family = &families[metric];
        const GPtrArray *all = metrics->series[metric];
        if (metric >= METRIC_REQUESTS && metric < METRIC_LOST && !all->len)
            continue;
        const char *suffix = family->kind == COUNTER ? "_total" : "";
        /* The formats differ only in whether a counter's family has the suffix of its samples. */
        const char *ending = format == FORMAT_PROMETHEUS ? suffix : "";
        fprintf(out, "# TYPE %s%s %s\n# HELP %s%s %s\n", family->name, ending, types[family->kind], family->name,
                ending, family->help);
        for (unsigned i = 0; i < all->len; i++) {
            const struct series_sums *series = all->pdata[i];
            if (family->kind == HISTOGRAM)
                print_histogram(out, family->name, series,
                                metrics->live || metric != METRIC_RUN_DURATION ? family->fine : NULL);
            else if (!series->unknown)
                print_sample(out, family->name, suffix, series->labels, series->value, family->per_unit);
        }
    }
}
