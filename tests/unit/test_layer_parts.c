/* The layer's parts that need no device: the ggml decoder, the sampler, the map and the scripts. */
#include "tests/support/main.h"
#include "tracepoints/attribution/label.h"
#include "tracepoints/layer/map.h"
#include "tracepoints/layer/plans.h"
#include "tracepoints/layer/sampler.h"
#include "tracepoints/layer/script.h"
#include "tracepoints/profile/profile.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_DISPATCHES = 16 };

/* Dispatches as llama.cpp recorded them, one a line: the pipeline, its constants, the workgroups, and the bytes and
 * words of the push constants. Words that are left out are 0. A line that begins with # labels those after it, and
 * the pipeline "fill" is that command. */
#define HALVES "contig_cpy_f32_f16 [] 1,512,8 128: 2097152 4096 512 1 1 1 4096 2097152 2097152 4096 512 1 1\n"
#define MATMUL                                                                                                         \
    "matmul_q6_k_f16_f16acc_aligned_m [256,128,128,64,1] 32,4,1 68: 1024 512 4096 4096 4096 1024 4194304 2097152 "     \
    "524288 0 1 1024 1 1 1 1 512\n"
#define MATVEC(n, m, fused)                                                                                            \
    "mul_mat_vec_q4_k_f32_f32 [128,2," #n "] 2048,1,1 52: 4096 4096 4096 " #m " 0 4096 4096 " #fused " 0 1 1 1 1\n"
#define MASK(kv) "contig_cpy_f32_f16 [] 1,1,1 128: " #kv " " #kv " 1 1 1 1 0 0 0 " #kv " 1 1 1\n"
#define STORE "set_rows_f16_i64 [1] 2,1,1 116: 1024 1024 1 1 1 1 1024 1024 1024 1 1 1 1 1 1 1 1 1024 256 1 1\n"
#define ATTENTION(kv, n, streams)                                                                                      \
    "flash_attn_f32_f16_aligned_f32acc_cm2 [256,32,32,128,128,0,0,0,32,0,2,0,1,1,2,2] 8,8,1 128: 4 " #kv " 32 " #n     \
    " " #streams " 32 " #streams " 8 " #streams " 8 " #streams " " #n " 1 " #streams "\n"
#define ROUTER "topk_moe_f32_7 [32,128,0] 1,1,1 40: 1 128 8 947912704 2139095040 0 0 1\n"
#define EXPERT(token, fused)                                                                                           \
    "mul_mat_vec_id_q6_k_f32 [32,2] 1024,8,1 48: 768 768 768 2048 1572864 6144 16384 " #fused " 8 8 " #token " 128\n"
/* These, and the other examples of build 11669, are made up to fit its layouts. */
#define NEW_HALVES "contig_cpy_f32_f16 [] 1,20,1 120: 10240 256 40 1 1 1 256 10240 10240 256 40 1 1\n"
#define NEW_MATMUL(constants)                                                                                          \
    "matmul_quant_f16_f16acc_aligned_0 [" constants "] 4,2,1 68: 128 40 256 256 256 128 0 0 0 0 1 256 1 1 1 1 40\n"
#define NEW_Q8_MATMUL NEW_MATMUL("32,32,32,32,32,32,2,8,8,8,8,1,8")
#define UNPACK "dequant_q8_0_transpose [] 1,1,1 20: 128 8 256 0 262144\n"

struct graph {
    struct plans plans;
    struct definitions definitions;
    struct kernel kernels[MAX_DISPATCHES];
    char names[MAX_DISPATCHES][64];
    char labels[MAX_DISPATCHES][64];
    uint32_t words[MAX_DISPATCHES][MAX_PUSH_WORDS];
    struct dispatch dispatches[MAX_DISPATCHES];
    size_t count;
};

static const char *read_numbers(const char *text, uint32_t *numbers)
{
    for (char *end; *text >= '0' && *text <= '9'; text = end + (*end == ',' || *end == ' '))
        *numbers++ = (uint32_t)strtoul(text, &end, 10);
    return text;
}

static void read_dispatches(struct graph *graph, const char *text)
{
    memset(graph->words, 0, sizeof graph->words);
    const char *label = "";
    for (graph->count = 0; *text; graph->count++) {
        size_t i = graph->count;
        if (sscanf(text, "#%63[^\n]", graph->labels[i]) == 1) {
            label = graph->labels[i];
            text += strlen(label) + 2;
        }
        struct kernel *kernel = &graph->kernels[i];
        uint32_t numbers[4] = {0};
        ck_assert_int_eq(sscanf(text, "%63s", graph->names[i]), 1);
        *kernel = (struct kernel){.text = graph->names[i], .name = graph->names[i], .named = true};
        text = read_numbers(strchr(text, '[') + 1, kernel->constants);
        text = read_numbers(read_numbers(text + 2, numbers) + 2, graph->words[i]) + 1;
        if (i && strcmp(kernel->name, kernel[-1].name) == 0)
            kernel = (struct kernel *)graph->dispatches[i - 1].kernel;
        graph->dispatches[i] = (struct dispatch){DISPATCH_DIRECT,
                                                 kernel,
                                                 {numbers[0], numbers[1], numbers[2]},
                                                 .words = graph->words[i],
                                                 .word_count = numbers[3] / 4,
                                                 .label = label,
                                                 .opens = !i};
        if (strcmp(kernel->name, "fill") == 0)
            graph->dispatches[i] = (struct dispatch){DISPATCH_FILL, .bytes = 64, .label = label, .opens = !i};
    }
}

static struct plan *plan_of_commands(struct graph *graph, const struct dispatch *dispatches, size_t count, bool ggml)
{
    const struct piece piece = {PIECE_COMMANDS, "vulkan", .dispatches = dispatches, .count = count};
    struct plan *plan = plans_find(&graph->plans, &graph->definitions, &piece, 1, ggml, 0);
    ck_assert_ptr_nonnull(plan);
    return plan;
}

static struct plan *plan_of(struct graph *graph, bool ggml)
{
    return plan_of_commands(graph, graph->dispatches, graph->count, ggml);
}

static struct plan *decode(struct graph *graph, const char *text)
{
    read_dispatches(graph, text);
    return plan_of(graph, true);
}

/* Each step as "name type shape: dispatches, FLOPs, bytes". */
static const char *rows_of(const struct plan *plan)
{
    static char text[2048];
    const struct run_lengths lengths = {.of = {[AXIS_KV] = plan->graph.kv}};
    char *at = text;
    for (size_t i = 0; i < plan->desc.steps.count; i++) {
        const struct desc_step *step = &plan->desc.steps.items[i];
        struct label_storage storage;
        struct step_label label = step_label(&plan->desc, step, &lengths, &storage);
        struct cost cost = step_cost(&plan->desc, step, &lengths);
        at += sprintf(at, "%s%s %s %s: %u, %" PRId64 ", %" PRId64, i ? "; " : "", label.name, label.type, label.shape,
                      step->dispatches, (int64_t)cost.flops, (int64_t)cost.bytes);
    }
    return text;
}

/* The figures are worked out from doc/figures.md; -1 is unknown. */
static const struct {
    const char *dispatches;
    const char *rows;
} examples[] = {
    {MATVEC(1, 4096, 1), "MUL_MAT_ADD q4_K m=4096 n=1 k=4096: 1, 33558528, 9486336"},
    {"quantize_q8_1_x4 [32] 192,1,1 8: 24576 192\n"
     "mul_mat_vec_q4_k_q8_1_f32 [128,1,6] 4096,1,1 52: 4096 4096 4096 4096 0 4096 4096 0 0 1 1 1 1\n",
     "MUL_MAT q4_K m=4096 n=6 k=4096: 2, 201326592, 9633792"},
    {HALVES MATMUL "split_k_reduce [] 512,1,1 8: 524288 4\n",
     "MUL_MAT q6_K m=1024 n=512 k=4096: 3, 4294967296, 13926400"},
    /* The weights were converted too, and are reported as they are stored. */
    {"contig_cpy_f32_f16 [] 1,512,1 128: 262144\n"
     "contig_cpy_f32_f16 [] 1,512,4 128: 1048576\n"
     "matmul_f16_aligned_m [256] 8,4,1 68: 128 512 2048 2048 2048 128 0 0 0 0 1 256 1 1 1 1 512\n",
     "MUL_MAT f32 m=128 n=512 k=2048: 3, 268435456, 5505024"},
    /* A copy of another size is the graph's own. */
    {MASK(256) MATMUL, "CPY f16 256: 1, 0, 1536; MUL_MAT q6_K m=1024 n=512 k=4096: 1, 4294967296, 13926400"},
    {MASK(256) ATTENTION(256, 1, 1) "fa_split_k_reduce [32] 32,4,1 24: 128 32 1 1 8 0\n",
     "CPY f16 KV: 1, 0, 1536; FLASH_ATTN_EXT f16 d=128 n=1 heads=32/8: 2, 4194304, 1081856"},
    {ATTENTION(256, 1, 2), "FLASH_ATTN_EXT f16 d=128 n=1 heads=32/8 batch=2: 1, 8388608, 2163712"},
    {"flash_attn_f32_f16 [32,2,32,64,64,1,8,1,8,0,2,0,8,2,34,18] 8,2,1 128: 2 256 4 1 1 4 1 2 1 2 1 1 1 1\n",
     "FLASH_ATTN_EXT q8_0 d=64 n=1 heads=4/2: 1, 262144, 55808"},
    {"flash_attn_f32_f16_f32accq8_0 [32,2,32,64,64,1,8,1,8,0,2,0] 8,2,1 128: 2 256 4 1 1 4 1 2 1 2 1 1 1 1\n",
     "FLASH_ATTN_EXT q8_0 d=64 n=1 heads=4/2: 1, 262144, 72192"},
    {"mul_mat_vec_p021_f16_f324 [32,4] 1,256,8 28: 128 256 8 32\n"
     "soft_max_f32 [32] 32,1,1 68: 256 1 256 1 32 1 1 256 256 256 0 0 0 0 32 32\n"
     "mul_mat_vec_f16_f32_f32 [32,2,1] 64,32,1 52: 256 256 256 128 32768 256 128 0 0 8 32 4 1\n",
     "MUL_MAT f16 m=KV n=1 k=128 batch=32: 1, 2097152, 573440; SOFT_MAX f32 KVx1x32: 1, 49152, 66560; "
     "MUL_MAT f16 m=128 n=1 k=KV batch=32: 1, 2097152, 573440"},
    /* Another op has been moved into the attention. */
    {"mul_mat_vec_p021_f16_f324 [32,4] 1,256,8 28: 128 256 8 32\n"
     "swiglu_f32_rte [] 1,3,1 24: 1536 512 512 2\n"
     "soft_max_f32 [32] 32,1,1 68: 256 1 256 1 32 1 1 256 256 256 0 0 0 0 32 32\n",
     "MUL_MAT f16 m=KV n=1 k=128 batch=32: 1, 2097152, 573440; GLU f32 512x3: 1, 6144, 18432; "
     "SOFT_MAX f32 KVx1x32: 1, 49152, 66560"},
    {ROUTER EXPERT(0, 4), "TOPK_MOE_EARLY_SOFTMAX_NORM f32 128: 1, 656, 576; "
                          "MUL_MAT_ID_MUL q6_K m=2048 n=1 k=768 experts=8/128: 1, 25182208, 10412096"},
    /* Two tokens, and then another op. With no router, the experts stored are not known. */
    {EXPERT(0, 0) EXPERT(1, 0) EXPERT(0, 0), "MUL_MAT_ID q6_K m=2048 n=2 k=768 experts=8: 2, 50331648, 20824128; "
                                             "MUL_MAT_ID q6_K m=2048 n=1 k=768 experts=8: 1, 25165824, 10412064"},
    {"count_experts [] 128,1,1 20: 8 512 1 128\n"
     "matmul_id_subgroup_q4_k_f16_f16acc_aligned_l [256] 6,4,128 56: 768 8 2048 2048 2048 768 0 0 0 8 512 128 1 128\n",
     "MUL_MAT_ID q4_K m=768 n=512 k=2048 experts=8/128: 2, 12884901888, 130039808"},
    {"rms_norm_mul_f32 [0,1] 2,1,1 116: 8192 4096 2 1 1 1 4096 8192 8192 4096 1 1 1\n",
     "RMS_NORM_MUL f32 4096x2: 1, 32768, 81920"},
    {"rope_norm_f32_f16 [] 16,1,1 116: 0 16 128 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1024 128 8 2\n",
     "ROPE_VIEW_SET_ROWS f16 128x8x2: 1, 6144, 12312"},
    {"swiglu_f32_rte [] 1,3,1 24: 1536 512 512 2\n", "GLU f32 512x3: 1, 6144, 18432"},
    {"multi_add_rms_f32_8 [9] 1,4,1 212: 2048 1 1 1\n", "MULTI_ADD f32 2048: 1, 16384, 81920"},
    /* Build 11669. The weights' type is a constant, in one of two places. */
    {"#MUL_MAT Kcur-0\n" NEW_HALVES NEW_Q8_MATMUL, "MUL_MAT q8_0 m=128 n=40 k=256: 2, 2621440, 96256"},
    {NEW_MATMUL("256,128,128,64,1,1,32,14,210"), "MUL_MAT q6_K m=128 n=40 k=256: 1, 2621440, 88320"},
    {NEW_MATMUL("256,128,128,64,1,1,32,14,144"), "matmul_quant_f16_f16acc_aligned_0  groups=4x2: 1, -1, -1"},
    {NEW_MATMUL("32,32,32,32,32,32,2,8,8,8,8,1,99"), "matmul_quant_f16_f16acc_aligned_0  groups=4x2: 1, -1, -1"},
    /* The labels say that this copy is an op of the graph's. */
    {"#CPY half\n" NEW_HALVES "#MUL_MAT Kcur-0\n" NEW_Q8_MATMUL,
     "CPY f16 256x40: 1, 0, 61440; MUL_MAT q8_0 m=128 n=40 k=256: 1, 2621440, 96256"},
    {"matmul_id_subgroup_quant_f16_f16acc_1 [0,0,0,0,0,0,0,0,0,0,0,1,12] 6,160,1 60: 768 8 2048 2048 2048 768 0 0 0 8 "
     "512 128 1 128 321\n",
     "MUL_MAT_ID q4_K m=768 n=512 k=2048 experts=8/128: 1, 12884901888, 130039808"},
    /* Float experts, and an input that is padded. */
    {"#MUL_MAT_ID ffn_moe_down-3\n"
     "count_experts [] 1,1,1 40: 2 16\n"
     "contig_cpy_f32_f16 [] 1,48,1 120: 24576\n"
     "fill [] 0,0,0 0: \n"
     "cpy_f32_f16 [] 1,6,1 120: 3072\n"
     "matmul_id_subgroup_f16_1 [] 1,4,1 60: 64 2 96 96 128 64 0 0 0 2 16 4 2 4 9\n",
     "MUL_MAT_ID f32 m=64 n=16 k=96 experts=2/4: 5, 393216, 118912"},
    /* An input of halves that is only gathered; then one that is longer than this part of the product. */
    {"#MUL_MAT x\ncpy_16 [] 1,20,1 120: 10240\n" NEW_Q8_MATMUL, "MUL_MAT q8_0 m=128 n=40 k=256: 2, 2621440, 75776"},
    {"#MUL_MAT x\ncontig_cpy_f32_f16 [] 1,40,1 120: 20480\n" NEW_Q8_MATMUL,
     "MUL_MAT q8_0 m=128 n=40 k=256: 2, 2621440, 96256"},
    {"flash_attn_f32_bf16 [32,2,32,64,64,1,8,1,8,0,2,0,30,30,2,2] 8,2,1 128: 2 256 4 1 1 4 1 2 1 2 1 1 1 1\n",
     "FLASH_ATTN_EXT bf16 d=64 n=1 heads=4/2: 1, 262144, 133632"},
    /* One kernel serves SUM_ROWS, SUM and MEAN. */
    {"sum_rows_f32 [32] 128,1,1 60: 256 128 1\n", "SUM_ROWS f32 1x128: 1, 32768, 131584"},
    {"sum_rows_f32 [32] 1,1,1 60: 32768 128 1\n", "sum_rows_f32  groups=1: 1, -1, -1"},
    {"#MEAN x\nsum_rows_f32 [32] 128,1,1 60: 256 128 1\n", "sum_rows_f32  groups=128: 1, -1, -1"},
    {"rms_norm_mul_rope_f32_f16 [0,1] 2,1,1 236: 128 64 2 1 1 0 0 0 0 64 1 1 1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 "
     "2 2 64 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 128 64 2 1\n",
     "RMS_NORM_MUL_ROPE_VIEW_SET_ROWS f16 64x2: 1, 896, 1036"},
    {"#FLASH_ATTN_EXT node_28\n" UNPACK UNPACK ATTENTION(256, 1, 1),
     "FLASH_ATTN_EXT q8_0 d=128 n=1 heads=32/8: 3, 4194304, 590336"},
    {"flash_attn_f32_f16 [32,2,32,64,64,1,8,1,8,0,18,0,1,1,2,2] 8,2,1 128: 2 256 4 1 1 4 1 2 1 2 1 1 1 1\n",
     "flash_attn_f32_f16  groups=8x2: 1, -1, -1"},
    {"rope_norm_f32_f16 [] 16,1,1 120: 0 16 128 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1024 128 8 2\n",
     "ROPE_VIEW_SET_ROWS f16 128x8x2: 1, 6144, 12312"},
    {"set_rows_f16_f16_i64 [1] 2,1,1 116: 1024 1024 1 1 1 1 1024 1024 1024 1 1 1 1\n", "SET_ROWS f16 1024: 1, 0, 4104"},
    {"cpy_transpose_16 [] 1,1,1 120: 512 32 16 1 1 0 0 0 0 32 16 1 1\n", "CPY 16-bit 32x16: 1, 0, 2048"},
    {"norm_f32 [] 3,1,1 120: 1152 384 3 1 1\n", "NORM f32 384x3: 1, 5760, 9216"},
    {"silu_mul_f32 [] 1,1,1 116: 512 256 2 1 1 0 0 0 0 256 1 1 1 0 0 0 0 256 2 1 1\n",
     "SILU_MUL f32 256x2: 1, 2048, 5120"},
    {"rms_norm_mul_add_f32 [0,1] 2,1,1 116: 8192 4096 2 1 1 1 4096 8192 8192 4096 1 1 1\n",
     "RMS_NORM_MUL_ADD f32 4096x2: 1, 40960, 114688"},
    /* Another size, a type that is not known, values that do not fit together, and an op with no layout. */
    {"mul_mat_vec_q4_k_f32_f32 [128,2,1] 7,1,1 56: 4096 4096 4096 4096 0 0 0 0 0 1 1 1 1\n",
     "mul_mat_vec_q4_k_f32_f32  groups=7: 1, -1, -1"},
    {"mul_mat_vec_q9_z_f32_f32 [128,2,1] 7,1,1 52: 4096 4096 4096 4096 0 0 0 0 0 1 1 1 1\n",
     "mul_mat_vec_q9_z_f32_f32  groups=7: 1, -1, -1"},
    {"mul_mat_vec_q4_k_f32_f32 [128,2,1] 7,1,1 52: 100 100 100 4096 0 0 0 0 0 1 1 1 1\n",
     "mul_mat_vec_q4_k_f32_f32  groups=7: 1, -1, -1"},
    {"mul_mat_vec_q4_k_f32_f32 [128,2,1] 7,1,1 52: 4096 4096 4096 4096 0 0 0 0 0 1 1 1 2\n",
     "mul_mat_vec_q4_k_f32_f32  groups=7: 1, -1, -1"},
    /* A copy of no known size does not make weights of no known size. */
    {"contig_cpy_f32_f16 [] 2,1,1 0: \n"
     "mul_mat_vec_id_f16_f32 [32,2] 1024,8,1 48: 768 768 768 2048 1572864 6144 16384 0 8 8 0 128\n",
     "contig_cpy_f32_f16  groups=2: 1, -1, -1; MUL_MAT_ID f16 m=2048 n=1 k=768 experts=8: 1, 25165824, 25255968"},
    {"im2col_f32 [32] 4,3,1 80: 1\n", "im2col_f32  groups=4x3: 1, -1, -1"},
};

START_TEST(dispatches_become_ops)
{
    static struct graph graph;
    ck_assert_str_eq(rows_of(decode(&graph, examples[_i].dispatches)), examples[_i].rows);
    plans_clear(&graph.plans);
}
END_TEST

START_TEST(labels_give_tensors_roles_and_layers)
{
    static const struct {
        const char *dispatches;
        const char *tensor;
        const char *role;
        int layer;
    } steps[] = {
        {"#IM2COL node_1\nim2col_f32 [32] 4,3,1 80: 1\n", "node_1", "IM2COL", -1},
        {"#MUL_MAT Qcur-12\n" MATVEC(1, 4096, 0), "Qcur-12", "Qcur", 12},
        {"#MUL_MAT+ADD node_30\n" MATVEC(1, 4096, 1), "node_30", "", 12},
        {"#SET_ROWS cache_v_l12 (view)\n" STORE, "cache_v_l12 (view)", "", 12},
        {"#MUL_MAT node_55\n" MATVEC(1, 4096, 0), "node_55", "", -1},
        {"#ROPE+VIEW+SET_ROWS Kcur-13\nrope_norm_f32_f16 [] 16,1,1 116: 0 16 128 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1024 128 "
         "8 2\n",
         "Kcur-13", "", 13},
        {"#CPY norm-13\n" HALVES, "norm-13", "", 13},
        {"#MUL_MAT result_output\n" MATVEC(1, 4096, 0), "result_output", "result_output", -1},
        {"#PAD padded-20\nfill [] 0,0,0 0: \n", "padded-20", "PAD", 20},
        {"#MUL_MAT \n" MATVEC(1, 4096, 0), "", "", -1},
        {"#CPY big-99999999999\n" HALVES, "big-99999999999", "", -1},
    };
    static struct graph graph;
    char text[2048] = "";
    for (size_t i = 0; i < LENGTH_OF(steps); i++)
        snprintf(text + strlen(text), sizeof text - strlen(text), "%s", steps[i].dispatches);
    const struct plan_desc *desc = &decode(&graph, text)->desc;
    ck_assert_uint_eq(desc->steps.count, LENGTH_OF(steps));
    for (size_t i = 0; i < LENGTH_OF(steps); i++) {
        struct label_storage storage;
        struct step_label label = step_label(desc, &desc->steps.items[i], &(struct run_lengths){0}, &storage);
        ck_assert_str_eq(label.tensor, steps[i].tensor);
        ck_assert_str_eq(label.role, steps[i].role);
        ck_assert_int_eq(label.layer, steps[i].layer);
    }
    plans_clear(&graph.plans);
}
END_TEST

START_TEST(a_dispatch_tells_whether_its_op_goes_on)
{
    static struct graph graph;
    read_dispatches(&graph, MATMUL
                    "matmul_f16_l [] 8,4,1 68: 128 512 2048 2048 2048 128 0 0 0 0 1 2048\n"
                    "matmul_id_q4_k_f16_l [] 6,4,128 56: 768 8 2048 2048 2048 768 0 0 0 8 512 128 1 128\n"
                    "count_experts [] 128,1,1 20: 8 512 1 128\n" HALVES ATTENTION(256, 1, 1) ATTENTION(256, 1, 1));
    graph.words[5][31] = 1;
    graph.words[6][31] = 8;
    char found[MAX_DISPATCHES + 1] = "";
    for (size_t i = 0; i < graph.count; i++) {
        const struct dispatch *dispatch = &graph.dispatches[i];
        op_continues_test *test = ggml_op_continues_test(dispatch->kernel->name);
        found[i] = test && test(dispatch->words, dispatch->word_count) ? 'y' : 'n';
    }
    ck_assert_str_eq(found, "ynnynny");
}
END_TEST

START_TEST(other_programs_are_never_decoded)
{
    static struct graph graph;
    read_dispatches(&graph, "ADD [] 5,1,1 8: 1 2\n" MATVEC(1, 4096, 0));
    ck_assert_str_eq(rows_of(plan_of(&graph, false)),
                     "ADD  groups=5: 1, -1, -1; mul_mat_vec_q4_k_f32_f32  groups=2048: 1, -1, -1");
    plans_clear(&graph.plans);
}
END_TEST

/* A later build may put anything in these words. */
START_TEST(any_words_give_a_plan)
{
    static const uint32_t values[] = {0, 1, 2, 3, 255, 256, INT32_MAX, UINT32_MAX};
    static struct graph graph;
    uint64_t random = 1;
    for (int round = 0; round < 4000; round++) {
        read_dispatches(&graph, examples[round % LENGTH_OF(examples)].dispatches);
        for (int change = 0; change < 3; change++) {
            random = hash_mix(random, 1);
            size_t which = random % graph.count;
            uint32_t *word =
                change ? &graph.words[which][random / 16 % 21] : &graph.kernels[which].constants[random / 16 % 16];
            *word = values[random / 4096 % LENGTH_OF(values)];
        }
        const struct plan *plan = plan_of(&graph, true);
        ck_assert(*rows_of(plan) && plan->origins.items[plan->origins.count - 1].last + 1 == graph.count);
        plans_clear(&graph.plans);
        graph = (struct graph){0};
    }
}
END_TEST

static const struct {
    const char *dispatches;
    const char *phase;
} phases[] = {
    {STORE ATTENTION(256, 1, 1) MATVEC(1, 32000, 0), "decode"},
    {STORE ATTENTION(256, 1, 4) MATVEC(4, 32000, 0), "decode"},
    {STORE ATTENTION(256, 2, 1) MATVEC(2, 32000, 0), "decode"},
    {STORE ATTENTION(256, 7, 1) MATVEC(1, 32000, 0), "prefill"},
    {STORE ATTENTION(256, 7, 1) MATVEC(2, 32000, 0), "mixed"},
    {STORE ATTENTION(256, 7, 1) MATVEC(7, 14336, 0) MATVEC(7, 4096, 0), "prefill"},
    {ATTENTION(256, 7, 1) MATVEC(7, 32000, 0), "unknown"},
    {MATVEC(1, 32000, 0), "unknown"},
};

START_TEST(a_graph_tells_its_phase)
{
    static struct graph graph;
    ck_assert_str_eq(decode(&graph, phases[_i].dispatches)->graph.phase, phases[_i].phase);
    plans_clear(&graph.plans);
}
END_TEST

START_TEST(the_kv_length_is_no_part_of_a_plan)
{
    static struct graph graph;
    uint64_t id = decode(&graph, MASK(256) ATTENTION(256, 1, 1))->desc.id;
    const struct plan *longer = decode(&graph, MASK(512) ATTENTION(512, 1, 1));
    ck_assert_uint_eq(longer->desc.id, id);
    ck_assert_uint_eq(longer->graph.kv, 512);
    ck_assert_uint_eq(graph.plans.count, 1);
    for (uint32_t groups = 1; groups < 2 * MAX_PLANS; groups++) {
        graph.dispatches[1].groups[2] = groups + 1;
        ck_assert_uint_ne(plan_of(&graph, true)->desc.id, id);
    }
    ck_assert_uint_eq(graph.plans.count, MAX_PLANS);
    plans_clear(&graph.plans);
}
END_TEST

START_TEST(few_long_plans_are_kept)
{
    enum { LENGTH = MAX_KEPT_STEPS / 2 };
    static struct graph graph;
    struct dispatch *dispatches = calloc(LENGTH, sizeof *dispatches);
    ck_assert_ptr_nonnull(dispatches);
    read_dispatches(&graph, STORE);
    for (size_t i = 0; i < LENGTH; i++)
        dispatches[i] = graph.dispatches[0];
    for (size_t fewer = 0; fewer < 3; fewer++)
        plan_of_commands(&graph, dispatches, LENGTH - fewer, false);
    ck_assert_uint_eq(graph.plans.count, 2);
    free(dispatches);
    plans_clear(&graph.plans);
}
END_TEST

/* Two steps of 50 and 2 us, each of which the sample's query made 2 us longer. */
START_TEST(means_and_percentiles_leave_out_the_cost_of_queries)
{
    static struct graph graph;
    struct attribution *attribution = attribution_create(&decode(&graph, MATVEC(1, 4096, 0) STORE)->desc);
    const uint64_t header = CLOCK_KIND_QUERY | QUERY_COST_NS << HEADER_QUERY_COST_BIT;
    const uint64_t sample[] = {header | HEADER_STEPWISE, 99000, 56000, 52000, 56000};
    const uint64_t other[] = {header, 99000, 52000};
    struct profile *profile = profile_create(1U << BY_SHAPE);
    for (int i = 0; i < 50; i++) {
        const struct chunk words = i ? (struct chunk){3, 0, 3, other} : (struct chunk){5, 0, 5, sample};
        const struct run_figures *run =
            attribution_read(attribution, &(struct run_timings_event){.run.phase = "decode", .chunk = words});
        ck_assert_uint_eq(run->steps[0].ns, i ? 50000 : 52000);
        ck_assert_uint_eq(run->steps[1].ns, i ? 2000 : 4000);
        ck_assert(profile_add_run(profile, run));
    }
    const struct phase_profile *phase = &profile->phases[PHASE_DECODE];
    struct row_figures row = row_figures(phase, phase->rows[BY_SHAPE].items[1], phase->span_ns);
    ck_assert_double_eq(row.mean_ns, 2040);
    ck_assert_uint_eq(row.p50_ns, 2040);
    ck_assert_uint_eq(row.p99_ns, 2040);
    profile_free(profile);
    attribution_free(attribution);
    plans_clear(&graph.plans);
}
END_TEST

enum { RUN_NS = 5000000, STEP_QUERIES = 400, SPAN_QUERIES = 4, RUNS = 40000 };

static bool play(struct sampler *sampler, uint64_t opening, uint64_t hash)
{
    bool chosen = sampler_choose(sampler, opening, 1);
    sampler_start_run(sampler);
    sampler_charge(sampler, chosen ? STEP_QUERIES : 0);
    sampler_end_run(sampler, opening, hash, SPAN_QUERIES, RUN_NS);
    return chosen;
}

/* With repeats, and with runs that are all new. */
START_TEST(the_sample_keeps_to_its_budget_and_to_no_period)
{
    enum { PERIOD = 20 };
    struct sampler sampler;
    sampler_init(&sampler, 0.01, 7);
    unsigned by_place[PERIOD] = {0};
    double chosen = 0;
    for (unsigned run = 0; run < RUNS; run++) {
        bool timed = play(&sampler, 1, _i ? run : 1);
        by_place[run % PERIOD] += timed;
        chosen += timed;
    }
    double cost = (chosen * STEP_QUERIES + (double)RUNS * SPAN_QUERIES) * QUERY_COST_NS / ((double)RUNS * RUN_NS);
    ck_assert_double_eq_tol(cost, 0.01, 0.0005);
    for (unsigned place = 0; place < PERIOD; place++)
        ck_assert_double_eq_tol(by_place[place], chosen / PERIOD, 0.4 * chosen / PERIOD);
}
END_TEST

START_TEST(a_rare_run_is_chosen)
{
    struct sampler sampler;
    sampler_init(&sampler, 0.01, 7);
    for (uint64_t request = 0; request < 100; request++) {
        for (uint64_t part = 0; part < 2; part++)
            ck_assert(play(&sampler, 2 + request % 3, 1000 + 2 * request + part));
        /* A plan that changes behind the same first dispatch is timed at its second run. */
        for (unsigned token = 0; token < 200; token++)
            ck_assert(play(&sampler, 1, request) || token != 1);
    }
    ck_assert(sampler_choose(&sampler, 1, 2));
}
END_TEST

START_TEST(the_map_keeps_what_is_not_removed)
{
    static char handles[500];
    static bool present[LENGTH_OF(handles)];
    struct map map = {0};
    uint64_t random = 1;
    unsigned wrong = 0;
    for (int round = 0; round < 50000; round++) {
        random = hash_mix(random, 1);
        size_t i = random % LENGTH_OF(handles);
        wrong += map_get(&map, &handles[i]) != (present[i] ? &present[i] : NULL);
        wrong += present[i] ? map_remove(&map, &handles[i]) != &present[i] : !map_put(&map, &handles[i], &present[i]);
        present[i] = !present[i];
    }
    ck_assert_uint_eq(wrong, 0);
    ck_assert(!map_get(&map, NULL) && !map_remove(&map, NULL));
    map_clear(&map, NULL);
}
END_TEST

static struct script *share_script(struct scripts *scripts, uint32_t groups, uint32_t word, char letter)
{
    struct script *script = scripts_take(scripts);
    ck_assert(LIST_APPEND(script->commands, ((struct command){.size = {groups}})));
    ck_assert(LIST_APPEND(script->words, word) && LIST_APPEND(script->texts, letter));
    return scripts_share(scripts, script);
}

START_TEST(only_equal_scripts_are_shared)
{
    struct scripts scripts = {0};
    struct script *held = share_script(&scripts, 1, 1, 'a');
    struct script *others[] = {share_script(&scripts, 2, 1, 'a'), share_script(&scripts, 1, 2, 'a'),
                               share_script(&scripts, 1, 1, 'b'), share_script(&scripts, 1, 1, 'a')};
    for (size_t i = 0; i < LENGTH_OF(others); i++) {
        ck_assert_int_eq(others[i] == held, i == 3);
        scripts_release(&scripts, others[i]);
    }
    /* One that is forgotten stays as it is for those who hold it. */
    for (uint32_t word = 3; word < 100000 && held->references > 1; word++)
        scripts_release(&scripts, share_script(&scripts, 1, word, 'a'));
    ck_assert_uint_eq(held->references, 1);
    ck_assert_uint_eq(held->words.items[0], 1);
    scripts_release(&scripts, held);
    scripts_clear(&scripts);
}
END_TEST

START_TEST(every_bit_of_a_script_tells_it_apart)
{
    enum { WORDS = 27 };
    struct scripts scripts = {0};
    for (uint32_t bit = 0; bit <= 32 * WORDS; bit++) {
        struct script *script = scripts_take(&scripts);
        for (uint32_t word = 0; word < WORDS; word++)
            ck_assert(LIST_APPEND(script->words, word == bit / 32 ? 1U << bit % 32 : 0));
        ck_assert_ptr_eq(scripts_share(&scripts, script), script);
        scripts_release(&scripts, script);
    }
    ck_assert_uint_eq(scripts.recent.count, 32 * WORDS + 1);
    scripts_clear(&scripts);
}
END_TEST

START_TEST(scripts_that_never_repeat_are_forgotten)
{
    struct scripts scripts = {0};
    for (uint32_t i = 0; i < 200; i++) {
        struct script *script = scripts_take(&scripts);
        ck_assert(list_grow(&script->texts.items, &script->texts.capacity, 1 << 18, 1));
        ck_assert(LIST_APPEND(script->words, i));
        scripts_release(&scripts, scripts_share(&scripts, script));
        ck_assert_uint_le(scripts.recent.count + scripts.free_count, 17);
    }
    scripts_clear(&scripts);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("layer parts");
    TCase *tcase = add_case(suite, "parts");
    tcase_add_loop_test(tcase, dispatches_become_ops, 0, LENGTH_OF(examples));
    tcase_add_test(tcase, labels_give_tensors_roles_and_layers);
    tcase_add_test(tcase, a_dispatch_tells_whether_its_op_goes_on);
    tcase_add_test(tcase, other_programs_are_never_decoded);
    tcase_add_test(tcase, any_words_give_a_plan);
    tcase_add_loop_test(tcase, a_graph_tells_its_phase, 0, LENGTH_OF(phases));
    tcase_add_test(tcase, the_kv_length_is_no_part_of_a_plan);
    tcase_add_test(tcase, few_long_plans_are_kept);
    tcase_add_test(tcase, means_and_percentiles_leave_out_the_cost_of_queries);
    tcase_add_loop_test(tcase, the_sample_keeps_to_its_budget_and_to_no_period, 0, 2);
    tcase_add_test(tcase, a_rare_run_is_chosen);
    tcase_add_test(tcase, the_map_keeps_what_is_not_removed);
    tcase_add_test(tcase, only_equal_scripts_are_shared);
    tcase_add_test(tcase, every_bit_of_a_script_tells_it_apart);
    tcase_add_test(tcase, scripts_that_never_repeat_are_forgotten);
    return suite;
}
