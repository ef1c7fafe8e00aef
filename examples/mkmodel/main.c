/* infer-mkmodel: small models with seeded random weights. */
#include "examples/common/cli.h"
#include "examples/mkmodel/vocabulary.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char program_name[] = "infer-mkmodel";
const char program_help[] =
    "Usage: infer-mkmodel [OPTION]... PRESET OUT.gguf\n"
    "Write a small GGUF model with seeded random weights. It takes any prompt, and writes noise.\n"
    "\n"
    "  demo                    llama with 4 layers\n"
    "  tiny                    llama with 2 layers\n"
    "  tiny-mixtral, tiny-phi3, tiny-qwen2, tiny-qwen3, tiny-qwen3moe\n"
    "                          the same, for each other architecture\n"
    "  micro, micro-qwen3moe   one layer in a few kilobytes\n"
    "\n"
    "      --type TYPE         of the matrices: q8_0 (default), f16 or f32\n"
    "      --seed N            of the weights (default 1)\n"
    "  -h, --help              print this help\n"
    "      --version           print the version\n";

enum { TIED = 1, JOINED = 2, BIASES = 4, HEAD_NORMS = 8 };
enum { MAX_ROW = 1024, NAME_SIZE = 64 };

struct preset {
    const char *name, *architecture, *pretokenizer;
    int64_t width, layers, heads, kv_heads, head_size, ffn_width, vocabulary, experts, experts_used;
    unsigned traits;
};

static const struct preset presets[] = {
    {"demo", "llama", NULL, 256, 4, 4, 2, 64, 768, 1024, 0, 0, 0},
    {"tiny", "llama", NULL, 256, 2, 4, 2, 64, 512, 512, 0, 0, 0},
    {"tiny-mixtral", "llama", NULL, 256, 2, 4, 2, 64, 256, 512, 4, 2, 0},
    {"tiny-phi3", "phi3", NULL, 256, 2, 4, 4, 64, 512, 512, 0, 0, JOINED},
    {"tiny-qwen2", "qwen2", "qwen2", 256, 2, 4, 2, 64, 512, 512, 0, 0, BIASES},
    {"tiny-qwen3", "qwen3", "qwen2", 256, 2, 4, 2, 128, 512, 512, 0, 0, HEAD_NORMS | TIED},
    {"tiny-qwen3moe", "qwen3moe", "qwen2", 256, 2, 4, 2, 64, 256, 512, 8, 4, HEAD_NORMS},
    {"micro", "llama", NULL, 32, 1, 2, 1, 16, 32, 320, 0, 0, TIED},
    {"micro-qwen3moe", "qwen3moe", "qwen2", 32, 1, 2, 1, 16, 32, 320, 2, 1, HEAD_NORMS | TIED},
};

static const char *const type_names[] = {"q8_0", "f16", "f32"};
static const struct {
    infer_type type;
    uint32_t file_type;
} types[] = {{INFER_TYPE_Q8_0, 7}, {INFER_TYPE_F16, 1}, {INFER_TYPE_F32, 0}};

struct maker {
    struct writer writer;
    const struct preset *preset;
    infer_type type;
    unsigned short random[3];
    char prefix[NAME_SIZE / 2]; /* of the names that follow */
    char name[NAME_SIZE];
};

static const char *prefixed(struct maker *maker, const char *name)
{
    snprintf(maker->name, sizeof maker->name, "%s%s", maker->prefix, name);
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
        {"attention.value_length", p->head_size},
        {"expert_count", p->experts},
        {"expert_used_count", p->experts_used},
        {"expert_feed_forward_length", p->experts ? p->ffn_width : 0},
    };
    key_string(&maker->writer, "general.architecture", p->architecture);
    snprintf(maker->name, sizeof maker->name, "%s (random weights)", p->name);
    key_string(&maker->writer, "general.name", maker->name);
    snprintf(maker->prefix, sizeof maker->prefix, "%s.", p->architecture);
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (sizes[i].value)
            key_u32(&maker->writer, prefixed(maker, sizes[i].key), (uint32_t)sizes[i].value);
    key_f32(&maker->writer, prefixed(maker, "attention.layer_norm_rms_epsilon"), 1e-5F);
    key_f32(&maker->writer, prefixed(maker, "rope.freq_base"), 10000);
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

static void add_vector(struct maker *maker, const char *name, int64_t length, float mean)
{
    begin_tensor(&maker->writer, prefixed(maker, name), INFER_TYPE_F32, INFER_SHAPE(length));
    add_rows(maker, INFER_TYPE_F32, length, 1, mean, 0.25F);
}

/* Scaled so that the result is about as large as the operand. `experts` is 0 for a lone matrix. */
static void add_matrix(struct maker *maker, const char *name, int64_t in, int64_t out, int64_t experts)
{
    infer_type type = strstr(name, "gate_inp") ? INFER_TYPE_F32 : maker->type;
    begin_tensor(&maker->writer, prefixed(maker, name), type, INFER_SHAPE(in, out, experts));
    add_rows(maker, type, in, out * (experts ? experts : 1), 0, 1 / sqrtf((float)in));
}

/* Control and byte tokens get small rows, so that what the model writes is letters. */
static void add_token_table(struct maker *maker, const char *name, float deviation)
{
    const struct preset *p = maker->preset;
    begin_tensor(&maker->writer, name, maker->type, INFER_SHAPE(p->width, p->vocabulary));
    add_rows(maker, maker->type, p->width, FIRST_PIECE, 0, deviation / 4);
    add_rows(maker, maker->type, p->width, p->vocabulary - FIRST_PIECE, 0, deviation);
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

static void add_feed_forward(struct maker *maker)
{
    const struct preset *p = maker->preset;
    add_vector(maker, "ffn_norm.weight", p->width, 1);
    if (p->experts)
        add_matrix(maker, "ffn_gate_inp.weight", p->width, p->experts, 0);
    if (p->traits & JOINED) {
        add_matrix(maker, "ffn_up.weight", p->width, 2 * p->ffn_width, 0);
    } else {
        add_matrix(maker, p->experts ? "ffn_gate_exps.weight" : "ffn_gate.weight", p->width, p->ffn_width, p->experts);
        add_matrix(maker, p->experts ? "ffn_up_exps.weight" : "ffn_up.weight", p->width, p->ffn_width, p->experts);
    }
    add_matrix(maker, p->experts ? "ffn_down_exps.weight" : "ffn_down.weight", p->ffn_width, p->width, p->experts);
}

static void add_weights(struct maker *maker)
{
    const struct preset *p = maker->preset;
    add_token_table(maker, "token_embd.weight", 0.125F);
    for (int layer = 0; layer < p->layers; layer++) {
        snprintf(maker->prefix, sizeof maker->prefix, "blk.%d.", layer);
        add_attention(maker);
        add_feed_forward(maker);
    }
    maker->prefix[0] = '\0';
    add_vector(maker, "output_norm.weight", p->width, 1);
    if (!(p->traits & TIED))
        add_token_table(maker, "output.weight", 0.125F);
}

static const struct preset *find_preset(const char *name)
{
    const char *names[COUNT_OF(presets)];
    for (size_t i = 0; i < COUNT_OF(presets); i++)
        names[i] = presets[i].name;
    return &presets[parse_choice("PRESET", name, names, COUNT_OF(names))];
}

int main(int argc, char **argv)
{
    enum { OPTION_TYPE = FIRST_PROGRAM_OPTION, OPTION_SEED };
    static const struct option options[] = {{"type", required_argument, NULL, OPTION_TYPE},
                                            {"seed", required_argument, NULL, OPTION_SEED},
                                            CLI_OPTIONS,
                                            {0}};
    size_t type = 0;
    uint64_t seed = 1;
    for (int option; (option = next_option(argc, argv, ":h", options)) != -1;) {
        if (option == OPTION_TYPE)
            type = parse_choice("--type", optarg, type_names, COUNT_OF(type_names));
        else
            seed = parse_integer("--seed", optarg, 0, UINT32_MAX);
    }
    if (argc - optind != 2)
        usage_error("name a preset and a file to write");

    struct maker maker = {
        .preset = find_preset(argv[optind]),
        .type = types[type].type,
        .random = {0, (unsigned short)seed, (unsigned short)(seed >> 16)},
    };
    add_config(&maker);
    key_u32(&maker.writer, "general.file_type", types[type].file_type);
    add_vocabulary(&maker.writer, maker.preset->pretokenizer, (uint32_t)maker.preset->vocabulary);
    add_weights(&maker);
    return exit_code(writer_save(&maker.writer, argv[optind + 1]));
}
