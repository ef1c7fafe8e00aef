#include "tests/support/trace_model.h"

#include <stdio.h>

enum { HEAD = TOY_WIDTH / TOY_HEADS };

struct builder {
    struct toy *toy;
    infer_device *device;
    int layer;
};

static infer_tensor *weights(const struct builder *builder, const char *role, infer_type type, infer_shape shape)
{
    char name[INFER_MAX_NAME];
    if (builder->layer < 0)
        snprintf(name, sizeof name, "%s.weight", role);
    else
        snprintf(name, sizeof name, "blk.%d.%s.weight", builder->layer, role);
    infer_buffer *buffer = NULL;
    infer_buffer_create(builder->device, name, type, shape, &buffer);
    infer_tensor *tensor = infer_use_buffer(builder->toy->graph, buffer);
    infer_buffer_free(buffer);
    return tensor;
}

static infer_tensor *project(const struct builder *builder, const char *role, int64_t rows, infer_tensor *x)
{
    int64_t depth = x ? infer_tensor_shape(x).ne[0] : 0;
    return infer_tensor_set_name(infer_mul_mat(weights(builder, role, INFER_TYPE_Q8_0, INFER_SHAPE(depth, rows)), x),
                                 role);
}

static infer_tensor *scale_by(const struct builder *builder, const char *role, infer_tensor *x)
{
    return infer_mul(x, weights(builder, role, INFER_TYPE_F32, INFER_SHAPE(TOY_WIDTH)));
}

static infer_tensor *cached(const struct builder *builder, const char *role, infer_tensor *rows)
{
    infer_tensor *cache = weights(builder, role, INFER_TYPE_F16, INFER_SHAPE(TOY_WIDTH, TOY_CONTEXT));
    infer_shape heads = {{HEAD, TOY_CONTEXT, TOY_HEADS}, {[1] = INFER_LENGTH_KV}};
    size_t strides[3] = {infer_type_bytes(INFER_TYPE_F16, TOY_WIDTH), infer_type_bytes(INFER_TYPE_F16, HEAD)};
    return infer_view(infer_set_rows(cache, rows, builder->toy->positions), heads, strides, 0);
}

static infer_tensor *attend(const struct builder *builder, infer_tensor *x)
{
    infer_shape heads = {{HEAD, TOY_HEADS, TOY_BATCH}, {[2] = INFER_LENGTH_TOKENS}};
    infer_shape rows = {{TOY_WIDTH, TOY_BATCH}, {[1] = INFER_LENGTH_TOKENS}};
    infer_tensor *q = project(builder, "attn_q", TOY_WIDTH, x);
    infer_tensor *k = project(builder, "attn_k", TOY_WIDTH, x);
    infer_tensor *v = project(builder, "attn_v", TOY_WIDTH, x);
    q = infer_permute(infer_rope(infer_reshape(q, heads), builder->toy->positions, NULL, NULL), 0, 2, 1, 3);
    k = cached(builder, "cache_k", k);
    v = cached(builder, "cache_v", v);
    infer_attention_options options = INFER_ATTENTION_OPTIONS_INIT;
    options.causal = true;
    return project(builder, "attn_output", TOY_WIDTH, infer_reshape(infer_flash_attn(q, k, v, NULL, &options), rows));
}

static infer_tensor *feed_forward(const struct builder *builder, infer_tensor *x)
{
    infer_tensor *gate = project(builder, "ffn_gate", TOY_FFN, x);
    infer_tensor *up = project(builder, "ffn_up", TOY_FFN, x);
    return project(builder, "ffn_down", TOY_WIDTH, infer_glu(gate, up, INFER_ACTIVATION_SILU));
}

infer_status toy_create(infer_device *host, infer_device *device, int layers, struct toy *toy)
{
    *toy = (struct toy){0};
    infer_status status = infer_graph_create(&toy->graph);
    if (status != INFER_OK)
        return status;
    infer_shape tokens = {{TOY_BATCH}, {INFER_LENGTH_TOKENS}};
    toy->ids = infer_input(toy->graph, INFER_TYPE_I32, tokens);
    toy->positions = infer_input(toy->graph, INFER_TYPE_I32, tokens);
    struct builder builder = {toy, host, -1};
    infer_tensor *x = infer_get_rows(
        weights(&builder, "token_embd", INFER_TYPE_F16, INFER_SHAPE(TOY_WIDTH, TOY_VOCABULARY)), toy->ids);
    builder.device = device;
    for (builder.layer = 0; builder.layer < layers; builder.layer++) {
        infer_graph_set_layer(toy->graph, builder.layer);
        x = infer_add(attend(&builder, scale_by(&builder, "attn_norm", infer_rms_norm(x, 1e-5F))), x);
        x = infer_add(feed_forward(&builder, scale_by(&builder, "ffn_norm", infer_rms_norm(x, 1e-5F))), x);
    }
    builder.layer = -1;
    infer_graph_set_layer(toy->graph, -1);
    x = infer_tensor_set_output(infer_tensor_set_name(infer_rms_norm(x, 1e-5F), "result_norm"));
    x = project(&builder, "output", TOY_VOCABULARY, scale_by(&builder, "output_norm", x));
    infer_tensor_set_output(infer_tensor_set_name(x, "=\"logits\"")); /* a spreadsheet must not evaluate it */
    return infer_graph_status(toy->graph);
}

infer_status toy_run(struct toy *toy, infer_context *context, infer_phase phase, uint32_t tokens,
                     infer_eval_fn *observer)
{
    if (toy->position + tokens > TOY_CONTEXT)
        toy->position = 0;
    int32_t positions[TOY_BATCH];
    for (uint32_t i = 0; i < TOY_BATCH; i++)
        positions[i] = (int32_t)(toy->position + i);
    toy->position += tokens;
    size_t size = tokens * sizeof *positions;
    infer_binding inputs[] = {{toy->ids, positions, size}, {toy->positions, positions, size}};
    infer_run_options options = INFER_RUN_OPTIONS_INIT;
    options.inputs = inputs;
    options.input_count = 2;
    options.phase = phase;
    options.tokens = tokens;
    options.kv = toy->position;
    options.eval_callback = observer;
    return infer_context_run(context, toy->graph, &options);
}
