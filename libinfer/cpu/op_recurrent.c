/* SSM_CONV and GATED_DELTA_NET. A span's tokens go in order, so the threads divide the channels or the heads. */
#include "base/util.h"
#include "cpu/kernels.h"
#include "shaders/recurrent.h"

#include <math.h>
#include <string.h>

struct span_task {
    const struct task *task;
    struct span_entry span;
};

static void each_span(const struct task *task, const struct array *spans, int64_t items, int64_t cost, pool_fn *fn)
{
    for (int64_t i = 0; i < spans->ne[1]; i++) {
        struct span_task part = {task, *(const struct span_entry *)row_at(spans, i, 0, 0)};
        if (part.span.tokens)
            task_split(task, items, cost * part.span.tokens, fn, &part);
    }
}

static float element(const struct array *array, int64_t i0, int64_t i1)
{
    return ((const float *)row_at(array, i1, 0, 0))[i0];
}

static void convolve(const void *context, int64_t begin, int64_t end)
{
    const struct span_task *part = context;
    const struct task *task = part->task;
    int64_t kept = task->src[1].ne[0] - 1;
    for (int64_t channel = begin; channel < end; channel++) {
        float *tail = (float *)row_at(&task->src[2], part->span.slot, 0, 0) + channel * kept;
        const float *taps = row_at(&task->src[1], channel, 0, 0);
        if (!part->span.position)
            memset(tail, 0, (size_t)kept * sizeof *tail);
        for (int64_t token = part->span.first; token < part->span.first + part->span.tokens; token++) {
            float x = element(&task->src[0], channel, token), sum = x * taps[kept];
            for (int64_t i = 0; i < kept; i++) {
                sum += tail[i] * taps[i];
                tail[i] = i + 1 < kept ? tail[i + 1] : x;
            }
            ((float *)row_at(&task->out, token, 0, 0))[channel] = activate(INFER_ACTIVATION_SILU, sum);
        }
    }
}

void cpu_causal_conv(const struct task *task)
{
    each_span(task, &task->src[3], task->out.ne[0], ACTIVATION_COST, convolve);
}

static float dot(const struct task *task, const float *a, const float *b)
{
    return task->vector->rows[INFER_TYPE_F32].dot(a, b, task->out.ne[0]);
}

static float inverse_length(const struct task *task, const float *x)
{
    return 1 / fmaxf(sqrtf(dot(task, x, x)), task->params.epsilon);
}

static void absorb_token(const struct task *task, float *state, int64_t head, int64_t token)
{
    const struct array *src = task->src;
    int64_t size = task->out.ne[0], groups = (src[DELTA_QKV].ne[0] / size - task->out.ne[1]) / 2;
    const float *qkv = row_at(&src[DELTA_QKV], token, 0, 0);
    const float *q = qkv + head % groups * size, *k = q + groups * size, *v = qkv + (2 * groups + head) * size;
    float q_scale = inverse_length(task, q) / sqrtf((float)size), k_scale = inverse_length(task, k);
    float alpha = element(&src[DELTA_ALPHA], head, token) + element(&src[DELTA_BIAS], head, 0);
    float softplus = fmaxf(alpha, 0) + log1pf(expf(-fabsf(alpha)));
    float decay = expf(element(&src[DELTA_RATE], head, 0) * softplus);
    float beta = activate(INFER_ACTIVATION_SIGMOID, element(&src[DELTA_BETA], head, token));

    float *out = row_at(&task->out, head, token, 0);
    for (int64_t j = 0; j < size; j++, state += size) {
        float delta = (v[j] - decay * k_scale * dot(task, state, k)) * beta * k_scale;
        for (int64_t i = 0; i < size; i++)
            state[i] = state[i] * decay + delta * k[i];
        out[j] = dot(task, state, q) * q_scale;
    }
}

static void run_heads(const void *context, int64_t begin, int64_t end)
{
    const struct span_task *part = context;
    const struct task *task = part->task;
    size_t elements = (size_t)(task->out.ne[0] * task->out.ne[0]);
    for (int64_t head = begin; head < end; head++) {
        float *state = (float *)row_at(&task->src[DELTA_STATES], part->span.slot, 0, 0) + head * elements;
        if (!part->span.position)
            memset(state, 0, elements * sizeof *state);
        for (int64_t token = part->span.first; token < part->span.first + part->span.tokens; token++)
            absorb_token(task, state, head, token);
    }
}

void cpu_gated_delta_net(const struct task *task)
{
    each_span(task, &task->src[DELTA_SPANS], task->out.ne[1], 3 * task->out.ne[0] * task->out.ne[0], run_heads);
}
