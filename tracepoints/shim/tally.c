#include "tracepoints/shim/tally.h"

/* A few tokens that all have logits are a draft being checked, and no prompt. */
enum { LONGEST_DRAFT = 32 };

void tally_describe(const struct tally *tally, struct batch *batch)
{
    bool has_prompt = false;
    bool has_decode = false;
    batch->tokens = batch->outputs = 0;
    for (int id = 0; id < SEQUENCES; id++) {
        uint32_t tokens = tally->tokens[id];
        bool decodes = tally->outputs[id] == tokens && tokens <= LONGEST_DRAFT;
        has_decode |= tokens && decodes;
        has_prompt |= tokens && !decodes;
        batch->tokens += tokens;
        batch->outputs += tally->outputs[id];
    }
    batch->phase = has_decode ? (has_prompt ? "mixed" : "decode") : "prefill";
}
