/* Turns babeltrace2's events into the structs of the table of events. Fields are found by name, once for each event
 * class; one that is missing, or of another type, reads as zero or empty. */
#ifndef ANALYZER_INPUT_CTF_FIELDS_H
#define ANALYZER_INPUT_CTF_FIELDS_H

#include "analyzer/input/ctf/records.h"

#include <babeltrace2/babeltrace.h>
#include <glib.h>

/* Adds a record with the event's type, kind, text and fields. `classes` is a table by address, for what it learns. */
struct record *fields_read_event(GHashTable *classes, const bt_event *event, struct record_queue *queue);

#endif
