/* From babeltrace2's events to the structs of tracepoints/schema/events.h. Fields are found by name, once
 * for each event class; one that is missing, or of another type, reads as zero or empty. */
#ifndef ANALYZER_INPUT_CTF_FIELDS_H
#define ANALYZER_INPUT_CTF_FIELDS_H

#include "analyzer/input/ctf/records.h"

#include <babeltrace2/babeltrace.h>
#include <glib.h>

/* It lives as long as the decoder's process. */
struct field_reader {
    GHashTable *classes;
    GArray *words;
};

void field_reader_init(struct field_reader *reader);

/* Sets the record's type, kind, text and event, which hold until the next call. */
void fields_read_event(struct field_reader *reader, const bt_event *event, struct record *record);

#endif
