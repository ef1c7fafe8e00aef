/* Puts the chunks of a plan's definition or of a run's timings back together, in whatever order and however often they
 * come. When too many payloads are unfinished, the one that has gone longest without a chunk is given up. */
#include "analyzer/join/state.h"
#include "tracepoints/schema/codec.h"

struct payload {
    uint64_t owner;
    uint64_t id;
    uint32_t total;
    bool whole;
    GArray *received; /* ranges of words */
    uint64_t words[];
};

static void free_payload(void *data)
{
    g_array_unref(((struct payload *)data)->received);
    g_free(data);
}

GPtrArray *payloads_new(void)
{
    return g_ptr_array_new_with_free_func(free_payload);
}

/* Takes it out of the array, or makes it. The last one may be the whole payload of the call before. */
static struct payload *take_payload(GPtrArray *payloads, uint64_t owner, uint64_t id, uint32_t total)
{
    for (unsigned i = payloads->len; i-- > 0;) {
        const struct payload *payload = payloads->pdata[i];
        if (payload->whole)
            g_ptr_array_remove_index(payloads, i);
        else if (payload->owner == owner && payload->id == id && payload->total == total)
            return g_ptr_array_steal_index(payloads, i);
    }
    if (payloads->len == PAYLOADS_OPEN)
        g_ptr_array_remove_index(payloads, 0);
    struct payload *payload = g_malloc(sizeof *payload + total * sizeof *payload->words);
    *payload = (struct payload){owner, id, total, .received = ranges_new()};
    return payload;
}

enum payload_state payloads_add(GPtrArray *payloads, uint64_t owner, uint64_t id, struct chunk *chunk)
{
    if (!chunk->count || chunk->total > PAYLOAD_MAX_WORDS || (uint64_t)chunk->offset + chunk->count > chunk->total)
        return PAYLOAD_INVALID;
    if (chunk->count == chunk->total)
        return PAYLOAD_WHOLE;
    struct payload *payload = take_payload(payloads, owner, id, chunk->total);
    g_ptr_array_add(payloads, payload);
    ranges_add(payload->received, chunk->offset, chunk->offset + chunk->count);
    memcpy(payload->words + chunk->offset, chunk->words, chunk->count * sizeof *chunk->words);
    if (ranges_lack(payload->received, (struct range){0, payload->total}))
        return PAYLOAD_PARTIAL;
    payload->whole = true;
    *chunk = (struct chunk){.total = payload->total, .count = payload->total, .words = payload->words};
    return PAYLOAD_WHOLE;
}
