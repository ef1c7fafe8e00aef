/* A token's time is mostly that of its barriers, and they follow from the order in which a layer makes its nodes. */
#include "model/forward.h"
#include "runtime/context.h"
#include "tests/support/model_files.h"

/* Of a token in layer 1, which has full attention in each of these. */
static const struct {
    const char *preset;
    unsigned barriers;
} expectations[] = {
    {"tiny-qwen3moe", 7}, {"tiny-gemma4-moe", 14}, {"tiny-gpt-oss", 12}, {"tiny-qwen35moe", 11}, {"tiny-deepseek2", 18},
};

/* It only plans, and so compiles no kernel. */
static unsigned count_barriers(infer_model *model)
{
    struct cache cache = {INFER_TYPE_F16, .capacity = 32, .longest = 32, .slots = 1, .batch = 1};
    const struct forward_shape shape = {.tokens = 1, .outputs = 1, .all_rows = true};
    struct forward forward;
    infer_context *context;
    struct plan *plan;
    ASSERT_OK(model_create_context(model, NULL, &context));
    ASSERT_OK(cache_create(&cache, model));
    ASSERT_OK(forward_build(model, &cache, &shape, &forward));
    const struct plan_request request = {forward.graph,
                                         {context->executors[SIDE_HOST], context->executors[SIDE_DEVICE]},
                                         context->settings.fusions,
                                         false};
    ASSERT_OK(plan_build(&request, &plan));

    unsigned barriers = 0;
    uint32_t group = 0;
    for (const struct step *step = plan->steps; step < plan->steps + plan->step_count; step++)
        if (step->kind == STEP_COMPUTE && step->members[step->member_count - 1]->layer == 1) {
            barriers += step->group != group;
            group = step->group;
        }
    plan_free(plan);
    forward_release(&forward);
    cache_release(&cache);
    infer_context_free(context);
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
