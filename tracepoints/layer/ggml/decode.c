/* Which layout each pipeline has. A new one is a row here, and a function in matmuls.c or row_ops.c. */
#include "tracepoints/layer/ggml/layouts.h"

enum { MAX_HELPERS = 4 };

/* The first row whose prefix, size and values all fit decides. The sizes are those of builds 8224, 9222 and 11669. */
static const struct layout matmuls[] = {
    {"mul_mat_vec_id_", {48}, .decode = decode_expert_matvec},
    {"mul_mat_vec_p021_f16_f32", {28}, .decode = decode_matvec_permuted},
    {"mul_mat_vec_nc_f16_f32", {52}, .decode = decode_matvec_strided},
    {"mul_mat_vec_", {52}, .decode = decode_matvec},
    {"matmul_id_subgroup_", {60, 56}, .decode = decode_expert_matmul},
    {"matmul_id_", {60, 56}, .decode = decode_expert_matmul},
    {"matmul_", {68}, .decode = decode_matmul},
    {"flash_attn_f32_f16", {128}, .decode = decode_attention},
    {"flash_attn_f32_bf16", {128}, .decode = decode_attention},
};

static const struct layout others[] = {
    {"add_rms_", {116}, decode_binary, .op = "ADD"},
    {"add_", {116}, decode_binary, .op = "ADD"},
    {"sub_", {116}, decode_binary, .op = "SUB"},
    {"mul_", {116}, decode_binary, .op = "MUL"},
    {"div_", {116}, decode_binary, .op = "DIV"},
    {"multi_add_rms_", {212}, .decode = decode_multi_add},
    {"multi_add_", {212}, .decode = decode_multi_add},
    {"cpy_", {128, 120}, .decode = decode_copy},
    {"contig_cpy_", {128, 120}, .decode = decode_copy},
    {"scale_", {128, 120}, decode_unary, .op = "SCALE"},
    {"clamp_", {128, 120}, decode_unary, .op = "CLAMP"},
    {"silu_", {24, 120}, decode_unary, "UNARY", "SILU"},
    {"gelu_", {24, 120}, decode_unary, "UNARY", "GELU"},
    {"relu_", {24, 120}, decode_unary, "UNARY", "RELU"},
    {"tanh_", {24, 120}, decode_unary, "UNARY", "TANH"},
    {"sigmoid_", {24, 120}, decode_unary, "UNARY", "SIGMOID"},
    {"norm_", {24}, decode_norm, .op = "NORM"},
    {"rms_norm_mul_rope_", {232, 236, 224}, decode_rms_norm, .op = "ROPE"},
    {"rms_norm_mul_partials_", {116}, decode_rms_norm, .op = "MUL"},
    {"rms_norm_mul_", {116}, decode_rms_norm, .op = "MUL"},
    {"rms_norm_partials_", {116}, .decode = decode_rms_norm},
    {"rms_norm_", {116}, .decode = decode_rms_norm},
    {"rope_norm_", {116, 120, 108}, .decode = decode_rope},
    {"rope_neox_", {116, 120, 108}, .decode = decode_rope},
    {"rope_multi_", {116, 120, 108}, .decode = decode_rope},
    {"swiglu_", {64, 108, 24}, decode_glu, "GLU", "SILU"},
    {"geglu_", {64, 108, 24}, decode_glu, "GLU", "GELU"},
    {"swiglu_oai_", {64, 108}, decode_glu, "GLU", "SWIGLU_OAI"},
    {"get_rows_", {116}, .decode = decode_get_rows},
    {"set_rows_", {116}, .decode = decode_set_rows},
    {"soft_max_", {68}, .decode = decode_soft_max},
    {"sum_rows_", {60}, .decode = decode_sum_rows},
    {"argsort_", {36}, .decode = decode_argsort},
    {"topk_moe_", {40}, .decode = decode_router},
    {"cpy_transpose_", {120}, .decode = decode_copy},
    {"cpy_transpose_02_", {120}, .decode = decode_copy},
    {"norm_", {120}, decode_unary, .op = "NORM"},
    {"silu_mul_", {116}, decode_unary_mul, "SILU_MUL", "SILU"},
    {"gelu_mul_", {116}, decode_unary_mul, "GELU_MUL", "GELU"},
    {"sigmoid_mul_", {116}, decode_unary_mul, "SIGMOID_MUL", "SIGMOID"},
    {"rms_norm_mul_add_", {116}, decode_rms_norm, .op = "ADD"},
    {"rms_norm_mul_add_partials_", {116}, decode_rms_norm, .op = "ADD"},
};

/* Constant 12 is its number. In the kernels for NV_cooperative_matrix2 that is 7, and 8 has a block's bytes. */
static const struct type_info *type_in_constants(const uint32_t *constants)
{
    const struct type_info *type = ggml_type_numbered(constants[constants[12] ? 12 : 7]);
    return type && type->block > 1 && (constants[12] || constants[8] == type->block_bytes) ? type : NULL;
}

/* One shader may serve many types of weights, and then has "quant" in the place of theirs. */
static void read_types(struct decoding *decoding)
{
    static const char any[] = "quant_";
    const char *rest = decoding->rest;
    size_t count = 0;
    if (starts_with(rest, any)) {
        decoding->types[count++] = type_in_constants(decoding->main->kernel->constants);
        rest += strlen(any);
    }
    while (count < NAME_TYPES)
        decoding->types[count++] = ggml_take_type(&rest);
}

static bool has_size(const struct layout *layout, size_t bytes)
{
    return bytes && (bytes == layout->bytes[0] || bytes == layout->bytes[1] || bytes == layout->bytes[2]);
}

static bool try_layouts(struct decoding *decoding, const struct layout *layouts, size_t count)
{
    const struct dispatch *main = decoding->main;
    for (const struct layout *layout = layouts; layout < layouts + count; layout++) {
        if (!has_size(layout, main->word_count * sizeof *main->words) || !is_kernel(main, layout->prefix))
            continue;
        decoding->layout = layout;
        decoding->w = main->words;
        decoding->rest = main->kernel->name + strlen(layout->prefix);
        decoding->taken = 0;
        read_types(decoding);
        if (layout->decode(decoding))
            return true;
    }
    return false;
}

static bool may_prepare(const struct dispatch *dispatch)
{
    if (dispatch->kind == DISPATCH_FILL) /* it clears an operand's padding, if a label puts it in the op */
        return *dispatch->label;
    return is_copy(dispatch) || (dispatch->kind == DISPATCH_DIRECT && prepares_operands(dispatch->kernel->name));
}

/* How many may be of one op. Where there are no labels, that is all of them. */
static size_t count_alike(const struct dispatch *dispatches, size_t count)
{
    size_t alike = *dispatches->label ? 1 : count;
    while (alike < count && dispatches[alike].label == dispatches->label)
        alike++;
    return alike;
}

size_t ggml_decode(struct ggml_graph *graph, struct step *step, const struct dispatch *dispatches, size_t count)
{
    if (dispatches->kind != DISPATCH_DIRECT)
        return 0;
    graph->unnamed += !dispatches->kernel->named;
    count = count_alike(dispatches, count);
    size_t helpers = 0;
    while (helpers < MAX_HELPERS && helpers + 1 < count && may_prepare(dispatches + helpers))
        helpers++;
    struct decoding decoding = {graph, step, .main = dispatches + helpers, .helpers = helpers,
                                .following = count - helpers - 1};
    if (try_layouts(&decoding, matmuls, LENGTH_OF(matmuls))) {
        step->main = decoding.main;
        return helpers + 1 + decoding.taken;
    }
    decoding = (struct decoding){graph, step, .main = dispatches};
    return try_layouts(&decoding, others, LENGTH_OF(others));
}
