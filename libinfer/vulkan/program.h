/* A segment of a plan, recorded once and replayed for every run. */
#ifndef VULKAN_PROGRAM_H
#define VULKAN_PROGRAM_H

#include "vulkan/executor.h"

/* What struct head's `run` points at. The host's copy has the stamps twice over, so that those of one run can be read
 * during the next. */
struct run_block {
    uint32_t lengths[LENGTH_COUNT]; /* the first is no length: the bytes ahead of this run's stamps in the host's */
    struct interval stamps[];       /* in ticks; 0 where none was written. The first pair is not used */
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
    const struct segment *segment;
    double ns_per_tick;
    size_t submit_count;
    VkCommandBuffer *commands;
    VkCommandBuffer *stepwise_commands; /* they time every step. With queries, recorded when first wanted */
    VkQueryPool *queries;               /* by submit */
    uint64_t *query_results;
    struct slots *submit_slots;
    struct slots *step_slots; /* by step, from the segment's first */
    uint32_t stamp_count;
    struct memory state; /* the run block, then the kernels' counters */
    struct memory host_block;
    bool second_stamps; /* which of the host's the latest run was given */
    /* Of the latest run that has finished. */
    uint64_t latest_ns; /* from submit to fence */
    struct interval *latest_stamps;
};

/* program.c */

infer_status program_create(struct vulkan_executor *executor, struct job *job);
void program_destroy(struct vulkan_executor *executor, struct program *program);

/* record.c */

/* Sets `commands` or `stepwise_commands`, and builds the pipelines that they need. */
infer_status program_record(struct vulkan_executor *executor, const struct job *job, struct program *program,
                            bool stepwise);
void free_commands(struct vulkan_executor *executor, VkCommandBuffer *commands, size_t count);

/* stamps.c */

infer_status create_queries(struct vulkan_device *device, uint32_t count, VkQueryPool *queries);
/* Those that the job is about to write, if any. */
void reset_queries(struct vulkan_device *device, const struct job *job);
infer_status read_queries(struct vulkan_device *device, VkQueryPool queries, uint32_t count, uint64_t *results);
/* The time from one query to a later one, across a wrap of the counter too. */
double query_ns(const struct vulkan_device *device, uint64_t from, uint64_t to);

/* Fills the segment's part of job->timings once it has finished, or says there how to do that later. */
infer_status read_timings(struct vulkan_executor *executor, const struct job *job);

#endif
