/* Decodes matmuls and attention. `w` is the push constants, by 32-bit word, and the comment above a decoder lists
 * them in order. */
#include "tracepoints/layer/ggml/layouts.h"

/* What a mat-vec does to its result. */
enum { FUSED_ADD = 1, FUSED_SECOND_ADD = 2, FUSED_SCALE = 4, FUSED_SECOND_SCALE = 8 };

/* Such an attention reads an unknown part of the cache. */
enum { ATTENTION_SPARSE = 16 };

struct matmul {
    const struct type_info *type; /* of the weights */
    struct shape weights;
    struct shape input;
    struct shape result;
    uint32_t fused;
    bool by_expert;
};

/* The kernel's name gives the input's type after the weights', unless the two are the same. */
static const struct type_info *kernel_input_type(const struct decoding *decoding)
{
    return decoding->types[1] ? decoding->types[1] : decoding->types[0];
}

/* Whether the dispatches ahead of a matmul belong to it. Without a label, a copy may be an op of its own: it belongs
 * only if it has the size of an operand that the kernel reads as f16. */
static bool helpers_fit(const struct decoding *decoding, const struct matmul *matmul)
{
    for (const struct dispatch *helper = decoding->main - decoding->helpers; helper < decoding->main; helper++) {
        if (is_kernel(helper, "fa_mask_opt") || (is_kernel(helper, "count_experts") && !matmul->by_expert))
            return false;
        if (!is_copy(helper) || (*helper->label && helper->word_count))
            continue;
        uint32_t elements = helper->word_count ? helper->words[0] : 0;
        const struct type_info *input = decoding->types[0] ? kernel_input_type(decoding) : ggml_f32;
        bool makes_input = elements == elements_of(matmul->input) && input->block_bytes == 2;
        bool makes_weights = elements == elements_of(matmul->weights) && matmul->type->block == 1;
        if (!elements || (!makes_input && !makes_weights))
            return false;
    }
    return true;
}

/* The type that a helper converts from, or NULL where its name does not say. */
static const struct type_info *source_type(const struct dispatch *helper)
{
    static const char *const prefixes[] = {"dequant_", "cpy_", "contig_cpy_"};
    for (size_t i = 0; i < LENGTH_OF(prefixes); i++) {
        const char *rest = is_kernel(helper, prefixes[i]) ? helper->kernel->name + strlen(prefixes[i]) : NULL;
        if (rest)
            return ggml_take_type(&rest);
    }
    return is_kernel(helper, "f32_to_f16") ? ggml_f32 : NULL;
}

/* The weights are prepared first, so the last copy of the input's size is the input's. NULL where there is none. */
static const struct dispatch *input_copy(const struct decoding *decoding, const struct matmul *matmul)
{
    const struct dispatch *found = NULL;
    for (const struct dispatch *helper = decoding->main - decoding->helpers; helper < decoding->main; helper++)
        if (is_copy(helper) && helper->words[0] == elements_of(matmul->input))
            found = helper;
    return found;
}

/* The input's type in the graph, before any helper converted it. */
static const struct type_info *input_type(const struct decoding *decoding, const struct matmul *matmul)
{
    const struct dispatch *copy = input_copy(decoding, matmul);
    bool converted = copy ? source_type(copy) == ggml_f32 : decoding->helpers || matmul->type->block > 1;
    return !decoding->types[0] || converted || kernel_input_type(decoding)->block > 1 ? ggml_f32
                                                                                      : kernel_input_type(decoding);
}

/* The weights' type in the graph, before any helper converted them. */
static const struct type_info *weight_type(const struct decoding *decoding, const struct matmul *matmul)
{
    const struct dispatch *input = input_copy(decoding, matmul);
    const struct dispatch *end = input ? input : decoding->main;
    for (const struct dispatch *helper = decoding->main - decoding->helpers; helper < end; helper++) {
        bool fits = !is_copy(helper) || helper->words[0] == elements_of(matmul->weights);
        if (fits && source_type(helper))
            return source_type(helper);
    }
    return matmul->type;
}

static uint32_t add_fused(struct step *step, const struct matmul *matmul, uint32_t result)
{
    const uint32_t *size = matmul->result.size;
    for (uint32_t flag = FUSED_ADD; flag <= FUSED_SECOND_SCALE; flag <<= 1) {
        if (!(matmul->fused & flag))
            continue;
        bool adds = flag < FUSED_SCALE;
        uint32_t operand = step_input(step, ggml_f32, SHAPE(adds ? size[0] : 1, size[1], size[2], size[3]));
        const char *op = adds ? (matmul->by_expert ? "ADD_ID" : "ADD") : "MUL";
        result = step_op(step, op, ggml_f32, matmul->result, result, operand);
    }
    return result;
}

static bool add_matmul(struct decoding *decoding, const struct matmul *matmul)
{
    if (!matmul->type || !elements_of(matmul->result) || !elements_of(matmul->input) ||
        matmul->weights.size[0] % matmul->type->block || matmul->fused >= 2 * FUSED_SECOND_SCALE ||
        !helpers_fit(decoding, matmul))
        return false;
    struct step *step = decoding->step;
    uint32_t weights = step_input(step, weight_type(decoding, matmul), matmul->weights);
    uint32_t input = step_input(step, input_type(decoding, matmul), matmul->input);
    const uint32_t *size = matmul->result.size;
    uint32_t ids = matmul->by_expert ? step_input(step, ggml_i32, SHAPE(size[1], size[2], 1, 1)) : NO_NODE;
    uint32_t result =
        step_op(step, matmul->by_expert ? "MUL_MAT_ID" : "MUL_MAT", ggml_f32, matmul->result, weights, input);
    step_node(step, result)->sources[2] = ids;
    add_fused(step, matmul, result);
    return true;
}

/* A large op is split into dispatches. Takes the next, if it has the same kernel and `value` in that word. */
static const struct dispatch *take_next_part(struct decoding *decoding, size_t word, uint32_t value)
{
    const struct dispatch *next = decoding->main + decoding->taken + 1;
    if (decoding->taken == decoding->following || next->kind != DISPATCH_DIRECT ||
        next->kernel != decoding->main->kernel || next->word_count != decoding->main->word_count ||
        next->words[word] != value || !value)
        return NULL;
    decoding->taken++;
    return next;
}

static void take_reduction(struct decoding *decoding, const char *name)
{
    if (decoding->taken < decoding->following && is_kernel(decoding->main + decoding->taken + 1, name))
        decoding->taken++;
}

/* `batches` is the weights' third dimension, the input's, and the ratios of the third and fourth dimensions. */
static bool add_batched(struct decoding *decoding, uint32_t m, uint32_t n, uint32_t k, uint32_t count,
                        const uint32_t batches[4], uint32_t fused)
{
    if (!batches[1] || !batches[3] || (uint64_t)batches[0] * batches[2] != batches[1] ||
        count % ((uint64_t)batches[1] * batches[3]))
        return false;
    uint32_t outer = count / batches[1];
    return add_matmul(decoding,
                      &(struct matmul){decoding->types[0], SHAPE(k, m, batches[0], outer / batches[3]),
                                       SHAPE(k, n, batches[1], outer), SHAPE(m, n, batches[1], outer), .fused = fused});
}

/* k, two strides that equal it, m, three batch strides, what is fused, the first batch, and `batches`. */
static bool decode_matvec(struct decoding *decoding)
{
    const uint32_t *w = decoding->w;
    uint32_t count = decoding->main->groups[1];
    for (const struct dispatch *more; (more = take_next_part(decoding, 8, count));)
        count += more->groups[1];
    return w[1] == w[0] && !w[8] &&
           add_batched(decoding, w[3], decoding->main->kernel->constants[2], w[0], count, w + 9, w[7]);
}

/* k, m, the weights' heads, the input's, two offsets, and what is fused. */
static bool decode_matvec_permuted(struct decoding *decoding)
{
    const uint32_t *w = decoding->w;
    return w[2] && w[3] % w[2] == 0 &&
           add_matmul(decoding, &(struct matmul){ggml_f16, SHAPE(w[0], w[1], w[2], 1), SHAPE(w[0], 1, w[3], 1),
                                                 SHAPE(w[1], 1, w[3], 1), .fused = w[6]});
}

/* k, m, three strides, the input's heads for each of the weights', the input's heads, five more, and what is fused. */
static bool decode_matvec_strided(struct decoding *decoding)
{
    const uint32_t *w = decoding->w;
    uint32_t outer = decoding->main->groups[0];
    return w[5] && w[6] % w[5] == 0 && decoding->main->groups[1] == w[1] &&
           add_matmul(decoding,
                      &(struct matmul){ggml_f16, SHAPE(w[0], w[1], w[6] / w[5], outer), SHAPE(w[0], 1, w[6], outer),
                                       SHAPE(w[1], 1, w[6], outer), .fused = w[12]});
}

/* m, n, k, six strides, the first batch, their count, the part of k in a split, `batches`, and n with its padding. */
static bool decode_matmul(struct decoding *decoding)
{
    const uint32_t *w = decoding->w;
    uint32_t count = decoding->main->groups[2];
    for (const struct dispatch *more; (more = take_next_part(decoding, 9, count));)
        count += more->groups[2];
    take_reduction(decoding, "split_k_reduce");
    return !w[9] && count == w[10] && w[16] >= w[1] && add_batched(decoding, w[0], w[1], w[2], count, w + 12, 0);
}

static bool add_by_expert(struct decoding *decoding, uint32_t m, uint32_t k, uint32_t stored, uint32_t used,
                          uint32_t inputs, uint32_t tokens, uint32_t fused)
{
    return (inputs == 1 || inputs == used) &&
           add_matmul(decoding, &(struct matmul){decoding->types[0], SHAPE(k, m, stored >= used ? stored : 0, 1),
                                                 SHAPE(k, inputs, tokens, 1), SHAPE(m, used, tokens, 1), fused, true});
}

/* As a mat-vec up to what is fused; then the experts used, a token's inputs, and the token. Each has a dispatch.
 * How many experts there are is not given, but the router before it chose among them. */
static bool decode_expert_matvec(struct decoding *decoding)
{
    const uint32_t *w = decoding->w;
    uint32_t tokens = 1;
    while (take_next_part(decoding, 10, tokens))
        tokens++;
    return w[1] == w[0] && !w[10] && decoding->main->groups[1] == w[8] &&
           add_by_expert(decoding, w[3], w[0], decoding->graph->experts, w[8], w[9], tokens, w[7]);
}

/* m, the experts used, k, six strides, the experts used again, the tokens, a stride, and a token's inputs. The experts
 * stored follow in the longer layout; the shorter has a layer of workgroups for each. */
static bool decode_expert_matmul(struct decoding *decoding)
{
    const uint32_t *w = decoding->w;
    uint32_t stored = decoding->main->word_count > 14 ? w[13] : decoding->main->groups[2];
    return w[1] == w[9] && add_by_expert(decoding, w[0], w[2], stored, w[9], w[12], w[10], 0);
}

/* Newer builds give the types as constants 12 and 13, and their blocks' bytes after them; older ones, in the name. */
static const struct type_info *cache_type(const struct decoding *decoding, size_t which)
{
    const uint32_t *constants = decoding->main->kernel->constants;
    /* A long prompt's keys and values are unpacked first. */
    if (decoding->helpers > which && is_kernel(decoding->main - decoding->helpers + which, "dequant_"))
        return source_type(decoding->main - decoding->helpers + which);
    if (constants[14])
        return ggml_type_numbered(constants[12 + which]);
    for (const char *at = decoding->rest; *at; at++) {
        const char *rest = at;
        const struct type_info *type = ggml_take_type(&rest);
        if (type && !*rest)
            return type;
    }
    return NULL;
}

/* A tile's rows, the KV length, the result's heads, tokens and batch, the heads and batch of the queries, keys and
 * values, and the mask's rows, heads and batch. The head sizes are constants 3 and 4, and 10 has flags. */
static bool decode_attention(struct decoding *decoding)
{
    const uint32_t *w = decoding->w;
    const uint32_t *constants = decoding->main->kernel->constants;
    const struct type_info *key_type = cache_type(decoding, 0);
    const struct type_info *value_type = cache_type(decoding, 1);
    struct shape queries = SHAPE(constants[3], w[3], w[5], w[6]);
    struct shape values = SHAPE(constants[4], w[1], w[9], w[10]);
    bool helped = !decoding->helpers || *decoding->main->label ||
                  (decoding->helpers == 1 && is_kernel(decoding->main - 1, "fa_mask_opt"));
    if (!helped || constants[10] & ATTENTION_SPARSE || !key_type || !value_type || w[2] != w[5] || !w[7] ||
        w[5] % w[7] || !elements_of(queries) || !elements_of(values))
        return false;
    take_reduction(decoding, "fa_split_k_reduce");
    struct step *step = decoding->step;
    uint32_t sources[DESC_SOURCES];
    sources[0] = step_input(step, ggml_f32, queries);
    sources[1] = step_input(step, key_type, SHAPE(constants[3], w[1], w[7], w[8]));
    sources[2] = step_input(step, value_type, values);
    sources[3] = w[11] ? step_input(step, ggml_f16, SHAPE(w[1], w[3], w[12], w[13])) : NO_NODE;
    uint32_t result =
        step_op(step, "FLASH_ATTN_EXT", ggml_f32, SHAPE(constants[4], w[5], w[3], w[6]), NO_NODE, NO_NODE);
    memcpy(step_node(step, result)->sources, sources, sizeof sources);
    return true;
}

const struct layout matmul_layouts[] = {
    {"mul_mat_vec_id_", {48}, .decode = decode_expert_matvec},
    {"mul_mat_vec_p021_f16_f32", {28}, .decode = decode_matvec_permuted},
    {"mul_mat_vec_nc_f16_f32", {52}, .decode = decode_matvec_strided},
    {"mul_mat_vec_", {52}, .decode = decode_matvec},
    {"matmul_id_subgroup_", {60, 56}, .decode = decode_expert_matmul},
    {"matmul_id_", {60, 56}, .decode = decode_expert_matmul},
    {"matmul_", {68}, .decode = decode_matmul},
    {"flash_attn_f32_f16", {128}, .decode = decode_attention},
    {"flash_attn_f32_bf16", {128}, .decode = decode_attention},
    {0},
};
