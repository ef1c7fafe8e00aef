#include "model/forward.h"

#include "graph/graph.h"
#include "model/architectures/architecture.h"
#include "model/rope.h"

#include <stdlib.h>

/* A dimension of 1 is fixed, so that a single token gets the kernels made for it. */
static infer_length follow(int64_t capacity, infer_length length)
{
    return capacity > 1 ? length : INFER_LENGTH_FIXED;
}

static infer_tensor *add_input(const struct builder *b, const char *name, infer_shape shape)
{
    return named(name, infer_input(b->graph, INFER_TYPE_I32, shape));
}

struct page_table forward_rings(const struct config *config, const struct cache *cache, uint32_t tokens)
{
    if (!cache->ring)
        return (struct page_table){0};
    return table_of_rings(tokens, cache->slots, config->layer[0].kv_heads, config->window, cache->ring);
}

/* They are one input, since the kernel that stores one token's keys finds its row from its position's address. */
static void add_places(struct builder *b, infer_shape ids)
{
    infer_shape all = ids;
    all.ne[1] = 1 + (b->shape->paging != NULL) + (b->cache->ring != 0);
    infer_tensor *places = b->forward->places = add_input(b, all.ne[1] > 1 ? "places" : "positions", all);
    size_t column = infer_tensor_stride(places, 1);
    b->positions = all.ne[1] > 1 ? named("positions", infer_view(places, ids, NULL, 0)) : places;
    infer_tensor *rows = b->shape->paging ? named("cache_rows", infer_view(places, ids, NULL, column)) : b->positions;
    b->cache_rows[LAYER_FULL] = b->cache_rows[LAYER_SLIDING] = rows;
    if (b->cache->ring)
        b->cache_rows[LAYER_SLIDING] = named("ring_rows", infer_view(places, ids, NULL, (all.ne[1] - 1) * column));
}

static void add_inputs(struct builder *b)
{
    const struct forward_shape *shape = b->shape;
    struct forward *forward = b->forward;
    infer_shape ids = {.ne = {shape->tokens}, .length = {follow(shape->tokens, INFER_LENGTH_TOKENS)}};
    forward->tokens = add_input(b, "tokens", ids);
    add_places(b, ids);
    if (shape->paging)
        forward->table = add_input(b, "page_table", INFER_SHAPE(shape->paging->table.words));
    if (b->cache->ring) {
        forward->rings = forward_rings(b->config, b->cache, shape->tokens);
        if (shape->paging)
            forward->rings.limits.chunks = shape->paging->table.limits.chunks;
        forward->ring_table = add_input(b, "ring_table", INFER_SHAPE(forward->rings.words));
    }
    if (model_is_recurrent(b->model))
        forward->spans =
            add_input(b, "spans", INFER_SHAPE(WORDS_OF(struct span_entry), MIN(shape->tokens, b->cache->slots)));
    if (shape->outputs && !shape->all_rows)
        forward->output_rows =
            add_input(b, "last_row",
                      (infer_shape){.ne = {shape->outputs}, .length = {follow(shape->outputs, INFER_LENGTH_OUTPUTS)}});
}

/* Only the candidates cross to the host. The rare sampler that needs more reads its row from the buffer. */
static infer_tensor *cut_logits(const struct builder *b, infer_tensor *logits)
{
    infer_tensor *kept = infer_use_buffer(b->graph, b->shape->paging->logits);
    infer_shape rows = infer_tensor_shape(logits);
    named("logits_kept", infer_cpy(logits, infer_view(kept, rows, NULL, 0)));
    rows.ne[0] = WORDS_OF(struct draw);
    b->forward->draws = add_input(b, "draws", rows);
    return named("candidates", pick_candidates(logits, b->forward->draws));
}

static void add_output(struct builder *b)
{
    const struct config *config = b->config;
    const char *name = has_tensor(b, "output.weight") ? "output.weight" : "token_embd.weight";
    infer_tensor *x = normalize(b, "output_norm", b->stream);
    x = named("logits", infer_mul_mat(matrix(b, name, config->width, config->vocabulary, 1), x));
    if (config->logit_cap != 0) {
        x = named("logits_scaled", infer_scale(x, 1 / config->logit_cap));
        x = named("logits_tanh", infer_unary(x, INFER_ACTIVATION_TANH));
        x = named("logits_capped", infer_scale(x, config->logit_cap));
    }
    b->forward->result = infer_tensor_set_output(b->shape->paging ? cut_logits(b, x) : x);
}

static void add_layers(struct builder *b)
{
    const struct config *config = b->config;
    b->processor = model_processor(b->model, 0);
    infer_tensor *table = matrix(b, "token_embd.weight", config->width, config->vocabulary, 1);
    b->stream = named("embedding", infer_get_rows(table, b->forward->tokens));
    if (config->architecture->embed)
        config->architecture->embed(b);
    for (b->index = 0; b->index < config->layers && b->graph->status == INFER_OK; b->index++) {
        b->layer = &config->layer[b->index];
        b->processor = model_processor(b->model, b->index);
        infer_graph_set_layer(b->graph, (int32_t)b->index);
        config->architecture->layer(b);
    }
    b->layer = NULL;
    infer_graph_set_layer(b->graph, -1);
}

void forward_release(struct forward *forward)
{
    infer_graph_free(forward->graph);
    free(forward->gather);
}

static infer_status build(struct builder *b, struct forward *forward)
{
    struct forward built = {0};
    TRY(infer_graph_create(&built.graph));
    b->config = &b->model->config;
    b->forward = &built;
    b->graph = built.graph;
    add_inputs(b);
    add_layers(b);
    if (b->shape->outputs)
        add_output(b);
    else
        graph_truncate(b->graph, b->cache_nodes);

    infer_status status = infer_graph_status(built.graph);
    if (status == INFER_OK)
        *forward = built;
    else
        forward_release(&built);
    return status;
}

infer_status forward_build(const infer_model *model, const struct cache *cache, const struct forward_shape *shape,
                           struct forward *forward)
{
    return build(&(struct builder){model, .cache = cache, .shape = shape}, forward);
}

infer_status forward_survey(infer_model *model)
{
    struct cache cache = {INFER_TYPE_F16, .capacity = 1, .longest = 1, .slots = 1};
    for (enum layer_kind kind = 0; kind < ATTENTION_KINDS; kind++)
        cache.ropes[kind].options = rope_options(&model->config.rope[kind]);
    const struct forward_shape shape = {.tokens = 1, .outputs = 1, .all_rows = true};
    struct forward forward = {0};
    infer_status status =
        build(&(struct builder){model, .cache = &cache, .shape = &shape, .surveying = true}, &forward);
    forward_release(&forward);
    /* Here the arguments come from the file. */
    return status == INFER_ERROR_ARGUMENT ? INFER_ERROR_UNSUPPORTED : status;
}
