/* INFER_PERF_LOGGER and <infer/stats.h>, with no session. */
#include "tests/support/backends.h"
#include "tests/support/trace_model.h"
#include "tests/support/trace_rig.h"

#include <infer/stats.h>

#include <pthread.h>
#include <string.h>
#include <unistd.h>

static int occurrences(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

static const struct {
    const char *environment;
    int summaries;
    const char *says;
} settings[] = {
    {"", 0, ""},
    {"INFER_PERF_LOGGER=0", 0, ""},
    {"INFER_PERF_LOGGER=1", 7, "decode: 1 run,"},
    {"INFER_PERF_LOGGER=1 INFER_PERF_LOGGER_FREQUENCY=3", 3, "decode: 3 runs,"},
    {"INFER_PERF_LOGGER=1 INFER_PERF_LOGGER_FREQUENCY=7", 1, "decode: 7 runs,"},
    {"INFER_PERF_LOGGER=1 INFER_PERF_LOGGER_FREQUENCY=99999999999999999999999", 1, "decode: 7 runs,"},
    {"INFER_PERF_LOGGER=1 INFER_PERF_LOGGER_FREQUENCY=0", 7, "warning: INFER_PERF_LOGGER_FREQUENCY is '0'"},
    {"INFER_PERF_LOGGER=1 INFER_PERF_LOGGER_FREQUENCY=-2", 7, "warning: INFER_PERF_LOGGER_FREQUENCY is '-2'"},
    {"INFER_PERF_LOGGER=loud", 0, "warning: INFER_PERF_LOGGER is 'loud'"},
};

START_TEST(the_environment_sets_how_often_it_prints)
{
    const struct shell_result *result = shell("%s workload cpu 1 decode=7", settings[_i].environment);
    ck_assert_int_eq(result->status, 0);
    ck_assert_str_eq(result->out, "");
    ck_assert_int_eq(occurrences(result->err, "infer context "), settings[_i].summaries);
    ck_assert_int_eq(occurrences(result->err, "\nRMS_NORM_MUL f32 64x1 (RMS_NORM+MUL) "), settings[_i].summaries);
    ASSERT_HAS(result->err, settings[_i].says);
}
END_TEST

START_TEST(it_prints_the_analyzers_tables)
{
    shell_ok("INFER_PERF_LOGGER=1 INFER_PERF_LOGGER_FREQUENCY=1000 infer-analyze record --all workload cpu 2 prefill=4 "
             "decode=9"
             " >analyzer 2>logger");
    shell_ok("for f in analyzer logger; do sed -n '/^prefill/,/^fusions/p' $f | tr -s ' \\n' ' ' >$f.tables; done;"
             "grep -q GFLOP/s logger.tables && cmp analyzer.tables logger.tables >&2");
}
END_TEST

static infer_context *create_context(infer_device *device, bool statistics, int32_t perf_logger)
{
    infer_context_options options = INFER_CONTEXT_OPTIONS_INIT;
    options.statistics = statistics;
    options.perf_logger = perf_logger;
    options.fusion = "rms_norm_mul";
    options.plan_capacity = 2;
    infer_context *context;
    ASSERT_OK(infer_context_create(device, &options, &context));
    return context;
}

static uint64_t runs_of(infer_context *context, infer_phase phase)
{
    infer_stats_phase figures = INFER_STATS_PHASE_INIT;
    ASSERT_OK(infer_stats_get_phase(context, phase, &figures));
    return figures.runs;
}

static uint64_t fused_in(infer_context *context)
{
    size_t count;
    ASSERT_OK(infer_stats_count_fusions(context, &count));
    for (size_t i = 0; i < count; i++) {
        infer_stats_fusion fusion = INFER_STATS_FUSION_INIT;
        ASSERT_OK(infer_stats_get_fusion(context, i, &fusion));
        if (!fusion.reason && strcmp(fusion.pattern, "RMS_NORM_MUL") == 0)
            return fusion.count;
    }
    return 0;
}

struct worker {
    infer_context *context;
    struct toy toy;
    int runs;
    infer_status status;
};

static void *work(void *argument)
{
    struct worker *worker = argument;
    for (int i = 0; i < worker->runs && worker->status == INFER_OK; i++) {
        worker->status = toy_run(&worker->toy, worker->context, INFER_PHASE_DECODE, 1, NULL);
        if (i == 1)
            usleep(150 * 1000); /* the flusher's turn */
    }
    return NULL;
}

static FILE *captured;
static int real_stderr;

static void capture_stderr(void)
{
    captured = tmpfile();
    real_stderr = dup(STDERR_FILENO);
    ck_assert(captured && dup2(fileno(captured), STDERR_FILENO) >= 0);
}

static int summaries_captured(void)
{
    dup2(real_stderr, STDERR_FILENO);
    close(real_stderr);
    rewind(captured);
    int count = 0;
    for (char line[1024]; fgets(line, sizeof line, captured);)
        count += occurrences(line, "infer context ");
    fclose(captured);
    return count;
}

START_TEST(two_contexts_on_one_device_never_mix)
{
    struct worker workers[2] = {{.runs = 6}, {.runs = 9}};
    pthread_t threads[2];
    capture_stderr();
    for (int i = 0; i < 2; i++) {
        workers[i].context = create_context(test_device(), true, 2 + i);
        ASSERT_OK(toy_create(test_device(), test_device(), 1 + i, &workers[i].toy));
        ck_assert_int_eq(pthread_create(&threads[i], NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < 2; i++) {
        pthread_join(threads[i], NULL);
        ASSERT_OK(workers[i].status);
        ck_assert_int_eq(runs_of(workers[i].context, INFER_PHASE_DECODE), workers[i].runs);
        ck_assert_int_eq(fused_in(workers[i].context), 2L * (1 + i) * workers[i].runs);
        infer_graph_free(workers[i].toy.graph);
        infer_context_free(workers[i].context);
    }
    ck_assert_int_eq(summaries_captured(), 3 + 3);
}
END_TEST

/* With room for two plans, each run evicts one that may still be owed its figures. */
START_TEST(tiny_and_huge_graphs_take_turns)
{
    static const int sizes[] = {1, 20000, 3, 1, 20000};
    infer_device *device = open_device(INFER_BACKEND_CPU);
    capture_stderr();
    infer_context *context = create_context(device, true, 1);
    uint64_t nodes = 0;
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        infer_graph *graph;
        ASSERT_OK(infer_graph_create(&graph));
        infer_tensor *input = infer_input(graph, INFER_TYPE_F32, INFER_SHAPE(1));
        infer_tensor *x = input;
        for (int node = 0; node < sizes[i]; node++, nodes++)
            x = infer_scale(x, 1);
        infer_tensor_set_output(x);
        infer_run_options options = INFER_RUN_OPTIONS_INIT;
        options.inputs = &(infer_binding){input, &(float){1}, sizeof(float)};
        options.input_count = 1;
        ASSERT_OK(infer_context_run(context, graph, &options));
        infer_graph_free(graph);
    }
    infer_stats_row row = INFER_STATS_ROW_INIT;
    ASSERT_OK(infer_stats_get_row(context, INFER_PHASE_UNKNOWN, INFER_STATS_BY_OP, 0, &row));
    ck_assert_uint_eq(row.count, nodes);
    infer_context_free(context);
    ck_assert_int_eq(summaries_captured(), 5);
    close_device(device);
}
END_TEST

START_TEST(statistics_reset_and_refuse_bad_calls)
{
    infer_device *device = open_device(INFER_BACKEND_CPU);
    infer_context *plain = create_context(device, false, -1);
    infer_context *context = create_context(device, true, -1);
    struct toy toy;
    size_t count;
    infer_stats_row row = INFER_STATS_ROW_INIT;
    ASSERT_OK(toy_create(device, device, 1, &toy));
    ASSERT_OK(toy_run(&toy, context, INFER_PHASE_WARMUP, 2, NULL));
    ASSERT_OK(infer_stats_reset(context));
    ASSERT_OK(toy_run(&toy, context, INFER_PHASE_DECODE, 1, NULL));
    ck_assert(runs_of(context, INFER_PHASE_WARMUP) == 0 && runs_of(context, INFER_PHASE_DECODE) == 1);
    ck_assert_uint_eq(fused_in(context), 2);
    ASSERT_OK(infer_stats_count_rows(context, INFER_PHASE_WARMUP, INFER_STATS_BY_OP, &count));
    ck_assert_uint_eq(count, 0);
    ck_assert_int_eq(infer_stats_get_row(context, INFER_PHASE_WARMUP, INFER_STATS_BY_OP, 0, &row),
                     INFER_ERROR_ARGUMENT);
    ck_assert_int_eq(infer_stats_count_rows(context, 9, INFER_STATS_BY_OP, &count), INFER_ERROR_ARGUMENT);
    ck_assert_int_eq(infer_stats_count_rows(context, INFER_PHASE_DECODE, 9, &count), INFER_ERROR_ARGUMENT);
    ck_assert_int_eq(infer_stats_reset(NULL), INFER_ERROR_ARGUMENT);
    ck_assert_int_eq(infer_stats_reset(plain), INFER_ERROR_ARGUMENT);
    ASSERT_HAS(infer_last_error(), "set `statistics`");
    infer_graph_free(toy.graph);
    infer_context_free(context);
    infer_context_free(plain);
    close_device(device);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("logger");
    TCase *logger = add_folder_case(suite, "logger");
    tcase_add_loop_test(logger, the_environment_sets_how_often_it_prints, 0, sizeof settings / sizeof *settings);
    tcase_add_test(logger, it_prints_the_analyzers_tables);
    TCase *statistics = add_case(suite, "statistics");
    tcase_add_test(statistics, tiny_and_huge_graphs_take_turns);
    tcase_add_test(statistics, statistics_reset_and_refuse_bad_calls);
    add_on_each_backend(suite, "threads", two_contexts_on_one_device_never_mix, 1);
    return suite;
}
