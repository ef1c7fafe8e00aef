/* The changes that were found in a history. */
#ifndef ANALYZER_OUTPUT_CHANGES_H
#define ANALYZER_OUTPUT_CHANGES_H

#include "analyzer/analysis/changes/changes.h"
#include "analyzer/output/format.h"

#include <jansson.h>

void changes_print(const struct changes *changes, const struct diagnostics *diagnostics, enum format_kind format,
                   FILE *out);

/* An array with an object for each. Its "text" says it all in a sentence. */
json_t *changes_to_json(const struct changes *changes);

#endif
