/* Finds a stream that lacks its last packets, of which LTTng counts nothing. */
#ifndef ANALYZER_INPUT_CTF_REPAIR_TRUNCATED_STREAMS_H
#define ANALYZER_INPUT_CTF_REPAIR_TRUNCATED_STREAMS_H

#include "analyzer/input/ctf/survey.h"

/* Warns of the trace's first such stream. */
void warn_of_truncated_stream(const struct trace *trace, struct diagnostics *diagnostics);

#endif
