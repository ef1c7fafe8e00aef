/* Some ggml ops take several dispatches. No timestamp goes between them, as its cost would be billed to the op. */
#include "tracepoints/layer/ggml/layouts.h"

static bool always(const uint32_t *words, uint32_t count)
{
    (void)words, (void)count;
    return true;
}

/* A matmul that splits k is followed by a sum. Word 2 is k, and word 11 the part of it in one split. */
static bool splits_k(const uint32_t *words, uint32_t count)
{
    return count == 17 && words[11] < words[2];
}

/* So is an attention that splits the KV cache. Its last word counts the splits. */
static bool splits_kv(const uint32_t *words, uint32_t count)
{
    return count == 32 && words[31] > 1;
}

/* Whether it only ever converts or counts for the next. Copies are left out, since one may be an op of the graph's own.
 */
static bool prepares_operands(const char *kernel)
{
    static const char *const prefixes[] = {"quantize_q8_1", "count_experts", "fa_mask_opt", "dequant_", "f32_to_f16"};
    for (size_t i = 0; i < LENGTH_OF(prefixes); i++)
        if (starts_with(kernel, prefixes[i]))
            return true;
    return false;
}

bool may_prepare_operands(const struct dispatch *dispatch)
{
    if (dispatch->kind == DISPATCH_FILL) /* it clears an operand's padding, if a label puts it in the op */
        return *dispatch->label;
    return is_copy(dispatch) || (dispatch->kind == DISPATCH_DIRECT && prepares_operands(dispatch->kernel->name));
}

op_continues_test *ggml_op_continues_test(const char *kernel)
{
    if (prepares_operands(kernel))
        return always;
    if (starts_with(kernel, "matmul_"))
        return splits_k;
    return starts_with(kernel, "flash_attn_f32_") ? splits_kv : NULL;
}
