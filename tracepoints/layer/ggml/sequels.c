/* Which dispatches leave their op unfinished. A query at the barrier after one would only add its own cost to the op.
 */
#include "tracepoints/layer/ggml/layouts.h"

static bool always(const uint32_t *words, uint32_t count)
{
    (void)words, (void)count;
    return true;
}

/* k, and the part of it in a split. */
static bool splits_k(const uint32_t *words, uint32_t count)
{
    return count == 17 && words[11] < words[2];
}

/* The last word counts the parts. */
static bool splits_kv(const uint32_t *words, uint32_t count)
{
    return count == 32 && words[31] > 1;
}

/* A copy may be the graph's own, so it is not among them. */
sequel_test *ggml_sequel_test(const char *kernel)
{
    static const struct {
        const char *prefix;
        sequel_test *test;
    } kernels[] = {
        {"quantize_q8_1", always}, {"count_experts", always}, {"fa_mask_opt", always},           {"dequant_", always},
        {"f32_to_f16", always},    {"matmul_", splits_k},     {"flash_attn_f32_f16", splits_kv},
    };
    for (size_t i = 0; i < LENGTH_OF(kernels); i++)
        if (starts_with(kernel, kernels[i].prefix))
            return kernels[i].test;
    return NULL;
}
