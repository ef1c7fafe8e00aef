/* The catalogue of fusions, and the reasons to decline one. */
#ifndef PLAN_FUSION_H
#define PLAN_FUSION_H

#include "graph/tensor.h"

enum { FUSION_MAX_MEMBERS = 16 };

/* In order of preference. The comments give the members in order. An ADD or a MUL may have the
 * member before it as either operand. */
enum fusion {
    FUSION_NONE,
    FUSION_ADD_RMS_NORM_MUL,           /* ADD, which is written too; RMS_NORM; MUL */
    FUSION_NORM_QKV_ROPE_SET_ROWS,     /* enum qkv_member */
    FUSION_NORM_QKV,                   /* RMS_NORM, MUL, and three MUL_MATs of that, all written */
    FUSION_NORM_ROUTER,                /* RMS_NORM, MUL (written too), MUL_MAT, and the members of TOPK_MOE */
    FUSION_NORM_ROUTER_ADD,            /* the same, with an ADD after the MUL_MAT */
    FUSION_NORM_ROUTER_SIGMOID,        /* as NORM_ROUTER, with the members of TOPK_MOE_SIGMOID */
    FUSION_NORM_MUL_MAT_GLU,           /* RMS_NORM, MUL, MUL_MAT of the gate, MUL_MAT of up, GLU */
    FUSION_NORM_MUL_MAT,               /* as NORM_QKV, with one or two MUL_MATs */
    FUSION_RMS_NORM_MUL_ROPE_SET_ROWS, /* RMS_NORM, MUL, ROPE, SET_ROWS */
    FUSION_RMS_NORM_MUL_ROPE,          /* RMS_NORM, MUL, ROPE */
    FUSION_RMS_NORM_MUL_ADD,           /* RMS_NORM, MUL, ADD of something older */
    FUSION_RMS_NORM_MUL,               /* RMS_NORM, MUL */
    FUSION_ROPE_SET_ROWS,              /* ROPE, SET_ROWS */
    FUSION_MUL_MAT_GLU,                /* MUL_MAT of the gate, MUL_MAT of up, GLU */
    FUSION_MUL_MAT_ADD,                /* MUL_MAT, ADD */
    FUSION_MUL_MAT_ID_GLU,             /* MUL_MAT_ID of the gate, MUL_MAT_ID of up, GLU */
    FUSION_MUL_MAT_ID_ADD_GLU,         /* the gate's biased members, up's, GLU */
    FUSION_MUL_MAT_ID_ADD_SUM,         /* as MUL_MAT_ID_SUM, with biased members for the first */
    FUSION_MUL_MAT_ID_SUM,             /* MUL_MAT_ID, MUL, the ADDs of its slots in order, and maybe one ADD more */
    FUSION_MUL_MAT_ID_MUL,             /* MUL_MAT_ID, MUL */
    FUSION_TOPK_MOE,                   /* SOFT_MAX, TOP_K (written too), GET_ROWS, SUM_ROWS, maybe SCALE, DIV */
    FUSION_TOPK_MOE_SIGMOID,           /* the same, with UNARY and ADD for the first */
    FUSION_MULTI_ADD,                  /* two or more ADDs, each of the one before */
    FUSION_COUNT
};

/* MUL_MAT_ID, GET_ROWS of the same experts' biases, ADD. */
enum { BIASED_MEMBERS = 3 };

/* The rotated Q and both caches are written. */
enum qkv_member { QKV_NORM, QKV_MUL, QKV_Q, QKV_K, QKV_V, QKV_ROPE_Q, QKV_ROPE_K, QKV_STORE_K, QKV_STORE_V, QKV_COUNT };

enum fusion_reason {
    REASON_NONE, /* it was applied */
    REASON_MULTIPLE_USES,
    REASON_IS_OUTPUT,
    REASON_IS_VIEW,
    REASON_SHAPE,
    REASON_TYPE,
    REASON_LAYOUT,
    REASON_BACKEND,
    REASON_OBSERVED,
    REASON_DISABLED,
    REASON_COUNT
};

/* One for each place where a pattern's ops were found. */
struct fusion_decision {
    enum fusion fusion;
    enum fusion_reason reason;
    const infer_tensor *first; /* the first member */
    const infer_tensor *cause; /* the tensor that the reason is about, or else the last member */
};

/* The operand of an ADD or MUL that is not `member`. */
static inline const infer_tensor *other_operand(const infer_tensor *node, const infer_tensor *member)
{
    return node->src[0] == member ? node->src[1] : node->src[0];
}

const char *fusion_name(enum fusion fusion);
const char *fusion_reason_name(enum fusion_reason reason);

/* Bit f allows fusion f. */
typedef uint32_t fusion_set;
#define FUSION_SET_ALL UINT32_MAX

/* "on", "off" or a comma list of names, in any case. */
infer_status fusion_set_parse(const char *text, fusion_set *set);

#endif
