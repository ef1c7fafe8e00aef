/* Times the tracer's calls around real runs, so that its caches are as cold as in use. */
#include "base/util.h"
#include "runtime/context.h"
#include "tests/support/trace_model.h"

#include <stdio.h>
#include <stdlib.h>

enum { LAYERS = 20, RUNS = 501 };

static int compare_times(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static double median_us(uint64_t *times)
{
    qsort(times, RUNS, sizeof *times, compare_times);
    uint64_t median = times[RUNS / 2];
    return (double)median / 1e3;
}

/* After each real run, the tracer is told of one more with the same timings. */
static infer_status measure(infer_context *context, struct toy *toy)
{
    static uint64_t critical[RUNS];
    static uint64_t idle[RUNS];
    struct tracer *tracer = context_tracer(context);
    for (int i = 0; i < RUNS; i++) {
        TRY(toy_run(toy, context, INFER_PHASE_DECODE, 1, NULL));
        uint64_t start = now_ns();
        tracer_run_begin(tracer, context->latest->traced, INFER_PHASE_DECODE, &context->lengths);
        uint64_t submitted = now_ns();
        tracer_run_idle(tracer);
        uint64_t fenced = now_ns();
        tracer_run_end(tracer, &context->latest->timings);
        critical[i] = now_ns() - fenced + submitted - start;
        idle[i] = fenced - submitted;
    }
    printf("%zu steps: %.2f us between fence and submit, %.2f us while the device is busy\n",
           context->latest->plan->step_count, median_us(critical), median_us(idle));
    return INFER_OK;
}

int main(void)
{
    infer_device_options options = INFER_DEVICE_OPTIONS_INIT;
    options.backend = INFER_BACKEND_CPU;
    infer_device *device = NULL;
    infer_context *context = NULL;
    struct toy toy = {0};
    bool ok = infer_device_open(&options, &device) == INFER_OK &&
              infer_context_create(device, NULL, &context) == INFER_OK &&
              toy_create(device, device, LAYERS, &toy) == INFER_OK && measure(context, &toy) == INFER_OK;
    if (!ok)
        fprintf(stderr, "bench-trace: %s\n", infer_last_error());
    infer_graph_free(toy.graph);
    infer_context_free(context);
    infer_device_close(device);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
