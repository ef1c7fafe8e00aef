/* A graph runs in the order it was built, and a barrier falls wherever a node needs one made since
 * the last. So independent nodes are made side by side, and the fusions look for these very forms. */
#include "model/forward.h"

#include "base/error.h"

struct builder {
    const struct config *config;
    const struct cache *cache;
    const struct forward_shape *shape;
    struct forward *forward;
    infer_graph *graph;
    infer_tensor *positions;
    infer_tensor *cache_rows;
    int64_t rows; /* the tokens still in flight */
    infer_length rows_follow;
    infer_tensor *weights[ROLE_COUNT]; /* of the current layer */
};

struct heads {
    infer_tensor *q, *k, *v;
};

static infer_tensor *named(const char *name, infer_tensor *tensor)
{
    return infer_tensor_set_name(tensor, name);
}

/* [a, rows] */
static infer_shape rows_of(const struct builder *b, int64_t a)
{
    return (infer_shape){.ne = {a, b->rows}, .length[1] = b->rows_follow};
}

/* [a, count, rows] */
static infer_shape groups_of(const struct builder *b, int64_t a, int64_t count)
{
    return (infer_shape){.ne = {a, count, b->rows}, .length[2] = b->rows_follow};
}

/* A dimension of 1 is fixed, so that a single token gets the kernels made for it. */
static infer_length follow(int64_t capacity, infer_length length)
{
    return capacity > 1 ? length : INFER_LENGTH_FIXED;
}

static infer_tensor *use_optional(const struct builder *b, infer_buffer *buffer)
{
    return buffer ? infer_use_buffer(b->graph, buffer) : NULL;
}

static infer_tensor *weight_rows(const struct builder *b, enum role role, int64_t first, int64_t count)
{
    infer_tensor *joined = b->weights[role];
    return infer_view(joined, INFER_SHAPE(b->config->width, count), NULL, first * infer_tensor_stride(joined, 1));
}

/* Joined matrices are taken apart by views, so that every architecture gives the same nodes. */
static void use_layer_weights(struct builder *b, const struct buffer_set *buffers)
{
    const struct config *config = b->config;
    infer_tensor **w = b->weights;
    for (enum role role = FIRST_LAYER_ROLE; role < ROLE_COUNT; role++)
        w[role] = use_optional(b, buffers->of[role]);
    if (w[ROLE_QKV]) {
        int64_t queries = (int64_t)config->heads * config->key_size;
        int64_t keys = (int64_t)config->kv_heads * config->key_size;
        int64_t values = (int64_t)config->kv_heads * config->value_size;
        w[ROLE_Q] = named("attn_q_weight", weight_rows(b, ROLE_QKV, 0, queries));
        w[ROLE_K] = named("attn_k_weight", weight_rows(b, ROLE_QKV, queries, keys));
        w[ROLE_V] = named("attn_v_weight", weight_rows(b, ROLE_QKV, queries + keys, values));
    }
    if (w[ROLE_GATE_UP]) {
        w[ROLE_GATE] = named("ffn_gate_weight", weight_rows(b, ROLE_GATE_UP, 0, config->ffn_width));
        w[ROLE_UP] = named("ffn_up_weight", weight_rows(b, ROLE_GATE_UP, config->ffn_width, config->ffn_width));
    }
}

static infer_tensor *normalize(const struct builder *b, infer_tensor *x, enum role weight, const char *rms_name,
                               const char *name)
{
    x = named(rms_name, infer_rms_norm(x, b->config->epsilon));
    return named(name, infer_mul(x, b->weights[weight]));
}

static infer_tensor *add_bias(const struct builder *b, infer_tensor *x, enum role bias, const char *name)
{
    return b->weights[bias] ? named(name, infer_add(x, b->weights[bias])) : x;
}

static struct heads project_heads(const struct builder *b, infer_tensor *x, infer_tensor *divisors)
{
    const struct config *config = b->config;
    x = normalize(b, x, ROLE_ATTN_NORM, "attn_rms", "attn_norm");
    infer_tensor *q = named("attn_q", infer_mul_mat(b->weights[ROLE_Q], x));
    infer_tensor *k = named("attn_k", infer_mul_mat(b->weights[ROLE_K], x));
    infer_tensor *v = named("attn_v", infer_mul_mat(b->weights[ROLE_V], x));
    q = add_bias(b, q, ROLE_Q_BIAS, "attn_q_bias");
    k = add_bias(b, k, ROLE_K_BIAS, "attn_k_bias");
    v = add_bias(b, v, ROLE_V_BIAS, "attn_v_bias");

    q = named("attn_q_heads", infer_reshape(q, groups_of(b, config->key_size, config->heads)));
    k = named("attn_k_heads", infer_reshape(k, groups_of(b, config->key_size, config->kv_heads)));
    if (b->weights[ROLE_Q_NORM]) {
        q = normalize(b, q, ROLE_Q_NORM, "attn_q_rms", "attn_q_norm");
        k = normalize(b, k, ROLE_K_NORM, "attn_k_rms", "attn_k_norm");
    }
    q = named("attn_q_rope", infer_rope(q, b->positions, divisors, &b->cache->rope));
    k = named("attn_k_rope", infer_rope(k, b->positions, divisors, &b->cache->rope));
    return (struct heads){q, k, v};
}

/* The result's keys and values are the whole cache. */
static struct heads extend_cache(const struct builder *b, infer_tensor *x, const struct layer_cache *cache)
{
    infer_tensor *keys = infer_use_buffer(b->graph, cache->keys);
    infer_tensor *values = infer_use_buffer(b->graph, cache->values);
    struct heads heads = project_heads(b, x, use_optional(b, cache->divisors));
    int64_t row = (int64_t)b->config->kv_heads * b->config->key_size;
    heads.k = named("attn_k_rows", infer_reshape(heads.k, rows_of(b, row)));
    heads.k = named("cache_k_store", infer_set_rows(keys, heads.k, b->cache_rows));
    heads.v = named("cache_v_store", infer_set_rows(values, heads.v, b->cache_rows));
    return heads;
}

/* [size, positions so far, KV heads]; with paging, all the rows */
static infer_tensor *cached_heads(const struct builder *b, infer_tensor *cache, int64_t size)
{
    infer_shape shape = {.ne = {size, b->cache->capacity, b->config->kv_heads}};
    shape.length[1] = b->shape->paging ? INFER_LENGTH_FIXED : INFER_LENGTH_KV;
    const size_t strides[3] = {infer_tensor_stride(cache, 1), infer_type_bytes(b->cache->type, size)};
    return infer_view(cache, shape, strides, 0);
}

static infer_tensor *attend(const struct builder *b, struct heads heads)
{
    const struct config *config = b->config;
    infer_attention_options options = INFER_ATTENTION_OPTIONS_INIT;
    options.causal = true;
    options.window = config->window < b->cache->longest ? (int32_t)config->window : 0;

    infer_tensor *q = named("attn_q_by_head", infer_permute(heads.q, 0, 2, 1, 3));
    infer_tensor *k = named("cache_k_heads", cached_heads(b, heads.k, config->key_size));
    infer_tensor *v = named("cache_v_heads", cached_heads(b, heads.v, config->value_size));
    const struct paging *paging = b->shape->paging;
    infer_tensor *x = named("attn", paging ? paged_attention(q, k, v, b->forward->table, &paging->limits, &options)
                                           : infer_flash_attn(q, k, v, NULL, &options));
    return named("attn_rows", infer_reshape(x, rows_of(b, (int64_t)config->heads * config->value_size)));
}

static infer_tensor *feed_forward(const struct builder *b, infer_tensor *x)
{
    infer_tensor *gate = named("ffn_gate", infer_mul_mat(b->weights[ROLE_GATE], x));
    infer_tensor *up = named("ffn_up", infer_mul_mat(b->weights[ROLE_UP], x));
    x = named("ffn_glu", infer_glu(gate, up, INFER_ACTIVATION_SILU));
    return named("ffn_down", infer_mul_mat(b->weights[ROLE_DOWN], x));
}

struct routing {
    infer_tensor *ids;    /* [used, rows] */
    infer_tensor *shares; /* [1, used, rows], adding up to 1 */
};

static struct routing route(const struct builder *b, infer_tensor *x)
{
    uint32_t experts = b->config->experts, used = b->config->experts_used;
    x = named("moe_router", infer_mul_mat(b->weights[ROLE_ROUTER], x));
    x = named("moe_probs", infer_soft_max(x, NULL, 1));
    infer_tensor *ids = named("moe_top_k", infer_top_k(x, (int32_t)used));
    x = named("moe_prob_rows", infer_reshape(x, groups_of(b, 1, experts)));
    x = named("moe_chosen", infer_get_rows(x, ids));
    x = named("moe_chosen_rows", infer_reshape(x, rows_of(b, used)));
    infer_tensor *sum = named("moe_chosen_sum", infer_sum_rows(x));
    x = named("moe_shares", infer_div(x, sum));
    return (struct routing){ids, named("moe_share_rows", infer_reshape(x, groups_of(b, 1, used)))};
}

/* [width, used, rows] -> [width, rows] */
static infer_tensor *sum_experts(const struct builder *b, infer_tensor *x)
{
    infer_tensor *slots[INFER_MAX_TOP_K] = {0};
    const size_t strides[3] = {infer_tensor_stride(x, 2)};
    for (uint32_t i = 0; i < b->config->experts_used; i++)
        slots[i] =
            named("moe_slot", infer_view(x, rows_of(b, b->config->width), strides, i * infer_tensor_stride(x, 1)));
    infer_tensor *sum = slots[0];
    for (uint32_t i = 1; i < b->config->experts_used; i++)
        sum = named("moe_sum", infer_add(sum, slots[i]));
    return sum;
}

static infer_tensor *mix_experts(const struct builder *b, infer_tensor *x)
{
    struct routing routing = route(b, x);
    x = named("moe_input", infer_reshape(x, groups_of(b, b->config->width, 1)));
    infer_tensor *gate = named("moe_gate", infer_mul_mat_id(b->weights[ROLE_GATE_EXPERTS], x, routing.ids));
    infer_tensor *up = named("moe_up", infer_mul_mat_id(b->weights[ROLE_UP_EXPERTS], x, routing.ids));
    x = named("moe_glu", infer_glu(gate, up, INFER_ACTIVATION_SILU));
    x = named("moe_down", infer_mul_mat_id(b->weights[ROLE_DOWN_EXPERTS], x, routing.ids));
    return sum_experts(b, named("moe_weighted", infer_mul(x, routing.shares)));
}

/* The rest of a layer, once its keys and values are in the cache. */
static infer_tensor *finish_layer(struct builder *b, infer_tensor *residual, struct heads heads, bool is_last)
{
    infer_tensor *x = attend(b, heads);
    if (is_last && b->forward->output_rows) {
        x = named("attn_last", infer_get_rows(x, b->forward->output_rows));
        residual = named("residual_last", infer_get_rows(residual, b->forward->output_rows));
        b->rows = b->shape->outputs;
        b->rows_follow = follow(b->rows, INFER_LENGTH_OUTPUTS);
    }
    x = named("attn_output", infer_mul_mat(b->weights[ROLE_ATTN_OUT], x));
    x = add_bias(b, x, ROLE_ATTN_OUT_BIAS, "attn_output_bias");
    residual = named("attn_residual", infer_add(x, residual));

    x = normalize(b, residual, ROLE_FFN_NORM, "ffn_rms", "ffn_norm");
    x = b->config->experts ? mix_experts(b, x) : feed_forward(b, x);
    return named("ffn_residual", infer_add(x, residual));
}

static infer_tensor *add_input(const struct builder *b, const char *name, infer_shape shape)
{
    return named(name, infer_input(b->graph, INFER_TYPE_I32, shape));
}

static void add_inputs(struct builder *b)
{
    const struct forward_shape *shape = b->shape;
    struct forward *forward = b->forward;
    infer_shape ids = {.ne = {b->rows}, .length = {b->rows_follow}};
    forward->tokens = add_input(b, "tokens", ids);
    if (shape->paging) {
        forward->places = add_input(b, "places", (infer_shape){.ne = {b->rows, 2}, .length = {b->rows_follow}});
        b->positions = named("positions", infer_view(forward->places, ids, NULL, 0));
        b->cache_rows = named("cache_rows", infer_view(forward->places, ids, NULL, b->rows * sizeof(int32_t)));
        forward->table = add_input(b, "page_table", INFER_SHAPE(shape->paging->table_words));
    } else {
        b->positions = b->cache_rows = forward->places = add_input(b, "positions", ids);
    }
    if (shape->outputs && !shape->all_rows)
        forward->output_rows =
            add_input(b, "last_row",
                      (infer_shape){.ne = {shape->outputs}, .length = {follow(shape->outputs, INFER_LENGTH_OUTPUTS)}});
}

/* Only the candidates cross to the host. The rare sampler that needs more reads its row from the buffer. */
static infer_tensor *cut_logits(const struct builder *b, infer_tensor *logits)
{
    infer_tensor *kept = infer_use_buffer(b->graph, b->shape->paging->logits);
    named("logits_kept", infer_cpy(logits, infer_view(kept, rows_of(b, b->config->vocabulary), NULL, 0)));
    b->forward->draws = add_input(b, "draws", rows_of(b, WORDS_OF(struct draw)));
    return named("candidates", pick_candidates(logits, b->forward->draws));
}

static void build(struct builder *b, const infer_model *model)
{
    add_inputs(b);
    infer_tensor *table = infer_use_buffer(b->graph, model->shared.of[ROLE_EMBEDDING]);
    infer_tensor *x = named("embedding", infer_get_rows(table, b->forward->tokens));
    for (uint32_t i = 0; i < b->config->layers; i++) {
        bool is_last = i + 1 == b->config->layers;
        infer_graph_set_layer(b->graph, (int32_t)i);
        use_layer_weights(b, &model->layers[i]);
        struct heads heads = extend_cache(b, x, &b->cache->layers[i]);
        if (is_last && !b->shape->outputs)
            return;
        x = finish_layer(b, x, heads, is_last);
    }

    infer_graph_set_layer(b->graph, -1);
    b->weights[ROLE_OUTPUT_NORM] = infer_use_buffer(b->graph, model->shared.of[ROLE_OUTPUT_NORM]);
    if (model->shared.of[ROLE_OUTPUT])
        table = infer_use_buffer(b->graph, model->shared.of[ROLE_OUTPUT]);
    x = normalize(b, x, ROLE_OUTPUT_NORM, "output_rms", "output_norm");
    x = named("logits", infer_mul_mat(table, x));
    b->forward->result = infer_tensor_set_output(b->shape->paging ? cut_logits(b, x) : x);
}

infer_status forward_build(const infer_model *model, const struct cache *cache, const struct forward_shape *shape,
                           struct forward *forward)
{
    struct forward built = {0};
    TRY(infer_graph_create(&built.graph));
    struct builder builder = {
        .config = &model->config,
        .cache = cache,
        .shape = shape,
        .forward = &built,
        .graph = built.graph,
        .rows = shape->tokens,
        .rows_follow = follow(shape->tokens, INFER_LENGTH_TOKENS),
    };
    build(&builder, model);
    infer_status status = infer_graph_status(built.graph);
    if (status == INFER_OK)
        *forward = built;
    else
        infer_graph_free(built.graph);
    return status;
}
