/* What a recorded segment owns: its stamps, counters, queries and command buffers. */
#include "vulkan/program.h"

#include "base/util.h"
#include "vulkan/kernels/lowering.h"

#include <stdlib.h>
#include <string.h>

/* Counters are zero again when their step ends, so the groups take turns with the same ones. */
static size_t count_stamps_and_counters(const struct vulkan_executor *executor, const struct job *job,
                                        struct program *program)
{
    const struct step *first = &job->plan->steps[job->segment->first_step];
    size_t most = 0;
    size_t in_group = 0;
    program->stamp_count = 3 + job->segment->submit_count; /* the unused pair, and the marks' */
    for (const struct step *step = first; step < first + job->segment->step_count; step++) {
        struct lowering lowering = {.device = executor->device, .step = step};
        if (step->kind != STEP_VIEW)
            lower_step(&lowering);
        program->stamp_count += step->dispatches;
        in_group = lowering.counter_count + (step > first && step[-1].group == step->group ? in_group : 0);
        most = MAX(most, in_group);
    }
    return most;
}

static infer_status create_query_pools(struct vulkan_executor *executor, const struct job *job, struct program *program)
{
    program->queries = calloc(program->submit_count, sizeof *program->queries);
    program->query_results = calloc(job->segment->step_count + 2, sizeof *program->query_results);
    if (!program->queries || !program->query_results)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < program->submit_count; i++)
        TRY(create_queries(executor->device, job->plan->submits[job->segment->first_submit + i].step_count + 2,
                           &program->queries[i]));
    return INFER_OK;
}

static infer_status fill(struct vulkan_executor *executor, const struct job *job, struct program *program)
{
    uint64_t start = now_ns();
    infer_device *device = &executor->device->base;
    program->segment = job->segment;
    program->ns_per_tick = executor->base.ns_per_tick;
    program->submit_count = job->segment->submit_count;
    program->submit_slots = calloc(program->submit_count, sizeof *program->submit_slots);
    program->step_slots = calloc(job->segment->step_count, sizeof *program->step_slots);
    if (!program->submit_slots || !program->step_slots)
        return FAIL_NO_MEMORY();
    size_t counters = count_stamps_and_counters(executor, job, program);
    size_t block_size = run_block_size(program->stamp_count);
    TRY(memory_allocate(device, MEMORY_BUFFER, block_size + counters * sizeof(uint32_t), &program->state));
    size_t host_size = run_block_size(2 * (size_t)program->stamp_count);
    TRY(memory_allocate(device, MEMORY_HOST_ARENA, host_size, &program->host_block));
    memset(program->host_block.host, 0, host_size);
    if (executor->base.method == STAMP_QUERY)
        TRY(create_query_pools(executor, job, program));
    executor_report_stall(executor, STALL_ALLOCATION, "stamps", start); /* zeroing them waits for the shared queue */
    TRY(program_record(executor, job, program, false));
    /* Ahead of time, so that a session that attaches causes no stall. */
    return executor->base.method == STAMP_CLOCK ? program_record(executor, job, program, true) : INFER_OK;
}

infer_status program_create(struct vulkan_executor *executor, struct job *job)
{
    struct program *program = calloc(1, sizeof *program);
    if (!program)
        return FAIL_NO_MEMORY();
    infer_status status = fill(executor, job, program);
    if (status == INFER_OK)
        job->program = program;
    else
        program_destroy(executor, program);
    return status;
}

void program_destroy(struct vulkan_executor *executor, struct program *program)
{
    free_commands(executor, program->commands, program->submit_count);
    free_commands(executor, program->stepwise_commands, program->submit_count);
    for (size_t i = 0; program->queries && i < program->submit_count; i++)
        vkDestroyQueryPool(executor->device->handle, program->queries[i], NULL);
    memory_release(&executor->device->base, &program->state);
    memory_release(&executor->device->base, &program->host_block);
    free(program->queries);
    free(program->query_results);
    free(program->submit_slots);
    free(program->step_slots);
    free(program);
}
