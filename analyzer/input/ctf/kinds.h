/* The reader's view of the table of events: their names, and where each field goes in its struct. */
#ifndef ANALYZER_INPUT_CTF_KINDS_H
#define ANALYZER_INPUT_CTF_KINDS_H

#include "analyzer/input/reader.h"

enum { MAX_FIELDS = 32 };

enum field_kind {
    FIELD_U8,
    FIELD_U32,
    FIELD_U64,
    FIELD_I32,
    FIELD_REAL,
    FIELD_TEXT,
    FIELD_WORDS,
    FIELD_ID = FIELD_U64,
    FIELD_CHECK = FIELD_U32,
};

struct field {
    const char *name; /* NULL after the last */
    enum field_kind kind;
    size_t offset;
};

struct event_kind {
    const char *name;
    const struct field *(*fields)(void);
};

extern const struct event_kind event_kinds[EVENT_TYPES];

/* The chunk that a field of kind FIELD_WORDS belongs to. */
static inline struct chunk *chunk_of(void *words)
{
    return (struct chunk *)((char *)words - offsetof(struct chunk, words));
}

/* False for what no writer would have written. */
bool event_is_sound(enum event_type type, const union event *event);

#endif
