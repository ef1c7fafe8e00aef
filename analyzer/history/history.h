/* Writes DIR/history.db: the figures of every run, by interval and source. doc/history.md gives the format.
 * read.h has the other side. */
#ifndef ANALYZER_HISTORY_HISTORY_H
#define ANALYZER_HISTORY_HISTORY_H

#include "analyzer/join/subscriber.h"

#define HISTORY_FILE "history.db"

struct history_limits {
    uint64_t interval_ns; /* whole seconds, from one to a day */
    uint64_t keep_bytes;  /* of the database */
    uint64_t keep_ns;
};

/* It belongs to one thread, and a folder has one writer. */
struct history;

/* Creates the database where `dir` has none. NULL after saying why. */
struct history *history_open(const char *dir, struct history_limits limits);
/* Drops what was not committed. */
void history_close(struct history *history);

/* It gathers in memory, and never fails. A run or request that the history has is not counted again. */
struct subscriber history_subscriber(struct history *history);

/* Call it before feeding a chunk; the next commit names the chunk. Returns whether an earlier one did. Such a chunk
 * may be fed again, for its definitions and for the runs that the join still held: nothing else of it is counted. */
bool history_begin_chunk(struct history *history, const char *name);
/* Whether a commit has named the chunk. */
bool history_has_chunk(struct history *history, const char *name);
/* Call it once the chunk is deleted. The next commit drops its name. */
void history_forget_chunk(struct history *history, const char *name);
/* Forgets each one that is not under `root`: a monitor may end between deleting a chunk and its next commit. */
void history_forget_missing_chunks(struct history *history, const char *root);

/* `loss` is what was lost since the previous call. Times count from 1970. */
void history_count_loss(struct history *history, const struct loss *loss, uint64_t now_ns);
/* For what cannot be counted in runs, such as "the LTTng daemon was restarted". A reader warns of it. */
void history_count_outage(struct history *history, const char *why, uint64_t now_ns);

/* Writes all that was gathered and the names of its chunks, in one durable transaction. Then it merges what has aged
 * and drops what is past the limits. False, as on a full disk, where nothing was written: it has said why, unless the
 * previous commit failed too, and the next commit tries again. Meanwhile memory is bounded, by counting the oldest
 * runs as lost. */
bool history_commit(struct history *history, uint64_t now_ns);

#endif
