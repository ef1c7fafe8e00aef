/* Writes the table through which attention reads a run's sequences. graph/serving.h has its layout. */
#ifndef MODEL_PAGE_TABLE_H
#define MODEL_PAGE_TABLE_H

#include "graph/tensor.h"
#include "model/batch.h"

/* For runs of up to so many tokens and spans. */
struct table_limits page_table_limits(uint32_t tokens, uint32_t spans, uint32_t longest, uint32_t kv_heads);
int64_t page_table_words(const struct table_limits *limits, uint32_t spans);

/* `table` has room for page_table_words(). The spans' queries follow each other, from 0. */
void page_table_write(uint32_t *table, const struct table_limits *limits, const struct span *spans, uint32_t count);

/* `window` is 0 for none. */
struct attended count_attended(const struct span *spans, uint32_t count, uint32_t window);

#endif
