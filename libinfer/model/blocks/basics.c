/* Views, norms, projections and the residual stream. */
#include "model/blocks/blocks.h"

infer_tensor *split_heads(const char *name, infer_tensor *x, int64_t size)
{
    infer_shape rows = infer_tensor_shape(x);
    infer_shape heads = {.ne = {size, rows.ne[0] / size, rows.ne[1]}, .length[2] = rows.length[1]};
    return named(name, infer_reshape(x, heads));
}

infer_tensor *join_heads(const char *name, infer_tensor *x)
{
    infer_shape heads = infer_tensor_shape(x);
    infer_shape rows = {.ne = {heads.ne[0] * heads.ne[1], heads.ne[2]}, .length[1] = heads.length[2]};
    return named(name, infer_reshape(x, rows));
}

infer_tensor *head_of(const char *name, infer_tensor *x, int64_t head)
{
    infer_shape heads = infer_tensor_shape(x);
    infer_shape rows = {.ne = {heads.ne[0], heads.ne[2]}, .length[1] = heads.length[2]};
    return named(name, infer_view(x, rows, (size_t[3]){infer_tensor_stride(x, 2)}, head * infer_tensor_stride(x, 1)));
}

static infer_tensor *part_of(infer_tensor *x, int dim, int64_t first, int64_t count)
{
    infer_shape shape = infer_tensor_shape(x);
    shape.ne[dim] = count;
    const size_t strides[3] = {infer_tensor_stride(x, 1), infer_tensor_stride(x, 2)};
    return infer_view(x, shape, strides, first * infer_tensor_stride(x, dim));
}

infer_tensor *row_part(const char *name, infer_tensor *x, int64_t first, int64_t count)
{
    return named(name, part_of(x, 0, first, count));
}

infer_tensor *matrix_rows(const char *name, infer_tensor *matrices, int64_t first, int64_t count)
{
    return named(name, part_of(matrices, 1, first, count));
}

/* The first step of "attn_norm" is named "attn_rms". */
infer_tensor *normalize(struct builder *b, const char *name, infer_tensor *x)
{
    const char *norm = strstr(name, "norm");
    struct tensor_name stem = name_join(name, "");
    stem.text[norm - name] = '\0';
    x = named(JOIN(JOIN(stem.text, "rms"), norm + strlen("norm")), infer_rms_norm(x, b->config->epsilon));
    return named(name, infer_mul(x, vector(b, JOIN(name, ".weight"), infer_tensor_shape(x).ne[0])));
}

infer_tensor *multiply(struct builder *b, const char *name, infer_tensor *x, int64_t rows)
{
    return named(name, infer_mul_mat(matrix(b, JOIN(name, ".weight"), infer_tensor_shape(x).ne[0], rows, 1), x));
}

infer_tensor *add_bias(struct builder *b, const char *name, infer_tensor *x)
{
    if (!has_tensor(b, JOIN(name, ".bias")))
        return x;
    return named(JOIN(name, "_bias"), infer_add(x, vector(b, JOIN(name, ".bias"), infer_tensor_shape(x).ne[0])));
}

infer_tensor *project(struct builder *b, const char *name, infer_tensor *x, int64_t rows)
{
    return add_bias(b, name, multiply(b, name, x, rows));
}

void add_to_stream(struct builder *b, const char *name, infer_tensor *branch)
{
    b->stream = named(name, infer_add(branch, b->stream));
}

infer_tensor *only_outputs(struct builder *b, const char *name, infer_tensor *x)
{
    bool narrows = b->index + 1 == b->config->layers && b->forward->output_rows;
    return narrows ? named(name, infer_get_rows(x, b->forward->output_rows)) : x;
}

infer_tensor *narrow_to_outputs(struct builder *b, infer_tensor *x)
{
    x = only_outputs(b, "attn_last", x);
    b->stream = only_outputs(b, "residual_last", b->stream);
    return x;
}
