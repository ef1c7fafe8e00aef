/* Writes the table through which attention reads a run's sequences. graph/serving.h has its layout. */
#ifndef MODEL_PAGE_TABLE_H
#define MODEL_PAGE_TABLE_H

#include "graph/tensor.h"
#include "model/batch.h"

struct page_table {
    struct table_limits limits;
    int64_t words;
    /* Where these are not 0, a span's own pages do not count. Its slot has `ring` rows, which its positions take in
     * turn, and the table lists only the pages within the window. */
    uint32_t window;
    uint32_t ring;
};

/* Both are for runs of up to so many tokens and spans. */
struct page_table table_of_pages(uint32_t tokens, uint32_t spans, uint32_t kv_heads, uint32_t longest);
struct page_table table_of_rings(uint32_t tokens, uint32_t spans, uint32_t kv_heads, uint32_t window, uint32_t ring);

/* The row of the cache that holds one of the span's positions. */
uint32_t page_table_row(const struct page_table *table, const struct span *span, uint32_t position);

/* The spans' queries follow each other, from 0. */
void page_table_write(const struct page_table *table, const struct span *spans, uint32_t count, uint32_t *words);

/* `window` is 0 for none. */
struct attended count_attended(const struct span *spans, uint32_t count, uint32_t window);

#endif
