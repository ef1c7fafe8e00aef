/* A plug-in that brings libllama with it, into no global scope. */
#include "tests/programs/layer/fake_llama.h"

#pragma GCC visibility push(default)
int32_t plugin_decode(struct fake_context *context);
void plugin_warm_up(struct fake_context *context);
#pragma GCC visibility pop

int32_t plugin_decode(struct fake_context *context)
{
    return llama_decode(context, (struct fake_batch){.count = 3});
}

/* This compiles to a jump, so that the call seems to come from the host. */
void plugin_warm_up(struct fake_context *context)
{
    llama_set_warmup(context, true);
}
