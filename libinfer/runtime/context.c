/* Creating and freeing contexts. */
#include "runtime/context.h"

#include "base/util.h"

#include <stdlib.h>
#include <string.h>

static void report_stall(void *user, const struct stall *stall)
{
    const infer_context *context = user;
    tracer_stall(context->tracer, stall);
}

static void report_kernel(void *user, const struct kernel_event *kernel)
{
    const infer_context *context = user;
    tracer_add_kernel(context->tracer, kernel);
}

static infer_status set_up(infer_context *context, infer_device *device, const infer_context_options *options)
{
    TRY(settings_resolve(options, &context->settings));
    enum side own = device->backend == INFER_BACKEND_CPU ? SIDE_HOST : SIDE_DEVICE;
    atomic_fetch_add(&device->references, 1);
    context->devices[own] = device;
    if (own != SIDE_HOST) {
        infer_device_options cpu = INFER_DEVICE_OPTIONS_INIT;
        cpu.backend = INFER_BACKEND_CPU;
        TRY(infer_device_open(&cpu, &context->devices[SIDE_HOST]));
    }

    struct executor_options executor = {context->settings.timing, options->threads, report_stall, report_kernel,
                                        context};
    for (int side = 0; side < SIDE_COUNT; side++)
        if (context->devices[side])
            TRY(context->devices[side]->ops->create_executor(context->devices[side], &executor,
                                                             &context->executors[side]));

    struct tracer_options tracer = {
        .device = device,
        .model = options->model ? options->model : "",
        .settings = options->settings,
        .fusion = context->settings.fusion_text,
        .method = context->executors[own]->method,
        .ns_per_tick = context->executors[own]->ns_per_tick,
        .perf_logger = options->perf_logger,
        .statistics = options->statistics,
    };
    return tracer_create(&tracer, &context->tracer);
}

infer_status infer_context_create(infer_device *device, const infer_context_options *options, infer_context **context)
{
    if (!device || !context)
        return FAIL(INFER_ERROR_ARGUMENT, "infer_context_create needs a device, and a place for the context");
    *context = NULL;
    infer_context_options ours = INFER_CONTEXT_OPTIONS_INIT;
    TRY(sized_read(&ours, sizeof ours, options));
    if (ours.settings && strnlen(ours.settings, INFER_MAX_SETTINGS) == INFER_MAX_SETTINGS)
        return FAIL(INFER_ERROR_LIMIT, "a context's settings have at most %d bytes", INFER_MAX_SETTINGS - 1);
    infer_context *created = calloc(1, sizeof *created);
    if (!created)
        return FAIL_NO_MEMORY();
    infer_status status = set_up(created, device, &ours);
    if (status == INFER_OK)
        *context = created;
    else
        infer_context_free(created);
    return status;
}

void infer_context_free(infer_context *context)
{
    if (!context)
        return;
    plan_cache_clear(context);
    if (context->tracer)
        tracer_free(context->tracer);
    for (int side = 0; side < SIDE_COUNT; side++)
        if (context->executors[side])
            context->executors[side]->ops->destroy(context->executors[side]);
    for (int side = 0; side < SIDE_COUNT; side++)
        infer_device_close(context->devices[side]);
    free(context);
}

infer_status infer_context_get_info(const infer_context *context, infer_context_info *info)
{
    static const infer_timing timings[] = {
        [STAMP_NONE] = INFER_TIMING_OFF,
        [STAMP_HOST] = INFER_TIMING_OFF,
        [STAMP_CLOCK] = INFER_TIMING_CLOCK,
        [STAMP_QUERY] = INFER_TIMING_QUERY,
    };
    if (!context)
        return FAIL(INFER_ERROR_ARGUMENT, "the context is NULL");
    const struct executor *vulkan = context->executors[SIDE_DEVICE];
    infer_context_info ours = {
        .id = tracer_context_id(context->tracer),
        .runs = context->runs,
        .plans_built = context->plans_built,
        .scratch_bytes = context->arenas[SIDE_HOST].size + context->arenas[SIDE_DEVICE].size,
        .timing = vulkan ? timings[vulkan->method] : INFER_TIMING_OFF,
    };
    return sized_write(info, &ours, sizeof ours);
}
