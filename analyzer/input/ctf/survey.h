/* What the inputs hold, down to the packets, before anything is decoded. */
#ifndef ANALYZER_INPUT_CTF_SURVEY_H
#define ANALYZER_INPUT_CTF_SURVEY_H

#include "analyzer/input/ctf/find.h"
#include "analyzer/input/ctf/packets.h"

/* The snapshots and rotation chunks that share a UUID. */
struct trace {
    uint64_t id;
    const char *folder; /* the one whose metadata is the longest, which serves them all */
    struct metadata metadata;
    LIST(struct stream_file) files;
    bool unreadable; /* babeltrace2 refuses the metadata */
};

/* Zeroed, it is empty. */
struct survey {
    struct found_traces found;
    struct id_map traces;
};

/* Warns of each damaged file. NULL follows the last input. False, after saying why, where nothing can be read. */
bool survey_inputs(struct survey *survey, char *const *inputs, struct reader *reader);
void survey_clear(struct survey *survey);

/* NULL where there is none. */
struct trace *survey_find(const struct survey *survey, uint64_t id);

/* From the first packet's beginning to the last one's end, counted from 1970. False where no packet tells. */
bool survey_times(const struct survey *survey, uint64_t *first_ns, uint64_t *last_ns);

/* Adds what the packets' headers say that LTTng lost within the selected time. */
bool survey_count_loss(const struct survey *survey, struct reader *reader);

#endif
