/* The catalogue of fusions, and the reasons to decline one. */
#ifndef PLAN_FUSION_H
#define PLAN_FUSION_H

#include "graph/tensor.h"

enum { FUSION_MAX_MEMBERS = 16 };

/* In order of preference. The comments give the members in order. */
enum fusion {
    FUSION_NONE,
    FUSION_RMS_NORM_MUL, /* RMS_NORM, MUL; either operand of the MUL is the norm */
    FUSION_COUNT
};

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

const char *fusion_name(enum fusion fusion);
const char *fusion_reason_name(enum fusion_reason reason);

/* Bit f allows fusion f. */
typedef uint32_t fusion_set;
#define FUSION_SET_ALL UINT32_MAX

/* "on", "off" or a comma list of names, in any case. */
infer_status fusion_set_parse(const char *text, fusion_set *set);

#endif
