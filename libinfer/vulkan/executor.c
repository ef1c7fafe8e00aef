#include "base/util.h"
#include "vulkan/kernels/lowering.h"
#include "vulkan/program.h"

#include <stdlib.h>
#include <string.h>

/* FLOPs that the slowest device of each kind does in well under the 2 s after which a driver may reset it. */
#define DISCRETE_SUBMIT_WORK UINT64_C(500000000000)
#define OTHER_SUBMIT_WORK UINT64_C(20000000000)
/* A large card gets that much for each so many cores, since it stands idle between submits. */
#define CORES_PER_WORK 32

static struct vulkan_executor *executor_of(struct executor *base)
{
    return (struct vulkan_executor *)base;
}

void executor_report_stall(const struct vulkan_executor *executor, enum stall_kind kind, const char *what,
                           uint64_t start)
{
    executor->options.on_stall(executor->options.user, &(struct stall){kind, what, start, now_ns(), 0});
}

static void destroy(struct executor *base)
{
    struct vulkan_executor *executor = executor_of(base);
    vkDestroyFence(executor->device->handle, executor->fence, NULL);
    vkDestroyCommandPool(executor->device->handle, executor->pool, NULL);
    free(executor);
}

static enum fusion_reason accepts(const struct executor *base, const struct step *step)
{
    return kernel_accepts(vulkan_device_of(base->device), step);
}

static infer_status choose(const struct executor *base, struct step *step)
{
    choose_kernels(vulkan_device_of(base->device), step);
    return INFER_OK;
}

static infer_status lay_out(const struct executor *base, struct plan *plan)
{
    return choose_layouts(vulkan_device_of(base->device), plan);
}

static infer_status prepare(struct executor *base, struct job *job)
{
    return program_create(executor_of(base), job);
}

static void discard(struct executor *base, void *program)
{
    program_destroy(executor_of(base), program);
}

static infer_status start(struct executor *base, const struct job *job)
{
    struct vulkan_executor *executor = executor_of(base);
    struct program *program = job->program;
    bool stepwise = job->stepwise && base->method != STAMP_NONE;
    if (stepwise && !program->stepwise_commands)
        TRY(program_record(executor, job, program, true));
    reset_queries(executor->device, job);
    struct run_block *block = program->host_block.host;
    memcpy(block->lengths, job->lengths.of, sizeof block->lengths);
    program->second_stamps = !program->second_stamps;
    block->lengths[0] = program->second_stamps ? program->stamp_count * sizeof *block->stamps : 0;
    executor->submitted_at = now_ns();
    return queue_submit(executor->device, stepwise ? program->stepwise_commands : program->commands,
                        program->submit_count, executor->fence);
}

static infer_status finish(struct executor *base, const struct job *job)
{
    struct vulkan_executor *executor = executor_of(base);
    struct program *program = job->program;
    uint64_t waited = now_ns() - executor->submitted_at;
    TRY(queue_wait(executor->device, executor->fence, program->latest_ns > waited ? program->latest_ns - waited : 0));
    program->latest_ns = now_ns() - executor->submitted_at;
    program->latest_stamps =
        ((struct run_block *)program->host_block.host)->stamps + (program->second_stamps ? program->stamp_count : 0);
    return read_timings(executor, job);
}

static const struct executor_ops ops = {
    .destroy = destroy,
    .accepts = accepts,
    .choose = choose,
    .choose_layouts = lay_out,
    .prepare = prepare,
    .discard = discard,
    .start = start,
    .finish = finish,
};

static enum stamp_method pick_method(const struct vulkan_device *device, infer_timing timing)
{
    if (timing == INFER_TIMING_OFF)
        return STAMP_NONE;
    if (timing != INFER_TIMING_QUERY && device_can(device, CAN_CLOCK))
        return STAMP_CLOCK;
    if (!device->timestamp_bits) {
        log_message(INFER_LOG_WARNING, "%s has no timestamps: its steps are counted, but not timed", device->base.name);
        return STAMP_NONE;
    }
    if (timing == INFER_TIMING_CLOCK)
        log_message(INFER_LOG_WARNING, "timing with queries, not the device clock: %s",
                    device->base.features[CAN_CLOCK].detail);
    return STAMP_QUERY;
}

infer_status executor_create(infer_device *base, const struct executor_options *options, struct executor **executor)
{
    struct vulkan_device *device = vulkan_device_of(base);
    struct vulkan_executor *created = malloc(sizeof *created);
    if (!created)
        return FAIL_NO_MEMORY();
    enum stamp_method method = pick_method(device, options->timing);
    bool discrete = device->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    *created = (struct vulkan_executor){
        .base = {.ops = &ops,
                 .device = base,
                 .method = method,
                 .ns_per_tick =
                     method == STAMP_CLOCK ? device->clock_ns_per_tick : device->properties.limits.timestampPeriod,
                 .submit_work =
                     discrete ? DISCRETE_SUBMIT_WORK * MAX(device->cores / CORES_PER_WORK, 1) : OTHER_SUBMIT_WORK},
        .device = device,
        .options = *options,
    };
    infer_status status = commands_create_pool(device, &created->pool, &created->fence);
    if (status == INFER_OK)
        *executor = &created->base;
    else
        destroy(&created->base);
    return status;
}
