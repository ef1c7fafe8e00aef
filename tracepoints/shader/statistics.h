/* What the driver's compiler made of a kernel, and what its specialisation constants are called. */
#ifndef TRACEPOINTS_SHADER_STATISTICS_H
#define TRACEPOINTS_SHADER_STATISTICS_H

#include "tracepoints/schema/events.h"
#include "tracepoints/shader/spirv.h"

#include <vulkan/vulkan_core.h>

enum { CONSTANTS_TEXT_MAX = 512 };

/* Sets the event's four figures, for a pipeline that was made to capture statistics. Without the two functions of
 * VK_KHR_pipeline_executable_properties, they are unknown. */
void statistics_read(PFN_vkGetPipelineExecutablePropertiesKHR get_properties,
                     PFN_vkGetPipelineExecutableStatisticsKHR get_statistics, VkDevice device, VkPipeline pipeline,
                     struct kernel_event *event);

/* As in "ROWS=4,EPSILON=1e-05": those of the given constants that the module names, and that fit. */
void statistics_name_constants(const struct spirv *module, const VkSpecializationInfo *given,
                               char text[CONSTANTS_TEXT_MAX]);

#endif
