/* Checks on the device that its matrices lie in the lanes as shaders/lib/fragments.glsl assumes. */
#include "base/util.h"
#include "vulkan/pipeline.h"

struct probe {
    struct vulkan_device *device;
    struct dispatch dispatch;
    VkPipeline pipeline;
};

static void record_probe(VkCommandBuffer commands, void *user)
{
    const struct probe *probe = user;
    commands_dispatch(probe->device, commands, probe->pipeline, &probe->dispatch, false);
}

infer_status fragments_probe(struct vulkan_device *device)
{
    struct probe probe = {device, {.kernel = fragment_kernel(device, "probe_fragments", 1), .groups = 1}, NULL};
    bool built;
    TRY(pipeline_get(device, &probe.dispatch.kernel, false, &probe.pipeline, &built));
    struct memory memory;
    TRY(memory_allocate(&device->base, MEMORY_HOST_ARENA, sizeof(uint32_t), &memory));
    uint32_t *lanes_as_expected = memory.host;
    *lanes_as_expected = 0;
    probe.dispatch.args.peak.data = memory.address;
    pthread_mutex_lock(&device->errand_lock);
    infer_status status = errand_run(device, record_probe, &probe);
    pthread_mutex_unlock(&device->errand_lock);
    if (*lanes_as_expected != FRAGMENT_LANES)
        capability_set(device, CAN_FRAGMENTS, false, "the device's matrices have another layout");
    memory_release(&device->base, &memory);
    return status;
}
