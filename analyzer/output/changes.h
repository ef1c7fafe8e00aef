/* The changes that were found in a history. */
#ifndef ANALYZER_OUTPUT_CHANGES_H
#define ANALYZER_OUTPUT_CHANGES_H

#include "analyzer/analysis/changes/changes.h"
#include "analyzer/output/format.h"

#include <jansson.h>

struct changes_view {
    const struct changes *changes;
    const struct diagnostics *diagnostics;
};

/* They take one of those. */
extern const struct printers changes_printers;

/* An array with an object for each. Its "text" says it all in a sentence. */
json_t *changes_to_json(const struct changes *changes);

#endif
