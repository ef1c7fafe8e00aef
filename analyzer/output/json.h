/* What all JSON and CSV output shares. */
#ifndef ANALYZER_OUTPUT_JSON_H
#define ANALYZER_OUTPUT_JSON_H

#include "analyzer/base/message.h"
#include "analyzer/output/summary.h"
#include "analyzer/output/values.h"

/* Adds the record's columns to the object, and returns it. `traits` are the bits that describe the table. */
json_t *json_add_record(json_t *object, const struct column *columns, unsigned traits, const void *record);

/* The fields that every JSON report begins with. */
json_t *status_to_json(const struct diagnostics *diagnostics);
json_t *contexts_to_json(const struct summary *summary);
/* An array of the names that '+' joins. */
json_t *members_to_json(const char *members);

/* Both take the value over. */
void json_print(json_t *root, FILE *out);
/* A line of CSV from a flat object: its keys, or its values. No text can become a formula. */
void csv_print(json_t *row, bool keys, FILE *out);
/* The columns' keys, each after a comma. */
void csv_print_keys(const struct column *columns, unsigned traits, FILE *out);

#endif
