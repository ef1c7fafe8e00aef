/* The kernels of compute pipelines, which are followed whether or not anyone listens. */
#include "tracepoints/layer/device.h"
#include "tracepoints/layer/markers.h"

#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>

enum { NAME_MAX_BYTES = 128, IDENTITY_MAX_BYTES = 256 };

/* Recordings and plans outlive pipelines, so no kernel is freed. A program may make new ones for ever. */
enum { MAX_KERNELS = 1 << 16 };

const struct kernel unknown_kernel = {.text = "unknown pipeline", .name = "unknown pipeline", .identity = ""};

static int compare_kernels(const void *a, const void *b)
{
    return strcmp(((const struct kernel *)a)->text, ((const struct kernel *)b)->text);
}

/* With the objects' lock. Gives the pipeline a kernel like `model`, but for its name.
 * NULL without memory or room, and then the pipeline is unknown. */
static const struct kernel *set_kernel(struct device *device, VkPipeline pipeline, const struct kernel *model,
                                       const char *name)
{
    char made_up[32];
    device->pipeline_changes++;
    map_remove(&device->pipelines, pipeline);
    snprintf(made_up, sizeof made_up, "spirv_%08" PRIx64, model->code >> 32);
    bool named = name && *name;
    name = named ? name : made_up;
    size_t length = strnlen(name, NAME_MAX_BYTES);
    size_t identity_size = strlen(model->identity) + 1;
    size_t constants_size = strlen(model->statistics.constants) + 1;
    struct kernel *kernel = malloc(sizeof *kernel + constants_size + 2 * (length + 1) + identity_size);
    if (!kernel)
        return NULL;
    *kernel = *model;
    kernel->named = named;
    kernel->op_continues = device->ggml ? ggml_op_continues_test(name) : NULL;
    char *text = (char *)(kernel + 1);
    kernel->statistics.constants = text;
    text = mempcpy(text, model->statistics.constants, constants_size);
    kernel->name = text;
    text += sprintf(text, "%.*s", (int)length, name) + 1;
    kernel->statistics.kernel = kernel->text = text;
    kernel->identity = text + length + 1;
    sprintf(text, "%.*s %s", (int)length, name, model->identity);
    struct kernel **kept = device->kernel_count < MAX_KERNELS ? tsearch(kernel, &device->kernels, compare_kernels)
                                                              : tfind(kernel, &device->kernels, compare_kernels);
    if (kept && *kept == kernel)
        device->kernel_count++;
    else
        free(kernel);
    return kept && map_put(&device->pipelines, pipeline, *kept) ? *kept : NULL;
}

/* As in "#0123456789abcdef [32,1,7=4]": a constant whose id is not its place says so. */
static void describe_stage(const VkPipelineShaderStageCreateInfo *stage, struct kernel *kernel,
                           char text[IDENTITY_MAX_BYTES])
{
    enum { ROOM_FOR_ONE = 64 };
    const VkSpecializationInfo *info = stage->pSpecializationInfo;
    char *at = text + sprintf(text, "#%016" PRIx64, kernel->code);
    if (strcmp(stage->pName, "main") != 0)
        at += sprintf(at, ":%.*s", ROOM_FOR_ONE, stage->pName);
    if (!info || !info->mapEntryCount)
        return;
    uint64_t rest = 0;
    for (uint32_t i = 0; i < info->mapEntryCount; i++) {
        const VkSpecializationMapEntry *entry = &info->pMapEntries[i];
        uint64_t value = 0;
        memcpy(&value, (const char *)info->pData + entry->offset, min_u64(entry->size, sizeof value));
        if (entry->constantID < KERNEL_CONSTANTS)
            kernel->constants[entry->constantID] = (uint32_t)value;
        if (at - text > IDENTITY_MAX_BYTES - ROOM_FOR_ONE) {
            rest = hash_mix(rest + entry->constantID, value) | 1;
            continue;
        }
        at += sprintf(at, "%s", i ? "," : " [");
        if (entry->constantID != i)
            at += sprintf(at, "%" PRIu32 "=", entry->constantID);
        at += sprintf(at, "%" PRIu64, value);
    }
    /* Those that found no room must still tell two kernels apart. */
    sprintf(at, rest ? ",...%016" PRIx64 "]" : "]", rest);
}

void kernels_add(struct device *device, const VkPipelineShaderStageCreateInfo *stage, uint64_t code,
                 const struct kernel_event *statistics, struct build *build)
{
    const VkDebugUtilsObjectNameInfoEXT *name =
        chain_find(stage->pNext, VK_STRUCTURE_TYPE_DEBUG_UTILS_OBJECT_NAME_INFO_EXT);
    char identity[IDENTITY_MAX_BYTES];
    struct kernel model = {.identity = identity, .code = code, .statistics = *statistics};
    describe_stage(stage, &model, identity);
    if (device->ggml)
        markers_await_name();
    bool listening = anyone_listens();
    pthread_mutex_lock(&device->objects_lock);
    build->kernel = set_kernel(device, build->pipeline, &model, name ? name->pObjectName : NULL);
    bool reported = listening && build->kernel && LIST_APPEND(device->builds, *build);
    pthread_mutex_unlock(&device->objects_lock);
    if (reported) {
        pthread_mutex_lock(&device->lock);
        reporter_wake(device->reporter);
        pthread_mutex_unlock(&device->lock);
    }
}

static void name_pipeline(struct device *device, VkPipeline pipeline, const char *name)
{
    if (device->ggml)
        markers_note_name();
    pthread_mutex_lock(&device->objects_lock);
    const struct kernel *kernel = map_get(&device->pipelines, pipeline);
    kernel = kernel ? set_kernel(device, pipeline, kernel, name) : NULL;
    for (size_t i = device->builds.count; kernel && i-- > 0;) {
        if (device->builds.items[i].pipeline == pipeline) {
            device->builds.items[i].kernel = kernel;
            break;
        }
    }
    pthread_mutex_unlock(&device->objects_lock);
}

VkResult hook_SetDebugUtilsObjectNameEXT(VkDevice handle, const VkDebugUtilsObjectNameInfoEXT *info)
{
    struct device *device = device_of(handle);
    VkPipeline pipeline = (VkPipeline)info->objectHandle; /* NOLINT(performance-no-int-to-ptr) */
    if (info->objectType == VK_OBJECT_TYPE_PIPELINE)
        name_pipeline(device, pipeline, info->pObjectName);
    return device->next.SetDebugUtilsObjectNameEXT(handle, info);
}

void kernels_report_builds(struct device *device)
{
    pthread_mutex_lock(&device->objects_lock);
    for (size_t i = 0; i < device->builds.count; i++) {
        const struct build *build = &device->builds.items[i];
        infer_trace_stall(&(struct stall_event){device->context, "pipeline", build->kernel->name, build->start_ns,
                                                build->duration_ns, 0});
    }
    device->builds.count = 0;
    pthread_mutex_unlock(&device->objects_lock);
}

void kernels_clear(struct device *device)
{
    map_clear(&device->modules, free);
    map_clear(&device->patched, NULL);
    map_clear(&device->pipelines, NULL);
    tdestroy(device->kernels, free);
    free(device->builds.items);
}
