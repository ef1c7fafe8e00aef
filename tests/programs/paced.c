/* Traces made-up decodes of a real plan at a steady rate, through libinfer's own tracer. Their times do not depend on
 * the host's load, and it computes nothing.
 *
 *   paced LAYERS RUNS_PER_SECOND
 *
 * It prints how many runs it has made: at the start, after each line of stdin, and when stdin ends. These lines act:
 *   stall   the next run takes 200 ms more     slow   all later ones take half as long again
 *   rest    no more runs until the next line   lost   the device is lost
 * The model's name is $WORKLOAD_MODEL, or else "toy". */
#include "base/util.h"
#include "runtime/context.h"
#include "tests/support/trace_model.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WAKE_MS = 10, STALL_NS = 200000000, STEP_SIZES = 7, NOISE_PARTS = 16 };

struct pace {
    infer_context *context;
    uint64_t period_ns;
    uint64_t next_ns; /* when the next run starts */
    uint64_t stall_ns;
    uint64_t runs;
    uint64_t random;
};

/* The steps take about two thirds of the period. */
static void trace_run(struct pace *pace)
{
    struct tracer *tracer = context_tracer(pace->context);
    const struct run_timings *timings = &pace->context->latest->timings;
    size_t steps = pace->context->latest->plan->step_count;
    tracer_run_begin(tracer, pace->context->latest->traced, INFER_PHASE_DECODE, &pace->context->lengths);
    tracer_run_idle(tracer);
    uint64_t at = 0;
    for (size_t i = 0; i < steps; i++) {
        pace->random = pace->random * UINT64_C(6364136223846793005) + 1;
        uint64_t ns = pace->period_ns * (1 + i % STEP_SIZES) / steps / 6;
        ns += (pace->random >> 40) % (ns / NOISE_PARTS + 1);
        timings->steps[i] = (struct interval){at, at + ns};
        at += ns;
    }
    timings->submits[0] = (struct interval){0, at};
    timings->segments[0] =
        (struct segment_timing){STAMP_HOST, true, pace->next_ns, .host_end = pace->next_ns + at + pace->stall_ns};
    tracer_run_end(tracer, timings);
    pace->next_ns += pace->period_ns + pace->stall_ns;
    pace->stall_ns = 0;
    pace->runs++;
}

static void obey(struct pace *pace)
{
    char line[16] = "";
    setvbuf(stdin, NULL, _IONBF, 0); /* or poll() would miss a line that is buffered */
    do {
        if (strcmp(line, "stall\n") == 0)
            pace->stall_ns = STALL_NS;
        if (strcmp(line, "slow\n") == 0)
            pace->period_ns += pace->period_ns / 2;
        if (strcmp(line, "lost\n") == 0)
            tracer_fail(context_tracer(pace->context), INFER_ERROR_DEVICE, "the device was lost");
        printf("%" PRIu64 "\n", pace->runs);
        fflush(stdout);
        bool rests = strcmp(line, "rest\n") == 0;
        while (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, rests ? -1 : WAKE_MS) <= 0)
            for (uint64_t now = now_ns(); pace->next_ns + pace->period_ns + pace->stall_ns < now;)
                trace_run(pace);
        pace->next_ns = rests ? now_ns() : pace->next_ns;
    } while (fgets(line, sizeof line, stdin));
    printf("%" PRIu64 "\n", pace->runs);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    infer_device_options device_options = INFER_DEVICE_OPTIONS_INIT;
    infer_context_options options = INFER_CONTEXT_OPTIONS_INIT;
    device_options.backend = INFER_BACKEND_CPU;
    options.model = getenv("WORKLOAD_MODEL") ? getenv("WORKLOAD_MODEL") : "toy";
    options.threads = 1;
    infer_device *device = NULL;
    struct pace pace = {.period_ns = 1000000000 / strtoull(argv[2], NULL, 10)};
    struct toy toy = {0};
    /* One real run builds the plan. */
    bool ok = infer_device_open(&device_options, &device) == INFER_OK &&
              infer_context_create(device, &options, &pace.context) == INFER_OK &&
              toy_create(device, device, (int)strtol(argv[1], NULL, 10), &toy) == INFER_OK &&
              toy_run(&toy, pace.context, INFER_PHASE_WARMUP, 1, NULL) == INFER_OK;
    pace.next_ns = now_ns();
    if (ok)
        obey(&pace);
    else
        fprintf(stderr, "paced: %s\n", infer_last_error());
    infer_graph_free(toy.graph);
    infer_context_free(pace.context);
    infer_device_close(device);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
