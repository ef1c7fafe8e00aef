/* Finds a stream that lacks its last packets, of which LTTng counts nothing. */
#ifndef ANALYZER_INPUT_CTF_REPAIR_TRUNCATED_STREAMS_H
#define ANALYZER_INPUT_CTF_REPAIR_TRUNCATED_STREAMS_H

#include "analyzer/input/ctf/survey.h"

/* Warns of the first such stream of the trace. False, having said so, when memory ran out. */
bool tails_check(const struct trace *trace, struct reader *reader);

#endif
