/* Records a segment into command buffers. */
#include "base/util.h"
#include "vulkan/kernels/lowering.h"
#include "vulkan/prebuild.h"
#include "vulkan/program.h"

#include <stdlib.h>

struct recorder {
    struct vulkan_executor *executor;
    const struct job *job;
    struct program *program;
    bool stepwise;
    bool clock;      /* the kernels can read it */
    bool end_stamps; /* for the steps in hand */
    VkCommandBuffer commands;
    VkPipeline pipeline; /* of the latest dispatch */
    VkQueryPool queries;
    uint32_t next_stamp;
    uint32_t collected; /* the stamps before this one */
    uint32_t next_query;
    uint64_t next_counter;
    uint64_t pipeline_ns;        /* reported on their own */
    struct kernel_list *missing; /* if set, a kernel without a pipeline is listed here and left out */
};

static bool uses(const struct recorder *recorder, enum stamp_method method)
{
    return recorder->executor->base.method == method;
}

/* A kernel that can read the clock starts 0.05 us later on an H200 even where it does not. That shows only in a run of
 * one token, so only its plan is worth pipelines of its own. */
static bool feels_the_clock(const struct vulkan_executor *executor, const struct job *job)
{
    return job->plan->capacity.of[INFER_LENGTH_TOKENS] <= 1 && !executor->device->base.software;
}

static bool has_clock_kernels(const struct vulkan_executor *executor, const struct job *job, bool stepwise)
{
    return executor->base.method == STAMP_CLOCK && (stepwise || !feels_the_clock(executor, job));
}

/* A run that nobody listens to takes none. */
static bool takes_stamps(const struct recorder *recorder)
{
    return recorder->stepwise && uses(recorder, STAMP_CLOCK);
}

static infer_status record_dispatch(struct recorder *recorder, struct dispatch *dispatch)
{
    struct vulkan_device *device = recorder->executor->device;
    VkPipeline pipeline = pipeline_find(device, &dispatch->kernel, recorder->clock);
    if (!pipeline && recorder->missing) {
        kernel_list_add(recorder->missing, &dispatch->kernel);
        recorder->pipeline = VK_NULL_HANDLE;
        return INFER_OK;
    }
    if (!pipeline) {
        uint64_t start = now_ns();
        TRY(pipeline_get(device, &dispatch->kernel, recorder->clock, &pipeline, &(bool){false}));
        executor_report_stall(recorder->executor, STALL_PIPELINE, dispatch->kernel.shader, start);
        recorder->pipeline_ns += now_ns() - start;
    }
    recorder->pipeline = pipeline;
    dispatch->args.head.run = recorder->program->state.address;
    dispatch->args.head.stamp = takes_stamps(recorder) ? recorder->next_stamp++ : 0;
    commands_dispatch(recorder->executor->device, recorder->commands, pipeline, dispatch, recorder->clock);
    return INFER_OK;
}

static infer_status record_mark(struct recorder *recorder, uint32_t mode)
{
    struct dispatch mark = mark_dispatch(mode, 0, recorder->next_stamp, recorder->program->host_block.address);
    return record_dispatch(recorder, &mark);
}

static infer_status record_collect(struct recorder *recorder, uint32_t end)
{
    struct dispatch collect = collect_dispatch(recorder->program->host_block.address, recorder->collected, end);
    recorder->collected = end;
    return record_dispatch(recorder, &collect);
}

/* At the bottom of the pipe: a stamp at the top would bill the step that follows. */
static uint32_t record_query(struct recorder *recorder)
{
    vkCmdWriteTimestamp(recorder->commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, recorder->queries,
                        recorder->next_query);
    return recorder->next_query++;
}

static void report_kernel(const struct recorder *recorder, const struct step *step)
{
    const struct vulkan_executor *executor = recorder->executor;
    char constants[CONSTANTS_TEXT_MAX];
    struct kernel_event event = pipeline_describe(executor->device, recorder->pipeline, constants);
    event.kernel = step->kernel;
    executor->options.on_kernel(executor->options.user, &event);
}

static infer_status record_stage(struct recorder *recorder, uint32_t index, uint32_t stage, uint64_t *counters)
{
    const struct step *step = &recorder->job->plan->steps[index];
    struct lowering lowering = {.device = recorder->executor->device,
                                .step = step,
                                .job = recorder->job,
                                .host_block = recorder->program->host_block.address,
                                .counters = *counters};
    lower_step(&lowering);
    *counters += lowering.counter_count * sizeof(uint32_t);
    if (stage >= step->dispatches)
        return INFER_OK;

    struct slots *slots = &recorder->program->step_slots[index - recorder->job->segment->first_step];
    if (takes_stamps(recorder))
        *slots = (struct slots){stage ? slots->first : recorder->next_stamp, recorder->next_stamp};
    bool last = stage + 1 == step->dispatches;
    struct dispatch *dispatch = &lowering.dispatches[stage];
    dispatch->kernel.constants[CONSTANT_END_STAMP] = recorder->clock && recorder->end_stamps && last;
    /* Where all workgroups start at once, the one that stamps is less in their way as the last. */
    if (recorder->clock && feels_the_clock(recorder->executor, recorder->job) &&
        dispatch->groups < lowering.device->cores)
        dispatch->kernel.constants[CONSTANT_STAMPER] = dispatch->groups;
    TRY(record_dispatch(recorder, dispatch));
    if (stage == lowering.main_dispatch && recorder->pipeline)
        report_kernel(recorder, step);
    if (recorder->stepwise && uses(recorder, STAMP_QUERY) && last)
        slots->last = record_query(recorder);
    return INFER_OK;
}

static bool computes(const struct step *steps, uint32_t first, uint32_t end)
{
    while (first < end && steps[first].kind != STEP_COMPUTE)
        first++;
    return first < end;
}

/* A step's dispatches depend on each other. Recording every step's first, then every step's second,
 * lets the steps of a group share those barriers and still overlap. */
static infer_status record_group(struct recorder *recorder, uint32_t first, uint32_t end)
{
    const struct step *steps = recorder->job->plan->steps;
    uint32_t stages = 0;
    uint32_t working = 0;
    for (uint32_t s = first; s < end; s++) {
        stages = MAX(stages, steps[s].dispatches);
        working += steps[s].kind != STEP_VIEW;
    }
    /* A lone step ends where the next starts. Transfers share one link, so their bytes divide their time, and end
     * stamps would add 2 us to a token's uploads. */
    recorder->end_stamps = working > 1 && computes(steps, first, end);
    for (uint32_t stage = 0; stage < stages; stage++) {
        uint64_t counters = recorder->next_counter;
        if (stage)
            commands_barrier(recorder->commands);
        for (uint32_t s = first; s < end; s++)
            if (steps[s].kind != STEP_VIEW)
                TRY(record_stage(recorder, s, stage, &counters));
    }
    return INFER_OK;
}

static bool starts_with_upload(const struct job *job)
{
    const struct step *step = &job->plan->steps[job->segment->first_step];
    const struct step *last = step + job->segment->step_count - 1;
    while (step < last && step->kind == STEP_VIEW)
        step++;
    return step->kind == STEP_UPLOAD;
}

static infer_status record_steps(struct recorder *recorder, const struct submit *submit, bool last)
{
    const struct step *steps = recorder->job->plan->steps;
    uint32_t end = submit->first_step + submit->step_count;
    for (uint32_t first = submit->first_step, next = first; first < end; first = next) {
        while (next < end && steps[next].group == steps[first].group)
            next++;
        if (first != submit->first_step)
            commands_barrier(recorder->commands);
        uint32_t written = recorder->next_stamp;
        TRY(record_group(recorder, first, next));
        /* The stamps so far leave beside the last downloads. Beside a kernel, they would be billed to it. */
        if (takes_stamps(recorder) && last && next == end && first != submit->first_step &&
            !computes(steps, first, end))
            TRY(record_collect(recorder, written));
    }
    return INFER_OK;
}

/* Every submit ends in a barrier, which orders the next one, of any context, after it. */
static infer_status record_submit(struct recorder *recorder, size_t index, VkCommandBuffer *commands)
{
    struct program *program = recorder->program;
    const struct job *job = recorder->job;
    const struct submit *submit = &job->plan->submits[job->segment->first_submit + index];
    bool last = index + 1 == program->submit_count;
    TRY(commands_allocate(recorder->executor->device, recorder->executor->pool, commands));
    TRY(commands_begin(*commands));
    recorder->commands = *commands;
    program->submit_slots[index].first = recorder->next_stamp;
    if (uses(recorder, STAMP_QUERY)) {
        recorder->queries = program->queries[index];
        recorder->next_query = 0;
        record_query(recorder);
    }
    if (index == 0) {
        TRY(record_mark(recorder, MARK_BEGIN));
        if (!starts_with_upload(job))
            commands_barrier(*commands);
    }
    TRY(record_steps(recorder, submit, last));

    if (takes_stamps(recorder)) {
        commands_barrier(*commands);
        program->submit_slots[index].last = recorder->next_stamp;
        TRY(last ? record_collect(recorder, recorder->next_stamp) : record_mark(recorder, MARK_STAMP));
    }
    if (last)
        commands_host_barrier(*commands);
    else if (!takes_stamps(recorder))
        commands_barrier(*commands);
    if (uses(recorder, STAMP_QUERY)) {
        uint32_t query = record_query(recorder);
        program->submit_slots[index].last = query;
    }
    return VK(vkEndCommandBuffer, *commands);
}

void free_commands(struct vulkan_executor *executor, VkCommandBuffer *commands, size_t count)
{
    if (commands)
        vkFreeCommandBuffers(executor->device->handle, executor->pool, (uint32_t)count, commands);
    free(commands);
}

/* Keeps nothing if it lists a kernel in `missing`. */
static infer_status try_record(struct vulkan_executor *executor, const struct job *job, struct program *program,
                               bool stepwise, struct kernel_list *missing)
{
    uint64_t start = now_ns();
    struct recorder recorder = {.executor = executor,
                                .job = job,
                                .program = program,
                                .stepwise = stepwise,
                                .clock = has_clock_kernels(executor, job, stepwise),
                                .missing = missing,
                                .next_stamp = 1,
                                .next_counter = program->state.address + run_block_size(program->stamp_count)};
    VkCommandBuffer *commands = calloc(program->submit_count, sizeof *commands);
    infer_status status = commands ? INFER_OK : FAIL_NO_MEMORY();
    for (size_t i = 0; i < program->submit_count && status == INFER_OK; i++)
        status = record_submit(&recorder, i, &commands[i]);
    if (status != INFER_OK || (missing && missing->count)) {
        free_commands(executor, commands, program->submit_count);
        return status;
    }
    if (recorder.pipeline_ns)
        pipelines_save(executor->device);
    *(stepwise ? &program->stepwise_commands : &program->commands) = commands;
    executor_report_stall(executor, STALL_RECORD, "commands", start + recorder.pipeline_ns);
    return INFER_OK;
}

/* Recording is quick beside compiling, so a first try finds all the pipelines that are to be built. */
infer_status program_record(struct vulkan_executor *executor, const struct job *job, struct program *program,
                            bool stepwise)
{
    uint64_t start = now_ns();
    struct kernel_list missing = {0};
    TRY(try_record(executor, job, program, stepwise, &missing));
    if (missing.count == 0)
        return INFER_OK;
    const char *slowest = pipelines_prebuild(executor->device, &missing, has_clock_kernels(executor, job, stepwise));
    pipelines_save(executor->device);
    executor_report_stall(executor, STALL_PIPELINE, slowest, start);
    return try_record(executor, job, program, stepwise, NULL);
}
