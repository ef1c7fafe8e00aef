/* What `infer-analyze runs` prints for a log of llama.cpp: its blocks. */
#ifndef ANALYZER_OUTPUT_BLOCKS_H
#define ANALYZER_OUTPUT_BLOCKS_H

#include "analyzer/output/report.h"

/* The analysis has a run_log. False without memory. */
bool blocks_print(const struct analysis *analysis, enum format_kind format, FILE *out);

#endif
