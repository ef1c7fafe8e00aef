#include "model/page_table.h"

#include "base/util.h"
#include "tracepoints/attribution/cost.h"

#include <string.h>

enum {
    MIN_SLICE = 128,     /* positions; fewer are read sooner than their parts are joined */
    FILLING_TASKS = 256, /* pairs of a slice and a KV head that keep a large GPU busy */
    MAX_SPARE_SLICES = 64,
};

static uint32_t entry_words(const struct table_limits *limits)
{
    return MAX_CHUNKS * WORDS_OF(struct chunk_entry) + (uint32_t)limits->slices * WORDS_OF(struct slice_entry);
}

struct page_table table_of_pages(uint32_t tokens, uint32_t spans, uint32_t kv_heads, uint32_t longest)
{
    spans = MIN(spans, tokens);
    int32_t spare = (int32_t)MIN(div_up(FILLING_TASKS, MAX(kv_heads, 1)), MAX_SPARE_SLICES);
    struct table_limits limits = {
        .slices = (int32_t)spans + spare,
        .spare_slices = spare,
        .chunks = (int32_t)MIN(MIN(tokens / 2, spans), MAX_CHUNKS),
        .longest = (int32_t)longest,
    };
    return (struct page_table){limits, .words = (int64_t)(entry_words(&limits) + spans * div_up(longest, PAGE_TOKENS))};
}

struct page_table table_of_rings(uint32_t tokens, uint32_t spans, uint32_t kv_heads, uint32_t window, uint32_t ring)
{
    /* What a span sees may begin and end on one page, which is then listed twice. */
    struct page_table table = table_of_pages(tokens, spans, kv_heads, ring + PAGE_TOKENS);
    table.window = window;
    table.ring = ring;
    return table;
}

uint32_t page_table_row(const struct page_table *table, const struct span *span, uint32_t position)
{
    if (table->ring)
        return span->slot * table->ring + position % table->ring;
    return span->pages[position / PAGE_TOKENS] * PAGE_TOKENS + position % PAGE_TOKENS;
}

/* The first position that the span reads through this table. */
static uint32_t first_seen(const struct page_table *table, const struct span *span)
{
    return table->ring ? span->position + 1 - MIN(span->position + 1, table->window) : 0;
}

/* Each query rounds its count of slices up by less than one, so they all fit. */
static uint64_t slice_length(const struct page_table *table, const struct span *spans, uint32_t count)
{
    uint64_t positions = 0;
    for (const struct span *span = spans; span < spans + count; span++)
        positions += span->count == 1 ? span->position + 1 - first_seen(table, span) : 0;
    return MAX(div_up(positions, (uint64_t)table->limits.spare_slices), MIN_SLICE);
}

void page_table_write(const struct page_table *table, const struct span *spans, uint32_t count, uint32_t *words)
{
    struct chunk_entry *chunk = (void *)words;
    struct slice_entry *slice = (void *)(chunk + MAX_CHUNKS);
    uint64_t length = slice_length(table, spans, count);
    uint32_t word = entry_words(&table->limits);
    uint32_t query = 0;
    memset(words, 0, word * sizeof *words);
    for (const struct span *span = spans; span < spans + count; span++) {
        uint32_t first = first_seen(table, span), kv = span->position + span->count;
        uint32_t pages = word - first / PAGE_TOKENS;
        if (span->count > 1)
            *chunk++ = (struct chunk_entry){query, kv, pages, span->count};
        else
            for (uint32_t split = 0, splits = (uint32_t)div_up(kv - first, length); split < splits; split++)
                *slice++ = (struct slice_entry){query, kv, pages, split | splits << 16};
        for (uint32_t position = first - first % PAGE_TOKENS; position < kv; position += PAGE_TOKENS)
            words[word++] = page_table_row(table, span, position) / PAGE_TOKENS;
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
