/* A layout says where one of ggml's kernels has its sizes among its push constants. decode.c lists them. */
#ifndef TRACEPOINTS_LAYER_GGML_LAYOUTS_H
#define TRACEPOINTS_LAYER_GGML_LAYOUTS_H

#include "tracepoints/layer/ggml/ggml.h"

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

/* multi_dispatch_ops.c: whether a pipeline of that name only ever converts or counts for the next one. */
bool prepares_operands(const char *kernel);

/* matmuls.c: these ops may have helper dispatches ahead of the main one. */
bool decode_matvec(struct decoding *decoding);
bool decode_matvec_permuted(struct decoding *decoding);
bool decode_matvec_strided(struct decoding *decoding);
bool decode_matmul(struct decoding *decoding);
bool decode_expert_matvec(struct decoding *decoding);
bool decode_expert_matmul(struct decoding *decoding);
bool decode_attention(struct decoding *decoding);

/* row_ops.c */
bool decode_binary(struct decoding *decoding);
bool decode_multi_add(struct decoding *decoding);
bool decode_copy(struct decoding *decoding);
bool decode_unary(struct decoding *decoding);
bool decode_unary_mul(struct decoding *decoding);
bool decode_norm(struct decoding *decoding);
bool decode_rms_norm(struct decoding *decoding);
bool decode_rope(struct decoding *decoding);
bool decode_glu(struct decoding *decoding);
bool decode_get_rows(struct decoding *decoding);
bool decode_set_rows(struct decoding *decoding);
bool decode_soft_max(struct decoding *decoding);
bool decode_sum_rows(struct decoding *decoding);
bool decode_argsort(struct decoding *decoding);
bool decode_router(struct decoding *decoding);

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
