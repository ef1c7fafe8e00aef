/* From the stream to heads, through the cache, and back. */
#include "model/blocks/blocks.h"

static const char *const part_names[HEAD_PARTS] = {"attn_q", "attn_k", "attn_v"};

/* The rows that the parts before `end` have together. */
static int64_t rows_before(const struct builder *b, enum head_part end, int64_t query_size)
{
    const struct layer_config *layer = b->layer;
    return (end > QUERIES) * query_size * b->config->heads +
           (int64_t)layer->kv_heads * ((end > KEYS) * layer->key_size + (end > VALUES) * layer->value_size);
}

/* A joined matrix is taken apart by views, so that it gives the same nodes as three. */
infer_tensor *multiply_part(struct builder *b, enum head_part part, infer_tensor *x, int64_t query_size)
{
    const char *name = part_names[part];
    int64_t first = rows_before(b, part, query_size), rows = rows_before(b, part + 1, query_size) - first;
    if (!has_tensor(b, "attn_qkv.weight"))
        return multiply(b, name, x, rows);
    infer_tensor *joined = matrix(b, "attn_qkv.weight", b->config->width, rows_before(b, HEAD_PARTS, query_size), 1);
    return named(name, infer_mul_mat(matrix_rows(JOIN(name, "_weight"), joined, first, rows), x));
}

static infer_tensor *add_part_bias(struct builder *b, enum head_part part, infer_tensor *x, int64_t query_size)
{
    const char *name = part_names[part];
    if (!has_tensor(b, "attn_qkv.bias"))
        return add_bias(b, name, x);
    infer_tensor *bias = vector(b, "attn_qkv.bias", rows_before(b, HEAD_PARTS, query_size));
    bias = row_part(JOIN(name, "_biases"), bias, rows_before(b, part, query_size), infer_tensor_shape(x).ne[0]);
    return named(JOIN(name, "_bias"), infer_add(x, bias));
}

struct heads project_heads(struct builder *b, infer_tensor *x, int64_t query_size)
{
    const struct layer_config *layer = b->layer;
    infer_tensor *parts[HEAD_PARTS];
    for (enum head_part part = 0; part < HEAD_PARTS; part++)
        parts[part] = multiply_part(b, part, x, query_size);
    for (enum head_part part = 0; part < HEAD_PARTS; part++)
        parts[part] = add_part_bias(b, part, parts[part], query_size);
    infer_tensor *q = split_heads("attn_q_heads", parts[QUERIES], query_size);
    return (struct heads){q, split_heads("attn_k_heads", parts[KEYS], layer->key_size), parts[VALUES]};
}

struct heads normalize_heads(struct builder *b, struct heads heads)
{
    heads.q = normalize(b, "attn_q_norm", heads.q);
    heads.k = normalize(b, "attn_k_norm", heads.k);
    return heads;
}

infer_tensor *rotate(struct builder *b, const char *name, infer_tensor *x)
{
    const struct cached_rope *rope = &b->cache->ropes[b->layer->kind];
    infer_buffer *divisors = rope->divisors[b->processor];
    return named(name,
                 infer_rope(x, b->positions, divisors ? infer_use_buffer(b->graph, divisors) : NULL, &rope->options));
}

struct heads rotate_heads(struct builder *b, struct heads heads)
{
    heads.q = rotate(b, "attn_q_rope", heads.q);
    heads.k = rotate(b, "attn_k_rope", heads.k);
    return heads;
}

/* The result's keys and values are the whole cache. */
static struct heads extend_cache(struct builder *b, struct heads heads)
{
    infer_tensor *ids = b->cache_rows[b->layer->kind];
    infer_tensor *rows = join_heads("attn_k_rows", heads.k);
    infer_tensor *k = named("cache_k_store", infer_set_rows(use_cache(b, CACHE_KEYS), rows, ids));
    infer_tensor *v = k;
    if (!b->config->values_are_latent)
        v = named("cache_v_store", infer_set_rows(use_cache(b, CACHE_VALUES), heads.v, ids));
    return (struct heads){.k = k, .v = updates_cache(b, v)};
}

/* [size, positions so far, KV heads]; through a table, all the rows */
static infer_tensor *cached_heads(const struct builder *b, infer_tensor *cache, int64_t size, bool paged)
{
    infer_shape shape = {.ne = {size, infer_tensor_shape(cache).ne[1], b->layer->kv_heads}};
    shape.length[1] = paged ? INFER_LENGTH_FIXED : INFER_LENGTH_KV;
    const size_t strides[3] = {infer_tensor_stride(cache, 1), infer_type_bytes(b->cache->type, size)};
    return infer_view(cache, shape, strides, 0);
}

infer_tensor *attend(struct builder *b, struct heads heads, float scale, infer_tensor *sinks)
{
    const struct layer_config *layer = b->layer;
    struct heads *cached = &b->cached[layer->kind];
    if (!layer->borrows_cache)
        *cached = extend_cache(b, heads);

    infer_attention_options options = INFER_ATTENTION_OPTIONS_INIT;
    options.scale = scale;
    options.causal = true;
    options.sinks = sinks;
    if (layer->kind == LAYER_SLIDING)
        options.window = (int32_t)MIN(b->config->window, INT32_MAX);
    bool in_ring = layer->kind == LAYER_SLIDING && b->cache->ring;
    infer_tensor *table = in_ring ? b->forward->ring_table : b->forward->table;
    infer_tensor *q = named("attn_q_by_head", infer_permute(heads.q, 0, 2, 1, 3));
    infer_tensor *k = named("cache_k_heads", cached_heads(b, cached->k, layer->key_size, table));
    infer_tensor *v = named("cache_v_heads", cached_heads(b, cached->v, layer->value_size, table));
    if (!table)
        return named("attn", infer_flash_attn(q, k, v, NULL, &options));
    const struct page_table *layout = in_ring ? &b->forward->rings : &b->shape->paging->table;
    return named("attn", paged_attention(q, k, v, table, &layout->limits, &options));
}

infer_tensor *project_attended(struct builder *b, infer_tensor *x)
{
    return project(b, "attn_output", narrow_to_outputs(b, join_heads("attn_rows", x)), b->config->width);
}
