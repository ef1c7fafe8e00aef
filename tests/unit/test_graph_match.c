/* How the layer finds the nodes of ggml's graph behind Vulkan commands, where no label tells. */
#include "tests/support/main.h"
#include "tracepoints/attribution/label.h"
#include "tracepoints/layer/ggml/graph.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST = 24, WORD = 48 };

struct scene {
    struct graph graph;
    struct tensor tensors[MOST];
    const void *addresses[MOST];
    char ops[MOST][WORD];
    struct kernel kernels[MOST];
    char names[MOST][WORD];
    struct dispatch dispatches[MOST];
    struct piece piece;
    struct plans plans;
    struct definitions definitions;
};

/* A line is "op name sizes sources", with commas between numbers; the op of an operand is "-". Sources are lines. */
static void read_graph(struct scene *scene, const char *text)
{
    size_t count = 0;
    for (char sizes[WORD], sources[WORD]; *text; text = strchr(text, '\n') + 1, count++) {
        struct tensor *tensor = &scene->tensors[count];
        char *op = scene->ops[count];
        *tensor = (struct tensor){op, op, &ggml_types[GGML_F32], {{1, 1, 1, 1}}, .kind = TENSOR_COMPUTED};
        memset(tensor->sources, 0xff, sizeof tensor->sources);
        ck_assert_int_eq(sscanf(text, "%47s %63s %47s %47s", op, tensor->name, sizes, sources), 4);
        char *at = sizes;
        for (int i = 0; *at; at += *at == ',')
            tensor->shape.size[i++] = (uint32_t)strtoul(at, &at, 10);
        at = sources;
        for (int i = 0; *at && *at != '-'; at += *at == ',')
            tensor->sources[i++] = (uint32_t)strtoul(at, &at, 10);
        if (strcmp(op, "SIGMOID") == 0 || strcmp(op, "SILU") == 0)
            tensor->op = "UNARY";
        if (strcmp(op, "SWIGLU_OAI") == 0)
            tensor->op = "GLU";
        if (*op == '-' || strcmp(op, "VIEW") == 0 || strcmp(op, "PERMUTE") == 0)
            tensor->kind = *op == '-' ? TENSOR_OPERAND : TENSOR_VIEW;
        scene->addresses[count] = tensor;
    }
    scene->graph = (struct graph){.tensors = {scene->tensors, count, 0}, .addresses = {scene->addresses, count, 0}};
}

/* Kernels' names, with push constants that fit no layout. A '|' begins a span. */
static void read_commands(struct scene *scene, const char *text)
{
    size_t count = 0;
    for (int length; sscanf(text, "%47s%n", scene->names[count], &length) == 1; text += length, count++) {
        bool opens = *scene->names[count] == '|';
        const char *name = scene->names[count] + opens;
        scene->kernels[count] = (struct kernel){.text = name, .name = name, .named = true};
        scene->dispatches[count] = (struct dispatch){
            DISPATCH_DIRECT, &scene->kernels[count], {1, 1, 1}, .label = "", .opens = opens || !count};
        if (strcmp(name, "copy") == 0)
            scene->dispatches[count] = (struct dispatch){DISPATCH_COPY, .bytes = 8, .label = "", .opens = !count};
    }
    scene->piece = (struct piece){PIECE_COMMANDS, "vulkan", .graph = &scene->graph, .dispatches = scene->dispatches,
                                  .count = count};
}

/* Each step but the views as "name role shape@layer: dispatches, FLOPs". */
static const char *rows_of(struct scene *scene)
{
    static char text[4096];
    const struct plan *plan = plans_find(&scene->plans, &scene->definitions, &scene->piece, 1, true, 0);
    ck_assert_ptr_nonnull(plan);
    const struct run_lengths lengths = {.of = {[AXIS_KV] = plan->graph.kv}};
    char *at = text;
    size_t commands = 0;
    for (const struct desc_step *step = plan->desc.steps.items; step < plan->desc.steps.items + plan->desc.steps.count;
         step++) {
        struct label_storage storage;
        struct step_label label = step_label(&plan->desc, step, &lengths, &storage);
        commands += step->dispatches;
        if (step->kind != DESC_VIEW)
            at +=
                sprintf(at, "%s%s %s %s@%d: %u, %" PRId64, at == text ? "" : "; ", label.name, label.role, label.shape,
                        label.layer, step->dispatches, (int64_t)step_cost(&plan->desc, step, &lengths).flops);
    }
    ck_assert_uint_eq(commands, scene->piece.count);
    plans_clear(&scene->plans);
    scene->definitions.plans = NULL;
    return text;
}

/* Its head is as long as its cache, and it has as many heads. */
#define ATTENTION                                                                                                      \
    "- q 4,1,4 -\n- cache_k_l2 16,64 -\nVIEW cache_k_l2 4,4,4 1\nPERMUTE k 4,4,4 2\n- mask 4 -\n"                      \
    "FLASH_ATTN_EXT fattn-2 4,4 0,3,3,4\n- blk.2.attn_output.weight 16,8 -\nMUL_MAT out-2 8 6,5\n"

/* The figures are worked out from doc/figures.md; -1 is unknown. */
static const struct {
    const char *graph;
    const char *commands;
    const char *rows;
} examples[] = {
    {ATTENTION, "copy xe_fa_decode_ph1 xe_fa_decode_ph2 quantize_q8_1 mul_mat_vec_new split_k_reduce copy",
     "UPLOAD  8@-1: 1, 0; FLASH_ATTN_EXT  d=4 n=1 heads=4/4@2: 2, 256; MUL_MAT attn_output m=8 n=1 k=16@2: 3, 256; "
     "DOWNLOAD  8@-1: 1, 0"},
    /* A kernel that is of no node keeps its name, and a submit parts a matmul from its helper. */
    {ATTENTION, "novel flash_attn_x quantize_q8_1 |matmul_x",
     "novel  groups=1@-1: 1, -1; FLASH_ATTN_EXT  d=4 n=1 heads=4/4@2: 1, 256; quantize_q8_1  groups=1@2: 1, -1; "
     "MUL_MAT attn_output m=8 n=1 k=16@2: 1, 256"},
    {"- x 4,6 -\n- blk.1.ssm_conv1d.weight 4,6 -\nSSM_CONV node_7 6 0,1\nSILU node_8 6 2\nL2_NORM node_9 3,2 3\n"
     "- state 3,3,2 -\nGATED_DELTA_NET gdn-1 6,4 4,4,4,5\n",
     "ssm_conv_silu_f32 l2_norm_f32 gated_delta_net_f32_d64",
     "SSM_CONV_SILU SILU 6@1: 1, 66; L2_NORM  3x2@1: 1, 18; GATED_DELTA_NET  6x4@1: 1, 126"},
    /* The ADD after the router is not the router's. */
    {"- logits 8 -\nSIGMOID probs-0 8 0\nADD biased-0 8 1,0\nARGSORT sorted-0 8 2\nVIEW top-0 2 3\n"
     "GET_ROWS weights-0 2 1,4\nSUM_ROWS sum-0 1 5\nCLAMP sum-0 1 6\nDIV weights-0 2 5,7\nSCALE weights-0 2 8\n"
     "- x 32 -\nADD other-0 32 10,10\n",
     "topk_moe_f32_3 add_f32", "TOPK_MOE_SIGMOID_NORM_BIAS SIGMOID 8@0: 1, 30; ADD  32@0: 1, 32"},
    /* Weights that were copied to the GPU for a long prompt. */
    {"- Vulkan0#blk.5.ffn_up_exps.weight#0 4,2,8 -\n- x 4 -\n- ids 3 -\nMUL_MAT_ID up-5 2,3 0,1,2\n"
     "- bias 2,8 -\nADD_ID up-5 2,3 3,4,2\nSWIGLU_OAI act-5 2,3 5,5\n",
     "count_experts matmul_id_x add_id_f32 swiglu_oai_f32",
     "MUL_MAT_ID ffn_up_exps m=2 n=1 k=4 experts=3/8@5: 2, 48; ADD_ID  2x3@5: 1, 6; GLU SWIGLU_OAI 2x3@5: 1, 36"},
};

START_TEST(kernels_are_matched_by_their_names)
{
    static struct scene scene;
    read_graph(&scene, examples[_i].graph);
    read_commands(&scene, examples[_i].commands);
    ck_assert_str_eq(rows_of(&scene), examples[_i].rows);
}
END_TEST

/* A later build may dispatch anything, under any label. Every command must still be in one step. */
START_TEST(any_commands_give_a_plan)
{
    static const char *const labels[] = {"", "MUL_MAT out-2", "FLASH_ATTN_EXT+ADD+ADD+ADD+ADD fattn-2", "ADD", "A +"};
    static struct scene scene;
    uint64_t random = 1;
    for (int round = 0; round < 2000; round++) {
        random = hash_mix(random, 1);
        read_graph(&scene, examples[random % LENGTH_OF(examples)].graph);
        read_commands(&scene, examples[random / 16 % LENGTH_OF(examples)].commands);
        for (size_t i = 0; i < scene.piece.count; i++) {
            random = hash_mix(random, 1);
            if (random % 3 == 0)
                scene.dispatches[i] = scene.dispatches[random / 4 % scene.piece.count];
            scene.dispatches[i].opens = !i || random / 64 % 4 == 0;
            scene.dispatches[i].label = labels[round % 2 ? random / 256 % LENGTH_OF(labels) : 0];
        }
        rows_of(&scene);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("graph match");
    TCase *tcase = add_case(suite, "graph match");
    tcase_add_loop_test(tcase, kernels_are_matched_by_their_names, 0, LENGTH_OF(examples));
    tcase_add_test(tcase, any_commands_give_a_plan);
    return suite;
}
