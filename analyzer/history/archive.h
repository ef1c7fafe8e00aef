/* A history that is open to be read. It stays as it was then, whatever the monitor writes meanwhile. */
#ifndef ANALYZER_HISTORY_ARCHIVE_H
#define ANALYZER_HISTORY_ARCHIVE_H

#include "analyzer/history/database.h"

struct archive {
    struct sql sql;
    const char *dir;
    struct selection selection;
    struct diagnostics *diagnostics;
    GHashTable *sources; /* of struct source: those that the selection takes */
    struct string_pool strings;
    GHashTable *damaged; /* the ids of records, as one may be loaded twice */
};

/* Makes the selection's times absolute. False after saying why; archive_close() follows either way. */
bool archive_open(struct archive *archive, const char *dir, struct selection *selection,
                  struct diagnostics *diagnostics);
/* Warns of the damaged records. False after saying why reading failed. */
bool archive_close(struct archive *archive);

/* An array of struct stored_record, without blobs, in the order of time: those of the selection's sources that reach
 * into its time. */
GArray *archive_list(struct archive *archive, enum record_kind kind);
/* The times that the listed records cover, from 1970. */
struct range archive_extent(const GArray *listed);
const struct context_summary *archive_source(const struct archive *archive, const struct stored_record *stored);

/* Adds it to the record. */
void archive_load(struct archive *archive, const struct stored_record *stored, struct record *record);

#define LISTED(listed, index) (&g_array_index(listed, struct stored_record, index))

#endif
