/* A timeline in the Trace Event format. It is streamed: Jansson would take several times as long over millions. */
#ifndef ANALYZER_OUTPUT_PERFETTO_H
#define ANALYZER_OUTPUT_PERFETTO_H

#include "analyzer/analysis/timeline/timeline.h"

struct perfetto;

/* `summary` names the processes, and must outlive the writer. Times are written from `zero_ns`, since a double cannot
 * hold one from 1970 to the nanosecond. */
struct perfetto *perfetto_begin(FILE *out, const struct summary *summary, uint64_t zero_ns);
/* A timeline's `write`. False where the output has failed. */
bool perfetto_write(void *perfetto, const struct timeline_event *event);
void perfetto_end(struct perfetto *perfetto, const struct summary *summary, const struct diagnostics *diagnostics);
void perfetto_free(struct perfetto *perfetto);

#endif
