/* Reads the shader clock between timestamp queries, to learn its unit and whether to trust it. */
#include "base/util.h"
#include "vulkan/clock_fit.h"
#include "vulkan/program.h"

#include <math.h>
#include <time.h>

enum { ROUNDS = 4, PER_ROUND = 16, FIRST_PAUSE_NS = 3000000, ATTEMPTS = 3 };

/* A fit this close to the queries' own unit is that unit, known exactly. */
#define SAME_UNIT 0.002

struct probe {
    struct vulkan_device *device;
    VkPipeline pipeline;
    VkQueryPool queries;
    struct memory stamps;
    uint64_t origin; /* the first query */
};

static void record_round(VkCommandBuffer commands, void *user)
{
    const struct probe *probe = user;
    vkCmdResetQueryPool(commands, probe->queries, 0, PER_ROUND + 1);
    for (uint32_t i = 0; i <= PER_ROUND; i++) {
        vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, probe->queries, i);
        if (i == PER_ROUND)
            break;
        struct dispatch mark = mark_dispatch(MARK_STAMP, probe->stamps.address, 1 + i, probe->stamps.address);
        commands_dispatch(probe->device, commands, probe->pipeline, &mark, true);
        commands_barrier(commands);
    }
}

static infer_status run_round(struct probe *probe, bool first, struct clock_sample *samples)
{
    struct vulkan_device *device = probe->device;
    uint64_t times[PER_ROUND + 1];
    TRY(errand_run(device, record_round, probe));
    TRY(read_queries(device, probe->queries, PER_ROUND + 1, times));
    probe->origin = first ? times[0] : probe->origin;
    const struct run_block *block = probe->stamps.host;
    for (size_t i = 0; i < PER_ROUND; i++)
        samples[i] = (struct clock_sample){block->stamps[1 + i].start, query_ns(device, probe->origin, times[i]),
                                           query_ns(device, probe->origin, times[i + 1])};
    return INFER_OK;
}

static infer_status measure(struct probe *probe)
{
    struct vulkan_device *device = probe->device;
    struct dispatch mark = mark_dispatch(MARK_STAMP, 0, 0, 0);
    bool built;
    TRY(pipeline_get(device, &mark.kernel, true, &probe->pipeline, &built));
    TRY(create_queries(device, PER_ROUND + 1, &probe->queries));
    TRY(memory_allocate(&device->base, MEMORY_HOST_ARENA, run_block_size(1 + PER_ROUND), &probe->stamps));

    const char *fault = NULL;
    double unit = 0;
    /* Longer pauses outweigh the noise of a busy device. */
    for (long attempt = 0, pause = FIRST_PAUSE_NS; attempt < ATTEMPTS && unit == 0; attempt++, pause *= 6) {
        struct clock_sample samples[ROUNDS * PER_ROUND];
        for (size_t round = 0; round < ROUNDS; round++) {
            if (round)
                nanosleep(&(struct timespec){.tv_nsec = pause}, NULL);
            TRY(run_round(probe, round == 0, &samples[round * PER_ROUND]));
        }
        fault = clock_fit_samples(samples, ROUNDS, PER_ROUND, &unit);
    }
    double period = device->properties.limits.timestampPeriod;
    device->clock_ns_per_tick = fabs(unit - period) < SAME_UNIT * period ? period : unit;
    if (fault)
        capability_set(device, CAN_CLOCK, false, "%s", fault);
    else
        capability_set(device, CAN_CLOCK, true, "kernels time themselves, at %.4g ns a tick",
                       device->clock_ns_per_tick);
    return INFER_OK;
}

infer_status clock_fit(struct vulkan_device *device)
{
    struct probe probe = {.device = device};
    pthread_mutex_lock(&device->errand_lock);
    infer_status status = measure(&probe);
    pthread_mutex_unlock(&device->errand_lock);
    memory_release(&device->base, &probe.stamps);
    vkDestroyQueryPool(device->handle, probe.queries, NULL);
    return status;
}
