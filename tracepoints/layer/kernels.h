/* Shader modules and compute pipelines, which are followed whether or not anyone listens. */
#ifndef TRACEPOINTS_LAYER_KERNELS_H
#define TRACEPOINTS_LAYER_KERNELS_H

#include "tracepoints/layer/device.h"
#include "tracepoints/layer/dispatch.h"

/* For a dispatch with no pipeline that the layer knows, as with shader objects. */
extern const struct kernel unknown_kernel;

/* Never NULL. */
const struct kernel *kernel_of(struct device *device, VkPipeline pipeline);

/* Writes a stall for each build since the last call. They wait for that, as a name comes after its pipeline. */
void kernels_report_builds(struct device *device);

void kernels_clear(struct device *device);

#endif
