/* infer-bench: runs every combination of the options, in llama-bench's order. */
#include "examples/bench/parallel.h"
#include "examples/bench/peaks.h"
#include "examples/bench/report.h"

#include <unistd.h>

static bool run_test(struct report *report, struct test test, uint32_t prompt, uint32_t gen)
{
    if (prompt == 0 && gen == 0)
        return true;
    test.value[AXIS_PROMPT] = prompt;
    test.value[AXIS_GEN] = gen;
    infer_model_info model = INFER_MODEL_INFO_INIT;
    if (!ok(infer_model_get_info(test.model, &model)))
        return false;
    test.vocabulary = model.vocabulary;
    test.batch = test.value[AXIS_UBATCH] < test.value[AXIS_BATCH] ? test.value[AXIS_UBATCH] : test.value[AXIS_BATCH];
    test.context = (infer_context_options)INFER_CONTEXT_OPTIONS_INIT;
    test.context.threads = test.value[AXIS_THREADS];
    sleep(report->options->delay);
    struct result result;
    return (test.value[AXIS_PARALLEL] ? measure_parallel : measure)(report->options, &test, &result) &&
           report_add(report, &test, &result);
}

static bool run_tests(struct report *report, struct test test)
{
    const struct options *options = report->options;
    bool success = true;
    for (size_t i = 0; success && i < options->axes[AXIS_PROMPT].count; i++)
        success = run_test(report, test, options->axes[AXIS_PROMPT].at[i], 0);
    for (size_t i = 0; success && i < options->axes[AXIS_GEN].count; i++)
        success = run_test(report, test, 0, options->axes[AXIS_GEN].at[i]);
    for (size_t i = 0; success && i < options->pair_prompts.count; i++)
        success = run_test(report, test, options->pair_prompts.at[i], options->pair_gens.at[i]);
    return success;
}

/* Counts through the settings that need no new load, with the depth changing fastest. */
static bool run_settings(struct report *report, struct test test)
{
    const struct values *axes = report->options->axes;
    for (size_t combination = 0;; combination++) {
        size_t rest = combination;
        for (int axis = AXIS_DEPTH; axis >= AXIS_BATCH; axis--) {
            test.value[axis] = axes[axis].at[rest % axes[axis].count];
            rest /= axes[axis].count;
        }
        if (rest)
            return true;
        if (!run_tests(report, test))
            return false;
    }
}

static bool run_model(struct report *report, infer_device *device, const char *path)
{
    const struct values *layers = &report->options->axes[AXIS_GPU_LAYERS];
    bool success = true;
    for (size_t i = 0; success && i < layers->count; i++) {
        struct test test = {.path = path, .device = device, .cache_type = report->options->cache_type};
        success = load_model(device, path, (int32_t)layers->at[i], &test.model) && run_settings(report, test);
        infer_model_free(test.model);
    }
    return success;
}

int main(int argc, char **argv)
{
    static struct options options;
    parse_options(argc, argv, &options);
    struct report report = {.options = &options};
    infer_device *device = NULL;
    bool success = ok(infer_device_open(&options.device, &device));
    for (size_t i = 0; success && i < options.model_count; i++)
        success = run_model(&report, device, options.models[i]);
    if (options.peaks)
        success = success && report_peaks(device, options.format);
    else
        report_end(&report);
    infer_device_close(device);
    return exit_code(success);
}
