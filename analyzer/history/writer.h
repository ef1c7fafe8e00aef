/* What the writer's files share: gather.c fills the open records, and commit.c stores them. */
#ifndef ANALYZER_HISTORY_WRITER_H
#define ANALYZER_HISTORY_WRITER_H

#include "analyzer/history/database.h"

enum numbered { NUMBERED_RUNS, NUMBERED_REQUESTS, NUMBERED_KINDS };

struct known_context {
    uint64_t id;
    int64_t source; /* 0 until one of its runs has come */
    bool described;
    bool heard;                      /* since the latest commit */
    uint64_t latest_ns;              /* when its latest run began, for what comes with no time */
    GArray *numbers[NUMBERED_KINDS]; /* the ranges of those that the history has */
};

/* One interval of a source, or of a context whose source is not known yet. */
struct open_record {
    struct stored_record stored; /* without blobs; the id is that of its first kind, or 0 before it has one */
    uint64_t context;            /* where the source is 0 */
    int64_t committed_runs;
    bool changed;
    struct record *record;
};

/* A record that takes no more runs, and waits for a commit. */
struct closed_record {
    struct stored_record stored[RECORD_KINDS];
    uint64_t context;
    int64_t committed_runs;
};

struct history {
    struct sql sql;
    char *dir;
    struct history_limits limits;
    GQueue open; /* the latest used first */
    GQueue closed;
    size_t closed_bytes;
    GHashTable *sources; /* these two have those that were used since the latest commit */
    GHashTable *contexts;
    struct string_pool strings; /* of the sources */
    GHashTable *begun_chunks;   /* these two are sets of names, for the next commit */
    GHashTable *forgotten_chunks;
    bool replaying;
    bool failing;
    int64_t next_id;
    int64_t aged; /* the interval, or minute, in which records were last merged */
};

/* gather.c */
/* Of the source, or with 0 of the context. The record holds until the next call. */
struct open_record *history_record(struct history *history, int64_t source, uint64_t context, uint64_t time_ns);
/* The source of what no context is known for. */
int64_t history_no_source(struct history *history);

/* commit.c */
struct known_context *history_context(struct history *history, uint64_t id);
/* Frees it. */
void history_close_record(struct history *history, struct open_record *open);

#endif
