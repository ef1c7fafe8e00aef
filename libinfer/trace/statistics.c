#include "trace/statistics.h"

#include "tracepoints/table/summary.h"

#include <inttypes.h>
#include <stdlib.h>

static bool logger_from_environment(void)
{
    const char *value = getenv("INFER_PERF_LOGGER");
    if (!value || !*value || strcmp(value, "0") == 0)
        return false;
    if (strcmp(value, "1") == 0)
        return true;
    log_message(INFER_LOG_WARNING, "INFER_PERF_LOGGER is '%s', not 0 or 1; using 0", value);
    return false;
}

/* A number too large to hold is as good as the largest. */
static uint64_t frequency_from_environment(void)
{
    const char *value = getenv("INFER_PERF_LOGGER_FREQUENCY");
    if (!value || !*value)
        return 1;
    uint64_t runs = value[strspn(value, "0123456789")] ? 0 : strtoull(value, NULL, 10);
    if (runs)
        return runs;
    log_message(INFER_LOG_WARNING, "INFER_PERF_LOGGER_FREQUENCY is '%s', not a number of runs from 1 up; using 1",
                value);
    return 1;
}

infer_status statistics_init(struct statistics *statistics, const struct tracer_options *options,
                             const struct context_event *context)
{
    if (options->perf_logger < -1)
        return FAIL(INFER_ERROR_ARGUMENT, "perf_logger is %d, not a number of runs, 0 or -1", options->perf_logger);
    statistics->context = context;
    if (options->perf_logger > 0)
        statistics->frequency = (uint64_t)options->perf_logger;
    else if (options->perf_logger == 0 && logger_from_environment())
        statistics->frequency = frequency_from_environment();
    if (statistics->frequency)
        statistics->logged = profile_create(1U << BY_SHAPE);
    if (options->statistics)
        statistics->kept = profile_create((1U << GROUPING_COUNT) - 1);
    if ((statistics->frequency && !statistics->logged) || (options->statistics && !statistics->kept))
        return FAIL_NO_MEMORY();
    return INFER_OK;
}

/* In one write, so that two contexts' summaries never interleave, and unwrapped, so that a row is a line. */
static void print_summary(struct statistics *statistics)
{
    char *text = NULL;
    size_t size = 0;
    struct page page = {.style = &terminal_style, .out = open_memstream(&text, &size), .width = SIZE_MAX};
    if (page.out) {
        const struct context_event *context = statistics->context;
        page_heading(&page, "infer context %016" PRIx64 ": %s%s%s, timing %s", context->context, context->model,
                     *context->model ? " on " : "", context->device, context->clock);
        summary_print_phases(&page, statistics->logged, BY_SHAPE);
        summary_print_fusions(&page, statistics->logged);
        fputc('\n', page.out);
        if (fclose(page.out) == 0)
            fwrite(text, 1, size, stderr);
        free(text);
    }
    profile_reset(statistics->logged);
    statistics->logged_runs = 0;
}

void statistics_clear(struct statistics *statistics)
{
    if (statistics->logged_runs)
        print_summary(statistics);
    profile_free(statistics->logged);
    profile_free(statistics->kept);
}

void statistics_add(struct statistics *statistics, const struct run_figures *run)
{
    if (statistics->kept) {
        statistics->incomplete |= !run || !profile_add_run(statistics->kept, run);
        memset(statistics->sorted, 0, sizeof statistics->sorted);
    }
    if (!statistics->logged)
        return;
    if (!run || !profile_add_run(statistics->logged, run))
        log_message(INFER_LOG_WARNING, "out of host memory: the next summary lacks a run");
    if (++statistics->logged_runs >= statistics->frequency)
        print_summary(statistics);
}

size_t statistics_sort(struct statistics *statistics, enum phase phase, enum grouping by)
{
    if (!statistics->sorted[phase][by].valid)
        statistics->sorted[phase][by].count = profile_sort(statistics->kept, phase, by);
    statistics->sorted[phase][by].valid = true;
    return statistics->sorted[phase][by].count;
}

void statistics_reset(struct statistics *statistics)
{
    profile_reset(statistics->kept);
    memset(statistics->sorted, 0, sizeof statistics->sorted);
    statistics->incomplete = false;
}
