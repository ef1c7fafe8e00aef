/* A layout says where one of ggml's kernels has its sizes among its push constants.
 * A new one is a row and a function in matmuls.c or row_ops.c. */
#ifndef TRACEPOINTS_LAYER_GGML_LAYOUTS_H
#define TRACEPOINTS_LAYER_GGML_LAYOUTS_H

#include "tracepoints/layer/plans.h"

enum { NAME_TYPES = 3 };

/* An op's main dispatch, and what surrounds it. */
struct decoding {
    struct ggml_graph *graph;
    struct step *step;
    const struct layout *layout;
    const struct dispatch *main;
    const uint32_t *w;                         /* its push constants, of the layout's size */
    const char *rest;                          /* of its name, after the prefix */
    const struct type_info *types[NAME_TYPES]; /* those that the constants and the rest give; then NULL */
    size_t helpers;                            /* how many dispatches before it may be preparing its operands */
    size_t following;                          /* how many there are after it */
    size_t taken;                              /* of those */
};

struct layout {
    const char *prefix;
    uint32_t bytes[3]; /* of its push constants, in different builds */
    /* False, having added nothing to the step, where the values do not fit together. */
    bool (*decode)(struct decoding *decoding);
    const char *op;
    const char *variant;
};

static const struct type_info *const ggml_f32 = &ggml_types[GGML_F32], *const ggml_f16 = &ggml_types[GGML_F16],
                                     *const ggml_i32 = &ggml_types[GGML_I32], *const ggml_i64 = &ggml_types[GGML_I64];

static inline const struct type_info *ggml_type_numbered(uint32_t id)
{
    return id < GGML_TYPE_LIMIT && ggml_types[id].name ? &ggml_types[id] : NULL;
}

/* The first row whose prefix, size and values all fit decides, and the last has no prefix. The sizes are those of
 * builds 8224, 9222 and 11669. Only matmuls and attention may have helper dispatches ahead of the main one. */
extern const struct layout matmul_layouts[], row_op_layouts[];

bool may_prepare_operands(const struct dispatch *dispatch);

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool is_kernel(const struct dispatch *dispatch, const char *prefix)
{
    return dispatch->kind == DISPATCH_DIRECT && starts_with(dispatch->kernel->name, prefix);
}

static inline bool is_copy(const struct dispatch *dispatch)
{
    return is_kernel(dispatch, "cpy_") || is_kernel(dispatch, "contig_cpy_");
}

static inline uint64_t elements_of(struct shape shape)
{
    return figure_mul((uint64_t)shape.size[0] * shape.size[1], (uint64_t)shape.size[2] * shape.size[3]);
}

#define SHAPE(a, b, c, d) ((struct shape){{a, b, c, d}})

#endif
