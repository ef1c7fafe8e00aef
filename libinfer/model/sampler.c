#include "model/sampler.h"

#include "base/error.h"
#include "base/util.h"
#include "model/heap.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static infer_status check_options(const infer_sampler_options *options)
{
    const struct {
        const char *name;
        float value, min, max;
        const char *range;
    } limits[] = {
        {"the temperature", options->temperature, 0, FLT_MAX, "0 or more"},
        {"top_p", options->top_p, 0, 1, "from 0 to 1"},
        {"min_p", options->min_p, 0, 1, "from 0 to 1"},
        {"the presence penalty", options->presence_penalty, -FLT_MAX, FLT_MAX, "finite"},
        {"the frequency penalty", options->frequency_penalty, -FLT_MAX, FLT_MAX, "finite"},
        {"the repetition penalty", options->repetition_penalty, 0, FLT_MAX, "0 or more"},
    };
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (!(limits[i].value >= limits[i].min && limits[i].value <= limits[i].max))
            return FAIL(INFER_ERROR_ARGUMENT, "%s is %g, and must be %s", limits[i].name, limits[i].value,
                        limits[i].range);
    return INFER_OK;
}

infer_status infer_sampler_create(uint32_t vocabulary, const infer_sampler_options *options, infer_sampler **sampler)
{
    if (!sampler || vocabulary == 0 || vocabulary > INFER_MAX_VOCABULARY)
        return FAIL(INFER_ERROR_ARGUMENT, "a sampler needs 1 to %d tokens, and a place for the result",
                    INFER_MAX_VOCABULARY);
    *sampler = NULL;
    infer_sampler_options chosen = INFER_SAMPLER_OPTIONS_INIT;
    TRY(sized_read(&chosen, sizeof chosen, options));
    TRY(check_options(&chosen));
    if (chosen.top_k >= vocabulary)
        chosen.top_k = 0;
    if (chosen.temperature == 0)
        chosen.top_k = 1;
    if (chosen.repetition_penalty == 0)
        chosen.repetition_penalty = 1;

    infer_sampler *created = malloc(sizeof *created);
    if (!created)
        return FAIL_NO_MEMORY();
    *created = (infer_sampler){
        .options = chosen,
        .vocabulary = vocabulary,
        .random = chosen.seed,
        .raises = chosen.presence_penalty < 0 || chosen.frequency_penalty < 0 || chosen.repetition_penalty < 1,
    };
    *sampler = created;
    return INFER_OK;
}

void infer_sampler_free(infer_sampler *sampler)
{
    if (!sampler)
        return;
    free(sampler->adjustments.slots);
    free(sampler);
}

static infer_status entry_for(infer_sampler *sampler, infer_token token, struct adjustment **entry)
{
    if (!sampler || (uint32_t)token >= sampler->vocabulary)
        return FAIL(INFER_ERROR_ARGUMENT, "token id %" PRId32 " is outside the sampler's vocabulary", token);
    return adjustments_add(&sampler->adjustments, token, entry);
}

infer_status infer_sampler_bias(infer_sampler *sampler, infer_token token, float bias)
{
    if (!(bias <= FLT_MAX))
        return FAIL(INFER_ERROR_ARGUMENT, "a bias is %g, and must be finite or minus infinity", bias);
    struct adjustment *entry;
    TRY(entry_for(sampler, token, &entry));
    entry->bias += bias;
    sampler->raises |= bias > 0;
    return INFER_OK;
}

infer_status infer_sampler_ban(infer_sampler *sampler, infer_token token)
{
    return infer_sampler_bias(sampler, token, -INFINITY);
}

infer_status infer_sampler_add_prompt(infer_sampler *sampler, const infer_token *tokens, size_t count)
{
    if (!sampler || (!tokens && count))
        return FAIL(INFER_ERROR_ARGUMENT, "the sampler or the tokens are NULL");
    for (size_t i = 0; i < count && sampler->options.repetition_penalty != 1; i++) {
        struct adjustment *entry;
        TRY(entry_for(sampler, tokens[i], &entry));
        entry->seen = true;
    }
    return INFER_OK;
}

infer_status sampler_accept(infer_sampler *sampler, infer_token token)
{
    const infer_sampler_options *options = &sampler->options;
    if (options->presence_penalty == 0 && options->frequency_penalty == 0 && options->repetition_penalty == 1)
        return INFER_OK;
    struct adjustment *entry;
    TRY(entry_for(sampler, token, &entry));
    entry->seen = true;
    entry->picks++;
    return INFER_OK;
}

/* SplitMix64. */
uint64_t sampler_random(infer_sampler *sampler)
{
    uint64_t bits = sampler->random += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

double sampler_uniform(infer_sampler *sampler)
{
    return (double)(sampler_random(sampler) >> 11) * 0x1p-53;
}

/* Leaves the `limit` likeliest tokens in the heap. A key is a logit, and later a weight. An index is minus a token, so
 * that a tie goes to the lower token. A NaN fails the comparison with the bar. */
static void keep_likeliest(const infer_sampler *sampler, const float *logits, size_t limit, struct heap *heap)
{
    float bar = -INFINITY;
    for (int32_t token = 0, end = (int32_t)sampler->vocabulary; token < end; token++) {
        if (!(logits[token] > bar) && !sampler->raises)
            continue;
        float logit = adjusted_logit(adjustments_find(&sampler->adjustments, token), &sampler->options, logits[token]);
        if (!(logit > bar))
            continue;
        if (heap->count == limit)
            heap_pop(heap);
        heap_push(heap, (struct heap_item){logit, -token});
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

/* The likeliest weighs 1. What is left is no longer in a heap's order. */
static double keep_heavy(struct heap *heap, float least)
{
    double sum = 0;
    size_t count = heap->count;
    heap->count = 0;
    for (size_t i = 0; i < count; i++)
        if (heap->items[i].key >= least) {
            sum += heap->items[i].key;
            heap->items[heap->count++] = heap->items[i];
        }
    return sum;
}

static infer_token draw(infer_sampler *sampler, struct heap *heap)
{
    double sum = weigh(heap, sampler->options.temperature);
    if (sampler->options.top_p < 1)
        sum = keep_nucleus(heap, sum, sampler->options.top_p);
    if (sampler->options.min_p > 0)
        sum = keep_heavy(heap, sampler->options.min_p);
    double left = sampler_uniform(sampler) * sum;
    size_t chosen = 0;
    while (chosen + 1 < heap->count && left >= heap->items[chosen].key)
        left -= heap->items[chosen++].key;
    return -heap->items[chosen].index;
}

infer_status infer_sampler_pick(infer_sampler *sampler, const float *logits, infer_token *token)
{
    if (!sampler || !logits || !token)
        return FAIL(INFER_ERROR_ARGUMENT, "sampling needs a sampler, logits and a place for the token");
    size_t limit = sampler->options.top_k ? sampler->options.top_k : sampler->vocabulary;
    struct heap heap = {reallocarray(NULL, limit, sizeof *heap.items), 0};
    if (!heap.items)
        return FAIL_NO_MEMORY();
    keep_likeliest(sampler, logits, limit, &heap);
    *token = heap.count ? draw(sampler, &heap) : INFER_NO_TOKEN;
    free(heap.items);
    if (*token == INFER_NO_TOKEN)
        return FAIL(INFER_ERROR_ARGUMENT, "no token can be picked: every logit is NaN, minus infinity or banned");
    return sampler_accept(sampler, *token);
}
