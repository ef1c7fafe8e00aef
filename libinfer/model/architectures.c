#include "model/architectures.h"

#include "base/error.h"
#include "base/util.h"

#include <stdio.h>

#define HAS(role) ROLE_BIT(ROLE_##role)

#define DECODER (HAS(EMBEDDING) | HAS(OUTPUT_NORM) | HAS(ATTN_NORM) | HAS(ATTN_OUT) | HAS(FFN_NORM))
#define UNTIED HAS(OUTPUT)
#define SEPARATE_QKV (HAS(Q) | HAS(K) | HAS(V))
#define JOINED_QKV HAS(QKV)
#define QKV_BIASES (HAS(Q_BIAS) | HAS(K_BIAS) | HAS(V_BIAS))
#define HEAD_NORMS (HAS(Q_NORM) | HAS(K_NORM))
#define SEPARATE_FFN (HAS(GATE) | HAS(UP) | HAS(DOWN))
#define JOINED_FFN (HAS(GATE_UP) | HAS(DOWN))
#define EXPERTS (HAS(ROUTER) | HAS(GATE_EXPERTS) | HAS(UP_EXPERTS) | HAS(DOWN_EXPERTS))
#define LONG_ROPE (HAS(ROPE_SHORT) | HAS(ROPE_LONG))
#define LLAMA_EXTRAS (UNTIED | QKV_BIASES | HAS(ATTN_OUT_BIAS) | HAS(ROPE_FREQS) | LONG_ROPE)

/* Rows with one name are neighbours. */
static const struct architecture architectures[] = {
    {"llama", false, INFER_ROPE_ADJACENT, DECODER | SEPARATE_QKV | SEPARATE_FFN, LLAMA_EXTRAS},
    {"llama", true, INFER_ROPE_ADJACENT, DECODER | SEPARATE_QKV | EXPERTS, LLAMA_EXTRAS},
    {"phi3", false, INFER_ROPE_HALVES, DECODER | JOINED_QKV | JOINED_FFN, UNTIED | LONG_ROPE},
    {"qwen2", false, INFER_ROPE_HALVES, DECODER | SEPARATE_QKV | QKV_BIASES | SEPARATE_FFN, UNTIED},
    {"qwen3", false, INFER_ROPE_HALVES, DECODER | SEPARATE_QKV | HEAD_NORMS | SEPARATE_FFN, UNTIED},
    {"qwen3moe", true, INFER_ROPE_HALVES, DECODER | SEPARATE_QKV | HEAD_NORMS | EXPERTS, UNTIED},
};

infer_status architecture_check(struct text name)
{
    char known[ERROR_MAX] = "";
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        if (text_is(name, architectures[i].name))
            return INFER_OK;
        size_t used = strlen(known);
        if (i == 0 || strcmp(architectures[i].name, architectures[i - 1].name) != 0)
            snprintf(known + used, sizeof known - used, "%s%s", i ? ", " : "", architectures[i].name);
    }
    return FAIL(INFER_ERROR_UNSUPPORTED, "architecture '%s' is not supported; these are: %s", SHOW(name), known);
}

infer_status architecture_find(struct text name, bool experts, const struct architecture **architecture)
{
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        *architecture = &architectures[i];
        if (text_is(name, architectures[i].name) && architectures[i].experts == experts)
            return INFER_OK;
    }
    return FAIL(INFER_ERROR_UNSUPPORTED, "architecture '%s' %s experts is not supported", SHOW(name),
                experts ? "with" : "without");
}
