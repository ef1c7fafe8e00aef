/* ROPE. Angles are computed in double precision: a float loses 0.004 radians at position 100,000. */
#include "cpu/kernels.h"

#include <math.h>
#include <string.h>

enum { SINCOS_COST = 64 };

static void rotate_token(const struct task *task, int64_t token)
{
    const struct rope_params *rope = &task->params.rope;
    const struct array *x = &task->src[0];
    const float *divisors = (const float *)task->src[2].data;
    bool adjacent = rope->pairing == INFER_ROPE_ADJACENT;
    int64_t pairs = rope->dims / 2;
    double ratio = pow(rope->base, -1.0 / (double)pairs);
    double angle = (double)index_at(&task->src[1], token, 0) * rope->position_scale;

    for (int64_t pair = 0; pair < pairs; pair++) {
        double turn = divisors ? angle / divisors[pair] : angle;
        float cosine = (float)cos(turn) * rope->magnitude;
        float sine = (float)sin(turn) * rope->magnitude;
        int64_t i = adjacent ? 2 * pair : pair;
        int64_t j = adjacent ? i + 1 : i + pairs;
        for (int64_t head = 0; head < x->ne[1]; head++) {
            const float *in = row_at(x, head, token, 0);
            float *out = row_at(&task->out, head, token, 0);
            out[i] = in[i] * cosine - in[j] * sine;
            out[j] = in[i] * sine + in[j] * cosine;
        }
        angle *= ratio;
    }
    for (int64_t head = 0; head < x->ne[1]; head++)
        memcpy((float *)row_at(&task->out, head, token, 0) + rope->dims,
               (const float *)row_at(x, head, token, 0) + rope->dims, (size_t)(x->ne[0] - rope->dims) * sizeof(float));
}

static void rotate_tokens(const void *task, int64_t begin, int64_t end)
{
    for (int64_t token = begin; token < end; token++)
        rotate_token(task, token);
}

void cpu_rope(const struct task *task)
{
    const struct array *x = &task->src[0];
    task_split(task, x->ne[2], x->ne[0] * (x->ne[1] + SINCOS_COST), rotate_tokens, task);
}
