/* Finds a stream that lacks its last packets, of which LTTng counts nothing. */
#ifndef ANALYZER_READ_TAILS_H
#define ANALYZER_READ_TAILS_H

#include "analyzer/read/survey.h"

/* Warns of the first such stream of the trace. False, having said so, when memory ran out. */
bool tails_check(const struct trace *trace, struct analysis *analysis);

#endif
