/* A small model of each architecture. Windows and caps are small too, so that a short text meets them. The rows of
 * matrices are multiples of 256, so that they take every weight type. */
#include "examples/mkmodel/maker.h"

#include <math.h>
#include <stdio.h>

enum { WINDOW = 16 };

static void add_key(struct maker *maker, const char *name, int64_t value)
{
    key_u32(&maker->writer, key_name(maker, name), (uint32_t)value);
}

static void add_real_key(struct maker *maker, const char *name, float value)
{
    key_f32(&maker->writer, key_name(maker, name), value);
}

static void add_norm(struct maker *maker, const char *name)
{
    add_vector(maker, name, maker->preset->width, 1);
}

static void add_attention(struct maker *maker)
{
    const struct preset *p = maker->preset;
    int64_t queries = p->heads * p->head_size, keys = p->kv_heads * p->head_size;
    add_vector(maker, "attn_norm.weight", p->width, 1);
    if (p->traits & JOINED) {
        add_matrix(maker, "attn_qkv.weight", p->width, queries + 2 * keys, 0);
    } else {
        add_matrix(maker, "attn_q.weight", p->width, queries, 0);
        add_matrix(maker, "attn_k.weight", p->width, keys, 0);
        add_matrix(maker, "attn_v.weight", p->width, keys, 0);
    }
    if (p->traits & BIASES) {
        add_vector(maker, "attn_q.bias", queries, 0);
        add_vector(maker, "attn_k.bias", keys, 0);
        add_vector(maker, "attn_v.bias", keys, 0);
    }
    if (p->traits & HEAD_NORMS) {
        add_vector(maker, "attn_q_norm.weight", p->head_size, 1);
        add_vector(maker, "attn_k_norm.weight", p->head_size, 1);
    }
    add_matrix(maker, "attn_output.weight", queries, p->width, 0);
}

/* With experts, their router comes first. */
static void add_feed_forward(struct maker *maker, const char *suffix, int64_t experts)
{
    const struct preset *p = maker->preset;
    const char *const parts[] = {"gate", "up", "down"};
    bool joined = p->traits & JOINED;
    if (experts)
        add_matrix(maker, "ffn_gate_inp.weight", p->width, experts, 0);
    for (int i = joined; i < 3; i++) {
        char name[NAME_SIZE / 2];
        snprintf(name, sizeof name, "ffn_%s%s.weight", parts[i], experts ? "_exps" : suffix);
        add_matrix(maker, name, i < 2 ? p->width : p->ffn_width, i < 2 ? p->ffn_width << joined : p->width, experts);
    }
}

static void llama_layer(struct maker *maker, int layer)
{
    (void)layer;
    add_attention(maker);
    add_norm(maker, "ffn_norm.weight");
    add_feed_forward(maker, "", maker->preset->experts);
}

static void gemma3_layer(struct maker *maker, int layer)
{
    llama_layer(maker, layer);
    add_norm(maker, "post_attention_norm.weight");
    add_norm(maker, "post_ffw_norm.weight");
}

static void gemma3_rest(struct maker *maker)
{
    add_key(maker, "attention.sliding_window", WINDOW);
    add_key(maker, "attention.sliding_window_pattern", 2);
    add_real_key(maker, "rope.freq_base_swa", 1000);
    add_real_key(maker, "rope.scaling.factor", 2);
}

enum { GEMMA_SLIDING_HEAD = 64, GEMMA_INPUT = 256 };

/* The even layers slide. With experts, the others have one matrix for keys and values. */
static void gemma4_layer(struct maker *maker, int layer)
{
    const struct preset *p = maker->preset;
    int64_t head = layer % 2 ? p->head_size : GEMMA_SLIDING_HEAD;
    const char *const norms[] = {"attn_norm.weight",      "post_attention_norm.weight", "ffn_norm.weight",
                                 "post_ffw_norm.weight",  "pre_ffw_norm_2.weight",      "post_ffw_norm_1.weight",
                                 "post_ffw_norm_2.weight"};
    for (int i = 0; i < (p->experts ? 7 : 4); i++)
        add_norm(maker, norms[i]);
    add_matrix(maker, "attn_q.weight", p->width, p->heads * head, 0);
    add_matrix(maker, "attn_k.weight", p->width, p->kv_heads * head, 0);
    if (!p->experts || layer % 2 == 0)
        add_matrix(maker, "attn_v.weight", p->width, p->kv_heads * head, 0);
    add_vector(maker, "attn_q_norm.weight", head, 1);
    float unscaled = 1 / sqrtf((float)head); /* its scores get no other scale */
    add_values(maker, "attn_k_norm.weight", head, 0, unscaled, unscaled);
    add_matrix(maker, "attn_output.weight", p->heads * head, p->width, 0);
    add_feed_forward(maker, "", 0);
    add_values(maker, "layer_output_scale.weight", 1, 0, 0.7F, 0.2F);
    if (p->experts) {
        add_matrix(maker, "ffn_gate_inp.weight", p->width, p->experts, 0);
        add_values(maker, "ffn_gate_inp.scale", p->width, 0, 2 * sqrtf((float)p->width), 4);
        add_matrix(maker, "ffn_gate_up_exps.weight", p->width, 2 * p->ffn_width, p->experts);
        add_matrix(maker, "ffn_down_exps.weight", p->ffn_width, p->width, p->experts);
        add_vector(maker, "ffn_down_exps.scale", p->experts, 1);
    } else {
        add_matrix(maker, "inp_gate.weight", p->width, GEMMA_INPUT, 0);
        add_matrix(maker, "proj.weight", GEMMA_INPUT, p->width, 0);
        add_norm(maker, "post_norm.weight");
    }
}

static void gemma4_rest(struct maker *maker)
{
    const struct preset *p = maker->preset;
    key_array(&maker->writer, key_name(maker, "attention.sliding_window_pattern"), VALUE_BOOL, (uint64_t)p->layers);
    for (int layer = 0; layer < p->layers; layer++)
        put_bytes(&maker->writer.keys, &(bool){layer % 2 == 0}, 1);
    add_key(maker, "attention.sliding_window", WINDOW);
    add_key(maker, "attention.key_length_swa", GEMMA_SLIDING_HEAD);
    add_key(maker, "attention.value_length_swa", GEMMA_SLIDING_HEAD);
    add_key(maker, "rope.dimension_count_swa", GEMMA_SLIDING_HEAD);
    add_key(maker, "attention.shared_kv_layers", p->layers - 2);
    add_key(maker, "embedding_length_per_layer_input", p->experts ? 0 : GEMMA_INPUT);
    add_real_key(maker, "rope.freq_base_swa", 1000);
    add_real_key(maker, "final_logit_softcapping", 3);
    add_values(maker, "rope_freqs.weight", p->head_size / 2, 0, 4, 4);
    if (!p->experts) {
        add_matrix(maker, "per_layer_token_embd.weight", GEMMA_INPUT * p->layers, p->vocabulary, 0);
        add_matrix(maker, "per_layer_model_proj.weight", p->width, GEMMA_INPUT * p->layers, 0);
        add_vector(maker, "per_layer_proj_norm.weight", GEMMA_INPUT, 1);
    }
}

static void gpt_oss_layer(struct maker *maker, int layer)
{
    (void)layer;
    const struct preset *p = maker->preset;
    add_attention(maker);
    add_vector(maker, "attn_output.bias", p->width, 0);
    add_values(maker, "attn_sinks.weight", p->heads, 0, 2, 4);
    add_norm(maker, "post_attention_norm.weight");
    add_feed_forward(maker, "", p->experts);
    add_values(maker, "ffn_gate_inp.bias", p->experts, 0, 0, 4);
    add_values(maker, "ffn_gate_exps.bias", p->ffn_width, p->experts, -3, 20); /* some reach the clamp at 7 */
    add_values(maker, "ffn_up_exps.bias", p->ffn_width, p->experts, 0, 4);
    add_values(maker, "ffn_down_exps.bias", p->width, p->experts, 0, 1);
}

static void gpt_oss_rest(struct maker *maker)
{
    add_key(maker, "attention.sliding_window", WINDOW);
    key_string(&maker->writer, key_name(maker, "rope.scaling.type"), "yarn");
    add_real_key(maker, "rope.scaling.factor", 32);
    add_key(maker, "rope.scaling.original_context_length", 256);
}

enum { STATE = 32, KEY_HEADS = 2, VALUE_HEADS = 8, TAPS = 4, CHANNELS = STATE * (2 * KEY_HEADS + VALUE_HEADS) };

/* The even layers are recurrent, with a state that fades over some tens of tokens. */
static void qwen35_layer(struct maker *maker, int layer)
{
    const struct preset *p = maker->preset;
    add_norm(maker, "attn_norm.weight");
    add_norm(maker, "post_attention_norm.weight");
    if (layer % 2) {
        add_matrix(maker, "attn_q.weight", p->width, 2 * p->heads * p->head_size, 0);
        add_matrix(maker, "attn_k.weight", p->width, p->kv_heads * p->head_size, 0);
        add_matrix(maker, "attn_v.weight", p->width, p->kv_heads * p->head_size, 0);
        add_vector(maker, "attn_q_norm.weight", p->head_size, 1);
        add_vector(maker, "attn_k_norm.weight", p->head_size, 1);
        add_matrix(maker, "attn_output.weight", p->heads * p->head_size, p->width, 0);
    } else {
        add_matrix(maker, "attn_qkv.weight", p->width, CHANNELS, 0);
        add_matrix(maker, "attn_gate.weight", p->width, (int64_t)STATE * VALUE_HEADS, 0);
        add_values(maker, "ssm_conv1d.weight", TAPS, CHANNELS, 0, 2);
        add_matrix(maker, "ssm_alpha.weight", p->width, VALUE_HEADS, 0);
        add_matrix(maker, "ssm_beta.weight", p->width, VALUE_HEADS, 0);
        add_values(maker, "ssm_dt.bias", VALUE_HEADS, 0, -2, 4);
        add_values(maker, "ssm_a", VALUE_HEADS, 0, -0.5F, 0.3F);
        add_vector(maker, "ssm_norm.weight", STATE, 1);
        add_matrix(maker, "ssm_out.weight", (int64_t)STATE * VALUE_HEADS, p->width, 0);
    }
    add_feed_forward(maker, "", p->experts);
    if (p->experts) {
        add_values(maker, "ffn_gate_inp_shexp.weight", p->width, 0, 0, 0.25F);
        add_feed_forward(maker, "_shexp", 0);
    }
}

static void qwen35_rest(struct maker *maker)
{
    static const int32_t sections[] = {6, 5, 5, 0};
    key_array(&maker->writer, key_name(maker, "rope.dimension_sections"), VALUE_I32, 4);
    put_bytes(&maker->writer.keys, sections, sizeof sections);
    add_key(maker, "rope.dimension_count", 32);
    add_key(maker, "full_attention_interval", 2);
    add_key(maker, "ssm.conv_kernel", TAPS);
    add_key(maker, "ssm.state_size", STATE);
    add_key(maker, "ssm.group_count", KEY_HEADS);
    add_key(maker, "ssm.time_step_rank", VALUE_HEADS);
    add_key(maker, "ssm.inner_size", (int64_t)STATE * VALUE_HEADS);
}

enum { RANK = 256, PLAIN = 256, VALUE = 64 };

static void deepseek2_layer(struct maker *maker, int layer)
{
    const struct preset *p = maker->preset;
    add_norm(maker, "attn_norm.weight");
    add_matrix(maker, "attn_q_a.weight", p->width, RANK, 0);
    add_vector(maker, "attn_q_a_norm.weight", RANK, 1);
    add_matrix(maker, "attn_q_b.weight", RANK, p->heads * (PLAIN + TURNED), 0);
    add_matrix(maker, "attn_kv_a_mqa.weight", p->width, RANK + TURNED, 0);
    add_vector(maker, "attn_kv_a_norm.weight", RANK, 1);
    add_matrix(maker, "attn_k_b.weight", PLAIN, RANK, p->heads);
    add_matrix(maker, "attn_v_b.weight", RANK, VALUE, p->heads);
    add_matrix(maker, "attn_output.weight", p->heads * VALUE, p->width, 0);
    add_norm(maker, "ffn_norm.weight");
    add_feed_forward(maker, "", layer ? p->experts : 0);
    if (layer) {
        add_values(maker, "exp_probs_b.bias", p->experts, 0, 0, 0.4F);
        add_feed_forward(maker, "_shexp", 0);
    }
}

static void deepseek2_rest(struct maker *maker)
{
    add_key(maker, "attention.q_lora_rank", RANK);
    add_key(maker, "attention.kv_lora_rank", RANK);
    add_key(maker, "attention.key_length_mla", PLAIN + TURNED);
    add_key(maker, "attention.value_length_mla", VALUE);
    add_key(maker, "rope.dimension_count", TURNED);
    add_key(maker, "leading_dense_block_count", 1);
    add_key(maker, "expert_shared_count", 1);
    add_key(maker, "expert_gating_func", 2);
    add_real_key(maker, "expert_weights_scale", 1.8F);
    key_bool(&maker->writer, key_name(maker, "expert_weights_norm"), true);
}

const struct preset presets[] = {
    {"demo", "llama", NULL, 256, 4, 4, 2, 64, 768, 1024, 0, 0, 0, .add_layer = llama_layer},
    {"tiny", "llama", NULL, 256, 2, 4, 2, 64, 512, 512, 0, 0, 0, .add_layer = llama_layer},
    {"tiny-mixtral", "llama", NULL, 256, 2, 4, 2, 64, 256, 512, 4, 2, 0, .add_layer = llama_layer},
    {"tiny-phi3", "phi3", NULL, 256, 2, 4, 4, 64, 512, 512, 0, 0, JOINED, .add_layer = llama_layer},
    {"tiny-qwen2", "qwen2", "qwen2", 256, 2, 4, 2, 64, 512, 512, 0, 0, BIASES, .add_layer = llama_layer},
    {"tiny-qwen3", "qwen3", "qwen2", 256, 2, 4, 2, 128, 512, 512, 0, 0, HEAD_NORMS | TIED, .add_layer = llama_layer},
    {"tiny-qwen3moe", "qwen3moe", "qwen2", 256, 2, 4, 2, 64, 256, 512, 8, 4, HEAD_NORMS, .add_layer = llama_layer},
    {"micro", "llama", NULL, 32, 1, 2, 1, 16, 32, 320, 0, 0, TIED, .add_layer = llama_layer},
    {"micro-qwen3moe", "qwen3moe", "qwen2", 32, 1, 2, 1, 16, 32, 320, 2, 1, HEAD_NORMS | TIED,
     .add_layer = llama_layer},
    {"tiny-gemma3", "gemma3", NULL, 256, 2, 4, 2, 128, 512, 512, 0, 0, HEAD_NORMS | TIED, gemma3_layer, gemma3_rest},
    {"tiny-gemma4", "gemma4", NULL, 256, 4, 4, 2, 128, 512, 512, 0, 0, TIED, gemma4_layer, gemma4_rest},
    {"tiny-gemma4-moe", "gemma4", NULL, 256, 2, 4, 2, 128, 256, 512, 8, 4, TIED, gemma4_layer, gemma4_rest},
    {"tiny-gpt-oss", "gpt-oss", NULL, 256, 2, 4, 2, 64, 256, 512, 8, 4, BIASES | LOUD_TOKENS, gpt_oss_layer,
     gpt_oss_rest},
    {"tiny-qwen35", "qwen35", NULL, 256, 2, 4, 2, 64, 512, 512, 0, 0, LOUD_TOKENS, qwen35_layer, qwen35_rest},
    {"tiny-qwen35moe", "qwen35moe", NULL, 256, 3, 4, 2, 64, 256, 512, 8, 4, LOUD_TOKENS, qwen35_layer, qwen35_rest},
    {"tiny-deepseek2", "deepseek2", NULL, 256, 2, 4, 1, RANK + TURNED, 256, 512, 8, 4, LOUD_TOKENS | LATENT,
     deepseek2_layer, deepseek2_rest},
    {0},
};
