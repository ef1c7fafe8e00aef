#include "base/error.h"
#include "base/util.h"
#include "model/heap.h"

#include <infer/model.h>

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* A candidate's key is its logit, and later its weight. Its index is minus its token, so that a tie
 * goes to the lower token. */
struct infer_sampler {
    infer_sampler_options options;
    uint32_t vocabulary;
    uint64_t random;
    bool *banned;
    struct heap candidates;
};

infer_status infer_sampler_create(uint32_t vocabulary, const infer_sampler_options *options, infer_sampler **sampler)
{
    if (!sampler || vocabulary == 0 || vocabulary > INFER_MAX_VOCABULARY)
        return FAIL(INFER_ERROR_ARGUMENT, "a sampler needs 1 to %d tokens, and a place for the result",
                    INFER_MAX_VOCABULARY);
    *sampler = NULL;
    infer_sampler_options chosen = INFER_SAMPLER_OPTIONS_INIT;
    TRY(sized_read(&chosen, sizeof chosen, options));
    if (!(chosen.temperature >= 0 && chosen.temperature <= FLT_MAX))
        return FAIL(INFER_ERROR_ARGUMENT, "the temperature is %g, and must be 0 or more", chosen.temperature);
    if (!(chosen.top_p >= 0 && chosen.top_p <= 1))
        return FAIL(INFER_ERROR_ARGUMENT, "top_p is %g, and must be from 0 to 1", chosen.top_p);

    infer_sampler *created = malloc(sizeof *created);
    if (!created)
        return FAIL_NO_MEMORY();
    *created = (infer_sampler){
        .options = chosen,
        .vocabulary = vocabulary,
        .random = chosen.seed,
        .banned = calloc(vocabulary, sizeof *created->banned),
        .candidates.items = calloc(vocabulary, sizeof *created->candidates.items),
    };
    if (!created->banned || !created->candidates.items) {
        infer_sampler_free(created);
        return FAIL_NO_MEMORY();
    }
    *sampler = created;
    return INFER_OK;
}

void infer_sampler_free(infer_sampler *sampler)
{
    if (!sampler)
        return;
    free(sampler->banned);
    free(sampler->candidates.items);
    free(sampler);
}

infer_status infer_sampler_ban(infer_sampler *sampler, infer_token token)
{
    if (!sampler || (uint32_t)token >= sampler->vocabulary)
        return FAIL(INFER_ERROR_ARGUMENT, "token id %" PRId32 " is outside the sampler's vocabulary", token);
    sampler->banned[token] = true;
    return INFER_OK;
}

/* SplitMix64, as a number in [0, 1). */
static double next_uniform(uint64_t *state)
{
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

/* Leaves the `limit` likeliest tokens in the heap. A NaN fails the comparison with the bar. */
static void keep_likeliest(infer_sampler *sampler, const float *logits, size_t limit)
{
    struct heap *heap = &sampler->candidates;
    float bar = -INFINITY;
    heap->count = 0;
    for (int32_t token = 0, end = (int32_t)sampler->vocabulary; token < end; token++) {
        if (!(logits[token] > bar) || sampler->banned[token])
            continue;
        if (heap->count == limit)
            heap_pop(heap);
        heap_push(heap, (struct heap_item){logits[token], -token});
        if (heap->count == limit)
            bar = heap->items[0].key;
    }
}

/* Turns logits into weights, which keeps their order, and returns the sum. */
static double weigh(struct heap *heap, float temperature)
{
    float best = -INFINITY;
    for (size_t i = 0; i < heap->count; i++)
        best = MAX(best, heap->items[i].key);
    double sum = 0;
    for (size_t i = 0; i < heap->count; i++) {
        float logit = heap->items[i].key;
        heap->items[i].key = logit == best ? 1 : expf((logit - best) / temperature);
        sum += heap->items[i].key;
    }
    return sum;
}

/* Drops the least likely candidates while the rest still hold `share` of the sum. Returns what they hold. */
static double keep_nucleus(struct heap *heap, double sum, float share)
{
    double needed = sum * share;

    /* However many there are, those under the bar together weigh less than may go: no need to sort them. */
    double bar = (sum - needed) / (double)heap->count;
    size_t count = heap->count;
    heap->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (heap->items[i].key < MIN(bar, 1))
            sum -= heap->items[i].key;
        else
            heap_push(heap, heap->items[i]);
    }
    while (heap->count > 1 && sum - heap->items[0].key >= needed)
        sum -= heap_pop(heap).key;
    return sum;
}

static infer_token draw(infer_sampler *sampler)
{
    struct heap *heap = &sampler->candidates;
    double sum = weigh(heap, sampler->options.temperature);
    if (sampler->options.top_p < 1)
        sum = keep_nucleus(heap, sum, sampler->options.top_p);
    double left = next_uniform(&sampler->random) * sum;
    size_t chosen = 0;
    while (chosen + 1 < heap->count && left >= heap->items[chosen].key)
        left -= heap->items[chosen++].key;
    return -heap->items[chosen].index;
}

infer_status infer_sampler_pick(infer_sampler *sampler, const float *logits, infer_token *token)
{
    if (!sampler || !logits || !token)
        return FAIL(INFER_ERROR_ARGUMENT, "sampling needs a sampler, logits and a place for the token");
    bool greedy = sampler->options.temperature == 0;
    uint32_t top_k = sampler->options.top_k ? sampler->options.top_k : sampler->vocabulary;
    keep_likeliest(sampler, logits, greedy ? 1 : top_k);
    if (sampler->candidates.count == 0)
        return FAIL(INFER_ERROR_ARGUMENT, "no token can be picked: every logit is NaN, minus infinity or banned");
    *token = greedy ? -sampler->candidates.items[0].index : draw(sampler);
    return INFER_OK;
}
