/* Lists what the inputs hold, down to the packets, before anything is decoded. */
#ifndef ANALYZER_INPUT_CTF_SURVEY_H
#define ANALYZER_INPUT_CTF_SURVEY_H

#include "analyzer/input/ctf/streams.h"

/* The snapshots and rotation chunks that share a UUID. */
struct trace {
    uint64_t id;
    char *folder; /* the one whose metadata is the longest, which serves them all */
    struct metadata metadata;
    GPtrArray *files; /* of struct stream_file */
    struct streams streams;
    uint64_t epoch_ns; /* when its clock was 0, counted from 1970; known once an event is decoded */
    bool unreadable;   /* babeltrace2 refuses the metadata */
};

struct survey {
    GPtrArray *traces;
    GHashTable *by_id;
    char *foreign_event; /* of a trace that was passed over, or NULL */
};

/* Warns of each damaged file. NULL follows the last input. False after saying why.
 * Either way, survey_clear() releases it. */
bool survey_inputs(struct survey *survey, char *const *inputs, struct diagnostics *diagnostics);
void survey_clear(struct survey *survey);

#endif
