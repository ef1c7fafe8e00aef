/* A segment of a plan, recorded once and replayed for every run. */
#ifndef VULKAN_PROGRAM_H
#define VULKAN_PROGRAM_H

#include "vulkan/executor.h"

/* What struct head's `run` points at. The host has a copy. */
struct run_block {
    struct lengths lengths;
    struct interval stamps[]; /* in ticks; 0 where none was written */
};

static inline size_t run_block_size(size_t stamps)
{
    return sizeof(struct run_block) + stamps * sizeof(struct interval);
}

/* Where a step's or a submit's times are: pairs of the run block, or queries of the submit's pool. */
struct slots {
    uint32_t first;
    uint32_t last;
};

struct program {
    size_t submit_count;
    VkCommandBuffer *commands;
    VkCommandBuffer *stepwise_commands; /* with a query after each step; recorded when first wanted */
    VkQueryPool *queries;               /* by submit */
    uint64_t *query_results;
    struct slots *submit_slots;
    struct slots *step_slots; /* by step, from the segment's first */
    uint32_t stamp_count;
    struct memory state; /* the run block, then the kernels' counters */
    struct memory host_block;
    uint64_t latest_ns; /* from submit to fence */
};

/* program.c */

infer_status program_create(struct vulkan_executor *executor, struct job *job);
infer_status program_record_stepwise(struct vulkan_executor *executor, const struct job *job);
void program_destroy(struct vulkan_executor *executor, struct program *program);

/* stamps.c */

infer_status create_queries(struct vulkan_device *device, uint32_t count, VkQueryPool *queries);
/* Those that the job is about to write, if any. */
void reset_queries(struct vulkan_device *device, const struct job *job);
infer_status read_queries(struct vulkan_device *device, VkQueryPool queries, uint32_t count, uint64_t *results);
/* The time from one query to a later one, across a wrap of the counter too. */
double query_ns(const struct vulkan_device *device, uint64_t from, uint64_t to);

/* Fills the segment's part of job->timings, for a run that took `elapsed_ns` from submit to fence. */
infer_status read_timings(struct vulkan_executor *executor, const struct job *job, uint64_t elapsed_ns);

#endif
