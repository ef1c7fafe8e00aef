/* Builds the program's compute pipelines from patched copies of its shaders. Its own modules are never changed. */
#include "tracepoints/layer/slot.h"
#include "tracepoints/shader/patch.h"
#include "tracepoints/shader/statistics.h"

#include <stdlib.h>

/* The flags in such a structure replace those of the pipeline's. Older headers lack it. */
#define FLAGS_2_TYPE ((VkStructureType)1000470005)

struct flags_2 {
    VkBaseInStructure link;
    uint64_t flags;
};

/* Only compute shaders are kept. */
struct module {
    size_t bytes;
    uint32_t code[];
};

VkResult hook_CreateShaderModule(VkDevice handle, const VkShaderModuleCreateInfo *info,
                                 const VkAllocationCallbacks *allocator, VkShaderModule *created)
{
    struct device *device = device_of(handle);
    VkResult result = device->next.CreateShaderModule(handle, info, allocator, created);
    struct spirv spirv;
    bool needless = spirv_open(&spirv, info->pCode, info->codeSize) && !spirv_has_compute_shader(&spirv);
    struct module *module = result != VK_SUCCESS || needless ? NULL : malloc(sizeof *module + info->codeSize);
    if (!module)
        return result;
    module->bytes = info->codeSize;
    memcpy(module->code, info->pCode, info->codeSize);
    pthread_mutex_lock(&device->objects_lock);
    if (!map_put(&device->modules, *created, module))
        free(module);
    pthread_mutex_unlock(&device->objects_lock);
    return result;
}

void hook_DestroyShaderModule(VkDevice handle, VkShaderModule module, const VkAllocationCallbacks *allocator)
{
    struct device *device = device_of(handle);
    pthread_mutex_lock(&device->objects_lock);
    free(map_remove(&device->modules, module));
    pthread_mutex_unlock(&device->objects_lock);
    device->next.DestroyShaderModule(handle, module, allocator);
}

/* The code of a stage's module, or what it has inline. Its size is 0 where there is neither. */
static VkShaderModuleCreateInfo code_of(struct device *device, const VkPipelineShaderStageCreateInfo *stage)
{
    VkShaderModuleCreateInfo code = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO};
    const struct module *module = device_find(device, &device->modules, stage->module);
    const VkShaderModuleCreateInfo *given = stage->module ? NULL : chain_find(stage->pNext, code.sType);
    if (module || given) {
        code.codeSize = module ? module->bytes : given->codeSize;
        code.pCode = module ? module->code : given->pCode;
    }
    return code;
}

/* Returns its slot. A shader may declare more push constants than its layout has, and the slot follows both.
 * A module comes before any code in the stage's chain, so that can stay. */
static uint32_t patch_stage(struct device *device, VkComputePipelineCreateInfo *info)
{
    VkShaderModuleCreateInfo code = code_of(device, &info->stage);
    struct spirv spirv;
    if (!spirv_open(&spirv, code.pCode, code.codeSize))
        return NO_SLOT;
    uint64_t end = max_u64(slot_find(device, &device->roomy_layouts, info->layout), spirv_push_end(&spirv));
    if (end > device->last_slot)
        return NO_SLOT;
    uint32_t slot = (uint32_t)(end + 7) / 8 * 8;
    uint32_t *patched = spirv_patch(&spirv, slot, &code.codeSize);
    code.pCode = patched;
    VkShaderModule module;
    if (patched && device->next.CreateShaderModule(device->handle, &code, NULL, &module) == VK_SUCCESS)
        info->stage.module = module;
    else
        slot = NO_SLOT;
    free(patched);
    return slot;
}

/* Notes which of them stamp. False without memory. */
static bool note_patched(struct device *device, uint32_t count, const uint32_t *slots, const VkPipeline *pipelines)
{
    bool noted = true;
    pthread_mutex_lock(&device->objects_lock);
    for (uint32_t i = 0; i < count; i++)
        if (pipelines[i] && slots[i] != NO_SLOT)
            noted &= map_put(&device->patched, pipelines[i], slot_as_value(slots[i]));
    pthread_mutex_unlock(&device->objects_lock);
    return noted;
}

/* After an error, no pipeline is left. */
static VkResult create_changed(struct device *device, VkPipelineCache cache, uint32_t count,
                               const VkComputePipelineCreateInfo *asked, const VkAllocationCallbacks *allocator,
                               VkPipeline *pipelines)
{
    VkComputePipelineCreateInfo *changed = calloc(count, sizeof *changed + sizeof(uint32_t));
    if (!changed)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    uint32_t *slots = (uint32_t *)(changed + count);
    for (uint32_t i = 0; i < count; i++) {
        pipelines[i] = VK_NULL_HANDLE;
        changed[i] = asked[i];
        changed[i].flags |= device->has_statistics ? VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR : 0;
        slots[i] = patch_stage(device, &changed[i]);
    }
    VkResult result = device->next.CreateComputePipelines(device->handle, cache, count, changed, allocator, pipelines);
    if (result >= VK_SUCCESS && !note_patched(device, count, slots, pipelines))
        result = VK_ERROR_OUT_OF_HOST_MEMORY;
    for (uint32_t i = 0; i < count; i++) {
        if (slots[i] != NO_SLOT)
            device->next.DestroyShaderModule(device->handle, changed[i].stage.module, NULL);
        if (result < VK_SUCCESS)
            hook_DestroyPipeline(device->handle, pipelines[i], allocator);
    }
    free(changed);
    return result;
}

static bool captures_statistics(const VkComputePipelineCreateInfo *info)
{
    const struct flags_2 *flags = chain_find(info->pNext, FLAGS_2_TYPE);
    return !flags || flags->flags & VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR;
}

static void describe(struct device *device, const VkComputePipelineCreateInfo *info, bool was_changed,
                     struct build *build)
{
    const VkShaderModuleCreateInfo code = code_of(device, &info->stage);
    char constants[CONSTANTS_TEXT_MAX] = "";
    struct kernel_event statistics = {.constants = constants};
    struct spirv spirv;
    if (spirv_open(&spirv, code.pCode, code.codeSize))
        statistics_name_constants(&spirv, info->stage.pSpecializationInfo, constants);
    bool captured = device->has_statistics && was_changed && captures_statistics(info);
    statistics_read(captured ? device->next.GetPipelineExecutablePropertiesKHR : NULL,
                    device->next.GetPipelineExecutableStatisticsKHR, device->handle, build->pipeline, &statistics);
    kernels_add(device, &info->stage, code.codeSize ? hash_data(0, code.pCode, code.codeSize) : 0, &statistics, build);
}

/* A driver that refuses the patched shaders gets the program's own. */
VkResult hook_CreateComputePipelines(VkDevice handle, VkPipelineCache cache, uint32_t count,
                                     const VkComputePipelineCreateInfo *infos, const VkAllocationCallbacks *allocator,
                                     VkPipeline *pipelines)
{
    struct device *device = device_of(handle);
    uint64_t start = monotonic_ns();
    VkResult result = create_changed(device, cache, count, infos, allocator, pipelines);
    bool changed = result >= VK_SUCCESS;
    if (!changed)
        result = device->next.CreateComputePipelines(handle, cache, count, infos, allocator, pipelines);
    uint64_t duration = monotonic_ns() - start;
    for (uint32_t i = 0; i < count; i++)
        if (pipelines[i])
            describe(device, &infos[i], changed,
                     &(struct build){pipelines[i], NULL, start + duration / count * i, duration / count});
    return result;
}

void hook_DestroyPipeline(VkDevice handle, VkPipeline pipeline, const VkAllocationCallbacks *allocator)
{
    struct device *device = device_of(handle);
    pthread_mutex_lock(&device->objects_lock);
    map_remove(&device->pipelines, pipeline);
    map_remove(&device->patched, pipeline);
    device->pipeline_changes++;
    pthread_mutex_unlock(&device->objects_lock);
    device->next.DestroyPipeline(handle, pipeline, allocator);
}
