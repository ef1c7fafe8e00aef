/* Ops along dimension 0: RMS_NORM, SOFT_MAX, SUM_ROWS and TOP_K. Sums are kept in double precision. */
#include "base/util.h"
#include "cpu/kernels.h"

#include <math.h>
#include <string.h>

enum { NORM_COST = 4, EXP_COST = 16 };

static void normalise(const struct task *task, struct place at, float *out)
{
    const float *x = row_of(&task->src[0], at);
    int64_t count = task->src[0].ne[0];
    double squares = 0;
    for (int64_t i = 0; i < count; i++)
        squares += (double)x[i] * x[i];
    float scale = (float)(1 / sqrt(squares / (double)count + task->params.epsilon));
    for (int64_t i = 0; i < count; i++)
        out[i] = x[i] * scale;
}

static void rms_norm_row(const struct task *task, struct place at)
{
    normalise(task, at, row_of(&task->out, at));
}

void cpu_rms_norm(const struct task *task)
{
    task_each_row(task, &task->out, NORM_COST, rms_norm_row);
}

static void rms_norm_mul_row(const struct task *task, struct place at)
{
    float *out = row_of(&task->out, at);
    float *norm = task->src[2].data ? row_of(&task->src[2], at) : out;
    normalise(task, at, norm);
    binary_row(OP_MUL, out, norm, 1, &task->src[1], at, task->out.ne[0]);
}

void cpu_rms_norm_mul(const struct task *task)
{
    task_each_row(task, &task->out, NORM_COST, rms_norm_mul_row);
}

static void soft_max_row(const struct task *task, struct place at)
{
    const float *x = row_of(&task->src[0], at);
    const struct array *mask = &task->src[1];
    float *out = row_of(&task->out, at);
    int64_t count = task->out.ne[0];
    if (mask->data)
        task->vector->rows[mask->type].decode(repeated_row_of(mask, at), out, count);
    else
        memset(out, 0, (size_t)count * sizeof *out);

    float largest = -INFINITY;
    for (int64_t i = 0; i < count; i++) {
        out[i] += x[i] * task->params.scale;
        largest = MAX(largest, out[i]);
    }
    if (largest == -INFINITY) {
        memset(out, 0, (size_t)count * sizeof *out);
        return;
    }
    double sum = 0;
    for (int64_t i = 0; i < count; i++) {
        out[i] = expf(out[i] - largest);
        sum += out[i];
    }
    float scale = (float)(1 / sum);
    for (int64_t i = 0; i < count; i++)
        out[i] *= scale;
}

void cpu_soft_max(const struct task *task)
{
    task_each_row(task, &task->out, EXP_COST, soft_max_row);
}

static void sum_row(const struct task *task, struct place at)
{
    const float *x = row_of(&task->src[0], at);
    double sum = 0;
    for (int64_t i = 0; i < task->src[0].ne[0]; i++)
        sum += x[i];
    *(float *)row_of(&task->out, at) = (float)sum;
}

void cpu_sum_rows(const struct task *task)
{
    task_each_row(task, &task->src[0], NORM_COST, sum_row);
}

/* An insertion sort that keeps the best k. Only a larger value moves ahead, so ties keep their order. */
static void top_k_row(const struct task *task, struct place at)
{
    const float *x = row_of(&task->src[0], at);
    int32_t *best = row_of(&task->out, at);
    int64_t k = task->out.ne[0];
    for (int32_t i = 0; i < task->src[0].ne[0]; i++) {
        int64_t rank = MIN(i, k);
        for (; rank > 0 && x[i] > x[best[rank - 1]]; rank--)
            if (rank < k)
                best[rank] = best[rank - 1];
        if (rank < k)
            best[rank] = i;
    }
}

void cpu_top_k(const struct task *task)
{
    task_each_row(task, &task->src[0], NORM_COST, top_k_row);
}
