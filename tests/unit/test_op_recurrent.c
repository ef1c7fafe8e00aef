/* SSM_CONV and GATED_DELTA_NET, on spans that go on from a state, begin anew, and are shorter than a tail. */
#include "base/util.h"
#include "graph/model_ops.h"
#include "tests/support/rig.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SLOTS = 4, TOKENS_USED = 13 };

/* Two runs of the same spans, so the second goes on from what the first left. Slot 2 is nobody's. */
static const struct span_entry spans[] = {{0, 9, 3, 5}, {9, 1, 0, 1}, {10, 3, 1, 0}, {0}};

struct recurrence {
    int64_t size;    /* of a slot */
    int runs_before; /* the one that is checked */
    /* Takes in a token, and gives its whole result. */
    void (*step)(const struct operand *in, double *state, int64_t token, double *result);
    int64_t row;
};

/* Operand 0 has the tokens, and 1 the states. Each row replays its span from the start. */
static void reference(const struct operand *in, const int64_t at[4], double *row, const void *params)
{
    const struct recurrence *r = params;
    bool by_head = r->row < in[0].ne[0];
    int64_t wanted = by_head ? at[2] : at[1];
    const struct span_entry *span = spans;
    while (wanted >= span->first + span->tokens)
        span++;
    double *state = test_alloc((size_t)r->size, sizeof *state),
           *result = test_alloc((size_t)in[0].ne[0], sizeof *result);
    for (int64_t i = 0; i < r->size; i++)
        state[i] = span->position ? operand_row(&in[1], span->slot, 0, 0)[i] : 0;
    for (int64_t i = 0; span->position && i < (int64_t)r->runs_before * span->tokens; i++)
        r->step(in, state, span->first + i % span->tokens, result);
    for (int64_t token = span->first; token <= wanted; token++)
        r->step(in, state, token, result);
    memcpy(row, result + (by_head ? at[1] * r->row : 0), (size_t)r->row * sizeof *row);
    free(state);
    free(result);
}

static infer_tensor *add_spans(struct rig *rig)
{
    struct operand *list = rig_input(rig, INFER_TYPE_I32, DIMS(4, COUNT_OF(spans)), PACKED);
    for (int64_t i = 0; i < list->count; i++)
        list->values[i] = (float)((const uint32_t *)spans)[i];
    return list->tensor;
}

static void check_two_runs(struct rig *rig, infer_tensor *result, struct recurrence r)
{
    rig->tokens = TOKENS_USED;
    for (; r.runs_before < 2; r.runs_before++)
        rig_expect(rig, result, reference, &r, TOLERANCE_F32);
    rig_free(rig);
}

/* The rig would write its own values into a state before each run, so the graph gets a copy. */
static infer_tensor *add_states(struct rig *rig, int64_t size)
{
    struct operand *first = rig_buffer(rig, INFER_TYPE_F32, DIMS(size, SLOTS), PACKED);
    infer_buffer *copy;
    ASSERT_OK(infer_buffer_create(test_device(), "states", INFER_TYPE_F32, INFER_SHAPE(size, SLOTS), &copy));
    ASSERT_OK(infer_buffer_write(copy, 0, first->values, (size_t)first->count * sizeof(float)));
    infer_tensor *states = infer_use_buffer(rig->graph, copy);
    infer_buffer_free(copy);
    return states;
}

static void conv_step(const struct operand *in, double *tail, int64_t token, double *result)
{
    int64_t kept = in[2].ne[0] - 1;
    for (int64_t channel = 0; channel < in[0].ne[0]; channel++, tail += kept) {
        const float *taps = operand_row(&in[2], channel, 0, 0);
        double x = operand_row(in, token, 0, 0)[channel], sum = x * taps[kept];
        for (int64_t i = 0; i < kept; i++)
            sum += tail[i] * taps[i];
        memmove(tail, tail + 1, (size_t)(kept - 1) * sizeof *tail);
        tail[kept - 1] = x;
        result[channel] = sum / (1 + exp(-sum));
    }
}

START_TEST(conv)
{
    const int64_t channels = _i ? 37 : 320, taps = _i ? 2 : 4;
    struct rig *rig = rig_create();
    infer_tensor *x = rig_input(rig, INFER_TYPE_F32, DIMS(channels, TOKENS(16)), PACKED)->tensor;
    infer_tensor *tails = add_states(rig, channels * (taps - 1));
    infer_tensor *weights = rig_buffer(rig, INFER_TYPE_F32, DIMS(taps, channels), PACKED)->tensor;
    check_two_runs(rig, causal_conv(x, tails, weights, add_spans(rig)),
                   (struct recurrence){channels * (taps - 1), 0, conv_step, channels});
}

enum { KEY_HEADS = 2, HEADS = 4 };

static double dot(const double *a, const double *b, int64_t size)
{
    double sum = 0;
    for (int64_t i = 0; i < size; i++)
        sum += a[i] * b[i];
    return sum;
}

static void unit_vector(const float *x, double *unit, int64_t size)
{
    for (int64_t i = 0; i < size; i++)
        unit[i] = x[i];
    double length = sqrt(dot(unit, unit, size));
    for (int64_t i = 0; i < size; i++)
        unit[i] /= length;
}

/* Operands 2 and 3 are alpha and beta, and 4 has the biases, and then the rates. */
static void delta_step(const struct operand *in, double *state, int64_t token, double *result)
{
    int64_t size = in[0].ne[0] / (2 * KEY_HEADS + HEADS);
    const float *qkv = operand_row(in, token, 0, 0);
    for (int64_t head = 0; head < HEADS; head++) {
        double q[MAX_STATE_SIZE], k[MAX_STATE_SIZE];
        unit_vector(qkv + head % KEY_HEADS * size, q, size);
        unit_vector(qkv + (KEY_HEADS + head % KEY_HEADS) * size, k, size);
        double alpha = operand_row(&in[2], token, 0, 0)[head] + in[4].values[head];
        double decay = exp(in[4].values[HEADS + head] * log1p(exp(alpha)));
        double beta = 1 / (1 + exp(-(double)operand_row(&in[3], token, 0, 0)[head]));
        for (int64_t j = 0; j < size; j++, state += size) {
            for (int64_t i = 0; i < size; i++)
                state[i] *= decay;
            double delta = (qkv[(2L * KEY_HEADS + head) * size + j] - dot(state, k, size)) * beta;
            for (int64_t i = 0; i < size; i++)
                state[i] += delta * k[i];
            *result++ = dot(state, q, size) / sqrt((double)size);
        }
    }
}

START_TEST(delta_net)
{
    const int64_t size = _i ? 10 : 64;
    struct rig *rig = rig_create();
    infer_tensor *qkv =
        rig_input(rig, INFER_TYPE_F32, DIMS(size * (2 * KEY_HEADS + HEADS), TOKENS(16)), PACKED)->tensor;
    infer_tensor *states = add_states(rig, size * size * HEADS);
    struct delta_gates gates = {.alpha = rig_input(rig, INFER_TYPE_F32, DIMS(HEADS, TOKENS(16)), PACKED)->tensor};
    gates.beta = rig_input(rig, INFER_TYPE_F32, DIMS(HEADS, TOKENS(16)), PACKED)->tensor;
    struct operand *constants = rig_input(rig, INFER_TYPE_F32, DIMS(HEADS, 2), PACKED);
    for (int head = 0; head < HEADS; head++)
        constants->values[HEADS + head] = -0.1F * (float)(head + 1);
    gates.bias = infer_view(constants->tensor, INFER_SHAPE(HEADS), NULL, 0);
    gates.rate = infer_view(constants->tensor, INFER_SHAPE(HEADS), NULL, HEADS * sizeof(float));
    check_two_runs(rig, gated_delta_net(qkv, states, &gates, add_spans(rig), 1e-6F),
                   (struct recurrence){size * size * HEADS, 0, delta_step, size});
}

Suite *test_suite(void)
{
    Suite *suite = suite_in_one_process("recurrent ops");
    add_on_each_backend(suite, "conv", conv, 2);
    add_on_each_backend(suite, "delta_net", delta_net, 2);
    return suite;
}
