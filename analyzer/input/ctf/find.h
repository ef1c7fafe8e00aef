/* Finds the traces in and below a folder, which babeltrace2's source does not do. */
#ifndef ANALYZER_INPUT_CTF_FIND_H
#define ANALYZER_INPUT_CTF_FIND_H

#include "analyzer/base/diagnostics.h"

#include <glib.h>

/* Whether a file or folder of that name is what an archiver or a file manager adds to the user's own. */
bool is_litter(const char *name);

/* The real paths of the traces' folders, some more than once. NULL, after saying why, where there is none. */
GPtrArray *find_traces(const char *input, struct diagnostics *diagnostics);

#endif
