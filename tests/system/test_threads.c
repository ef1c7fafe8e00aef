/* Contexts under strain, with tracing and the logger on: work for the sanitizers.
 *
 * Each test runs this program again under `infer-analyze record`, where it does the work and checks the
 * results. The test then checks what the trace and the logger saw of it.
 */
#include "base/util.h"
#include "tests/support/backends.h"
#include "tests/support/trace_rig.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 256, ROWS = 512, ROUNDS = 3, LARGE = 20000, THREAD_RUNS = 40 };

static const infer_backend backends[] = {INFER_BACKEND_CPU, INFER_BACKEND_VULKAN};
static infer_backend traced_backend;

struct program {
    infer_graph *graph;
    infer_tensor *input;
    infer_tensor *output;
};

static struct program program_begin(void)
{
    struct program program = {0};
    ASSERT_OK(infer_graph_create(&program.graph));
    program.input = infer_input(program.graph, INFER_TYPE_F32, INFER_SHAPE(WIDTH));
    return program;
}

/* Fills the input with `value`, and requires every element of the output to be `expected`. */
static void run_and_check(infer_context *context, const struct program *program, infer_phase phase, float value,
                          float expected)
{
    float data[ROWS];
    for (int i = 0; i < WIDTH; i++)
        data[i] = value;
    infer_run_options run = INFER_RUN_OPTIONS_INIT;
    run.inputs = &(infer_binding){program->input, data, WIDTH * sizeof(float)};
    run.input_count = 1;
    run.phase = phase;
    run.tokens = 1;
    ASSERT_OK(infer_context_run(context, program->graph, &run));
    int64_t count = infer_tensor_shape(program->output).ne[0];
    ASSERT_OK(infer_context_read(context, program->output, data, count * sizeof(float)));
    for (int64_t i = 0; i < count; i++)
        if (data[i] != expected)
            ck_abort_msg("element %d is %g, and should be %g", (int)i, data[i], expected);
}

static infer_context *create_context(infer_device *device)
{
    infer_context_options options = INFER_CONTEXT_OPTIONS_INIT;
    options.threads = 3;
    infer_context *context = NULL;
    ASSERT_OK(infer_context_create(device, &options, &context));
    return context;
}

/* ADD and SCALE in turn, which nothing fuses. Each ADD counts the input in once more. */
static struct program chain_of(int nodes)
{
    struct program program = program_begin();
    infer_tensor *x = program.input;
    for (int i = 0; i < nodes; i++)
        x = i % 2 ? infer_scale(x, 1) : infer_add(x, program.input);
    program.output = infer_tensor_set_output(x);
    return program;
}

static int adds_in(int nodes)
{
    return (nodes + 1) / 2;
}

START_TEST(alternate)
{
    const int sizes[] = {1, LARGE, 3};
    infer_device *device = open_device(traced_backend);
    infer_context *context = create_context(device);
    for (int round = 1; round <= ROUNDS; round++)
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            struct program program = chain_of(sizes[i]);
            run_and_check(context, &program, INFER_PHASE_DECODE, (float)round,
                          (float)(round * (1 + adds_in(sizes[i]))));
            infer_graph_free(program.graph);
        }
    infer_context_free(context);
    close_device(device);
}

struct worker {
    pthread_t thread;
    infer_device *device;
    const struct program *shared;
    infer_phase phase;
};

/* Between runs of the shared graph it builds plans of its own, and now and then starts a new context. */
static void *work(void *argument)
{
    const struct worker *worker = argument;
    infer_context *context = NULL;
    for (int run = 0; run < THREAD_RUNS; run++) {
        if (run % (THREAD_RUNS / 2) == 0) {
            infer_context_free(context);
            context = create_context(worker->device);
        }
        float value = (float)(run + 100 * (int)worker->phase);
        run_and_check(context, worker->shared, worker->phase, value, value * WIDTH);
        struct program own = chain_of(1 + run % 5);
        run_and_check(context, &own, worker->phase, value, value * (float)(1 + adds_in(1 + run % 5)));
        infer_graph_free(own.graph);
    }
    infer_context_free(context);
    return NULL;
}

START_TEST(share)
{
    infer_device *device = open_device(traced_backend);
    infer_buffer *weights = NULL;
    static float ones[ROWS * WIDTH];
    for (size_t i = 0; i < COUNT_OF(ones); i++)
        ones[i] = 1;
    ASSERT_OK(infer_buffer_create(device, "ones", INFER_TYPE_F32, INFER_SHAPE(WIDTH, ROWS), &weights));
    ASSERT_OK(infer_buffer_write(weights, 0, ones, sizeof ones));
    struct program shared = program_begin();
    shared.output = infer_tensor_set_output(infer_mul_mat(infer_use_buffer(shared.graph, weights), shared.input));

    struct worker workers[] = {{0, device, &shared, INFER_PHASE_PREFILL}, {0, device, &shared, INFER_PHASE_DECODE}};
    for (size_t i = 0; i < COUNT_OF(workers); i++)
        ck_assert_int_eq(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    for (size_t i = 0; i < COUNT_OF(workers); i++)
        pthread_join(workers[i].thread, NULL);
    infer_graph_free(shared.graph);
    infer_buffer_free(weights);
    close_device(device);
}

/* Returns the trace's summary, once the logger is seen to have printed `op`. */
static json_t *trace_work(const char *name, infer_backend backend, const char *op)
{
    const struct shell_result *result =
        shell("env -u CK_INCLUDE_TAGS -u CK_EXCLUDE_TAGS CK_FORK=no CK_RUN_CASE=%s INFER_TEST_TRACED=%s "
              "INFER_PERF_LOGGER=1 INFER_PERF_LOGGER_FREQUENCY=4 infer-analyze record -o trace -- test_threads",
              name, infer_backend_name(backend));
    if (result->status != 0)
        fprintf(stderr, "%s%s", result->out, result->err);
    ck_assert_int_eq(result->status, 0);
    ASSERT_HAS(result->err, op);
    json_t *summary = analyze("--by op trace");
    assert_complete(summary);
    return summary;
}

START_TEST(one_context_alternates_tiny_and_huge_graphs)
{
    json_t *decode = phase_of(trace_work("alternate", backends[_i], "SCALE"), "decode");
    const int runs = 3 * ROUNDS;
    const int adds = ROUNDS * (adds_in(1) + adds_in(LARGE) + adds_in(3));
    ck_assert_int_eq(integer_of(decode, "runs"), runs);
    ck_assert_int_eq(integer_of(op_of(decode, "name", "ADD"), "count"), adds);
}

START_TEST(two_threads_share_a_device_and_a_graph)
{
    json_t *summary = trace_work("share", backends[_i], "MUL_MAT");
    const char *const phases[] = {"prefill", "decode"};
    const int runs = 2 * THREAD_RUNS;
    for (size_t i = 0; i < COUNT_OF(phases); i++) {
        json_t *phase = phase_of(summary, phases[i]);
        ck_assert_int_eq(integer_of(phase, "runs"), runs);
        ck_assert_int_eq(integer_of(op_of(phase, "name", "MUL_MAT"), "count"), THREAD_RUNS);
    }
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("threads");
    const char *traced = getenv("INFER_TEST_TRACED");
    if (traced) {
        traced_backend = backends[strcmp(traced, infer_backend_name(INFER_BACKEND_VULKAN)) == 0];
        tcase_add_test(add_case(suite, "alternate"), alternate);
        tcase_add_test(add_case(suite, "share"), share);
        return suite;
    }
    for (int i = 0; i < (int)COUNT_OF(backends); i++) {
        if (backends[i] == INFER_BACKEND_VULKAN && !vulkan_or_skip("threads on Vulkan"))
            continue;
        TCase *tcase = add_folder_case(suite, infer_backend_name(backends[i]));
        tcase_add_loop_test(tcase, one_context_alternates_tiny_and_huge_graphs, i, i + 1);
        tcase_add_loop_test(tcase, two_threads_share_a_device_and_a_graph, i, i + 1);
    }
    return suite;
}
