#include "tests/support/model_files.h"

#include <math.h>

enum { TOKENS = 4, DRAWS = 40000 };

static const float chances[TOKENS] = {0.1F, 0.4F, 0.2F, 0.3F};

static const struct {
    float temperature;
    uint32_t top_k;
    float top_p, min_p;
    float weights[TOKENS];
} cases[] = {
    {0, 0, 1, 0, {0, 1, 0, 0}},     {1, 0, 1, 0, {1, 4, 2, 3}},         {0.5F, 0, 1, 0, {1, 16, 4, 9}},
    {1, 2, 1, 0, {0, 4, 0, 3}},     {1, 99, 0.75F, 0, {0, 4, 2, 3}},    {1, 0, 0.65F, 0, {0, 4, 0, 3}},
    {1, 3, 0.75F, 0, {0, 4, 0, 3}}, {1, 0, 0, 0, {0, 1, 0, 0}},         {1e-30F, 0, 1, 0, {0, 1, 0, 0}},
    {1, 0, 1, 0.45F, {0, 4, 2, 3}}, {0.5F, 0, 1, 0.45F, {0, 16, 0, 9}}, {1, 0, 1, 1, {0, 1, 0, 0}},
};

START_TEST(draws_in_proportion)
{
    infer_sampler_options options = {sizeof options, cases[_i].temperature,   cases[_i].top_k, cases[_i].top_p,
                                     .seed = 1,      .min_p = cases[_i].min_p};
    infer_sampler *sampler;
    ASSERT_OK(infer_sampler_create(TOKENS, &options, &sampler));
    float logits[TOKENS], sum = 0, drawn[TOKENS] = {0};
    for (int i = 0; i < TOKENS; i++) {
        logits[i] = 100 + logf(chances[i]);
        sum += cases[_i].weights[i];
    }
    for (int i = 0; i < DRAWS; i++) {
        infer_token token;
        ASSERT_OK(infer_sampler_pick(sampler, logits, &token));
        drawn[token]++;
    }
    for (int i = 0; i < TOKENS; i++)
        ck_assert_float_eq_tol(drawn[i] / DRAWS, cases[_i].weights[i] / sum, cases[_i].weights[i] ? 0.01F : 1e-9F);
    infer_sampler_free(sampler);
}
END_TEST

START_TEST(passes_over_what_it_cannot_pick)
{
    const float logits[TOKENS] = {NAN, INFINITY, -INFINITY, 1};
    infer_sampler_options options = INFER_SAMPLER_OPTIONS_INIT;
    options.temperature = (float)_i;
    infer_sampler *sampler;
    infer_token token;
    ASSERT_OK(infer_sampler_create(TOKENS, &options, &sampler));
    for (infer_token expected = 1; expected < TOKENS; expected += 2) {
        ASSERT_OK(infer_sampler_pick(sampler, logits, &token));
        ck_assert_int_eq(token, expected);
        ASSERT_OK(infer_sampler_ban(sampler, token));
    }
    ASSERT_FAILS(infer_sampler_pick(sampler, logits, &token), INFER_ERROR_ARGUMENT, "no token can be picked");
    ASSERT_FAILS(infer_sampler_ban(sampler, TOKENS), INFER_ERROR_ARGUMENT, "token id 4");
    infer_sampler_free(sampler);
    options.temperature = NAN;
    ASSERT_FAILS(infer_sampler_create(TOKENS, &options, &sampler), INFER_ERROR_ARGUMENT, "temperature");
}
END_TEST

/* The prompt is token 3. */
static const struct {
    float presence, frequency, repetition, bias_of_0;
    const char *picks;
} penalties[] = {
    {0, 0, 0, 0, "333333"},  {1.5F, 0, 1, 0, "323333"}, {0, 0.7F, 1, 0, "332323"}, {0, 0, 2, 0, "233333"},
    {0, 0, 10, 0, "213333"}, {0, 0, 1, 6, "000000"},    {-2, 0, 2, 0, "222222"},   {0, 0, 2, 5.5F, "023333"},
};

START_TEST(penalties_change_the_likeliest)
{
    const float logits[TOKENS] = {-2, 1, 3, 4};
    infer_sampler_options options = INFER_SAMPLER_OPTIONS_INIT;
    options.presence_penalty = penalties[_i].presence;
    options.frequency_penalty = penalties[_i].frequency;
    options.repetition_penalty = penalties[_i].repetition;
    infer_sampler *sampler;
    ASSERT_OK(infer_sampler_create(TOKENS, &options, &sampler));
    ASSERT_OK(infer_sampler_add_prompt(sampler, &(infer_token){3}, 1));
    ASSERT_OK(infer_sampler_bias(sampler, 0, penalties[_i].bias_of_0));
    char picks[7] = "";
    for (int i = 0; i < 6; i++) {
        infer_token token;
        ASSERT_OK(infer_sampler_pick(sampler, logits, &token));
        picks[i] = (char)('0' + token);
    }
    ck_assert_str_eq(picks, penalties[_i].picks);
    ASSERT_FAILS(infer_sampler_bias(sampler, 0, NAN), INFER_ERROR_ARGUMENT, "must be finite");
    infer_sampler_free(sampler);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("model_sampler");
    TCase *tcase = add_case(suite, "sampler");
    tcase_add_loop_test(tcase, draws_in_proportion, 0, COUNT(cases));
    tcase_add_loop_test(tcase, passes_over_what_it_cannot_pick, 0, 2);
    tcase_add_loop_test(tcase, penalties_change_the_likeliest, 0, COUNT(penalties));
    return suite;
}
