#include "examples/bench/parallel.h"

#include <infer/engine.h>

#include <stdlib.h>

/* For each sequence, so that pages that are partly filled or kept spare never make one wait. */
enum { SPARE_TOKENS = 64 };
enum { PAGE_TOKENS = 32 };

struct bench {
    const uint32_t *value;
    infer_engine *engine;
    infer_token *prompt;
    uint32_t vocabulary;
    unsigned short random[3];
    uint64_t numbers[INFER_MAX_PARALLEL];
    uint32_t started, finished; /* requests */
    bool lost_depth;            /* a request computed a whole page of it */
    bool too_far_apart;         /* one ran out of room before the others were done */
    bool failed;
};

static void on_output(void *user, const infer_output *output)
{
    struct bench *bench = user;
    bench->started += output->generated_tokens == 1;
    bench->lost_depth |= output->cached_tokens + PAGE_TOKENS <= bench->value[AXIS_DEPTH];
    bench->finished += output->finish != INFER_FINISH_NONE;
    if (output->finish == INFER_FINISH_ERROR && !bench->failed)
        bench->failed = !fail("%s", infer_last_error());
}

/* A sequence's depth is the same tokens each time, so they come from the cache. The `fresh` ones after them do not. */
static bool submit_all(struct bench *bench, uint32_t fresh, uint32_t max_tokens, uint64_t flags)
{
    uint32_t depth = bench->value[AXIS_DEPTH];
    infer_request request = INFER_REQUEST_INIT;
    request.prompt = bench->prompt;
    request.prompt_count = depth + fresh;
    request.on_output = on_output;
    request.user = bench;
    request.max_tokens = max_tokens;
    request.flags = flags | (depth ? 0 : INFER_REQUEST_NO_REUSE);
    bench->started = bench->finished = 0;
    bench->lost_depth = false;
    for (uint32_t i = 0; i < bench->value[AXIS_PARALLEL]; i++) {
        unsigned short own[3] = {1, 1, (unsigned short)i};
        for (uint32_t at = 0; at < depth + fresh; at++)
            bench->prompt[at] = (infer_token)(nrand48(at < depth ? own : bench->random) % bench->vocabulary);
        if (!ok(infer_engine_submit(bench->engine, &request, &bench->numbers[i])))
            return false;
    }
    return true;
}

static bool step(struct bench *bench)
{
    return infer_engine_step(bench->engine, NULL) == INFER_OK && !bench->failed;
}

static bool step_until_all(struct bench *bench, const uint32_t *count)
{
    while (*count < bench->value[AXIS_PARALLEL])
        if (!step(bench))
            return false;
    return true;
}

static bool time_requests(struct bench *bench, uint64_t flags, double *seconds)
{
    double start = seconds_now();
    bool success = submit_all(bench, bench->value[AXIS_PROMPT], bench->value[AXIS_GEN] + 1, flags) &&
                   step_until_all(bench, &bench->finished);
    *seconds = seconds_now() - start;
    return success &&
           (!bench->lost_depth ||
            fail("this model reuses no pages, so a prompt's time would include its depth: use -d 0 or -p 0"));
}

/* The clock starts once all have their first token, so that each timed run has one token of each. */
static bool time_decodes(struct bench *bench, uint64_t flags, double *seconds)
{
    if (!submit_all(bench, 1, 0, flags) || !step_until_all(bench, &bench->started))
        return false;
    double start = seconds_now();
    for (uint32_t i = 0; i < bench->value[AXIS_GEN]; i++) {
        bench->too_far_apart = bench->finished;
        if (bench->too_far_apart || !step(bench))
            return false;
    }
    *seconds = seconds_now() - start;
    for (uint32_t i = 0; i < bench->value[AXIS_PARALLEL]; i++)
        infer_engine_cancel(bench->engine, bench->numbers[i]);
    return true;
}

static bool repeat(struct bench *bench, const struct options *options, struct result *result)
{
    if (bench->value[AXIS_DEPTH] &&
        !(submit_all(bench, 0, 1, INFER_REQUEST_WARM_UP) && step_until_all(bench, &bench->finished)))
        return false;
    bool (*run)(struct bench *, uint64_t, double *) = bench->value[AXIS_PROMPT] ? time_requests : time_decodes;
    if (options->warm_up && !run(bench, INFER_REQUEST_WARM_UP, &(double){0}))
        return false;
    for (result->count = 0; result->count < options->repetitions; result->count++)
        if (!run(bench, 0, &result->seconds[result->count]))
            return false;
    return true;
}

static bool open_engine(struct bench *bench, const struct test *test, bool reads_depth)
{
    const uint32_t *value = test->value;
    infer_engine_options options = INFER_ENGINE_OPTIONS_INIT;
    options.parallel = value[AXIS_PARALLEL];
    options.batch = test->batch;
    options.cache_type = test->cache_type;
    options.context = &test->context;
    /* The first sequence gains a token in each run that the others take to start. */
    uint64_t longest = (uint64_t)value[AXIS_DEPTH] + value[AXIS_PROMPT] + value[AXIS_GEN] + options.parallel + 1;
    for (uint32_t i = 1; reads_depth && i < options.parallel; i++)
        longest += value[AXIS_DEPTH] / (options.batch > i ? options.batch - i : 1);
    uint64_t capacity = options.parallel * (longest + SPARE_TOKENS);
    if (capacity > INFER_MAX_CONTEXT)
        return fail("the sequences need more than %d tokens of cache", INFER_MAX_CONTEXT);
    options.longest = (uint32_t)longest;
    options.capacity = (uint32_t)capacity;
    bench->prompt = calloc(options.longest, sizeof *bench->prompt);
    return (bench->prompt || fail("out of memory")) &&
           ok(infer_engine_create(test->model, NULL, &options, &bench->engine));
}

static bool attempt(struct bench *bench, const struct options *options, const struct test *test, bool reads_depth,
                    struct result *result)
{
    *bench = (struct bench){test->value, .vocabulary = test->vocabulary};
    infer_engine_info info = INFER_ENGINE_INFO_INIT;
    result->started = time(NULL);
    bool success = open_engine(bench, test, reads_depth) && repeat(bench, options, result) &&
                   ok(infer_engine_get_info(bench->engine, &info)) && record_state(info.context, test, result);
    infer_engine_free(bench->engine);
    free(bench->prompt);
    return success;
}

/* A model that reuses no pages reads each sequence's depth anew, and so needs more room. */
bool measure_parallel(const struct options *options, const struct test *test, struct result *result)
{
    struct bench bench;
    return attempt(&bench, options, test, false, result) ||
           (bench.too_far_apart && attempt(&bench, options, test, true, result));
}
