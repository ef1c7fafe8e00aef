/* Writes events as a trace in CTF 1.8: a folder with a file `metadata`, and any other files with events. */
#ifndef ANALYZER_OUTPUT_CTF_H
#define ANALYZER_OUTPUT_CTF_H

#include "analyzer/input/reader.h"

#include <glib.h>

/* For events of that host and clock. The caller frees it. */
char *ctf_metadata(const struct origin *origin);
void ctf_add_event(GByteArray *file, enum event_type type, const union event *event, const struct origin *origin);

#endif
