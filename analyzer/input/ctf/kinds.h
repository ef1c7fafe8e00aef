/* The events that the analyzer reads, and their fields. */
#ifndef ANALYZER_INPUT_CTF_KINDS_H
#define ANALYZER_INPUT_CTF_KINDS_H

#include "analyzer/input/reader.h"

enum { MAX_FIELDS = 24 };

enum field_kind { FIELD_U8, FIELD_U32, FIELD_U64, FIELD_I32, FIELD_REAL, FIELD_TEXT, FIELD_WORDS };

struct field {
    const char *name; /* NULL after the last */
    enum field_kind kind;
    size_t offset; /* in union event */
};

struct event_kind {
    const char *name;
    enum event_type type;
    struct field fields[MAX_FIELDS];
};

extern const struct event_kind event_kinds[];
extern const size_t event_kind_count;

/* False for what no writer would have written. */
bool event_is_sound(const struct event_kind *kind, const union event *event);

#endif
