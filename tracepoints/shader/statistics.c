#include "tracepoints/shader/statistics.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

enum { MAX_STATISTICS = 48 };

enum figure { REGISTERS, SPILLS, SHARED_BYTES };

/* Vulkan leaves the names to each driver. A figure is the sum of those that it gives. */
static const struct {
    const char *name;
    enum figure figure;
    uint32_t divisor;
} known[] = {
    /* NVIDIA tells only of the bytes that a thread keeps in memory, whether spilled or in an indexed array. */
    {"Register Count", REGISTERS, 1},
    {"Local Memory Size", SPILLS, 4},
    {"Shared Memory Size", SHARED_BYTES, 1},
    /* Mesa for AMD */
    {"VGPRs", REGISTERS, 1},
    {"Spilled VGPRs", SPILLS, 1},
    {"Spilled SGPRs", SPILLS, 1},
    {"LDS size", SHARED_BYTES, 1},
    /* Mesa for Intel, which has renamed the spills */
    {"Max live registers", REGISTERS, 1},
    {"Spills", SPILLS, 1},
    {"Spill Count", SPILLS, 1},
    {"Workgroup memory size", SHARED_BYTES, 1},
};

static void add_statistic(const VkPipelineExecutableStatisticKHR *statistic, struct kernel_event *event)
{
    uint64_t *const figures[] = {&event->registers, &event->spills, &event->shared_bytes};
    if (statistic->format != VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR &&
        statistic->format != VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_INT64_KHR)
        return;
    for (size_t i = 0; i < LENGTH_OF(known); i++) {
        uint64_t *figure = figures[known[i].figure];
        /* NVIDIA's driver leaves other bits in the upper half. */
        if (strcasecmp(statistic->name, known[i].name) == 0)
            *figure = (*figure == FIGURE_UNKNOWN ? 0 : *figure) + (uint32_t)statistic->value.u64 / known[i].divisor;
    }
}

void statistics_read(PFN_vkGetPipelineExecutablePropertiesKHR get_properties,
                     PFN_vkGetPipelineExecutableStatisticsKHR get_statistics, VkDevice device, VkPipeline pipeline,
                     struct kernel_event *event)
{
    event->registers = event->spills = event->shared_bytes = event->subgroup_size = FIGURE_UNKNOWN;
    const VkPipelineInfoKHR whole = {VK_STRUCTURE_TYPE_PIPELINE_INFO_KHR, NULL, pipeline};
    VkPipelineExecutablePropertiesKHR properties = {.sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_PROPERTIES_KHR};
    uint32_t count = 1;
    if (!get_properties || !get_statistics || get_properties(device, &whole, &count, &properties) < 0 || !count)
        return;
    if (properties.subgroupSize)
        event->subgroup_size = properties.subgroupSize;
    const VkPipelineExecutableInfoKHR first = {VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR, NULL, pipeline, 0};
    VkPipelineExecutableStatisticKHR all[MAX_STATISTICS];
    for (count = 0; count < MAX_STATISTICS; count++)
        all[count] = (VkPipelineExecutableStatisticKHR){.sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR};
    if (get_statistics(device, &first, &count, all) < 0)
        return;
    for (uint32_t i = 0; i < count; i++)
        add_statistic(&all[i], event);
}

/* Returns the OpName of the constant with that number, or NULL. */
static const uint32_t *name_of(const struct spirv *module, uint32_t number)
{
    SPIRV_EACH (at, module->preamble, module->declarations) {
        if (spirv_op(at) != SPV_DECORATE || spirv_length(at) != 4 || at[2] != DECORATION_SPEC_ID || at[3] != number)
            continue;
        SPIRV_EACH (name, module->preamble, module->declarations)
            if (spirv_op(name) == SPV_NAME && spirv_word(name, 2) && name[1] == at[1])
                return name;
    }
    return NULL;
}

/* A comma, which a locale may put in a float, would read as the end of the constant. */
static void format_value(const uint32_t *type, const void *data, size_t size, char text[32])
{
    union {
        uint64_t bits;
        int32_t integer;
        float real;
    } value = {0};
    memcpy(&value, data, min_u64(size, sizeof value));
    uint32_t op = type && size == sizeof(uint32_t) ? spirv_op(type) : 0;
    if (op == SPV_TYPE_FLOAT)
        snprintf(text, 32, "%g", (double)value.real);
    else if (op == SPV_TYPE_INT && spirv_word(type, 3))
        snprintf(text, 32, "%" PRId32, value.integer);
    else
        snprintf(text, 32, "%" PRIu64, value.bits);
    char *comma = strchr(text, ',');
    if (comma)
        *comma = '.';
}

void statistics_name_constants(const struct spirv *module, const VkSpecializationInfo *given,
                               char text[CONSTANTS_TEXT_MAX])
{
    size_t length = 0;
    *text = '\0';
    for (uint32_t i = 0; given && i < given->mapEntryCount; i++) {
        const VkSpecializationMapEntry *entry = &given->pMapEntries[i];
        const uint32_t *name = name_of(module, entry->constantID);
        if (!name)
            continue;
        char value[32];
        format_value(spirv_find(module, spirv_word(spirv_find(module, name[1]), 1)),
                     (const char *)given->pData + entry->offset, entry->size, value);
        size_t added = (size_t)snprintf(text + length, CONSTANTS_TEXT_MAX - length, "%s%.*s=%s", length ? "," : "",
                                        (int)(spirv_length(name) - 2) * 4, (const char *)(name + 2), value);
        length += length + added < CONSTANTS_TEXT_MAX ? added : 0;
        text[length] = '\0';
    }
}
