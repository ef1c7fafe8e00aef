/* Makes a compute shader store the device clock as it starts. */
#ifndef TRACEPOINTS_SHADER_PATCH_H
#define TRACEPOINTS_SHADER_PATCH_H

#include "tracepoints/shader/spirv.h"

/* Where the module's own push constants end. FIGURE_UNKNOWN where it is not understood. */
uint64_t spirv_push_end(const struct spirv *module);

/* The patched shader takes one more push constant, at `offset`: a buffer address. Unless that is 0, the first
 * invocation of the first workgroup stores 8 bytes there. Nothing else changes, so the result can be cached.
 *
 * Returns the new code, for free(), and sets its size. NULL without memory, or where the module is not understood. */
uint32_t *spirv_patch(const struct spirv *module, uint32_t offset, size_t *bytes);

#endif
