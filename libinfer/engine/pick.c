/* This is rejection sampling. One token is proposed: a candidate by its true weight, or the device's draw from the
 * tail by a weight that leaves out the penalties, and so is no smaller than the true one. A rejected proposal is
 * followed by a fresh draw from the whole row. */
#include "engine/pick.h"

#include "base/error.h"

#include <math.h>
#include <stdlib.h>

/* If a penalty lowers the best logit by more than so many temperatures, the tail's weight may have underflowed. */
enum { MAX_SHIFT = 50 };

struct entry {
    struct pick pick;
    float logit; /* adjusted */
    double weight;
    double above; /* the weight of the entries ahead of it */
};

struct head {
    const infer_sampler *sampler;
    struct entry entries[CANDIDATES]; /* the likeliest first */
    uint32_t count;
    uint32_t ranked;           /* the first so many are likelier than all of the tail */
    uint32_t adjusted_in_tail; /* how many tokens of the tail have a penalty or a bias */
    float floor;               /* no logit of the tail is higher */
    double sum, ranked_sum;
    double tail, least_tail; /* its weight without those adjustments, and the least that it can be with them */
};

enum verdict { REJECTED, ACCEPTED, UNDECIDED };

struct draw next_draw(infer_sampler *sampler)
{
    /* With top_k the tail is never drawn from, and temperature 0 spares the device that work. */
    return (struct draw){sampler->options.top_k ? 0 : sampler->options.temperature, (uint32_t)sampler_random(sampler)};
}

static float adjust(const infer_sampler *sampler, infer_token token, float logit)
{
    return adjusted_logit(adjustments_find(&sampler->adjustments, token), &sampler->options, logit);
}

static double weight_of(const struct head *head, float logit)
{
    float best = head->entries[0].logit;
    return logit == best ? 1 : expf((logit - best) / head->sampler->options.temperature);
}

/* The candidates come sorted and few are adjusted, so an insertion sort has little to do. */
static void sort_head(struct head *head, const struct candidates *row)
{
    const infer_sampler *sampler = head->sampler;
    head->floor = row->logits[CANDIDATES - 1];
    head->adjusted_in_tail = sampler->adjustments.count;
    for (uint32_t i = 0; i < CANDIDATES && row->tokens[i] >= 0; i++) {
        const struct adjustment *adjustment = adjustments_find(&sampler->adjustments, row->tokens[i]);
        float logit = adjusted_logit(adjustment, &sampler->options, row->logits[i]);
        head->adjusted_in_tail -= adjustment != NULL;
        if (!(logit > -INFINITY))
            continue;
        uint32_t at = head->count++;
        for (; at > 0 && head->entries[at - 1].logit < logit; at--)
            head->entries[at] = head->entries[at - 1];
        head->entries[at] = (struct entry){{row->tokens[i], row->logits[i]}, .logit = logit};
        head->ranked += logit >= head->floor;
    }
}

/* False if the candidates do not say enough to propose a token. */
static bool weigh_head(struct head *head, const struct candidates *row)
{
    const infer_sampler_options *options = &head->sampler->options;
    if (head->ranked == 0 || options->top_k > head->ranked || !isfinite(row->logits[0]))
        return false;
    if (options->top_k) {
        head->count = head->ranked = options->top_k;
    } else {
        if (row->logits[0] - head->entries[0].logit > MAX_SHIFT * options->temperature)
            return false;
        head->tail = row->tail_token < 0 ? 0 : row->tail_weight * weight_of(head, row->logits[0]);
        head->least_tail = fmax(0, head->tail - head->adjusted_in_tail * weight_of(head, head->floor));
    }
    for (uint32_t i = 0; i < head->count; i++) {
        struct entry *entry = &head->entries[i];
        entry->weight = weight_of(head, entry->logit);
        entry->above = head->sum;
        head->sum += entry->weight;
        head->ranked_sum += i < head->ranked ? entry->weight : 0;
    }
    return true;
}

/* Whether min_p and top_p keep a token. The likelier ones weigh from `above` to `above + doubt`. */
static enum verdict judge(const struct head *head, double weight, double above, double doubt)
{
    const infer_sampler_options *options = &head->sampler->options;
    if (weight < options->min_p)
        return REJECTED;
    if (options->top_p == 1 || above == 0 || above + doubt < options->top_p * (head->sum + head->least_tail))
        return ACCEPTED;
    return above >= options->top_p * (head->sum + head->tail) ? REJECTED : UNDECIDED;
}

static enum verdict judge_entry(const struct head *head, uint32_t i)
{
    return judge(head, head->entries[i].weight, head->entries[i].above, i < head->ranked ? 0 : head->tail);
}

/* What is sure to be rejected is left out beforehand, so that a rejection is rare. */
static enum verdict propose(infer_sampler *sampler, const struct head *head, const struct candidates *row,
                            struct pick *pick)
{
    uint32_t count = head->count;
    while (count > 1 && judge_entry(head, count - 1) == REJECTED)
        count--;
    double sum = head->entries[count - 1].above + head->entries[count - 1].weight;
    double doubt = head->sum - head->ranked_sum + head->tail;
    bool has_tail = head->tail > 0 && judge(head, weight_of(head, head->floor), head->ranked_sum, doubt) != REJECTED;
    double point = sampler_uniform(sampler) * (sum + (has_tail ? head->tail : 0));
    if (has_tail && point >= sum) {
        *pick = (struct pick){row->tail_token, row->tail_logit};
        float logit = adjust(sampler, pick->token, pick->logit);
        if (!(sampler_uniform(sampler) < expf((logit - pick->logit) / sampler->options.temperature)))
            return REJECTED;
        return judge(head, weight_of(head, logit), head->ranked_sum, doubt);
    }
    while (count > 1 && point < head->entries[count - 1].above)
        count--;
    *pick = head->entries[count - 1].pick;
    return judge_entry(head, count - 1);
}

static bool is_in_nucleus(const struct head *head, const float *logits, struct pick pick)
{
    const infer_sampler *sampler = head->sampler;
    float bar = adjust(sampler, pick.token, pick.logit);
    double above = 0, total = head->sum + head->tail;
    for (infer_token token = 0; token < (infer_token)sampler->vocabulary; token++) {
        float logit = logits[token] >= bar ? adjust(sampler, token, logits[token]) : -INFINITY;
        if (logit > bar || (logit == bar && token < pick.token))
            above += weight_of(head, logit);
    }
    for (uint32_t i = 0; i < sampler->adjustments.room; i++) {
        const struct adjustment *entry = &sampler->adjustments.slots[i];
        float logit = logits[entry->token];
        if (entry->used && logit < head->floor)
            total -= weight_of(head, logit) - weight_of(head, adjusted_logit(entry, &sampler->options, logit));
    }
    return above < sampler->options.top_p * total;
}

infer_status pick_token(infer_sampler *sampler, const struct cut_row *row, struct pick *pick)
{
    struct head head = {.sampler = sampler};
    sort_head(&head, row->candidates);
    enum verdict verdict = REJECTED;
    if (!sampler->raises && weigh_head(&head, row->candidates))
        verdict = propose(sampler, &head, row->candidates, pick);
    if (verdict == ACCEPTED)
        return sampler_accept(sampler, pick->token);

    const float *logits;
    TRY(row->read(row->user, &logits));
    if (verdict == UNDECIDED && is_in_nucleus(&head, logits, *pick))
        return sampler_accept(sampler, pick->token);
    TRY(infer_sampler_pick(sampler, logits, &pick->token));
    pick->logit = logits[pick->token];
    return INFER_OK;
}
