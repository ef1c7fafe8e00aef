/* Damaged packets can make babeltrace2 abort or spin. So it runs in a process of its own, over a staging folder that
 * holds only what looks sound, and sends its events back as records. */
#ifndef ANALYZER_INPUT_CTF_DECODER_H
#define ANALYZER_INPUT_CTF_DECODER_H

#include "analyzer/input/ctf/survey.h"

#include <babeltrace2/babeltrace.h>
#include <signal.h>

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
        struct packet_counters times;
    };
};

/* Zeroed, it is empty. */
struct staging {
    char *root;
    bool failed;        /* and that has been said */
    uint64_t latest_id; /* of the trace that was added last */
    size_t traces;      /* the rest counts what it holds */
    size_t files;
    size_t packets;
    uint64_t bytes;
    bool has_ctf2;
};

enum decode_job { DECODE_EVENTS, DECODE_TIMES };

enum decode_result {
    DECODE_DONE,
    DECODE_FAILED,  /* the input is at fault, and decoder_problem() says how */
    DECODE_STOPPED, /* by us, after saying why */
};

/* False, after saying why, stops the decoder. */
typedef bool record_fn(void *user, const struct record *record);

/* repair/staging.c */
void staging_add_trace(struct staging *staging, const struct trace *trace);
/* Gives the latest trace those of the packets from `first` to before `end` that are not bad. */
void staging_add_packets(struct staging *staging, const struct stream_file *file, size_t first, size_t end);
/* Where the trace with that number is, to g_free(). */
char *staging_folder(const struct staging *staging, size_t trace);
void staging_remove(struct staging *staging);

/* decoder.c */
/* Makes the signals that end a program wait, so that a staging folder is removed first. Returns the mask to restore. */
sigset_t decoder_hold_signals(void);
enum decode_result decoder_run(const struct staging *staging, enum decode_job job, record_fn *take, void *user);
const char *decoder_problem(void);
/* These are for the child. The first gives a zeroed record, and the others add to the latest. */
struct record *record_add(enum record_type type);
const char *record_add_text(const char *text);
uint64_t *record_add_words(size_t count);

/* graph.c */
/* False after saying why. */
bool graph_load_plugins(void);
/* Adds the job's records. Returns why it failed, or NULL. It frees nothing: its process ends next. */
const char *graph_run(const struct staging *staging, enum decode_job job);

/* fields.c */
/* Adds a record with the event's type, kind, text and fields. `classes` is a table by address, for what it learns. */
struct record *fields_read_event(GHashTable *classes, const bt_event *event);

/* repair/salvage.c */
/* Marks the file's bad packets, and warns of them. Both return false after saying why reading cannot go on. */
bool salvage_file(const struct trace *trace, struct stream_file *file, struct diagnostics *diagnostics);
/* Where the metadata itself is at fault, it warns, and sets `unreadable`. */
bool salvage_metadata(struct trace *trace, struct diagnostics *diagnostics);

#endif
