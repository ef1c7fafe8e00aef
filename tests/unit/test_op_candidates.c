/* CANDIDATES. */
#include "base/util.h"
#include "graph/serving.h"
#include "tests/support/backends.h"
#include "tests/support/data.h"

#include <math.h>
#include <stdlib.h>

/* The graph has room for one row more. The caller frees the result. */
static struct candidates *cut(infer_device *device, const float *logits, int32_t vocabulary, const struct draw *draws,
                              uint32_t rows)
{
    infer_graph *graph;
    infer_context *context;
    ASSERT_OK(infer_graph_create(&graph));
    ASSERT_OK(infer_context_create(device, NULL, &context));
    infer_shape shape = {.ne = {vocabulary, rows + 1}, .length[1] = INFER_LENGTH_OUTPUTS};
    infer_tensor *x = infer_input(graph, INFER_TYPE_F32, shape);
    shape.ne[0] = WORDS_OF(struct draw);
    infer_tensor *chances = infer_input(graph, INFER_TYPE_I32, shape);
    infer_tensor *result = infer_tensor_set_output(pick_candidates(x, chances));
    infer_binding inputs[] = {{x, logits, sizeof *logits * (size_t)vocabulary * rows},
                              {chances, draws, rows * sizeof *draws}};
    infer_run_options options = {sizeof options, inputs, COUNT_OF(inputs), .outputs = rows};
    ASSERT_OK(infer_context_run(context, graph, &options));
    struct candidates *cuts = test_alloc(rows, sizeof *cuts);
    ASSERT_OK(infer_context_read(context, result, cuts, rows * sizeof *cuts));
    infer_context_free(context);
    infer_graph_free(graph);
    return cuts;
}

/* Takes the candidates out of the row, one by one, which leaves the tail. */
static void check_row(float *row, int32_t vocabulary, struct draw draw, const struct candidates *got)
{
    double top = got->logits[0], total = 0;
    for (int32_t token = 0; token < vocabulary; token++) {
        row[token] = isnan(row[token]) ? -INFINITY : row[token];
        total += isinf(row[token]) ? 0 : exp(row[token] - top);
    }
    if (total > 0)
        ck_assert_double_eq_tol(got->log_total, top + log(total), 1e-3);
    for (int rank = 0; rank < CANDIDATES; rank++) {
        int32_t best = 0;
        for (int32_t token = 1; token < vocabulary; token++)
            best = row[token] > row[best] ? token : best;
        ck_assert_int_eq(got->tokens[rank], isinf(row[best]) ? -1 : best);
        ck_assert(got->logits[rank] == row[best]);
        row[best] = -INFINITY;
    }
    double tail = 0, best_score = 0;
    int32_t drawn = -1;
    for (int32_t token = 0; token < vocabulary && draw.temperature > 0; token++) {
        double weight = isinf(row[token]) ? 0 : exp((row[token] - top) / draw.temperature);
        double score = weight / -log1p(-(double)draw_uniform(draw.seed, (uint32_t)token));
        drawn = score > best_score ? token : drawn;
        best_score = MAX(best_score, score);
        tail += weight;
    }
    ck_assert_double_le(fabs(got->tail_weight - tail), 1e-3 * tail);
    ck_assert_int_eq(got->tail_token, drawn);
    ck_assert(got->tail_logit == (drawn < 0 ? -INFINITY : row[drawn]));
}

enum row_kind { RANDOM, GREEDY, LARGE, EQUAL, FEW_VALUES, RISING, ONE_LOW_HAND, SPARSE, HOLES, EMPTY, ROW_KINDS };

static float logit_of(enum row_kind kind, int32_t token, float random)
{
    const float logits[ROW_KINDS] = {
        [RANDOM] = 8 * random,
        [GREEDY] = 8 * random,
        [LARGE] = 3 * random - 500,
        [EQUAL] = 2,
        [FEW_VALUES] = roundf(random),
        [RISING] = (float)token / 1024,
        [ONE_LOW_HAND] = token % CANDIDATES == 5 ? -20 : random,
        [SPARSE] = token % 997 == 3 ? random : -INFINITY,
        [HOLES] = token % 3 ? random : copysignf(NAN, random),
        [EMPTY] = token % 2 ? NAN : -INFINITY,
    };
    return logits[kind];
}

START_TEST(candidates)
{
    int32_t vocabulary = (int32_t[]){1, 65, 9001, 64, 128256}[_i];
    struct rng rng = {1};
    struct draw draws[ROW_KINDS];
    float *logits = test_alloc((size_t)vocabulary * ROW_KINDS, sizeof *logits);
    for (enum row_kind kind = 0; kind < ROW_KINDS; kind++) {
        draws[kind] = (struct draw){kind == GREEDY ? 0 : 1 + rng_float(&rng) / 2, (uint32_t)rng_next(&rng)};
        for (int32_t token = 0; token < vocabulary; token++)
            logits[(size_t)kind * vocabulary + token] = logit_of(kind, token, rng_float(&rng));
    }
    struct candidates *cuts = cut(test_device(), logits, vocabulary, draws, ROW_KINDS);
    for (enum row_kind kind = 0; kind < ROW_KINDS; kind++)
        check_row(logits + (size_t)kind * vocabulary, vocabulary, draws[kind], &cuts[kind]);
    free(cuts);
    free(logits);
}

/* With seeds that count up. Chi-squared with 7 degrees of freedom passes 30 once in 10,000 times. */
START_TEST(the_tail_is_drawn_by_weight)
{
    enum { TAIL = 8, VOCABULARY = CANDIDATES + TAIL, DRAWS = 20000 };
    float *logits = test_alloc((size_t)VOCABULARY * DRAWS, sizeof *logits);
    struct draw *draws = test_alloc(DRAWS, sizeof *draws);
    for (uint32_t row = 0; row < DRAWS; row++) {
        draws[row] = (struct draw){2, row};
        for (uint32_t token = 0; token < TAIL; token++)
            logits[row * VOCABULARY + token] = 2 * logf((float)(token + 1) / 36);
    }
    infer_device *cpu = open_device(INFER_BACKEND_CPU);
    struct candidates *cuts = cut(cpu, logits, VOCABULARY, draws, DRAWS);
    close_device(cpu);
    double counts[TAIL] = {0}, chi_squared = 0;
    for (uint32_t row = 0; row < DRAWS; row++)
        counts[(uint32_t)cuts[row].tail_token % TAIL]++;
    for (int token = 0; token < TAIL; token++) {
        double expected = DRAWS * (token + 1) / 36.0;
        chi_squared += pow(counts[token] - expected, 2) / expected;
    }
    ck_assert_double_lt(chi_squared, 30);
    free(cuts);
    free(draws);
    free(logits);
}

Suite *test_suite(void)
{
    Suite *suite = suite_in_one_process("candidates op");
    add_on_each_backend(suite, "candidates", candidates, 5);
    tcase_add_test(add_case(suite, "cpu"), the_tail_is_drawn_by_weight);
    return suite;
}
