/* Turns a run's clock stamps or timestamp queries into nanoseconds. What cannot be true becomes unknown. */
#include "base/util.h"
#include "vulkan/program.h"

infer_status create_queries(struct vulkan_device *device, uint32_t count, VkQueryPool *queries)
{
    VkQueryPoolCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, .queryType = VK_QUERY_TYPE_TIMESTAMP, .queryCount = count};
    return VK(vkCreateQueryPool, device->handle, &info, NULL, queries);
}

/* From the host: as a command, it cost an H200 24 us, or ten times the queries themselves. */
void reset_queries(struct vulkan_device *device, const struct job *job)
{
    const struct program *program = job->program;
    const struct submit *submits = &job->plan->submits[job->segment->first_submit];
    for (size_t i = 0; program->queries && i < program->submit_count; i++)
        vkResetQueryPool(device->handle, program->queries[i], 0, job->stepwise ? submits[i].step_count + 2 : 2);
}

infer_status read_queries(struct vulkan_device *device, VkQueryPool queries, uint32_t count, uint64_t *results)
{
    return VK(vkGetQueryPoolResults, device->handle, queries, 0, count, count * sizeof *results, results,
              sizeof *results, VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
}

static uint64_t query_mask(const struct vulkan_device *device)
{
    return device->timestamp_bits < 64 ? (UINT64_C(1) << device->timestamp_bits) - 1 : UINT64_MAX;
}

double query_ns(const struct vulkan_device *device, uint64_t from, uint64_t to)
{
    return (double)((to - from) & query_mask(device)) * device->properties.limits.timestampPeriod;
}

struct timeline {
    uint64_t origin; /* in ticks */
    uint64_t mask;
    double ns_per_tick;
    uint64_t most_ticks; /* nothing can have happened later */
};

static uint64_t place(const struct timeline *timeline, uint64_t ticks)
{
    uint64_t passed = (ticks - timeline->origin) & timeline->mask;
    if (!ticks || !timeline->origin || passed > timeline->most_ticks)
        return STAMP_UNKNOWN;
    return (uint64_t)(int64_t)((double)(int64_t)passed * timeline->ns_per_tick); /* signed converts faster */
}

/* The first dispatches of a submit overlap, so any of them may be the first to start. */
static uint64_t earliest_start(const struct interval *stamps, struct slots slots)
{
    const uint32_t first_few = 16;
    uint64_t earliest = 0;
    for (uint32_t i = slots.first; i <= MIN(slots.last, slots.first + first_few); i++)
        if (stamps[i].start && (!earliest || stamps[i].start < earliest))
            earliest = stamps[i].start;
    return earliest;
}

/* Debian's lavapipe gives only the low 32 bits of its clock, which wrap every 4.3 s. Stamps come
 * nearly in order, so each is taken to be the one that lies just before or up to 4 s after the last. */
static void unwrap(uint64_t *stamp, uint64_t *last)
{
    const uint32_t slack = UINT32_C(1) << 28;
    if (*stamp && *stamp <= UINT32_MAX && *last)
        *stamp = *last + (uint32_t)(*stamp - *last + slack) - slack;
    *last = *stamp ? *stamp : *last;
}

static void unwrap_all(struct interval *first, const struct interval *last)
{
    for (uint64_t latest = 0; first <= last; first++) {
        unwrap(&first->start, &latest);
        unwrap(&first->end, &latest);
    }
}

/* The bound is loose, so that a clock that is only a little off shows in the report. */
static struct timeline timeline_of(const struct program *program, uint64_t mask)
{
    return (struct timeline){.mask = mask,
                             .ns_per_tick = program->ns_per_tick,
                             .most_ticks = (uint64_t)(2 * (double)program->latest_ns / program->ns_per_tick)};
}

static void read_clock(const void *source, const struct run_timings *timings)
{
    const struct program *program = source;
    const struct segment *segment = program->segment;
    struct timeline timeline = timeline_of(program, UINT64_MAX);
    struct interval *stamps = program->latest_stamps;
    if (stamps[program->submit_slots[0].last].start <= UINT32_MAX)
        unwrap_all(stamps + program->submit_slots[0].first,
                   stamps + program->submit_slots[program->submit_count - 1].last);
    struct interval *submits = &timings->submits[segment->first_submit];
    for (size_t i = 0; i < program->submit_count; i++) {
        uint64_t start = earliest_start(stamps, program->submit_slots[i]);
        timeline.origin = i ? timeline.origin : start;
        submits[i] =
            (struct interval){place(&timeline, start), place(&timeline, stamps[program->submit_slots[i].last].start)};
        /* No barrier follows the mark that ends a submit, so the next may overtake it. */
        if (i && submits[i - 1].end != STAMP_UNKNOWN)
            submits[i - 1].end = MIN(submits[i - 1].end, submits[i].start);
    }
    for (uint32_t s = 0; s < segment->step_count; s++) {
        struct slots slots = program->step_slots[s];
        if (slots.last) /* a view has none */
            timings->steps[segment->first_step + s] = (struct interval){place(&timeline, stamps[slots.first].start),
                                                                        place(&timeline, stamps[slots.last].end)};
    }
}

static infer_status read_query_pools(struct vulkan_device *device, const struct job *job)
{
    const struct program *program = job->program;
    const struct segment *segment = job->segment;
    struct timeline timeline = timeline_of(program, query_mask(device));
    uint64_t *results = program->query_results;
    for (size_t i = 0; i < program->submit_count; i++) {
        const struct submit *submit = &job->plan->submits[segment->first_submit + i];
        uint32_t last = job->stepwise ? program->submit_slots[i].last : 1;
        TRY(read_queries(device, program->queries[i], last + 1, results));
        timeline.origin = i ? timeline.origin : results[0];
        job->timings->submits[segment->first_submit + i] =
            (struct interval){place(&timeline, results[0]), place(&timeline, results[last])};
        for (uint32_t s = submit->first_step; job->stepwise && s < submit->first_step + submit->step_count; s++)
            job->timings->steps[s] = (struct interval){
                STAMP_UNKNOWN, place(&timeline, results[program->step_slots[s - segment->first_step].last])};
    }
    return INFER_OK;
}

infer_status read_timings(struct vulkan_executor *executor, const struct job *job)
{
    enum stamp_method method = executor->base.method;
    struct segment_timing *timing = &job->timings->segments[job->segment - job->plan->segments];
    timing->method = method == STAMP_CLOCK && !job->stepwise ? STAMP_NONE : method;
    timing->stepwise = job->stepwise;
    timing->read = timing->method == STAMP_CLOCK ? read_clock : NULL;
    timing->source = job->program;
    return method == STAMP_QUERY ? read_query_pools(executor->device, job) : INFER_OK;
}
