#include "examples/mkmodel/maker.h"

#include "examples/common/cli.h"
#include "examples/mkmodel/vocabulary.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ROW = 1024 };

static const char *prefixed(struct maker *maker, const char *name)
{
    snprintf(maker->name, sizeof maker->name, "%s%s", maker->prefix, name);
    return maker->name;
}

const char *key_name(struct maker *maker, const char *name)
{
    snprintf(maker->name, sizeof maker->name, "%s.%s", maker->preset->architecture, name);
    return maker->name;
}

static void add_config(struct maker *maker)
{
    const struct preset *p = maker->preset;
    const struct {
        const char *key;
        int64_t value;
    } sizes[] = {
        {"context_length", 8192},
        {"embedding_length", p->width},
        {"block_count", p->layers},
        {"feed_forward_length", p->ffn_width},
        {"attention.head_count", p->heads},
        {"attention.head_count_kv", p->kv_heads},
        {"attention.key_length", p->head_size},
        {"attention.value_length", p->head_size - (p->traits & LATENT ? TURNED : 0)},
        {"expert_count", p->experts},
        {"expert_used_count", p->experts_used},
        {"expert_feed_forward_length", p->experts ? p->ffn_width : 0},
    };
    key_string(&maker->writer, "general.architecture", p->architecture);
    snprintf(maker->name, sizeof maker->name, "%s (random weights)", p->name);
    key_string(&maker->writer, "general.name", maker->name);
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (sizes[i].value)
            key_u32(&maker->writer, key_name(maker, sizes[i].key), (uint32_t)sizes[i].value);
    key_f32(&maker->writer, key_name(maker, "attention.layer_norm_rms_epsilon"), 1e-5F);
    key_f32(&maker->writer, key_name(maker, "rope.freq_base"), 10000);
}

static void add_rows(struct maker *maker, infer_type type, int64_t length, int64_t rows, float mean, float deviation)
{
    float values[MAX_ROW];
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t i = 0; i < length; i++)
            values[i] = mean + deviation * (float)(sqrt(12) * (erand48(maker->random) - 0.5));
        put_row(&maker->writer, type, values, length);
    }
}

void add_values(struct maker *maker, const char *name, int64_t length, int64_t rows, float mean, float scale)
{
    begin_tensor(&maker->writer, prefixed(maker, name), INFER_TYPE_F32, INFER_SHAPE(length, rows));
    add_rows(maker, INFER_TYPE_F32, length, rows ? rows : 1, mean, scale / 4);
}

void add_vector(struct maker *maker, const char *name, int64_t length, float mean)
{
    add_values(maker, name, length, 0, mean, 1);
}

void add_matrix(struct maker *maker, const char *name, int64_t in, int64_t out, int64_t count)
{
    infer_type type = strstr(name, "gate_inp") ? INFER_TYPE_F32 : maker->type;
    begin_tensor(&maker->writer, prefixed(maker, name), type, INFER_SHAPE(in, out, count));
    add_rows(maker, type, in, out * (count ? count : 1), 0, 1 / sqrtf((float)in));
}

/* Control and byte tokens get small rows, so that what the model writes is letters. */
static void add_token_table(struct maker *maker, const char *name, float deviation)
{
    const struct preset *p = maker->preset;
    begin_tensor(&maker->writer, name, maker->type, INFER_SHAPE(p->width, p->vocabulary));
    add_rows(maker, maker->type, p->width, FIRST_PIECE, 0, deviation / 4);
    add_rows(maker, maker->type, p->width, p->vocabulary - FIRST_PIECE, 0, deviation);
}

void make_model(struct maker *maker, uint32_t file_type)
{
    const struct preset *p = maker->preset;
    add_config(maker);
    key_u32(&maker->writer, "general.file_type", file_type);
    add_vocabulary(&maker->writer, p->pretokenizer, (uint32_t)p->vocabulary);
    add_token_table(maker, "token_embd.weight", p->traits & LOUD_TOKENS ? 1 : 0.125F);
    for (int layer = 0; layer < p->layers; layer++) {
        snprintf(maker->prefix, sizeof maker->prefix, "blk.%d.", layer);
        p->add_layer(maker, layer);
    }
    maker->prefix[0] = '\0';
    add_vector(maker, "output_norm.weight", p->width, 1);
    if (!(p->traits & TIED))
        add_token_table(maker, "output.weight", 0.125F);
    if (p->add_rest)
        p->add_rest(maker);
}
