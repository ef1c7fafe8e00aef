/* From a cut row of logits to text. */
#include "base/util.h"
#include "engine/answer.h"
#include "engine/pick.h"
#include "tests/support/backends.h"
#include "tests/support/data.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { TOKENS = 100, DRAWS = 30000 };

/* Token t has the logit -slope * t, so the candidates are the first ones. Every `seen`th token has been picked once. */
static const struct {
    float slope, temperature;
    uint32_t top_k;
    float top_p, min_p, presence, bias; /* of token 70 */
    int seen;
    double most_reads; /* the share of the picks that may need the whole row */
} cases[] = {
    {0.01F, 1, 0, 1, .most_reads = 0},
    {0.01F, 0.5F, 40, 0.9F, .most_reads = 0},
    {0.01F, 1, CANDIDATES, 1, .most_reads = 0},
    {0.01F, 1, 80, 1, .most_reads = 1},
    {0.05F, 1, 0, 0.8F, .most_reads = 0},
    {0.01F, 1, 0, 0.9F, .most_reads = 0.3},
    {0.01F, 1, 0, 1, 0.605F, .most_reads = 0},
    {0.01F, 1, 0, 1, 0.45F, .most_reads = 0.15},
    {0.01F, 1, 0, 1, 0, 1.005F, .seen = 2, .most_reads = 0.15},
    {0.01F, 0.7F, 0, 0.6F, 0, 1.005F, .seen = 3, .most_reads = 0.5},
    {0.01F, 1, 0, 0.95F, 0.3F, 0.505F, -INFINITY, 2, 0.6},
    {0.01F, 1, 20, 1, 0, 1.005F, .seen = 2, .most_reads = 0},
    {0.01F, 1, 40, 1, 0, 1.005F, .seen = 2, .most_reads = 1},
    {0.01F, 1, 0, 1, .bias = 3, .most_reads = 1},
    {0.01F, 0, 0, 1, 0, 2, .seen = 2, .most_reads = 0},
};

struct device {
    float logits[TOKENS];
    int reads;
};

static infer_status read_row(void *user, const float **logits)
{
    struct device *device = user;
    device->reads++;
    *logits = device->logits;
    return INFER_OK;
}

static struct candidates cut(const float *logits, struct draw draw)
{
    struct candidates row = {.tail_token = -1};
    for (int i = 0; i < CANDIDATES; i++) {
        row.tokens[i] = i;
        row.logits[i] = logits[i];
    }
    struct rng rng = {draw.seed};
    for (int i = CANDIDATES; i < TOKENS && draw.temperature > 0; i++) {
        float weight = expf((logits[i] - logits[0]) / draw.temperature);
        row.tail_weight += weight;
        if ((rng_float(&rng) + 1) / 2 * row.tail_weight <= weight) {
            row.tail_token = i;
            row.tail_logit = logits[i];
        }
    }
    return row;
}

/* Straight from the definitions. */
static void expect(int which, const float *logits, double chances[TOKENS])
{
    double weights[TOKENS], above[TOKENS] = {0}, best = 0, total = 0, kept = 0;
    uint32_t ranks[TOKENS] = {0}, top_k = cases[which].temperature ? cases[which].top_k : 1;
    for (int i = 0; i < TOKENS; i++) {
        bool seen = cases[which].seen && i % cases[which].seen == 0;
        double logit = logits[i] - (seen ? cases[which].presence : 0) + (i == 70 ? cases[which].bias : 0);
        weights[i] = exp(logit / (cases[which].temperature ? cases[which].temperature : 1));
        best = fmax(best, weights[i]);
    }
    for (int i = 0; i < TOKENS; i++) {
        for (int j = 0; j < TOKENS; j++) {
            ranks[i] += weights[j] > weights[i];
            above[i] += weights[j] > weights[i] ? weights[j] : 0;
        }
        chances[i] = !top_k || ranks[i] < top_k ? weights[i] : 0;
        total += chances[i];
    }
    for (int i = 0; i < TOKENS; i++) {
        chances[i] *= above[i] < cases[which].top_p * total && weights[i] >= cases[which].min_p * best;
        kept += chances[i];
    }
    for (int i = 0; i < TOKENS; i++)
        chances[i] /= kept;
}

/* Biases stand in for the penalty, which would change with each pick. */
static infer_sampler *make_sampler(int which)
{
    infer_sampler_options options = {sizeof options, cases[which].temperature, cases[which].top_k, cases[which].top_p,
                                     .min_p = cases[which].min_p};
    infer_sampler *sampler;
    ASSERT_OK(infer_sampler_create(TOKENS, &options, &sampler));
    for (int token = 0; cases[which].seen && token < TOKENS; token += cases[which].seen)
        ASSERT_OK(infer_sampler_bias(sampler, token, -cases[which].presence));
    if (cases[which].bias)
        ASSERT_OK(infer_sampler_bias(sampler, 70, cases[which].bias));
    return sampler;
}

START_TEST(a_cut_row_gives_the_chances_of_the_whole)
{
    struct device device = {0};
    for (int i = 0; i < TOKENS; i++)
        device.logits[i] = -cases[_i].slope * (float)i;
    infer_sampler *sampler = make_sampler(_i);
    double drawn[TOKENS] = {0}, chances[TOKENS];
    for (int i = 0; i < DRAWS; i++) {
        struct candidates row = cut(device.logits, next_draw(sampler));
        struct pick pick;
        ASSERT_OK(pick_token(sampler, &(struct cut_row){&row, read_row, &device}, &pick));
        drawn[pick.token] += pick.logit == device.logits[pick.token];
    }
    infer_sampler_free(sampler);

    /* Sums of the first so many show a small error that many tokens have. */
    expect(_i, device.logits, chances);
    double drawn_sum = 0, sum = 0;
    for (int i = 0; i < TOKENS; i++) {
        ck_assert_msg(fabs(drawn[i] - chances[i] * DRAWS) <= 4.5 * sqrt(chances[i] * DRAWS),
                      "token %d came %.0f times, not %.0f", i, drawn[i], chances[i] * DRAWS);
        drawn_sum += drawn[i];
        sum += chances[i];
        ck_assert_double_eq_tol(drawn_sum / DRAWS, sum, 0.01);
    }
    ck_assert_int_le(device.reads, cases[_i].most_reads * DRAWS);
}
END_TEST

#define BAD "\ufffd"

/* A bar ends a token, or what is given out for one. A full stop marks a stop. */
static const struct {
    const char *tokens, *given;
    const char *stops[2];
} answers[] = {
    {"a\xe2|\x82|\xac|", "a||\u20ac|", {0}},
    {"\xf0\x9f|\x98\x80\xc3|\xa9|", "|\U0001f600|\u00e9|", {0}},
    {"\xe2\x82|a|\x80|\xf0\x9f|", "|" BAD "a|" BAD "|" BAD "|", {0}},
    {"\xed|\xa0|\x80|\xc0|\xe0\x80|\xf4\x90|", "|" BAD BAD "|" BAD "|" BAD "|" BAD BAD "|" BAD BAD "|", {0}},
    {"xa|b|cd|e|", "x||.", {"abc"}},
    {"xa|b|d|ab|", "x||abd|ab|", {"abc"}},
    {"a|a|a|b|", "||a|.", {"aab"}},
    {"abcd|", "a.", {"cd", "bcd"}},
    {"ab|c|", "|ab.", {"abcd", "c"}},
    {"x\xe2\x82|\xac|", "x|.", {"\u20ac"}},
};

START_TEST(text_is_whole_and_ends_before_a_stop)
{
    struct answer answer = {0};
    ASSERT_OK(answer_set_stops(&answer, answers[_i].stops, !!answers[_i].stops[0] + !!answers[_i].stops[1]));
    char given[128] = "", *end = given;
    bool stopped = false;
    for (const char *token = answers[_i].tokens; *token && !stopped; token += strcspn(token, "|") + 1) {
        struct text bytes = {token, strcspn(token, "|")}, text;
        ASSERT_OK(answer_add(&answer, bytes, !token[bytes.size + 1], &text, &stopped));
        end = mempcpy(end, text.data, text.size);
        *end++ = stopped ? '.' : '|';
    }
    ck_assert_str_eq(given, answers[_i].given);
    answer_clear(&answer);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("engine_sampling");
    TCase *tcase = add_case(suite, "sampling");
    tcase_add_loop_test(tcase, a_cut_row_gives_the_chances_of_the_whole, 0, COUNT_OF(cases));
    tcase_add_loop_test(tcase, text_is_whole_and_ends_before_a_stop, 0, COUNT_OF(answers));
    return suite;
}
