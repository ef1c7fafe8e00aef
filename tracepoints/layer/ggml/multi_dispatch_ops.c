/* Which dispatches leave their op unfinished. A query after one would only add its own cost to the op. */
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
bool is_helper(const char *kernel)
{
    static const char *const prefixes[] = {"quantize_q8_1", "count_experts", "fa_mask_opt", "dequant_", "f32_to_f16"};
    for (size_t i = 0; i < LENGTH_OF(prefixes); i++)
        if (starts_with(kernel, prefixes[i]))
            return true;
    return false;
}

sequel_test *ggml_sequel_test(const char *kernel)
{
    if (is_helper(kernel))
        return always;
    if (starts_with(kernel, "matmul_"))
        return splits_k;
    return starts_with(kernel, "flash_attn_f32_") ? splits_kv : NULL;
}
