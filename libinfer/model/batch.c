#include "model/batch.h"

#include "base/error.h"
#include "base/util.h"
#include "model/forward.h"
#include "runtime/context.h"

#include <inttypes.h>
#include <stdlib.h>

enum kind {
    KIND_MIXED,  /* any spans, of which some want logits */
    KIND_PROMPT, /* any spans, of which none does */
    KIND_DECODE, /* every span is one token, and wants logits */
    KINDS,
};

/* One graph, built on first use. */
struct pass {
    struct forward forward;
    struct paging paging;
};

struct batcher {
    infer_model *model;
    infer_context *context;
    struct batcher_options options;
    struct cache cache;
    infer_buffer *logits;
    uint32_t rows; /* of logits, that the latest run left */
    struct pass passes[KINDS][BUCKETS];

    /* The inputs of a run. */
    infer_token *tokens;
    uint32_t *places;
    uint32_t *output_rows;
    uint32_t *table; /* that of the pages, and then that of the rings */
    struct draw *draws;
    struct span_entry *entries;
};

/* What the spans of a run add up to. */
struct tally {
    uint64_t tokens;
    uint64_t kv;
    uint32_t chunks;
    uint32_t outputs;
};

static struct paging paging_for(const struct batcher *batcher, uint32_t tokens)
{
    uint32_t longest = MIN(batcher->options.longest, batcher->cache.capacity);
    uint32_t kv_heads = batcher->model->config.layer[0].kv_heads;
    return (struct paging){table_of_pages(tokens, batcher->options.spans, kv_heads, longest), batcher->logits};
}

static infer_status create_context(struct batcher *batcher, const infer_context_options *theirs)
{
    infer_context_options options = INFER_CONTEXT_OPTIONS_INIT;
    TRY(sized_read(&options, sizeof options, theirs));
    options.plan_capacity = MAX(options.plan_capacity, KINDS * BUCKETS);
    return model_create_context(batcher->model, &options, &batcher->context);
}

static infer_status set_up(struct batcher *batcher)
{
    struct batcher_options *options = &batcher->options;
    const infer_model *model = batcher->model;
    if (!options->pages || !options->tokens || !options->spans || !options->longest)
        return FAIL(INFER_ERROR_ARGUMENT, "a batcher needs room for a page, a token and a sequence");
    if (options->pages > INFER_MAX_CONTEXT / PAGE_TOKENS || options->longest > INFER_MAX_CONTEXT)
        return FAIL(INFER_ERROR_LIMIT, "the cache is past the limit of %d tokens", INFER_MAX_CONTEXT);
    if (options->tokens > INFER_MAX_BATCH)
        return FAIL(INFER_ERROR_LIMIT, "a batch of %" PRIu32 " tokens is past the limit, %d", options->tokens,
                    INFER_MAX_BATCH);
    options->spans = MIN(options->spans, options->tokens);
    TRY(create_context(batcher, options->context));
    batcher->cache = (struct cache){options->cache_type, options->pages * PAGE_TOKENS, options->longest, options->spans,
                                    .batch = options->tokens};
    TRY(cache_create(&batcher->cache, model));
    TRY(infer_buffer_create(model_main_device(model), "logits", INFER_TYPE_F32,
                            INFER_SHAPE(model->config.vocabulary, options->spans), &batcher->logits));

    batcher->tokens = calloc(options->tokens, sizeof *batcher->tokens);
    batcher->places = calloc(options->tokens, 3 * sizeof *batcher->places);
    batcher->output_rows = calloc(options->spans, sizeof *batcher->output_rows);
    int64_t ring_words = forward_rings(&model->config, &batcher->cache, options->tokens).words;
    batcher->table =
        calloc((size_t)(paging_for(batcher, options->tokens).table.words + ring_words), sizeof *batcher->table);
    batcher->draws = calloc(options->spans, sizeof *batcher->draws);
    batcher->entries = calloc(options->spans, sizeof *batcher->entries);
    if (!batcher->entries || !batcher->tokens || !batcher->places || !batcher->output_rows || !batcher->table ||
        !batcher->draws)
        return FAIL_NO_MEMORY();
    return INFER_OK;
}

infer_status batcher_create(infer_model *model, const struct batcher_options *options, struct batcher **batcher)
{
    *batcher = NULL;
    struct batcher *created = calloc(1, sizeof *created);
    if (!created)
        return FAIL_NO_MEMORY();
    created->model = model;
    created->options = *options;
    atomic_fetch_add(&model->references, 1);
    infer_status status = set_up(created);
    if (status == INFER_OK)
        *batcher = created;
    else
        batcher_free(created);
    return status;
}

void batcher_free(struct batcher *batcher)
{
    if (!batcher)
        return;
    infer_context_free(batcher->context);
    for (int kind = 0; kind < KINDS; kind++)
        for (int bucket = 0; bucket < BUCKETS; bucket++)
            forward_release(&batcher->passes[kind][bucket].forward);
    infer_buffer_free(batcher->logits);
    cache_release(&batcher->cache);
    infer_model_free(batcher->model);
    free(batcher->tokens);
    free(batcher->places);
    free(batcher->output_rows);
    free(batcher->table);
    free(batcher->draws);
    free(batcher->entries);
    free(batcher);
}

infer_context *batcher_context(const struct batcher *batcher)
{
    return batcher->context;
}

uint64_t batcher_cache_bytes(const struct batcher *batcher)
{
    return batcher->cache.bytes;
}

bool batcher_can_share_pages(const struct batcher *batcher)
{
    return !batcher->cache.ring && !model_is_recurrent(batcher->model);
}

static uint32_t most_tokens(const struct batcher *batcher, enum kind kind)
{
    return kind == KIND_DECODE ? batcher->options.spans : batcher->options.tokens;
}

static infer_status find_pass(struct batcher *batcher, enum kind kind, int bucket, const struct pass **found)
{
    struct pass *pass = &batcher->passes[kind][bucket];
    *found = pass;
    if (pass->forward.graph)
        return INFER_OK;
    uint32_t tokens = MIN(1U << bucket, most_tokens(batcher, kind));
    pass->paging = paging_for(batcher, tokens);
    if (kind == KIND_DECODE)
        pass->paging.table.limits.chunks = 0;
    struct forward_shape shape = {.tokens = tokens,
                                  .outputs = kind == KIND_PROMPT ? 0 : MIN(tokens, batcher->options.spans),
                                  .all_rows = kind == KIND_DECODE,
                                  .paging = &pass->paging};
    return forward_build(batcher->model, &batcher->cache, &shape, &pass->forward);
}

static infer_status prepare_each(struct batcher *batcher)
{
    for (int bucket = BUCKETS - 1; bucket >= 0; bucket--)
        for (enum kind kind = 0; kind < KINDS; kind++) {
            /* One token that wants logits is a decode. */
            if (bucket > bucket_of(most_tokens(batcher, kind)) || (kind == KIND_MIXED && bucket == 0))
                continue;
            const struct pass *pass;
            TRY(find_pass(batcher, kind, bucket, &pass));
            TRY(infer_context_prepare(batcher->context, pass->forward.graph));
        }
    return INFER_OK;
}

/* The largest plan comes first, but a smaller one may need more scratch memory. That undoes the commands of those
 * before it, which a second round records again. */
infer_status batcher_prepare(struct batcher *batcher)
{
    batcher->rows = 0;
    for (int round = 0; round < 2; round++)
        TRY(explain_batch_failure(prepare_each(batcher), batcher->options.tokens));
    return INFER_OK;
}

/* The kernels trust what passes here. */
static infer_status check_span(const struct batcher *batcher, const struct span *span)
{
    uint64_t kv = (uint64_t)span->position + span->count;
    uint32_t longest = MIN(batcher->options.longest, batcher->cache.capacity);
    if (!span->count || kv > longest)
        return FAIL(INFER_ERROR_LIMIT,
                    "%" PRIu32 " tokens from position %" PRIu32 " are no span of a context of %" PRIu32, span->count,
                    span->position, longest);
    for (uint64_t i = 0; i < div_up(kv, PAGE_TOKENS); i++)
        if (span->pages[i] >= batcher->options.pages)
            return FAIL(INFER_ERROR_ARGUMENT, "there is no page %" PRIu32 " in a cache of %" PRIu32, span->pages[i],
                        batcher->options.pages);
    if (span->slot >= batcher->cache.slots)
        return FAIL(INFER_ERROR_ARGUMENT, "there is no slot %" PRIu32 " among %" PRIu32, span->slot,
                    batcher->cache.slots);
    return model_check_tokens(batcher->model, span->tokens, span->count);
}

static infer_status check_spans(const struct batcher *batcher, const struct span *spans, uint32_t count,
                                struct tally *tally)
{
    const struct batcher_options *options = &batcher->options;
    for (const struct span *span = spans; span < spans + count; span++) {
        TRY(check_span(batcher, span));
        tally->tokens += span->count;
        tally->kv += span->position + span->count;
        tally->chunks += span->count > 1;
        tally->outputs += span->wants_logits;
    }
    if (!count || count > options->spans || tally->chunks > MAX_CHUNKS || tally->tokens > options->tokens)
        return FAIL(INFER_ERROR_LIMIT,
                    "a run has %" PRIu32 " spans, %" PRIu32 " chunks and %" PRIu64 " tokens; "
                    "it needs a span, and may have %" PRIu32 ", %d and %" PRIu32,
                    count, tally->chunks, tally->tokens, options->spans, MAX_CHUNKS, options->tokens);
    return INFER_OK;
}

static void list_tokens(struct batcher *batcher, const struct pass *pass, const struct span *spans, uint32_t count,
                        uint32_t tokens)
{
    uint32_t index = 0;
    uint32_t outputs = 0;
    memset(batcher->entries, 0, batcher->options.spans * sizeof *batcher->entries);
    for (const struct span *span = spans; span < spans + count; span++) {
        batcher->entries[span - spans] = (struct span_entry){index, span->count, span->slot, span->position};
        for (uint32_t i = 0; i < span->count; i++, index++) {
            uint32_t position = span->position + i;
            batcher->tokens[index] = span->tokens[i];
            batcher->places[index] = position;
            batcher->places[tokens + index] = page_table_row(&pass->paging.table, span, position);
            if (batcher->cache.ring)
                batcher->places[2 * tokens + index] = page_table_row(&pass->forward.rings, span, position);
        }
        if (span->wants_logits) {
            batcher->output_rows[outputs] = index - 1;
            batcher->draws[outputs++] = span->draw;
        }
    }
}

static infer_status run_pass(struct batcher *batcher, const struct pass *pass, const struct tally *tally,
                             infer_phase phase, struct attended attended)
{
    const struct forward *forward = &pass->forward;
    infer_binding inputs[] = {
        {forward->tokens, batcher->tokens, tally->tokens * sizeof *batcher->tokens},
        {forward->places, batcher->places,
         tally->tokens * infer_tensor_shape(forward->places).ne[1] * sizeof *batcher->places},
        {forward->table, batcher->table, (size_t)pass->paging.table.words * sizeof *batcher->table},
        {forward->ring_table, batcher->table + pass->paging.table.words,
         (size_t)forward->rings.words * sizeof *batcher->table},
        {forward->draws, batcher->draws, tally->outputs * sizeof *batcher->draws},
        {forward->output_rows, batcher->output_rows, tally->outputs * sizeof *batcher->output_rows},
        {forward->spans, batcher->entries, infer_tensor_shape(forward->spans).ne[1] * sizeof *batcher->entries},
        gather_rows(forward->gather, batcher->tokens, tally->tokens),
    };
    infer_run_options options = INFER_RUN_OPTIONS_INIT;
    options.inputs = inputs;
    options.input_count = drop_unused_bindings(inputs, COUNT_OF(inputs));
    options.phase = phase;
    options.tokens = (uint32_t)tally->tokens;
    options.kv = (uint32_t)MIN(tally->kv, UINT32_MAX);
    options.outputs = tally->outputs;
    return explain_batch_failure(context_run(batcher->context, forward->graph, &options, attended), options.tokens);
}

infer_status batcher_run(struct batcher *batcher, const struct span *spans, uint32_t count, infer_phase phase,
                         const struct candidates **rows)
{
    *rows = NULL;
    batcher->rows = 0;
    struct tally tally = {0};
    TRY(check_spans(batcher, spans, count, &tally));
    enum kind kind = !tally.outputs ? KIND_PROMPT : tally.outputs == tally.tokens ? KIND_DECODE : KIND_MIXED;
    const struct pass *pass;
    TRY(find_pass(batcher, kind, bucket_of((uint32_t)tally.tokens), &pass));
    list_tokens(batcher, pass, spans, count, (uint32_t)tally.tokens);
    page_table_write(&pass->paging.table, spans, count, batcher->table);
    if (batcher->cache.ring)
        page_table_write(&pass->forward.rings, spans, count, batcher->table + pass->paging.table.words);
    TRY(run_pass(batcher, pass, &tally, phase, count_attended(spans, count, batcher->model->config.window)));

    const void *data = NULL;
    if (tally.outputs)
        TRY(infer_context_map(batcher->context, pass->forward.result, &data));
    *rows = data;
    batcher->rows = tally.outputs;
    return INFER_OK;
}

infer_status batcher_read_logits(const struct batcher *batcher, uint32_t row, float *logits)
{
    if (row >= batcher->rows)
        return FAIL(INFER_ERROR_ARGUMENT, "the latest run left no row %" PRIu32 " of logits", row);
    size_t bytes = batcher->model->config.vocabulary * sizeof *logits;
    return infer_buffer_read(batcher->logits, row * bytes, logits, bytes);
}
