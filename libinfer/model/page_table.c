#include "model/page_table.h"

#include "base/util.h"
#include "tracepoints/attribution/cost.h"

#include <string.h>

enum {
    MIN_SLICE = 128,     /* positions; fewer are read sooner than their parts are joined */
    FILLING_TASKS = 256, /* pairs of a slice and a KV head that keep a large GPU busy */
    MAX_SPARE_SLICES = 64,
};

struct table_limits page_table_limits(uint32_t tokens, uint32_t spans, uint32_t longest, uint32_t kv_heads)
{
    return (struct table_limits){
        .chunks = (int32_t)MIN(MIN(tokens / 2, spans), MAX_CHUNKS),
        .spare_slices = (int32_t)MIN(div_up(FILLING_TASKS, kv_heads), MAX_SPARE_SLICES),
        .slices = (int32_t)(spans + MIN(div_up(FILLING_TASKS, kv_heads), MAX_SPARE_SLICES)),
        .longest = (int32_t)longest,
    };
}

static uint32_t entry_words(const struct table_limits *limits)
{
    return MAX_CHUNKS * WORDS_OF(struct chunk_entry) + (uint32_t)limits->slices * WORDS_OF(struct slice_entry);
}

int64_t page_table_words(const struct table_limits *limits, uint32_t spans)
{
    return (int64_t)(entry_words(limits) + spans * div_up((uint64_t)limits->longest, PAGE_TOKENS));
}

/* Each query rounds its count of slices up by less than one, so they all fit. */
static uint64_t slice_length(const struct table_limits *limits, const struct span *spans, uint32_t count)
{
    uint64_t positions = 0;
    for (const struct span *span = spans; span < spans + count; span++)
        positions += span->count == 1 ? span->position + 1 : 0;
    return MAX(div_up(positions, (uint64_t)limits->spare_slices), MIN_SLICE);
}

void page_table_write(uint32_t *table, const struct table_limits *limits, const struct span *spans, uint32_t count)
{
    struct chunk_entry *chunk = (void *)table;
    struct slice_entry *slice = (void *)(chunk + MAX_CHUNKS);
    uint64_t length = slice_length(limits, spans, count);
    uint32_t word = entry_words(limits);
    uint32_t query = 0;
    memset(table, 0, word * sizeof *table);
    for (const struct span *span = spans; span < spans + count; span++) {
        uint32_t kv = span->position + span->count;
        if (span->count > 1)
            *chunk++ = (struct chunk_entry){query, kv, word, span->count};
        else
            for (uint32_t split = 0, splits = (uint32_t)div_up(kv, length); split < splits; split++)
                *slice++ = (struct slice_entry){query, kv, word, split | splits << 16};
        uint32_t pages = (uint32_t)div_up(kv, PAGE_TOKENS);
        memcpy(table + word, span->pages, pages * sizeof *table);
        word += pages;
        query += span->count;
    }
}

struct attended count_attended(const struct span *spans, uint32_t count, uint32_t window)
{
    struct attended attended = {0};
    uint64_t window_kv = 0;
    for (const struct span *span = spans; span < spans + count; span++) {
        uint32_t kv = span->position + span->count;
        attended.pairs += causal_pairs(kv, kv) - causal_pairs(span->position, kv);
        attended.window_pairs += causal_pairs(kv, window) - causal_pairs(span->position, window);
        window_kv += window ? MIN(kv, (uint64_t)window + span->count - 1) : 0;
    }
    attended.window_kv = (uint32_t)MIN(window_kv, UINT32_MAX);
    return attended;
}
