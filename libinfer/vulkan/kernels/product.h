/* What the lowerings of MUL_MAT and MUL_MAT_ID share. */
#ifndef VULKAN_KERNELS_PRODUCT_H
#define VULKAN_KERNELS_PRODUCT_H

#include "vulkan/kernels/lowering.h"

/* The constants of shaders/lib/matmul.glsl. */
enum { TYPE = 2, WIDE, BY_EXPERT, EPILOGUE, ACTIVATION, REPEAT_2, REPEAT_3 };

struct product {
    const infer_tensor *node;
    const infer_tensor *w;
    const infer_tensor *x;
    const infer_tensor *ids;   /* or NULL */
    const infer_tensor *other; /* the epilogue's operand, or the up matrix */
    uint32_t epilogue;
    uint32_t matrices;
    uint64_t units;
    uint64_t columns; /* of the whole result */
};

/* matmul.c */

bool weights_are_wide(const struct product *p);
/* A dispatch with the constants and arguments that every matmul kernel has. */
struct dispatch *add_product(struct lowering *lowering, const struct product *p, struct kernel kernel, uint64_t groups);

/* tiles.c */

bool tiles_are_fragments(const struct vulkan_device *device, const struct product *p);
/* For such tiles, by no expert: the layout in which x could come ready, or 0. */
uint32_t fragments_input_layout(const struct vulkan_device *device, const struct product *p);
void lower_tiles(struct lowering *lowering, const struct product *p);

#endif
