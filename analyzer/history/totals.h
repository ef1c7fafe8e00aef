/* Adds the sum of one source's records to what reads a history. */
#ifndef ANALYZER_HISTORY_TOTALS_H
#define ANALYZER_HISTORY_TOTALS_H

#include "analyzer/history/read.h"
#include "analyzer/history/record.h"

/* It may change the record. False after saying why. */
bool totals_add(const struct history_readers *readers, struct record *record, const struct context_summary *source,
                const struct selection *selection, struct diagnostics *diagnostics);

#endif
