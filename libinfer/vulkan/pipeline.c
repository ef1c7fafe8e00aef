#include "vulkan/pipeline.h"

#include "base/util.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MARK_THREADS = 64 };

struct pipeline {
    struct kernel kernel;
    bool clock;
    VkPipeline handle;
    struct kernel_event statistics;
    char constants[CONSTANTS_TEXT_MAX];
};

const char *form_name(enum form form)
{
    static const char *const names[] = {[FORM_PLAIN] = "plain",
                                        [FORM_SUBGROUP] = "subgroup",
                                        [FORM_INTEGER] = "integer",
                                        [FORM_MATRIX] = "matrix",
                                        [FORM_EMULATED] = "emulated"};
    return NAME_OF(names, form);
}

const struct embedded_shader *find_shader(const char *name)
{
    for (const struct embedded_shader *shader = embedded_shaders; shader->name; shader++)
        if (strcmp(shader->name, name) == 0)
            return shader;
    return NULL;
}

infer_status pipelines_set_up(struct vulkan_device *device)
{
    VkPushConstantRange range = {.stageFlags = VK_SHADER_STAGE_COMPUTE_BIT, .size = sizeof(union kernel_args)};
    VkPipelineLayoutCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                       .pushConstantRangeCount = 1,
                                       .pPushConstantRanges = &range};
    TRY(disk_cache_open(&device->disk_cache, device->handle, &device->properties));
    return VK(vkCreatePipelineLayout, device->handle, &info, NULL, &device->layout);
}

void pipelines_tear_down(struct vulkan_device *device)
{
    for (size_t i = 0; i < device->pipeline_count; i++)
        vkDestroyPipeline(device->handle, device->pipelines[i].handle, NULL);
    free(device->pipelines);
    disk_cache_close(&device->disk_cache);
    vkDestroyPipelineLayout(device->handle, device->layout, NULL);
}

#define OPTIONAL(device, name)                                                                                         \
    ((device)->has_statistics ? (PFN_##name)vkGetDeviceProcAddr((device)->handle, #name) : NULL)

static infer_status specialise(struct vulkan_device *device, const struct embedded_shader *shader,
                               VkShaderModule module, struct pipeline *pipeline)
{
    struct kernel kernel = pipeline->kernel;
    if (!kernel.constants[CONSTANT_LANES])
        kernel.constants[CONSTANT_LANES] = device->lanes;
    VkSpecializationMapEntry entries[KERNEL_CONSTANTS];
    for (uint32_t id = 0; id < KERNEL_CONSTANTS; id++)
        entries[id] = (VkSpecializationMapEntry){id, id * sizeof(uint32_t), sizeof(uint32_t)};
    VkSpecializationInfo constants = {KERNEL_CONSTANTS, entries, sizeof kernel.constants, kernel.constants};
    VkPipelineShaderStageRequiredSubgroupSizeCreateInfo lanes = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
        .requiredSubgroupSize = kernel.constants[CONSTANT_LANES]};
    bool subgroups = kernel.form != FORM_PLAIN && kernel.form != FORM_EMULATED;
    VkComputePipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .flags = device->has_statistics ? VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR : 0,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .pNext = subgroups && device->request_lanes ? &lanes : NULL,
                  .flags = subgroups ? VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT : 0,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .module = module,
                  .pName = "main",
                  .pSpecializationInfo = &constants},
        .layout = device->layout};
    TRY(VK(vkCreateComputePipelines, device->handle, device->disk_cache.handle, 1, &info, NULL, &pipeline->handle));
    statistics_read(OPTIONAL(device, vkGetPipelineExecutablePropertiesKHR),
                    OPTIONAL(device, vkGetPipelineExecutableStatisticsKHR), device->handle, pipeline->handle,
                    &pipeline->statistics);
    struct spirv spirv;
    if (spirv_open(&spirv, shader->code, shader->size))
        statistics_name_constants(&spirv, &constants, pipeline->constants);
    return INFER_OK;
}

static infer_status build(struct vulkan_device *device, struct pipeline *pipeline)
{
    char name[STEP_KERNEL_MAX];
    snprintf(name, sizeof name, "%s.%s%s", pipeline->kernel.shader, form_name(pipeline->kernel.form),
             pipeline->clock ? ".clock" : "");
    const struct embedded_shader *shader = find_shader(name);
    if (!shader)
        return FAIL(INFER_ERROR_UNSUPPORTED, "this build has no shader %s", name);
    VkShaderModuleCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = shader->size, .pCode = shader->code};
    VkShaderModule module;
    TRY(VK(vkCreateShaderModule, device->handle, &info, NULL, &module));
    infer_status status = specialise(device, shader, module, pipeline);
    vkDestroyShaderModule(device->handle, module, NULL);
    return status == INFER_OK ? INFER_OK : FAIL(status, "kernel %s: %s", name, infer_last_error());
}

bool kernels_equal(const struct kernel *a, const struct kernel *b)
{
    return a->form == b->form && memcmp(a->constants, b->constants, sizeof a->constants) == 0 &&
           strcmp(a->shader, b->shader) == 0;
}

VkPipeline pipeline_find(struct vulkan_device *device, const struct kernel *kernel, bool clock)
{
    VkPipeline found = VK_NULL_HANDLE;
    pthread_mutex_lock(&device->pipeline_lock);
    for (size_t i = 0; i < device->pipeline_count && !found; i++)
        if (device->pipelines[i].clock == clock && kernels_equal(&device->pipelines[i].kernel, kernel))
            found = device->pipelines[i].handle;
    pthread_mutex_unlock(&device->pipeline_lock);
    return found;
}

/* Another thread may have built the same one meanwhile. Both stay until the device closes. */
static infer_status add(struct vulkan_device *device, const struct pipeline *built)
{
    pthread_mutex_lock(&device->pipeline_lock);
    infer_status status = ARRAY_RESERVE(device->pipelines, device->pipeline_capacity, device->pipeline_count + 1);
    if (status != INFER_OK)
        vkDestroyPipeline(device->handle, built->handle, NULL);
    else
        device->pipelines[device->pipeline_count++] = *built;
    pthread_mutex_unlock(&device->pipeline_lock);
    return status;
}

/* A build takes seconds, and holds no lock, so that other contexts go on. */
infer_status pipeline_get(struct vulkan_device *device, const struct kernel *kernel, bool clock, VkPipeline *pipeline,
                          bool *built)
{
    struct pipeline wanted = {.kernel = *kernel, .clock = clock, .handle = pipeline_find(device, kernel, clock)};
    *built = !wanted.handle;
    if (*built) {
        TRY(build(device, &wanted));
        TRY(add(device, &wanted));
    }
    *pipeline = wanted.handle;
    return INFER_OK;
}

struct kernel_event pipeline_describe(struct vulkan_device *device, VkPipeline pipeline, char text[CONSTANTS_TEXT_MAX])
{
    pthread_mutex_lock(&device->pipeline_lock);
    const struct pipeline *found = device->pipelines;
    while (found->handle != pipeline)
        found++;
    struct kernel_event event = found->statistics;
    event.constants = memcpy(text, found->constants, sizeof found->constants);
    pthread_mutex_unlock(&device->pipeline_lock);
    return event;
}

void pipelines_save(struct vulkan_device *device)
{
    pthread_mutex_lock(&device->pipeline_lock);
    disk_cache_save(&device->disk_cache);
    pthread_mutex_unlock(&device->pipeline_lock);
}

void commands_dispatch(const struct vulkan_device *device, VkCommandBuffer commands, VkPipeline pipeline,
                       const struct dispatch *dispatch, bool clock)
{
    uint32_t groups = dispatch->groups + clock; /* one more reads the clock */
    uint32_t line = groups <= device->properties.limits.maxComputeWorkGroupCount[0] ? groups : FOLD_GROUPS;
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vkCmdPushConstants(commands, device->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof dispatch->args,
                       &dispatch->args);
    vkCmdDispatch(commands, line, (uint32_t)div_up(groups, line), 1);
}

struct kernel matrix_kernel(const struct vulkan_device *device, const char *shader, uint32_t teams)
{
    struct matrix_shape shape = device->matrix;
    uint32_t lanes = device->narrow_lanes;
    return (struct kernel){
        shader, FORM_MATRIX, {teams * lanes, lanes, [CONSTANT_MATRIX_SHAPE] = shape.m, shape.n, shape.k}};
}

struct kernel fragment_kernel(const struct vulkan_device *device, const char *shader, uint32_t teams)
{
    return (struct kernel){
        shader, device->base.software ? FORM_EMULATED : FORM_MATRIX, {teams * FRAGMENT_LANES, FRAGMENT_LANES}};
}

struct dispatch mark_dispatch(uint32_t mode, uint64_t run, uint32_t stamp, uint64_t host)
{
    return (struct dispatch){
        .kernel = {"mark", FORM_PLAIN, {MARK_THREADS}},
        .args.mark = {.head = {.run = run, .stamp = stamp}, .host = host, .mode = mode},
        .groups = 1,
    };
}

struct dispatch collect_dispatch(uint64_t host, uint32_t first, uint32_t end)
{
    struct dispatch collect = mark_dispatch(MARK_COLLECT, 0, 0, host);
    collect.args.mark.first = first;
    collect.args.mark.count = end - first;
    collect.groups += (end - first) / MARK_THREADS;
    return collect;
}
