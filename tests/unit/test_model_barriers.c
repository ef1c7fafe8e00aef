/* A token's time is mostly that of its barriers, and they follow from the order in which a layer makes its nodes. */
#include "runtime/context.h"
#include "tests/support/model_files.h"

/* Of a token in layer 1, which has full attention in each of these. */
static const struct {
    const char *preset;
    unsigned barriers;
} expectations[] = {
    {"tiny-qwen3moe", 7}, {"tiny-gemma4-moe", 13}, {"tiny-gpt-oss", 8}, {"tiny-qwen35moe", 11}, {"tiny-deepseek2", 10},
};

static infer_status compile_nothing(struct executor *executor, struct job *job)
{
    (void)executor;
    job->program = NULL;
    return INFER_OK;
}

static unsigned count_barriers(infer_model *model)
{
    infer_sequence *sequence;
    infer_sequence_info info = INFER_SEQUENCE_INFO_INIT;
    ASSERT_OK(infer_sequence_create(model, NULL, &sequence));
    ASSERT_OK(infer_sequence_get_info(sequence, &info));
    /* The plan is enough, and its kernels would take a software driver many seconds. */
    struct executor *executor = info.context->executors[SIDE_DEVICE];
    struct executor_ops ops = *executor->ops;
    ops.prepare = compile_nothing;
    executor->ops = &ops;
    ASSERT_OK(infer_sequence_prepare(sequence, 1, INFER_LOGITS_LAST));
    const struct plan *plan = info.context->plans[0]->plan;

    unsigned barriers = 0;
    uint32_t group = 0;
    for (const struct step *step = plan->steps; step < plan->steps + plan->step_count; step++)
        if (step->kind == STEP_COMPUTE && step->members[step->member_count - 1]->layer == 1) {
            barriers += step->group != group;
            group = step->group;
        }
    infer_sequence_free(sequence);
    return barriers;
}

START_TEST(a_layer_has_no_more_barriers_than_it_needs)
{
    infer_device *device = open_device(INFER_BACKEND_VULKAN);
    for (int i = 0; i < COUNT(expectations); i++) {
        make_model(expectations[i].preset);
        infer_model *model;
        ASSERT_OK(infer_model_load(device, MODEL, NULL, &model));
        unsigned barriers = count_barriers(model);
        ck_assert_msg(barriers == expectations[i].barriers, "%s has %u", expectations[i].preset, barriers);
        infer_model_free(model);
    }
    close_device(device);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("model_barriers");
    if (vulkan_or_skip("model_barriers.vulkan"))
        tcase_add_test(add_folder_case(suite, "vulkan"), a_layer_has_no_more_barriers_than_it_needs);
    return suite;
}
