/* Every architecture is the same decoder. They differ in which tensors they have, and in how RoPE pairs elements. */
#ifndef MODEL_ARCHITECTURES_H
#define MODEL_ARCHITECTURES_H

#include "model/gguf.h"

#include <infer/graph.h>

/* What a tensor is for. */
enum role {
    ROLE_EMBEDDING,
    ROLE_OUTPUT_NORM,
    ROLE_OUTPUT,
    ROLE_ROPE_FREQS,
    ROLE_ROPE_SHORT,
    ROLE_ROPE_LONG,
    /* Each layer has its own of the rest. */
    ROLE_ATTN_NORM,
    ROLE_Q,
    ROLE_K,
    ROLE_V,
    ROLE_QKV,
    ROLE_Q_BIAS,
    ROLE_K_BIAS,
    ROLE_V_BIAS,
    ROLE_Q_NORM,
    ROLE_K_NORM,
    ROLE_ATTN_OUT,
    ROLE_ATTN_OUT_BIAS,
    ROLE_FFN_NORM,
    ROLE_GATE,
    ROLE_UP,
    ROLE_GATE_UP,
    ROLE_DOWN,
    ROLE_ROUTER,
    ROLE_GATE_EXPERTS,
    ROLE_UP_EXPERTS,
    ROLE_DOWN_EXPERTS,
    ROLE_COUNT,
    FIRST_LAYER_ROLE = ROLE_ATTN_NORM,
};

#define ROLE_BIT(role) (UINT64_C(1) << (role))

struct architecture {
    const char *name;
    bool experts;
    infer_rope_pairing pairing;
    uint64_t required; /* roles */
    uint64_t optional;
};

/* Fails, naming those that there are, unless some architecture has the name. */
infer_status architecture_check(struct text name);
infer_status architecture_find(struct text name, bool experts, const struct architecture **architecture);

#endif
