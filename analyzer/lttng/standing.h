/* A session that outlives its owner, so that the next one can take it over. It traces every program. */
#ifndef ANALYZER_LTTNG_STANDING_H
#define ANALYZER_LTTNG_STANDING_H

#include "analyzer/lttng/session.h"
#include "analyzer/lttng/watchdog.h"

/* Each session that it has had writes to a numbered folder in ROOT/NAME/. */
struct standing_session {
    struct workspace workspace; /* it is never opened or closed: no guard cleans up after a kill */
    struct session session;
    struct watchdog watchdog;
    pid_t daemon; /* the one that we or an earlier owner started, or 0 */
};

enum standing_state {
    STANDING_NONE,    /* no earlier owner left one */
    STANDING_TAKEN,   /* one did, and it has traced all along */
    STANDING_CUT_OFF, /* one did, and it has stopped or is gone */
};

/* `root` is absolute, and has one owner at a time. While nobody rotates it, the session writes about `most_bytes`, and
 * then stops. */
enum standing_state standing_open(struct standing_session *standing, const char *root, uint64_t most_bytes);
/* Ends the session that there is, and starts another, with a daemon if none answers. False after saying why. */
bool standing_renew(struct standing_session *standing);

/* Asks for a chunk, which appears under archives/ once it is whole. Below zero is an error for control_error(); with
 * -LTTNG_ERR_ROTATION_PENDING the previous chunk is not whole yet. */
int standing_rotate(struct standing_session *standing);

/* Removes the folders of earlier sessions that have no chunk left. */
void standing_tidy(const struct standing_session *standing);

/* Ends the session, whose last chunk then appears, and stops our daemon unless others use it. */
void standing_close(struct standing_session *standing);

#endif
