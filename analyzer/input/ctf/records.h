/* What the decoder's process sends to the analyzer's. */
#ifndef ANALYZER_INPUT_CTF_RECORDS_H
#define ANALYZER_INPUT_CTF_RECORDS_H

#include "analyzer/input/ctf/kinds.h"

enum record_type {
    SENT_EVENT,       /* `text` is the host */
    SENT_NEWER_EVENT, /* of infer, with nothing to read in it */
    SENT_OTHER_EVENT, /* `text` is its name */
    SENT_PACKET_END,
    SENT_DISCARDS,
    SENT_TIMES,   /* of one stream */
    SENT_FAILURE, /* `text` is babeltrace2's reason */
    SENT_ALL,
};

struct record {
    enum record_type type;
    enum event_type kind;
    uint64_t packet;
    uint64_t clock;   /* on the trace's own */
    uint64_t time_ns; /* from 1970 */
    const char *text;
    union {
        union event event;
        struct {
            uint64_t events, packets;
        } lost;
        struct {
            uint64_t begin_ns, end_ns;
        } times;
    };
};

void record_send(FILE *to, const struct record *record);

/* Zeroed, it is ready. What a record points to holds until the next is received. */
struct record_body {
    uint64_t *words;
    size_t capacity;
};

/* False at the end of the input, and where what comes is no record. */
bool record_receive(FILE *from, struct record *record, struct record_body *body);

#endif
