// What the attention kernels share.
layout(constant_id = 2) const uint KEY_SIZE = 64;
layout(constant_id = 3) const uint VALUE_SIZE = 64;
layout(constant_id = 4) const uint GROUP_HEADS = 1; // query heads for each head of keys
layout(constant_id = 5) const bool MASKED = false;
layout(constant_id = 6) const uint MASK_TYPE = TYPE_F32;

// Scores are kept in base 2.
const float LOG2_E = 1.4426950408889634;

// The first position that a query sees, and the one after its last.
uvec2 visible_range(uint query, uint queries, uint kv)
{
    if (args.window == 0)
        return uvec2(0, kv);
    uint end = kv + query + 1 > queries ? kv + query + 1 - queries : 0;
    return uvec2(end - min(end, args.window), end);
}

float mask_term(uint query, uint position)
{
    return MASKED ? load(MASK_TYPE, args.mask, query * args.mask_nb + position) * LOG2_E : 0;
}

// Also right when the score or the maximum stands for "nothing seen".
float weight_of(float score, float top)
{
    return score <= LOWEST ? 0 : exp2(score - top);
}

uint64_t result_address(uint query, uint query_head)
{
    return args.dst + uint64_t((query * args.kv_heads * GROUP_HEADS + query_head) * VALUE_SIZE) * 4;
}
