#ifndef ANALYZER_REPORT_JSON_H
#define ANALYZER_REPORT_JSON_H

#include "analyzer/report/report.h"

#include <jansson.h>

/* A row as doc/json.md describes it. NULL without memory. */
json_t *row_to_json(const struct phase_profile *phase, const struct row *row, uint64_t whole_ns, enum grouping by);

/* The fields that every JSON report begins with. NULL without memory. */
json_t *status_to_json(const struct analysis *analysis);

#endif
