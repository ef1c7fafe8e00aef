/* Lists a block's rows and fusions for the sink, with the fusions that llama.cpp cancelled taken apart. */
#ifndef ANALYZER_INPUT_PERFLOG_ROWS_H
#define ANALYZER_INPUT_PERFLOG_ROWS_H

#include "analyzer/input/perflog/workload.h"
#include "analyzer/input/reader.h"

/* The caller frees both lists. Returns whether any row names a fusion. */
bool rows_list(struct log_names *names, const struct block *block, const struct workload *load,
               struct logged_block *listed);

#endif
