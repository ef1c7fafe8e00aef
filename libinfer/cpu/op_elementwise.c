/* ADD, MUL, DIV, SCALE, UNARY and GLU. Strides here are in floats. */
#include "base/util.h"
#include "cpu/kernels.h"

#include <math.h>

static const float oai_limit = 7;

static size_t float_stride(const struct array *array)
{
    return array->nb[0] / sizeof(float);
}

static void binary_span(enum op op, float *out, const float *a, size_t a_stride, const float *b, size_t b_stride,
                        int64_t count)
{
    switch (op) {
    case OP_ADD:
        for (int64_t i = 0; i < count; i++)
            out[i] = a[i * a_stride] + b[i * b_stride];
        break;
    case OP_MUL:
        for (int64_t i = 0; i < count; i++)
            out[i] = a[i * a_stride] * b[i * b_stride];
        break;
    default:
        for (int64_t i = 0; i < count; i++)
            out[i] = a[i * a_stride] / b[i * b_stride];
    }
}

void binary_row(enum op op, float *out, const float *a, size_t a_stride, const struct array *b, struct place at,
                int64_t count)
{
    const float *b_row = repeated_row_of(b, at);
    bool scalar = b->ne[0] == 1;
    int64_t period = scalar ? count : b->ne[0];
    for (int64_t i = 0; i < count; i += period)
        binary_span(op, out + i, a + i * a_stride, a_stride, b_row, scalar ? 0 : float_stride(b), period);
}

static void combine_row(const struct task *task, struct place at)
{
    const struct array *a = &task->src[0];
    binary_row(task->op, row_of(&task->out, at), row_of(a, at), float_stride(a), &task->src[1], at, a->ne[0]);
}

void cpu_binary(const struct task *task)
{
    task_each_row(task, &task->out, 1, combine_row);
}

static void scale_row(const struct task *task, struct place at)
{
    const struct array *x = &task->src[0];
    binary_span(OP_MUL, row_of(&task->out, at), row_of(x, at), float_stride(x), &task->params.scale, 0, x->ne[0]);
}

void cpu_scale(const struct task *task)
{
    task_each_row(task, &task->out, 1, scale_row);
}

/* GELU is x * sigmoid(y) too, since (1 + tanh(y / 2)) / 2 is sigmoid(y). */
float activate(infer_activation activation, float x)
{
    const float sqrt_8_over_pi = 1.5957691216F;
    switch (activation) {
    case INFER_ACTIVATION_SILU:
        return x / (1 + expf(-x));
    case INFER_ACTIVATION_GELU:
        return x / (1 + expf(-sqrt_8_over_pi * (x + 0.044715F * x * x * x)));
    case INFER_ACTIVATION_SIGMOID:
        return 1 / (1 + expf(-x));
    case INFER_ACTIVATION_TANH:
        return tanhf(x);
    default:
        x = MIN(x, oai_limit);
        return x / (1 + expf(-1.702F * x));
    }
}

static void activate_row(const struct task *task, struct place at)
{
    const struct array *x = &task->src[0];
    const struct array *up = &task->src[1];
    const float *in = row_of(x, at);
    float *out = row_of(&task->out, at);
    for (int64_t i = 0; i < x->ne[0]; i++)
        out[i] = activate(task->params.activation, in[i * float_stride(x)]);
    if (up->data && task->params.activation == INFER_ACTIVATION_SWIGLU_OAI)
        for (int64_t i = 0; i < x->ne[0]; i++)
            out[i] *= fminf(fmaxf(((const float *)row_of(up, at))[i * float_stride(up)], -oai_limit), oai_limit) + 1;
    else if (up->data)
        binary_row(OP_MUL, out, out, 1, up, at, x->ne[0]);
}

void cpu_activate(const struct task *task)
{
    task_each_row(task, &task->out, ACTIVATION_COST, activate_row);
}
