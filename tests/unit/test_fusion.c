/* Each pattern of the catalogue: where it applies, why it is declined, and that results do not change. */
#include "base/util.h"
#include "tests/support/scene.h"

#include <stdlib.h>

/* Inputs this small make the mean square about as large as epsilon, so a wrong epsilon shows. */
#define TINY 0.003F
#define EPSILON 1e-5F

enum { WIDTH = 256, HEAD = 32, HEADS = 4, KV_HEADS = 2, CACHE = 50, EXPERTS = 12, USED = 3, HIDDEN = 72 };

/* What a case changes in its pattern's plainest graph. */
enum twist {
    PLAIN,
    SWAPPED_OPERANDS,
    BROADCAST,    /* the second operand repeats along some dimensions */
    REPEATED,     /* it repeats along the row */
    STRIDED,      /* the input is a slice, and not aligned */
    SECOND_USER,  /* of the first intermediate */
    FLAGGED,      /* that is an output */
    VIEW_FLAGGED, /* a view of it is */
    THROUGH_VIEW, /* it is read through a view */
    SQUARED,      /* it is both operands */
    GROWN,        /* it repeats to fill the other operand */
    SCATTERED,    /* the second operand's rows are not dense */
    OVERWRITTEN,  /* the input changes between two members */
    SPLIT,        /* the weights are on the CPU */
    OTHER_TYPE,   /* of the second matrix, or of the cache */
    NEOX,
};

struct build {
    struct scene *scene;
    enum twist twist;
    int64_t tokens; /* for DIMS() */
    infer_device *cpu;
};

static infer_tensor *activations(struct build *b, int64_t width, int64_t rows)
{
    if (b->twist != STRIDED)
        return scene_input(b->scene, rows ? DIMS(width, rows, b->tokens) : DIMS(width, b->tokens), TINY);
    infer_tensor *whole =
        scene_input(b->scene, rows ? DIMS(width + 3, rows, b->tokens) : DIMS(width + 3, b->tokens), TINY);
    infer_shape shape = infer_tensor_shape(whole);
    shape.ne[0] = width;
    size_t strides[3] = {infer_tensor_stride(whole, 1), infer_tensor_stride(whole, 2)};
    return infer_view(whole, shape, strides, sizeof(float));
}

/* Applies the twists that concern a group's first intermediate. */
static infer_tensor *intermediate(struct build *b, infer_tensor *x)
{
    if (b->twist == SECOND_USER)
        scene_output(b->scene, infer_scale(x, 2));
    if (b->twist == FLAGGED)
        scene_output(b->scene, x);
    if (b->twist == VIEW_FLAGGED)
        scene_output(b->scene, infer_transpose(x));
    return b->twist == THROUGH_VIEW ? infer_transpose(infer_transpose(x)) : x;
}

static infer_tensor *second_operand(struct build *b, infer_tensor *first)
{
    infer_shape shape = infer_tensor_shape(first);
    infer_device *own = b->scene->device;
    switch (b->twist) {
    case SQUARED:
        return first;
    case BROADCAST:
        return scene_buffer(b->scene, INFER_TYPE_F32, DIMS(shape.ne[0], shape.length[1] ? 1 : shape.ne[1]));
    case REPEATED:
        return scene_buffer(b->scene, INFER_TYPE_F32, DIMS(shape.ne[0] / 4));
    case GROWN:
        return scene_input(b->scene, DIMS(shape.ne[0], b->tokens, 1, 3), 1);
    case SCATTERED:
        return infer_transpose(infer_view(scene_buffer(b->scene, INFER_TYPE_F32, DIMS(2, shape.ne[0])),
                                          INFER_SHAPE(1, shape.ne[0]), (size_t[3]){2 * sizeof(float)}, 0));
    case SPLIT:
        b->scene->device = b->cpu;
        break;
    default:
        break;
    }
    infer_tensor *operand = scene_buffer(b->scene, INFER_TYPE_F32, DIMS(shape.ne[0]));
    b->scene->device = own;
    return operand;
}

static infer_tensor *combine(struct build *b, infer_tensor *(*op)(infer_tensor *, infer_tensor *), infer_tensor *x)
{
    x = intermediate(b, x);
    infer_tensor *other = second_operand(b, x);
    return b->twist == SWAPPED_OPERANDS ? op(other, x) : op(x, other);
}

static infer_tensor *weighted_norm(struct build *b, infer_tensor *x)
{
    infer_tensor *norm = infer_rms_norm(x, EPSILON);
    if (b->twist == OVERWRITTEN)
        infer_cpy(activations(b, WIDTH, 0), x);
    return combine(b, infer_mul, norm);
}

static infer_tensor *turn(struct build *b, infer_tensor *x, infer_tensor *positions, infer_tensor *divisors)
{
    infer_rope_options options = INFER_ROPE_OPTIONS_INIT;
    if (b->twist == NEOX) {
        options.pairing = INFER_ROPE_HALVES;
        options.dims = HEAD - 8;
        options.magnitude = 1.2F;
    }
    return infer_rope(x, positions, divisors, &options);
}

static void store(struct build *b, infer_tensor *x, infer_tensor *positions)
{
    infer_type type = b->twist == OTHER_TYPE ? INFER_TYPE_F32 : INFER_TYPE_F16;
    infer_tensor *cache = scene_buffer(b->scene, type, DIMS((int64_t)HEAD * KV_HEADS, CACHE));
    scene_output(b->scene, infer_set_rows(cache, infer_reshape(x, shape_of(DIMS((int64_t)HEAD * KV_HEADS, b->tokens))),
                                          positions));
}

static infer_tensor *positions_of(struct build *b)
{
    return scene_ids(b->scene, DIMS(b->tokens), 7, 1, CACHE);
}

static infer_tensor *project(struct build *b, infer_type type, int64_t rows, infer_tensor *x)
{
    return infer_mul_mat(scene_buffer(b->scene, type, DIMS(WIDTH, rows)), x);
}

static void norm_mul(struct build *b)
{
    scene_output(b->scene, weighted_norm(b, activations(b, WIDTH, b->twist == BROADCAST ? 3 : 0)));
}

/* Two epsilons in one graph: a kernel must not remember the first. */
static void two_norms(struct build *b)
{
    infer_tensor *x = activations(b, 37, 0);
    scene_output(b->scene, combine(b, infer_mul, infer_rms_norm(x, 1e-6F)));
    scene_output(b->scene, combine(b, infer_mul, infer_rms_norm(x, 1e-4F)));
}

static void add_norm_mul(struct build *b)
{
    infer_tensor *sum = infer_add(activations(b, WIDTH, 0), activations(b, WIDTH, 0));
    scene_output(b->scene, infer_add(weighted_norm(b, sum), sum));
}

static void norm_mul_add(struct build *b)
{
    infer_tensor *residual = activations(b, WIDTH, 0);
    infer_tensor *branch = weighted_norm(b, activations(b, WIDTH, 0));
    scene_output(b->scene, b->twist == SWAPPED_OPERANDS ? infer_add(residual, branch) : infer_add(branch, residual));
}

static void norm_mul_rope(struct build *b)
{
    scene_output(b->scene, turn(b, weighted_norm(b, activations(b, HEAD, HEADS)), positions_of(b), NULL));
}

static void norm_mul_rope_store(struct build *b)
{
    infer_tensor *positions = positions_of(b);
    store(b, turn(b, weighted_norm(b, activations(b, HEAD, KV_HEADS)), positions, NULL), positions);
}

static void rope_store(struct build *b)
{
    infer_tensor *positions = positions_of(b);
    infer_tensor *turned = turn(b, activations(b, HEAD, KV_HEADS), positions, NULL);
    store(b, intermediate(b, turned), positions);
}

static void matmul_add(struct build *b)
{
    infer_tensor *product = project(b, INFER_TYPE_Q4_K, HIDDEN, activations(b, WIDTH, 0));
    if (b->twist == PLAIN)
        scene_output(b->scene, infer_add(product, scene_input(b->scene, DIMS(HIDDEN, b->tokens), 0.01F)));
    else
        scene_output(b->scene, combine(b, infer_add, product));
}

static void gate_and_up(struct build *b, infer_tensor *x)
{
    infer_tensor *first = project(b, INFER_TYPE_Q6_K, HIDDEN, x);
    infer_tensor *second = project(b, b->twist == OTHER_TYPE ? INFER_TYPE_Q8_0 : INFER_TYPE_Q6_K, HIDDEN, x);
    scene_output(b->scene, b->twist == SWAPPED_OPERANDS
                               ? infer_glu(second, first, INFER_ACTIVATION_GELU)
                               : infer_glu(intermediate(b, first), second, INFER_ACTIVATION_SILU));
}

static void matmul_glu(struct build *b)
{
    gate_and_up(b, scene_input(b->scene, DIMS(WIDTH, b->tokens), 0.3F));
}

static void norm_matmul_glu(struct build *b)
{
    gate_and_up(b, weighted_norm(b, activations(b, WIDTH, 0)));
}

static void norm_qkv(struct build *b)
{
    infer_tensor *x = weighted_norm(b, activations(b, WIDTH, 0));
    scene_output(b->scene, project(b, INFER_TYPE_Q4_K, 130, x));
    scene_output(b->scene, project(b, INFER_TYPE_F16, 66, x));
    scene_output(b->scene, project(b, INFER_TYPE_Q5_0, 22, x));
}

static void norm_matmul(struct build *b)
{
    infer_graph_set_layer(b->scene->graph, 0);
    infer_tensor *x = weighted_norm(b, activations(b, WIDTH, 0));
    scene_output(b->scene, project(b, INFER_TYPE_Q4_K, 130, x));
    if (b->twist == OTHER_TYPE)
        scene_output(b->scene, project(b, INFER_TYPE_Q5_0, 22, x));
}

static void norm_qkv_caches(struct build *b)
{
    infer_tensor *positions = positions_of(b);
    infer_tensor *divisors = infer_scale(scene_buffer(b->scene, INFER_TYPE_F32, DIMS(HEAD / 2)), 0.3F);
    divisors = b->twist == NEOX ? NULL : infer_soft_max(divisors, NULL, 1);
    infer_tensor *x = weighted_norm(b, activations(b, WIDTH, 0));
    infer_tensor *q = project(b, INFER_TYPE_Q4_K, (int64_t)HEAD * HEADS, x);
    infer_tensor *k = project(b, INFER_TYPE_Q4_K, (int64_t)HEAD * KV_HEADS, x);
    infer_tensor *v = project(b, INFER_TYPE_Q6_K, (int64_t)HEAD * KV_HEADS, x);
    scene_output(b->scene, turn(b, infer_reshape(q, shape_of(DIMS(HEAD, HEADS, b->tokens))), positions, divisors));
    store(b, turn(b, infer_reshape(k, shape_of(DIMS(HEAD, KV_HEADS, b->tokens))), positions, divisors), positions);
    store(b, v, positions);
}

static infer_tensor *by_expert(struct build *b, infer_type type, infer_tensor *x, infer_tensor *ids)
{
    return infer_mul_mat_id(scene_buffer(b->scene, type, DIMS(WIDTH, HIDDEN, EXPERTS)), x, ids);
}

/* The last id names no expert. */
static infer_tensor *ids_past_the_end(struct build *b)
{
    return scene_ids(b->scene, DIMS(USED, b->tokens), 2, 5, EXPERTS + 1);
}

static void experts_glu(struct build *b)
{
    infer_tensor *x = scene_input(b->scene, DIMS(WIDTH, 1, b->tokens), 0.3F);
    infer_tensor *ids = ids_past_the_end(b);
    infer_tensor *gate = intermediate(b, by_expert(b, INFER_TYPE_Q4_K, x, ids));
    infer_tensor *up = by_expert(b, b->twist == OTHER_TYPE ? INFER_TYPE_Q4_0 : INFER_TYPE_Q4_K, x, ids);
    scene_output(b->scene, infer_glu(gate, up, INFER_ACTIVATION_SILU));
}

static infer_tensor *add_biases(struct build *b, infer_tensor *product, infer_tensor *ids)
{
    infer_type type = b->twist == OTHER_TYPE ? INFER_TYPE_F16 : INFER_TYPE_F32;
    int64_t length = b->twist == REPEATED ? HIDDEN / 4 : HIDDEN;
    infer_tensor *biases = infer_get_rows(scene_buffer(b->scene, type, DIMS(length, EXPERTS)), ids);
    return b->twist == SWAPPED_OPERANDS ? infer_add(biases, product) : infer_add(product, biases);
}

static void biased_experts_glu(struct build *b)
{
    infer_tensor *x = scene_input(b->scene, DIMS(WIDTH, 1, b->tokens), 0.3F);
    infer_tensor *ids = ids_past_the_end(b);
    infer_tensor *gate = add_biases(b, intermediate(b, by_expert(b, INFER_TYPE_MXFP4, x, ids)), ids);
    infer_tensor *up = add_biases(b, by_expert(b, INFER_TYPE_MXFP4, x, ids), ids);
    scene_output(b->scene, infer_glu(gate, up, INFER_ACTIVATION_SWIGLU_OAI));
}

static void experts_mul(struct build *b)
{
    infer_tensor *ids = scene_ids(b->scene, DIMS(USED, b->tokens), 2, 5, EXPERTS);
    infer_tensor *product = intermediate(b, by_expert(b, INFER_TYPE_Q8_0, activations(b, WIDTH, USED), ids));
    scene_output(
        b->scene,
        infer_mul(product, scene_input(b->scene, DIMS(b->twist == BROADCAST ? HIDDEN : 1, USED, b->tokens), 1)));
}

static void sum_slots(struct build *b, infer_tensor *product)
{
    infer_tensor *weighted = intermediate(b, infer_mul(product, scene_input(b->scene, DIMS(1, USED, b->tokens), 1)));
    infer_tensor *sum = NULL;
    for (size_t i = 0; i < USED; i++) {
        infer_tensor *slot =
            infer_view(weighted, shape_of(DIMS(HIDDEN, b->tokens)), (size_t[3]){infer_tensor_stride(weighted, 2)},
                       i * infer_tensor_stride(weighted, 1));
        sum = sum ? infer_add(sum, slot) : slot;
    }
    scene_output(b->scene,
                 b->twist == OTHER_TYPE ? sum : infer_add(scene_input(b->scene, DIMS(HIDDEN, b->tokens), 0.01F), sum));
}

static void experts_sum(struct build *b)
{
    infer_tensor *ids = ids_past_the_end(b);
    infer_type type = b->twist == OTHER_TYPE ? INFER_TYPE_F16 : INFER_TYPE_Q6_K;
    sum_slots(b, by_expert(b, type, activations(b, WIDTH, USED), ids));
}

static void biased_experts_sum(struct build *b)
{
    infer_tensor *ids = ids_past_the_end(b);
    infer_tensor *x = scene_input(b->scene, DIMS(WIDTH, USED, b->tokens), 0.3F);
    sum_slots(b, add_biases(b, by_expert(b, INFER_TYPE_MXFP4, x, ids), ids));
}

static void choose(struct build *b, infer_tensor *scores, infer_tensor *probabilities, float factor)
{
    int64_t experts = infer_tensor_shape(scores).ne[0];
    infer_tensor *ids = scene_output(b->scene, infer_top_k(scores, USED));
    infer_tensor *chosen = infer_get_rows(infer_reshape(probabilities, shape_of(DIMS(1, experts, b->tokens))), ids);
    chosen = infer_reshape(chosen, shape_of(DIMS(USED, b->tokens)));
    infer_tensor *sum = infer_sum_rows(chosen);
    scene_output(b->scene, infer_div(factor == 1 ? chosen : infer_scale(chosen, factor), sum));
}

static void route(struct build *b, infer_tensor *logits)
{
    infer_tensor *probabilities = infer_soft_max(logits, NULL, 0.7F);
    choose(b, intermediate(b, probabilities), probabilities, 1);
}

static void route_by_sigmoid(struct build *b, infer_tensor *logits)
{
    infer_tensor *probabilities = infer_unary(logits, INFER_ACTIVATION_SIGMOID);
    choose(b, combine(b, infer_add, probabilities), probabilities, b->twist == SWAPPED_OPERANDS ? 1 : 1.8F);
}

static void routing(struct build *b)
{
    int64_t experts = b->twist == GROWN ? 1500 : b->twist == REPEATED ? 300 : EXPERTS;
    route(b, scene_input(b->scene, DIMS(experts, b->tokens), 3));
}

static void sigmoid_routing(struct build *b)
{
    route_by_sigmoid(b, b->twist == STRIDED ? activations(b, 40, 0) : scene_input(b->scene, DIMS(72, b->tokens), 1));
}

static infer_tensor *router_logits(struct build *b)
{
    infer_tensor *x = scene_output(b->scene, weighted_norm(b, activations(b, WIDTH, 0)));
    return project(b, b->twist == OTHER_TYPE ? INFER_TYPE_F16 : INFER_TYPE_F32, EXPERTS, x);
}

static void norm_router(struct build *b)
{
    route(b, router_logits(b));
}

static void norm_biased_router(struct build *b)
{
    route(b, combine(b, infer_add, router_logits(b)));
}

static void norm_sigmoid_router(struct build *b)
{
    route_by_sigmoid(b, router_logits(b));
}

static void many_adds(struct build *b)
{
    infer_tensor *sum = combine(b, infer_add, infer_add(activations(b, WIDTH, 0), activations(b, WIDTH, 0)));
    for (int i = 0; i < 6 && b->twist < SECOND_USER && b->twist != REPEATED; i++)
        sum = infer_add(activations(b, WIDTH, 0), sum);
    scene_output(b->scene, sum);
}

enum { ONE = 1 << 0, FEW = 1 << 1, MANY = 1 << 2, ANY = ONE | FEW | MANY };

static const struct {
    const char *pattern;
    void (*build)(struct build *b);
    const char *reason; /* on Vulkan; NULL where it applies */
    enum twist twist;
    unsigned tokens;
} cases[] = {
    {"RMS_NORM_MUL", norm_mul, NULL, PLAIN, ANY},
    {"RMS_NORM_MUL", norm_mul, NULL, SWAPPED_OPERANDS, ANY},
    {"RMS_NORM_MUL", norm_mul, NULL, BROADCAST, ANY},
    {"RMS_NORM_MUL", norm_mul, NULL, REPEATED, FEW},
    {"RMS_NORM_MUL", norm_mul, NULL, STRIDED, ANY},
    {"RMS_NORM_MUL", two_norms, NULL, PLAIN, FEW},
    {"RMS_NORM_MUL", norm_mul, "multiple_uses", SECOND_USER, FEW},
    {"RMS_NORM_MUL", norm_mul, "multiple_uses", SQUARED, FEW},
    {"RMS_NORM_MUL", norm_mul, "is_output", FLAGGED, FEW},
    {"RMS_NORM_MUL", norm_mul, "is_output", VIEW_FLAGGED, FEW},
    {"RMS_NORM_MUL", norm_mul, "is_view", THROUGH_VIEW, FEW},
    {"RMS_NORM_MUL", norm_mul, "shape", GROWN, FEW},
    {"RMS_NORM_MUL", norm_mul, "layout", SCATTERED, FEW},
    {"RMS_NORM_MUL", norm_mul, "layout", OVERWRITTEN, FEW},
    {"RMS_NORM_MUL", norm_mul, "backend", SPLIT, FEW},
    {"ADD_RMS_NORM_MUL", add_norm_mul, NULL, PLAIN, ANY},
    {"ADD_RMS_NORM_MUL", add_norm_mul, NULL, STRIDED, FEW},
    {"ADD_RMS_NORM_MUL", add_norm_mul, "is_output", FLAGGED, FEW},
    {"RMS_NORM_MUL_ADD", norm_mul_add, NULL, SWAPPED_OPERANDS, ANY},
    {"RMS_NORM_MUL_ADD", norm_mul_add, NULL, STRIDED, FEW},
    {"RMS_NORM_MUL_ADD", norm_mul_add, "is_output", FLAGGED, FEW},
    {"RMS_NORM_MUL_ROPE", norm_mul_rope, NULL, PLAIN, ANY},
    {"RMS_NORM_MUL_ROPE", norm_mul_rope, NULL, NEOX, FEW},
    {"RMS_NORM_MUL_ROPE", norm_mul_rope, NULL, STRIDED, FEW},
    {"RMS_NORM_MUL_ROPE", norm_mul_rope, "shape", BROADCAST, FEW},
    {"RMS_NORM_MUL_ROPE_VIEW_SET_ROWS", norm_mul_rope_store, NULL, NEOX, ANY},
    {"RMS_NORM_MUL_ROPE_VIEW_SET_ROWS", norm_mul_rope_store, "multiple_uses", SECOND_USER, FEW},
    {"ROPE_VIEW_SET_ROWS", rope_store, NULL, PLAIN, ANY},
    {"ROPE_VIEW_SET_ROWS", rope_store, NULL, OTHER_TYPE, FEW},
    {"ROPE_VIEW_SET_ROWS", rope_store, "is_output", FLAGGED, FEW},
    {"ROPE_VIEW_SET_ROWS", rope_store, "is_view", THROUGH_VIEW, FEW},
    {"MUL_MAT_ADD", matmul_add, NULL, PLAIN, ANY},
    {"MUL_MAT_ADD", matmul_add, NULL, SWAPPED_OPERANDS, ANY},
    {"MUL_MAT_ADD", matmul_add, "shape", REPEATED, FEW},
    {"MUL_MAT_ADD", matmul_add, "layout", SCATTERED, FEW},
    {"MUL_MAT_ADD", matmul_add, "multiple_uses", SECOND_USER, FEW},
    {"MUL_MAT_GLU", matmul_glu, NULL, PLAIN, ANY},
    {"MUL_MAT_GLU", matmul_glu, NULL, SWAPPED_OPERANDS, FEW},
    {"MUL_MAT_GLU", matmul_glu, "type", OTHER_TYPE, FEW},
    {"MUL_MAT_GLU", matmul_glu, "is_output", FLAGGED, FEW},
    {"NORM_MUL_MAT_GLU", norm_matmul_glu, NULL, PLAIN, ONE | FEW},
    {"NORM_MUL_MAT_GLU", norm_matmul_glu, NULL, STRIDED, FEW},
    {"NORM_MUL_MAT_GLU", norm_matmul_glu, "shape", PLAIN, MANY},
    {"NORM_MUL_MAT", norm_matmul, NULL, PLAIN, ONE},
    {"NORM_MUL_MAT", norm_matmul, NULL, OTHER_TYPE, ONE},
    {"NORM_MUL_MAT", norm_matmul, "shape", PLAIN, FEW},
    {"NORM_QKV", norm_qkv, NULL, PLAIN, ONE},
    {"NORM_QKV", norm_qkv, "layout", STRIDED, ONE},
    {"NORM_QKV", norm_qkv, "shape", PLAIN, FEW},
    {"NORM_QKV_ROPE_SET_ROWS", norm_qkv_caches, NULL, PLAIN, ONE},
    {"NORM_QKV_ROPE_SET_ROWS", norm_qkv_caches, NULL, NEOX, ONE},
    {"NORM_QKV_ROPE_SET_ROWS", norm_qkv_caches, "type", OTHER_TYPE, ONE},
    {"NORM_QKV_ROPE_SET_ROWS", norm_qkv_caches, "shape", PLAIN, FEW},
    {"MUL_MAT_ID_GLU", experts_glu, NULL, PLAIN, ANY},
    {"MUL_MAT_ID_GLU", experts_glu, "type", OTHER_TYPE, FEW},
    {"MUL_MAT_ID_MUL_MULTI_ADD", experts_sum, NULL, PLAIN, ONE},
    {"MUL_MAT_ID_MUL_MULTI_ADD", experts_sum, NULL, OTHER_TYPE, ONE},
    {"MUL_MAT_ID_MUL_MULTI_ADD", experts_sum, "layout", STRIDED, ONE},
    {"MUL_MAT_ID_MUL_MULTI_ADD", experts_sum, "multiple_uses", SECOND_USER, ONE},
    {"MUL_MAT_ID_MUL_MULTI_ADD", experts_sum, "shape", PLAIN, FEW},
    {"MUL_MAT_ID_ADD_ID_GLU", biased_experts_glu, NULL, PLAIN, ONE},
    {"MUL_MAT_ID_ADD_ID_GLU", biased_experts_glu, NULL, SWAPPED_OPERANDS, ONE},
    {"MUL_MAT_ID_ADD_ID_GLU", biased_experts_glu, "type", OTHER_TYPE, ONE},
    {"MUL_MAT_ID_ADD_ID_GLU", biased_experts_glu, "shape", REPEATED, ONE},
    {"MUL_MAT_ID_ADD_ID_GLU", biased_experts_glu, "is_output", FLAGGED, ONE},
    {"MUL_MAT_ID_ADD_ID_GLU", biased_experts_glu, "shape", PLAIN, FEW},
    {"MUL_MAT_ID_ADD_ID_MUL_MULTI_ADD", biased_experts_sum, NULL, SWAPPED_OPERANDS, ONE},
    {"MUL_MAT_ID_ADD_ID_MUL_MULTI_ADD", biased_experts_sum, "type", OTHER_TYPE, ONE},
    {"MUL_MAT_ID_ADD_ID_MUL_MULTI_ADD", biased_experts_sum, "shape", REPEATED, ONE},
    {"MUL_MAT_ID_MUL", experts_mul, NULL, PLAIN, ANY},
    {"MUL_MAT_ID_MUL", experts_mul, "shape", BROADCAST, FEW},
    {"TOPK_MOE_EARLY_SOFTMAX_NORM", routing, NULL, PLAIN, ANY},
    {"TOPK_MOE_EARLY_SOFTMAX_NORM", routing, NULL, REPEATED, FEW},
    {"TOPK_MOE_EARLY_SOFTMAX_NORM", routing, "shape", GROWN, FEW},
    {"TOPK_MOE_EARLY_SOFTMAX_NORM", routing, "multiple_uses", SECOND_USER, FEW},
    {"NORM_ROUTER_TOPK_MOE", norm_router, NULL, PLAIN, ONE},
    {"NORM_ROUTER_TOPK_MOE", norm_router, "type", OTHER_TYPE, ONE},
    {"NORM_ROUTER_TOPK_MOE", norm_router, "layout", STRIDED, ONE},
    {"NORM_ROUTER_TOPK_MOE", norm_router, "shape", PLAIN, FEW},
    {"NORM_ROUTER_ADD_TOPK_MOE", norm_biased_router, NULL, SWAPPED_OPERANDS, ONE},
    {"NORM_ROUTER_ADD_TOPK_MOE", norm_biased_router, "shape", PLAIN, FEW},
    {"NORM_ROUTER_TOPK_MOE_SIGMOID", norm_sigmoid_router, NULL, PLAIN, ONE},
    {"TOPK_MOE_SIGMOID_NORM_BIAS", sigmoid_routing, NULL, PLAIN, ANY},
    {"TOPK_MOE_SIGMOID_NORM_BIAS", sigmoid_routing, NULL, SWAPPED_OPERANDS, FEW},
    {"TOPK_MOE_SIGMOID_NORM_BIAS", sigmoid_routing, NULL, STRIDED, FEW},
    {"TOPK_MOE_SIGMOID_NORM_BIAS", sigmoid_routing, "shape", REPEATED, FEW},
    {"TOPK_MOE_SIGMOID_NORM_BIAS", sigmoid_routing, "layout", SCATTERED, FEW},
    {"TOPK_MOE_SIGMOID_NORM_BIAS", sigmoid_routing, "is_output", FLAGGED, FEW},
    {"MULTI_ADD", many_adds, NULL, PLAIN, ANY},
    {"MULTI_ADD", many_adds, NULL, STRIDED, FEW},
    {"MULTI_ADD", many_adds, "shape", REPEATED, FEW},
    {"MULTI_ADD", many_adds, "is_output", FLAGGED, FEW},
};

static struct scene *run_case(size_t index, infer_device *device, infer_device *cpu, const char *fusion, unsigned size)
{
    uint32_t tokens = size == ONE ? 1 : size == FEW ? 3 : 21;
    struct build build = {scene_create(device, fusion, index, tokens), cases[index].twist,
                          size == ONE   ? 1
                          : size == FEW ? TOKENS(4)
                                        : TOKENS(32),
                          cpu};
    cases[index].build(&build);
    scene_run(build.scene);
    return build.scene;
}

START_TEST(on_vulkan)
{
    infer_device *vulkan = open_device(INFER_BACKEND_VULKAN);
    infer_device *cpu = open_device(INFER_BACKEND_CPU);
    for (unsigned size = ONE; size <= MANY; size <<= 1) {
        if (!(cases[_i].tokens & size))
            continue;
        struct scene *fused = run_case(_i, vulkan, cpu, "on", size);
        struct scene *unfused = run_case(_i, vulkan, cpu, "off", size);
        struct scene *reference = run_case(_i, cpu, cpu, "off", size);
        const char *reason = cases[_i].reason;
        uint64_t places = cases[_i].build == two_norms ? 2 : 1;
        ck_assert_msg(fusion_count(fused->context, cases[_i].pattern, reason) == places, "%s, size %u: not %s",
                      cases[_i].pattern, size, reason ? reason : "applied");
        ck_assert_uint_ge(fusion_count(unfused->context, cases[_i].pattern, "disabled"), places);
        ck_assert_uint_eq(fusion_count(unfused->context, NULL, NULL), 0);
        double tolerance = size == MANY ? TOLERANCE_F16 : TOLERANCE_F32;
        assert_same_outputs(cases[_i].pattern, fused, unfused, tolerance);
        assert_same_outputs(cases[_i].pattern, fused, reference, tolerance);
        scene_free(fused);
        scene_free(unfused);
        scene_free(reference);
    }
    close_device(cpu);
    close_device(vulkan);
}
END_TEST

/* The shared conditions give the same answers there. A pattern with no CPU kernel is declined by name. */
START_TEST(on_cpu)
{
    infer_device *cpu = open_device(INFER_BACKEND_CPU);
    unsigned size = cases[_i].tokens & FEW ? FEW : ONE;
    struct scene *fused = run_case(_i, cpu, cpu, "on", size);
    struct scene *unfused = run_case(_i, cpu, cpu, "off", size);
    if (cases[_i].build == norm_mul && cases[_i].twist != SPLIT && cases[_i].twist != SCATTERED)
        ck_assert_uint_eq(fusion_count(fused->context, "RMS_NORM_MUL", cases[_i].reason), 1);
    if (cases[_i].build == routing && cases[_i].twist == PLAIN)
        ck_assert_uint_eq(fusion_count(fused->context, cases[_i].pattern, "backend"), 1);
    assert_same_outputs(cases[_i].pattern, fused, unfused, TOLERANCE_F32);
    scene_free(fused);
    scene_free(unfused);
    close_device(cpu);
}
END_TEST

START_TEST(a_list_allows_only_its_patterns)
{
    infer_device *device = test_device();
    struct build build = {scene_create(device, "multi_add, RMS_NORM_MUL", 1, 1), PLAIN, 1, NULL};
    add_norm_mul(&build);
    scene_run(build.scene);
    ck_assert_uint_eq(fusion_count(build.scene->context, "ADD_RMS_NORM_MUL", "disabled"), 1);
    ck_assert_uint_eq(fusion_count(build.scene->context, "RMS_NORM_MUL", NULL), 1);
    scene_free(build.scene);
}
END_TEST

struct watch {
    struct scene *scene;
    const infer_tensor *chosen;
    float *values;
    size_t count;
    unsigned calls;
};

static bool keep_chosen(void *user, infer_context *context, const infer_tensor *node)
{
    struct watch *watch = user;
    ck_assert_ptr_eq(context, watch->scene->context);
    watch->calls++;
    if (node == watch->chosen)
        watch->values = scene_read(watch->scene, node, &watch->count);
    return true;
}

/* One chosen node in the middle of a graph: as an observer sees it, and as an output of the fused graph. */
START_TEST(an_observer_sees_every_node)
{
    struct build build = {scene_create(test_device(), "on", 5, 3), PLAIN, TOKENS(4), NULL};
    struct scene *scene = build.scene;
    infer_tensor *chosen = weighted_norm(&build, activations(&build, WIDTH, 0));
    scene_output(scene, infer_scale(infer_transpose(weighted_norm(&build, chosen)), 3));
    struct watch watch = {scene, chosen, NULL, 0, 0};
    scene->run.eval_callback = keep_chosen;
    scene->run.eval_user = &watch;
    scene_run(scene);
    ck_assert_uint_eq(watch.calls, 5);
    ck_assert_uint_eq(fusion_count(scene->context, "RMS_NORM_MUL", "observed"), 2);
    ck_assert_uint_eq(fusion_count(scene->context, NULL, NULL), 0);

    scene->run.eval_callback = NULL;
    scene_output(scene, chosen);
    scene_run(scene);
    ck_assert_uint_eq(fusion_count(scene->context, "RMS_NORM_MUL", NULL), 2);
    float *fused = scene_read(scene, chosen, &watch.count);
    assert_close("the chosen node", fused, watch.values, watch.count, WIDTH, TOLERANCE_F32);
    free(fused);
    free(watch.values);
    scene_free(scene);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_in_one_process("fusion");
    tcase_add_loop_test(add_case(suite, "cpu.catalogue"), on_cpu, 0, COUNT_OF(cases));
    if (vulkan_or_skip("vulkan.catalogue")) {
        TCase *tcase = add_case(suite, "vulkan.catalogue");
        tcase_set_tags(tcase, "vulkan");
        add_sample(tcase, "vulkan.catalogue", on_vulkan, COUNT_OF(cases), COUNT_OF(cases));
    }
    add_on_each_backend(suite, "list", a_list_allows_only_its_patterns, 1);
    add_on_each_backend(suite, "observer", an_observer_sees_every_node, 1);
    return suite;
}
