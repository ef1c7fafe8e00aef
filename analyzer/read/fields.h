/* From babeltrace2's events to the structs of tracepoints/events.h. Fields are found by name, once
 * for each event class; one that is missing, or of another type, reads as zero or empty. */
#ifndef ANALYZER_READ_FIELDS_H
#define ANALYZER_READ_FIELDS_H

#include "analyzer/read/join.h"

#include <babeltrace2/babeltrace.h>

/* Zeroed, it is ready. */
struct field_reader {
    struct id_map classes;
    LIST(uint64_t) words;
    uint64_t our_events;
    uint64_t other_events;
    const char *other_name; /* of one of those; it lives as long as the reader */
};

/* False after saying why reading cannot go on. */
bool fields_read_event(struct field_reader *reader, const bt_event *event, struct join *join);
void fields_clear(struct field_reader *reader);

#endif
