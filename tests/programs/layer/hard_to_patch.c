/* Actions of compute.c that a patch of shaders could get wrong. */
#include "tests/programs/layer/gpu.h"

static void dispatch_with(const struct lane *lane, VkCommandBuffer buffer, VkPipeline pipeline, VkPipelineLayout layout)
{
    vkCmdBindPipeline(buffer, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vkCmdBindDescriptorSets(buffer, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &lane->set, 0, NULL);
    vkCmdDispatch(buffer, 2, 1, 1);
    lane_barrier(buffer);
}

static void run(const struct lane *lane, VkCommandBuffer buffer, uint32_t runs)
{
    MUST(vkEndCommandBuffer(buffer));
    for (uint32_t i = 0; i < runs; i++) {
        lane_submit(lane, buffer, lane->fence);
        lane_wait(lane);
    }
}

/* Three dispatches in which there is no workgroup 0. The caller puts the indirect count back. */
static void record_headless(const struct lane *lane, VkCommandBuffer buffer, VkPipeline pipeline)
{
    lane->numbers[NUMBERS] = 0;
    lane_bind(lane, buffer, pipeline, 0, 1);
    vkCmdDispatch(buffer, 0, 1, 1);
    lane_barrier(buffer);
    vkCmdDispatchIndirect(buffer, lane->buffer, INDIRECT_OFFSET);
    lane_barrier(buffer);
    vkCmdDispatchBase(buffer, 1, 0, 0, 5, 1, 1);
    lane_barrier(buffer);
}

enum { FULL, BARE, BASED, SHARED, COUNT };

/* `full` has every push constant, and still needs them after `bare`, which has none. This leaves the first two as they
 * were. */
static void record_lasting_constants(const struct lane *lane, VkCommandBuffer buffer, const VkPipeline *pipelines,
                                     const VkPipelineLayout *layouts)
{
    uint32_t words[64];
    for (uint32_t i = 0; i < 64; i++)
        words[i] = i + 1;
    dispatch_with(lane, buffer, pipelines[BARE], layouts[BARE]);
    vkCmdPushConstants(buffer, layouts[FULL], VK_SHADER_STAGE_COMPUTE_BIT, 8, lane->gpu->push_bytes - 8, words);
    for (int i = 0; i < 2; i++) {
        dispatch_with(lane, buffer, pipelines[FULL], layouts[FULL]);
        dispatch_with(lane, buffer, pipelines[BARE], layouts[BARE]);
    }
}

/* The range of `shared` is for all stages. Once there is such a layout, the layer holds no push back. */
void hard_to_patch(const struct lane *lane, uint32_t runs)
{
    const struct gpu *gpu = lane->gpu;
    VkPipelineLayout layouts[COUNT] = {gpu_make_layout(gpu, VK_SHADER_STAGE_COMPUTE_BIT, gpu->push_bytes),
                                       gpu_make_layout(gpu, 0, 0),
                                       gpu_make_layout(gpu, VK_SHADER_STAGE_COMPUTE_BIT, 8)};
    const struct pipeline_options options[COUNT] = {
        {SHADER_FULL, 7, .name = "full"},
        {SHADER_BARE, 9, .name = "bare"},
        {SHADER_USUAL, 13, .name = "headless", .flags = VK_PIPELINE_CREATE_DISPATCH_BASE_BIT},
        {SHADER_USUAL, 11, .name = "shared"},
    };
    VkPipeline pipelines[COUNT];
    for (int i = 0; i < SHARED; i++)
        pipelines[i] = gpu_make_pipeline(gpu, layouts[i], &options[i]);
    VkCommandBuffer buffer = lane_allocate(lane, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
    lane_begin(buffer, 0);
    vkCmdPushConstants(buffer, layouts[FULL], VK_SHADER_STAGE_COMPUTE_BIT, 0, 8, (uint32_t[]){100, 200});
    record_lasting_constants(lane, buffer, pipelines, layouts);
    layouts[SHARED] = gpu_make_layout(gpu, VK_SHADER_STAGE_ALL, 8);
    pipelines[SHARED] = gpu_make_pipeline(gpu, layouts[SHARED], &options[SHARED]);
    record_lasting_constants(lane, buffer, pipelines, layouts);
    vkCmdPushConstants(buffer, layouts[SHARED], VK_SHADER_STAGE_ALL, 0, 8, (uint32_t[]){1, 2});
    dispatch_with(lane, buffer, pipelines[SHARED], layouts[SHARED]);
    record_headless(lane, buffer, pipelines[BASED]);
    run(lane, buffer, runs);
    lane->numbers[NUMBERS] = 2;
    for (int i = 0; i < COUNT; i++) {
        vkDestroyPipeline(gpu->device, pipelines[i], NULL);
        vkDestroyPipelineLayout(gpu->device, layouts[i], NULL);
    }
}

/* Twice, a pipeline is made from inline code and a cache. The second cache starts from the first one's data. */
void inline_and_cached(const struct lane *lane, uint32_t runs)
{
    const struct gpu *gpu = lane->gpu;
    static char data[1 << 20];
    VkPipelineCacheCreateInfo info = {VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO, .pInitialData = data};
    for (int i = 0; i < 2; i++) {
        struct pipeline_options options = {.factor = 7, .name = "inline", .inline_code = true};
        MUST(vkCreatePipelineCache(gpu->device, &info, NULL, &options.cache));
        VkPipeline pipeline = gpu_make_pipeline(gpu, gpu->layout, &options);
        info.initialDataSize = sizeof data;
        MUST(vkGetPipelineCacheData(gpu->device, options.cache, &info.initialDataSize, data));
        vkDestroyPipelineCache(gpu->device, options.cache, NULL);
        VkCommandBuffer buffer = lane_allocate(lane, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
        lane_begin(buffer, 0);
        lane_bind(lane, buffer, pipeline, 0, 1);
        dispatch_with(lane, buffer, pipeline, gpu->layout);
        run(lane, buffer, runs);
        vkDestroyPipeline(gpu->device, pipeline, NULL);
    }
}
