#include "model/adjustments.h"

#include "base/error.h"

#include <stdlib.h>

enum { FIRST_ROOM = 16 };

static infer_status grow(struct adjustments *table)
{
    struct adjustments grown = {.room = table->room ? 2 * table->room : FIRST_ROOM, .count = table->count};
    grown.slots = calloc(grown.room, sizeof *grown.slots);
    if (!grown.slots)
        return FAIL_NO_MEMORY();
    for (uint32_t i = 0; i < table->room; i++)
        if (table->slots[i].used)
            *adjustments_slot(&grown, table->slots[i].token) = table->slots[i];
    free(table->slots);
    *table = grown;
    return INFER_OK;
}

infer_status adjustments_add(struct adjustments *table, infer_token token, struct adjustment **entry)
{
    if (2 * table->count >= table->room)
        TRY(grow(table));
    *entry = adjustments_slot(table, token);
    if (!(*entry)->used) {
        **entry = (struct adjustment){.used = true, .token = token};
        table->count++;
    }
    return INFER_OK;
}

float adjusted_logit(const struct adjustment *entry, const infer_sampler_options *options, float logit)
{
    if (!entry)
        return logit;
    if (entry->seen)
        logit = logit > 0 ? logit / options->repetition_penalty : logit * options->repetition_penalty;
    if (entry->picks)
        logit -= options->presence_penalty + (float)entry->picks * options->frequency_penalty;
    return logit + entry->bias;
}
