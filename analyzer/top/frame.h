/* One refresh of the live view, as text. */
#ifndef ANALYZER_TOP_FRAME_H
#define ANALYZER_TOP_FRAME_H

#include "analyzer/top/live.h"

/* With at most `rows` ops. False without memory. */
bool frame_print(const struct live *live, FILE *out, size_t width, size_t rows);

#endif
