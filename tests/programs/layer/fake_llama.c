#include "tests/programs/layer/fake_llama.h"

#include <stdio.h>
#include <stdlib.h>

int32_t llama_decode(struct fake_context *context, struct fake_batch batch)
{
    context->inside();
    context->evaluated = batch.count;
    return context->result;
}

int32_t llama_process(struct fake_context *context, int type, struct fake_opaque_batch *batch)
{
    (void)type;
    context->inside();
    context->evaluated = batch->count;
    return 0;
}

void *llama_batch_ext_init(void *context)
{
    return context;
}

static int32_t add(struct fake_opaque_batch *batch)
{
    return batch->count < batch->room ? batch->count++ : -1;
}

int32_t llama_batch_ext_add(struct fake_opaque_batch *batch, int32_t sequence)
{
    (void)sequence;
    return add(batch);
}

int32_t llama_batch_ext_add_token(struct fake_opaque_batch *batch, int32_t sequence, int32_t token)
{
    (void)sequence, (void)token;
    return add(batch);
}

int32_t llama_batch_ext_add_embd(struct fake_opaque_batch *batch, int32_t sequence, struct fake_embedding embedding)
{
    (void)sequence;
    batch->width = embedding.width;
    return add(batch);
}

bool llama_batch_ext_set_output_logits(struct fake_opaque_batch *batch, int32_t index, bool output)
{
    (void)output;
    return index >= 0 && index < batch->count;
}

bool llama_batch_ext_set_output_embd(struct fake_opaque_batch *batch, int32_t index, bool output)
{
    (void)output;
    return index >= 0 && index < batch->count;
}

void llama_batch_ext_free(struct fake_opaque_batch *batch)
{
    batch->room = 0;
}

void llama_set_warmup(struct fake_context *context, bool warmup)
{
    context->warming_up = warmup;
}

void llama_attach_threadpool(struct fake_context *context, void *pool, void *batch_pool)
{
    (void)context, (void)pool, (void)batch_pool;
}

void llama_memory_clear(int *clears, bool data)
{
    *clears += data;
}

int32_t llama_n_threads(const struct fake_context *context)
{
    return context->threads;
}

void llama_free(struct fake_context *context)
{
    (void)context;
}

uint32_t llama_n_seq_max(const struct fake_context *context)
{
    (void)context;
    return 2;
}

struct fake_context *llama_get_memory(struct fake_context *context)
{
    return context;
}

/* The real one asserts too. */
int32_t llama_memory_seq_pos_max(struct fake_context *memory, int32_t sequence)
{
    if ((uint32_t)sequence >= llama_n_seq_max(memory))
        abort();
    return sequence ? -1 : 39;
}

const char *llama_get_model(const struct fake_context *context)
{
    return context->model;
}

int32_t llama_model_desc(const char *model, char *text, size_t size)
{
    return snprintf(text, size, "%s", model);
}
