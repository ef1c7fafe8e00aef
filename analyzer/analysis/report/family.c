#include "analyzer/analysis/report/family.h"

#include "tracepoints/base/support.h"

const char *const family_names[FAMILY_COUNT] = {"feed-forward matmuls", "attention matmuls",     "attention",
                                                "other matmuls",        "norms and elementwise", "copies"};

static bool has(const struct step_label *label, const char *op)
{
    return strstr(label->members, op) || strstr(label->name, op);
}

enum family family_of(const struct step_label *label)
{
    static const char *const moves[] = {"UPLOAD", "DOWNLOAD", "GET_ROWS", "SET_ROWS", "CPY", "CONT", "CONCAT"};
    /* A recurrent layer mixes its tokens as attention does, and stands in its place. */
    if (has(label, "FLASH_ATTN") || has(label, "GATED_DELTA_NET") || has(label, "SSM_"))
        return FAMILY_ATTENTION;
    if (has(label, "MUL_MAT_ID") || (has(label, "MUL_MAT") && strstr(label->role, "ffn")))
        return FAMILY_FEED_FORWARD;
    if (has(label, "MUL_MAT"))
        return strstr(label->role, "attn") || strstr(label->role, "ssm") ? FAMILY_PROJECTION : FAMILY_MATMUL;
    for (size_t i = 0; i < LENGTH_OF(moves); i++)
        if (strcmp(label->name, moves[i]) == 0)
            return FAMILY_MOVES;
    return FAMILY_OTHER;
}
