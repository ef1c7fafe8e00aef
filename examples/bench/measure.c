#include "examples/bench/measure.h"

#include <stdlib.h>

struct bench {
    const uint32_t *value;
    infer_sequence *sequence;
    infer_token *tokens; /* room for one batch */
    uint32_t vocabulary;
    unsigned short random[3];
};

/* Each call returns only once its logits are in host memory, so the next one cannot start early. */
static bool feed(struct bench *bench, uint32_t total, uint32_t step, infer_phase phase)
{
    for (uint32_t done = 0, count; done < total; done += count) {
        count = total - done < step ? total - done : step;
        for (uint32_t i = 0; i < count; i++)
            bench->tokens[i] = (infer_token)(nrand48(bench->random) % bench->vocabulary);
        const float *logits;
        if (!ok(infer_sequence_eval(bench->sequence, bench->tokens, count, phase, INFER_LOGITS_LAST, &logits)))
            return false;
    }
    return true;
}

/* The depth is filled once and kept. It is not timed, so the trace has it as warm-up. */
static bool get_ready(struct bench *bench, bool warm_up)
{
    const uint32_t *value = bench->value;
    if (!feed(bench, value[AXIS_DEPTH], value[AXIS_BATCH], INFER_PHASE_WARMUP))
        return false;
    return !warm_up || (feed(bench, value[AXIS_PROMPT], value[AXIS_BATCH], INFER_PHASE_WARMUP) &&
                        feed(bench, value[AXIS_GEN] ? 1 : 0, 1, INFER_PHASE_WARMUP));
}

/* A model that cannot go back so far fills the depth again. */
static bool return_to_depth(struct bench *bench)
{
    return infer_sequence_truncate(bench->sequence, bench->value[AXIS_DEPTH]) == INFER_OK ||
           (ok(infer_sequence_truncate(bench->sequence, 0)) && get_ready(bench, false));
}

static bool repeat(struct bench *bench, uint32_t repetitions, struct result *result)
{
    const uint32_t *value = bench->value;
    for (result->count = 0; result->count < repetitions; result->count++) {
        if (!return_to_depth(bench))
            return false;
        double start = seconds_now();
        if (!feed(bench, value[AXIS_PROMPT], value[AXIS_BATCH], INFER_PHASE_PREFILL) ||
            !feed(bench, value[AXIS_GEN], 1, INFER_PHASE_DECODE))
            return false;
        result->seconds[result->count] = seconds_now() - start;
    }
    return true;
}

static bool open_sequence(struct bench *bench, const struct test *test)
{
    const uint32_t *value = test->value;
    infer_sequence_options options = INFER_SEQUENCE_OPTIONS_INIT;
    options.capacity = value[AXIS_DEPTH] + value[AXIS_PROMPT] + value[AXIS_GEN];
    options.batch = test->batch;
    options.context = &test->context;
    options.cache_type = test->cache_type;
    return ok(infer_sequence_create(test->model, &options, &bench->sequence));
}

bool record_state(const infer_context *used, const struct test *test, struct result *result)
{
    infer_context_info context = INFER_CONTEXT_INFO_INIT;
    infer_device_info device = INFER_DEVICE_INFO_INIT;
    if (!ok(infer_context_get_info(used, &context)) || !ok(infer_device_get_info(test->device, &device)))
        return false;
    result->timing = context.timing;
    result->device_bytes = device.memory_used;
    return true;
}

bool measure(const struct options *options, const struct test *test, struct result *result)
{
    struct bench bench = {test->value, .vocabulary = test->vocabulary,
                          .tokens = calloc(test->value[AXIS_BATCH], sizeof *bench.tokens)};
    if (!bench.tokens)
        return fail("out of memory");
    infer_sequence_info info = INFER_SEQUENCE_INFO_INIT;
    result->started = time(NULL);
    bool success = open_sequence(&bench, test) && get_ready(&bench, options->warm_up) &&
                   repeat(&bench, options->repetitions, result) && ok(infer_sequence_get_info(bench.sequence, &info)) &&
                   record_state(info.context, test, result);
    infer_sequence_free(bench.sequence);
    free(bench.tokens);
    return success;
}
