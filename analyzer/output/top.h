/* One refresh of the live view, as text. */
#ifndef ANALYZER_OUTPUT_TOP_H
#define ANALYZER_OUTPUT_TOP_H

#include "analyzer/commands/live.h"

/* With at most `rows` ops. False without memory. */
bool frame_print(const struct live *live, FILE *out, size_t width, size_t rows);

#endif
