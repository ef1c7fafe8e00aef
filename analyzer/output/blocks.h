/* What `infer-analyze runs` prints for a log of llama.cpp: its blocks. */
#ifndef ANALYZER_OUTPUT_BLOCKS_H
#define ANALYZER_OUTPUT_BLOCKS_H

#include "analyzer/output/runs.h"

/* False without memory. */
bool blocks_print(const struct runs_view *view, FILE *out);

#endif
