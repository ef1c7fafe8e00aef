#include "analyzer/join/payloads.h"

#include "tracepoints/schema/codec.h"

#include <glib.h>

static void close_payload(struct payloads *payloads, struct payload *payload)
{
    g_free(payload->words);
    ranges_clear(&payload->received);
    payloads->count--;
    memmove(payload, payload + 1, (size_t)(payloads->open + payloads->count - payload) * sizeof *payload);
}

static struct payload *open_payload(struct payloads *payloads, uint64_t owner, uint64_t id, uint32_t total)
{
    for (size_t i = payloads->count; i-- > 0;)
        if (payloads->open[i].owner == owner && payloads->open[i].id == id && payloads->open[i].total == total)
            return &payloads->open[i];
    if (payloads->count == PAYLOADS_OPEN)
        close_payload(payloads, payloads->open);
    payloads->open[payloads->count] =
        (struct payload){.owner = owner, .id = id, .total = total, .words = g_new(uint64_t, total)};
    return &payloads->open[payloads->count++];
}

enum payload_state payloads_add(struct payloads *payloads, uint64_t owner, uint64_t id, struct chunk *chunk)
{
    if (!chunk->count || chunk->total > PAYLOAD_MAX_WORDS || (uint64_t)chunk->offset + chunk->count > chunk->total)
        return PAYLOAD_INVALID;
    if (chunk->count == chunk->total)
        return PAYLOAD_WHOLE;
    struct payload *payload = open_payload(payloads, owner, id, chunk->total);
    ranges_add(&payload->received, chunk->offset, chunk->offset + chunk->count);
    memcpy(payload->words + chunk->offset, chunk->words, chunk->count * sizeof *chunk->words);
    if (ranges_size(&payload->received) < payload->total)
        return PAYLOAD_PARTIAL;
    g_free(payloads->finished);
    payloads->finished = payload->words;
    payload->words = NULL;
    *chunk = (struct chunk){.total = payload->total, .count = payload->total, .words = payloads->finished};
    close_payload(payloads, payload);
    return PAYLOAD_WHOLE;
}

void payloads_clear(struct payloads *payloads)
{
    while (payloads->count)
        close_payload(payloads, &payloads->open[payloads->count - 1]);
    g_free(payloads->finished);
    payloads->finished = NULL;
}
