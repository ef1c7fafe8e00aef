#include "tracepoints/shim/token_counts.h"

/* A few tokens that all have logits are a draft of speculative decoding, and no prompt. */
enum { LONGEST_DRAFT = 32 };

void token_counts_describe(const struct token_counts *counts, struct batch_info *batch)
{
    bool has_prompt = false;
    bool has_decode = false;
    batch->tokens = batch->outputs = 0;
    for (int id = 0; id < SEQUENCES; id++) {
        uint32_t tokens = counts->tokens[id];
        bool decodes = counts->outputs[id] == tokens && tokens <= LONGEST_DRAFT;
        has_decode |= tokens && decodes;
        has_prompt |= tokens && !decodes;
        batch->tokens += tokens;
        batch->outputs += counts->outputs[id];
    }
    batch->phase = has_decode ? (has_prompt ? "mixed" : "decode") : "prefill";
}
