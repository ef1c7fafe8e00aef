/* What the decoder's process sends to the analyzer's, and the queue that carries it.
 * Records are built and read in place, in memory that both map at one address. A socket says which of its slots are
 * full, and that the other side has gone. */
#ifndef ANALYZER_INPUT_CTF_RECORDS_H
#define ANALYZER_INPUT_CTF_RECORDS_H

#include "analyzer/input/reader.h"

#include <sys/types.h>

/* Each is far above what a writer puts in an event. What is longer is cut. */
enum { RECORD_MAX_TEXTS = 32, RECORD_MAX_TEXT = 2048, RECORD_MAX_WORDS = 8192 };

enum record_type {
    SENT_EVENT,         /* `text` is the host */
    SENT_DAMAGED_EVENT, /* no writer would have written it */
    SENT_NEWER_EVENT,   /* of infer, with nothing to read in it */
    SENT_OTHER_EVENT,   /* `text` is its name */
    SENT_PACKET_END,
    SENT_DISCARDS,
    SENT_TIMES,   /* of one stream */
    SENT_FAILURE, /* `text` is babeltrace2's reason */
    SENT_ALL,
};

struct record {
    enum record_type type;
    enum event_type kind;
    size_t size; /* with the texts and words that follow it */
    uint64_t packet;
    uint64_t clock;   /* on the trace's own */
    uint64_t time_ns; /* from 1970 */
    const char *text;
    union {
        union event event;
        struct loss lost;
        struct {
            uint64_t begin_ns, end_ns;
        } times;
    };
};

struct record_queue {
    char *slots;
    int sockets[2]; /* the reader's and the writer's */
    size_t turn;    /* how many slots this side is done with */
    size_t at;      /* in the current slot: where the current record is */
    size_t end;     /* and where the last one ends */
};

/* Forks as fork() does. The child writes and the parent reads. Either way, queue_close() releases it. */
pid_t queue_fork(struct record_queue *queue);
void queue_close(struct record_queue *queue);

/* A zeroed record, which is sent some time after the next call. The writer ends here if the reader has gone. */
struct record *queue_add(struct record_queue *queue, enum record_type type);
/* These add to the latest record. */
const char *queue_add_text(struct record_queue *queue, const char *text);
uint64_t *queue_add_words(struct record_queue *queue, size_t count);
void queue_flush(struct record_queue *queue);

/* It holds until the next call. NULL once the writer has gone. */
const struct record *queue_next(struct record_queue *queue);

#endif
