#ifndef ANALYZER_OUTPUT_JSON_H
#define ANALYZER_OUTPUT_JSON_H

#include "analyzer/base/message.h"
#include "analyzer/output/summary.h"

#include <jansson.h>

/* A row as doc/json.md describes it. NULL without memory. */
json_t *row_to_json(const struct phase_profile *phase, const struct row *row, uint64_t whole_ns, enum grouping by);

/* The fields that every JSON report begins with. NULL without memory. */
json_t *status_to_json(const struct diagnostics *diagnostics);

json_t *context_to_json(const struct context_summary *context);

/* Both take the value over, and return whether it was not NULL. */
bool json_print(json_t *root, FILE *out);
/* A line of CSV from a flat object: its keys, or its values. No text can become a formula. */
bool csv_print(json_t *row, bool keys, FILE *out);

#endif
