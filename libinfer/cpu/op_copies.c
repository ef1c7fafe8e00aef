/* CONT, CPY, CONCAT, GET_ROWS and SET_ROWS. */
#include "base/util.h"
#include "cpu/blocks.h"
#include "cpu/half.h"
#include "cpu/kernels.h"

#include <math.h>
#include <string.h>

/* The values are divided by the scale as it is stored, so that its rounding adds no error. */
static void encode_q8_0(const float *x, struct q8_0 *block, int64_t count)
{
    for (const float *end = x + count; x < end; x += GROUP, block++) {
        float largest = 0;
        for (int i = 0; i < GROUP; i++)
            largest = MAX(largest, fabsf(x[i]));
        block->d = f16_from_float(largest / INT8_MAX);
        float inverse = block->d ? 1 / f16_to_float(block->d) : 0;
        for (int i = 0; i < GROUP; i++)
            block->values[i] = (int8_t)lrintf(fminf(fmaxf(x[i] * inverse, -INT8_MAX), INT8_MAX));
    }
}

/* Between two equal types, from F32 to F16 or Q8_0, or from F16 to F32. */
static void convert(const struct task *task, const void *from, void *to, int64_t count)
{
    infer_type type = task->src[0].type;
    if (type == task->out.type)
        memcpy(to, from, (size_t)count * type_info(type)->block_bytes);
    else if (task->out.type == INFER_TYPE_Q8_0)
        encode_q8_0(from, to, count);
    else if (type == INFER_TYPE_F32)
        task->vector->encode_f16(from, to, count);
    else
        task->vector->rows[type].decode(from, to, count);
}

static void copy_row(const struct task *task, struct place at)
{
    const struct array *x = &task->src[0];
    const struct array *out = &task->out;
    const char *from = row_of(x, at);
    char *to = row_of(out, at);
    if (x->nb[0] == type_info(x->type)->block_bytes && out->nb[0] == type_info(out->type)->block_bytes) {
        convert(task, from, to, x->ne[0]);
        return;
    }
    for (int64_t i = 0; i < x->ne[0]; i++)
        convert(task, from + i * x->nb[0], to + i * out->nb[0], 1);
}

void cpu_copy(const struct task *task)
{
    task_each_row(task, &task->out, 1, copy_row);
}

void cpu_concat(const struct task *task)
{
    struct task part = *task;
    for (int i = 0; i < 2; i++) {
        part.src[0] = task->src[i];
        cpu_copy(&part);
        part.out.data += task->src[i].ne[0] * sizeof(float);
    }
}

static void get_row(const struct task *task, struct place at)
{
    const struct array *table = &task->src[0];
    int32_t id = index_at(&task->src[1], at.i1, at.i2);
    float *out = row_of(&task->out, at);
    if (id >= 0 && id < table->ne[1])
        task->vector->rows[table->type].decode(row_at(table, id, at.i2 % table->ne[2], 0), out, table->ne[0]);
    else
        memset(out, 0, (size_t)table->ne[0] * sizeof *out);
}

void cpu_get_rows(const struct task *task)
{
    task_each_row(task, &task->out, 1, get_row);
}

static void set_row(const struct task *task, struct place at)
{
    int32_t id = index_at(&task->src[1], at.i1, 0);
    if (id >= 0 && id < task->out.ne[1])
        convert(task, row_of(&task->src[0], at), row_at(&task->out, id, at.i2, 0), task->out.ne[0]);
}

void cpu_set_rows(const struct task *task)
{
    task_each_row(task, &task->src[0], 1, set_row);
}
