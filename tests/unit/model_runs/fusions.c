/* The fusions that each architecture gets on Vulkan, so that none can stop firing unnoticed. */
#include "plan/fusion.h"
#include "runtime/context.h"
#include "tests/support/model_files.h"
#include "tests/unit/model_runs/cases.h"

#include <string.h>

/* Each preset has two layers. After a prompt's last attention only its last token goes on, so the rest
 * of that layer fuses as in a decode. */
static const struct {
    const char *preset;
    const char *decode;
    const char *prefill;
} expectations[] = {
    {"tiny", "NORM_QKV_ROPE_SET_ROWS=2 NORM_MUL_MAT_GLU=2 RMS_NORM_MUL=1 MUL_MAT_ADD=4",
     "NORM_MUL_MAT_GLU=1 RMS_NORM_MUL=4 ROPE_VIEW_SET_ROWS=2 MUL_MAT_GLU=1 MUL_MAT_ADD=4"},
    {"tiny-phi3", "NORM_QKV_ROPE_SET_ROWS=2 NORM_MUL_MAT_GLU=2 RMS_NORM_MUL=1 MUL_MAT_ADD=4",
     "NORM_MUL_MAT_GLU=1 RMS_NORM_MUL=4 ROPE_VIEW_SET_ROWS=2 MUL_MAT_GLU=1 MUL_MAT_ADD=4"},
    /* Its biases keep RoPE out of the projections' dispatch. */
    {"tiny-qwen2", "NORM_QKV=2 NORM_MUL_MAT_GLU=2 RMS_NORM_MUL=1 ROPE_VIEW_SET_ROWS=2 MUL_MAT_ADD=4",
     "NORM_MUL_MAT_GLU=1 RMS_NORM_MUL=4 ROPE_VIEW_SET_ROWS=2 MUL_MAT_GLU=1 MUL_MAT_ADD=10"},
    {"tiny-qwen3",
     "NORM_QKV=2 NORM_MUL_MAT_GLU=2 RMS_NORM_MUL_ROPE_VIEW_SET_ROWS=2 RMS_NORM_MUL_ROPE=2 RMS_NORM_MUL=1 MUL_MAT_ADD=4",
     "NORM_MUL_MAT_GLU=1 RMS_NORM_MUL_ROPE_VIEW_SET_ROWS=2 RMS_NORM_MUL_ROPE=2 RMS_NORM_MUL=4 MUL_MAT_GLU=1 "
     "MUL_MAT_ADD=4"},
    {"tiny-mixtral",
     "NORM_QKV_ROPE_SET_ROWS=2 NORM_ROUTER_TOPK_MOE=2 RMS_NORM_MUL=1 MUL_MAT_ADD=2 MUL_MAT_ID_GLU=2 "
     "MUL_MAT_ID_MUL_MULTI_ADD=2",
     "NORM_ROUTER_TOPK_MOE=1 RMS_NORM_MUL=4 ROPE_VIEW_SET_ROWS=2 MUL_MAT_ADD=2 MUL_MAT_ID_GLU=2 "
     "MUL_MAT_ID_MUL_MULTI_ADD=1 MUL_MAT_ID_MUL=1 TOPK_MOE_EARLY_SOFTMAX_NORM=1 MULTI_ADD=1"},
    {"tiny-qwen3moe",
     "NORM_QKV=2 NORM_ROUTER_TOPK_MOE=2 RMS_NORM_MUL_ROPE_VIEW_SET_ROWS=2 RMS_NORM_MUL_ROPE=2 RMS_NORM_MUL=1 "
     "MUL_MAT_ADD=2 MUL_MAT_ID_GLU=2 MUL_MAT_ID_MUL_MULTI_ADD=2",
     "NORM_ROUTER_TOPK_MOE=1 RMS_NORM_MUL_ROPE_VIEW_SET_ROWS=2 RMS_NORM_MUL_ROPE=2 RMS_NORM_MUL=4 MUL_MAT_ADD=2 "
     "MUL_MAT_ID_GLU=2 MUL_MAT_ID_MUL_MULTI_ADD=1 MUL_MAT_ID_MUL=1 TOPK_MOE_EARLY_SOFTMAX_NORM=1 MULTI_ADD=1"},
    {"tiny-gemma3",
     "NORM_QKV=2 NORM_MUL_MAT_GLU=2 RMS_NORM_MUL_ROPE_VIEW_SET_ROWS=2 RMS_NORM_MUL_ROPE=2 RMS_NORM_MUL_ADD=4 "
     "RMS_NORM_MUL=1",
     "NORM_MUL_MAT_GLU=1 RMS_NORM_MUL_ROPE_VIEW_SET_ROWS=2 RMS_NORM_MUL_ROPE=2 RMS_NORM_MUL_ADD=4 RMS_NORM_MUL=4 "
     "MUL_MAT_GLU=1"},
    {"tiny-gpt-oss",
     "NORM_QKV=2 NORM_ROUTER_ADD_TOPK_MOE=2 RMS_NORM_MUL=1 ROPE_VIEW_SET_ROWS=2 MUL_MAT_ADD=2 MUL_MAT_ID_ADD_ID_GLU=2 "
     "MUL_MAT_ID_ADD_ID_MUL_MULTI_ADD=2",
     "NORM_ROUTER_ADD_TOPK_MOE=1 RMS_NORM_MUL=4 ROPE_VIEW_SET_ROWS=2 MUL_MAT_ADD=9 MUL_MAT_ID_ADD_ID_GLU=1 "
     "MUL_MAT_ID_ADD_ID_MUL_MULTI_ADD=1 TOPK_MOE_EARLY_SOFTMAX_NORM=1 MULTI_ADD=1"},
    {"tiny-deepseek2",
     "NORM_ROUTER_TOPK_MOE_SIGMOID=1 NORM_MUL_MAT_GLU=2 NORM_MUL_MAT=4 RMS_NORM_MUL=3 MUL_MAT_ADD=4 MUL_MAT_ID_GLU=1 "
     "MUL_MAT_ID_MUL_MULTI_ADD=1",
     "NORM_ROUTER_TOPK_MOE_SIGMOID=1 NORM_MUL_MAT_GLU=1 RMS_NORM_MUL=8 MUL_MAT_GLU=1 MUL_MAT_ADD=4 MUL_MAT_ID_GLU=1 "
     "MUL_MAT_ID_MUL_MULTI_ADD=1"},
};

/* Counts the steps of the plan for so many tokens, in the catalogue's order. */
static void assert_fusions(infer_sequence *sequence, size_t tokens, const char *expected)
{
    infer_sequence_info info = INFER_SEQUENCE_INFO_INIT;
    ASSERT_OK(infer_sequence_prepare(sequence, tokens, INFER_LOGITS_LAST));
    ASSERT_OK(infer_sequence_get_info(sequence, &info));
    const struct plan *plan = NULL;
    for (size_t i = 0; i < info.context->plan_count; i++)
        if (info.context->plans[i]->last_used == info.context->lookups)
            plan = info.context->plans[i]->plan;
    ck_assert_ptr_nonnull(plan);

    unsigned counts[FUSION_COUNT] = {0};
    for (size_t i = 0; i < plan->step_count; i++)
        counts[plan->steps[i].fusion]++;
    char found[1024] = "";
    for (enum fusion fusion = FUSION_NONE + 1; fusion < FUSION_COUNT; fusion++)
        if (counts[fusion])
            snprintf(found + strlen(found), sizeof found - strlen(found), " %s=%u", fusion_name(fusion),
                     counts[fusion]);
    ck_assert_str_eq(found + 1, expected);
}

START_TEST(each_architecture_gets_its_fusions)
{
    make_model(expectations[_i].preset);
    infer_device *device = open_device(INFER_BACKEND_VULKAN);
    infer_model *model;
    infer_sequence *sequence;
    ASSERT_OK(infer_model_load(device, MODEL, NULL, &model));
    ASSERT_OK(infer_sequence_create(model, NULL, &sequence));
    assert_fusions(sequence, 1, expectations[_i].decode);
    assert_fusions(sequence, 16, expectations[_i].prefill);
    infer_sequence_free(sequence);
    infer_model_free(model);
    close_device(device);
}
END_TEST

void add_fusion_cases(Suite *suite)
{
    if (vulkan_or_skip("vulkan.fusions"))
        tcase_add_loop_test(add_folder_case(suite, "vulkan.fusions"), each_architecture_gets_its_fusions, 0,
                            COUNT(expectations));
}
