#include "model/gather.h"

#include "cpu/vector.h"

#include <stdlib.h>

struct gather {
    const struct gguf_tensor *table;
    const struct row_ops *ops;
    infer_tensor *input;
    float rows[];
};

struct gather *gather_create(const struct gguf_tensor *table, infer_tensor *input)
{
    struct gather *gather = malloc(sizeof *gather + table->ne[0] * infer_tensor_shape(input).ne[1] * sizeof(float));
    if (gather)
        *gather = (struct gather){table, &vector_in_use()->rows[table->type], input};
    return gather;
}

infer_binding gather_rows(struct gather *gather, const infer_token *tokens, size_t count)
{
    if (!gather)
        return (infer_binding){0};
    const struct gguf_tensor *table = gather->table;
    size_t length = table->ne[0], stride = table->size / table->ne[1];
    for (size_t i = 0; i < count; i++)
        gather->ops->decode(table->data + tokens[i] * stride, gather->rows + i * length, (int64_t)length);
    return (infer_binding){gather->input, gather->rows, count * length * sizeof(float)};
}
