#include "analyzer/commands/record/recording.h"

enum { SHORT_PROGRAM_US = 2000000 };

bool recording_start(struct recording *recording, struct workspace *workspace, const char *output, bool detail)
{
    *recording = (struct recording){workspace, output, SESSION_FOR_CHILDREN | (detail ? SESSION_DETAIL : 0),
                                    .members = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return session_create(&recording->main, workspace, output, recording->flags) && session_start(&recording->main);
}

void recording_stop(struct recording *recording)
{
    recording->failed |= !session_close(&recording->main);
    for (size_t i = 0; i < recording->earned; i++)
        recording->failed |= !session_close(&recording->reused[i].session);
    g_hash_table_unref(recording->members);
}

bool recording_has(const struct recording *recording, pid_t pid)
{
    return g_hash_table_contains(recording->members, GINT_TO_POINTER(pid));
}

static struct reused_session *held_by(struct recording *recording, pid_t holder)
{
    for (size_t i = 0; i < recording->earned; i++)
        if (recording->reused[i].holder == holder)
            return &recording->reused[i];
    return NULL;
}

/* The flush saves the earlier holders' events from a jam, and for the first holder it writes the metadata. */
static bool lend(struct recording *recording, struct reused_session *reused, pid_t pid)
{
    struct session *session = &reused->session;
    reused->holder = pid;
    if (!*session->name) {
        g_autofree char *output = g_strdup_printf("%s/reused-%td", recording->output, reused - recording->reused);
        if (!session_create(session, recording->workspace, output, recording->flags | SESSION_REUSES_BUFFERS) ||
            !session_start(session))
            return false;
    }
    return session_track(session, pid) && session_flush(session);
}

static bool add(struct recording *recording, pid_t pid, bool tracked)
{
    struct reused_session *idle = tracked ? NULL : held_by(recording, 0);
    if (idle)
        return lend(recording, idle, pid);
    /* The first has its metadata on disk before its events can fill that. Later, a flush would lose others' events. */
    return session_track(&recording->main, pid) && (recording->had_member || session_flush(&recording->main));
}

void recording_join(struct recording *recording, pid_t pid, bool tracked)
{
    /* A member comes again after an exec, and stays where it is. */
    if (!held_by(recording, pid))
        recording->failed |= !add(recording, pid, tracked || recording_has(recording, pid));
    recording->had_member = true;
    g_hash_table_insert(recording->members, GINT_TO_POINTER(pid),
                        g_memdup2(&(gint64){g_get_monotonic_time()}, sizeof(gint64)));
}

void recording_leave(struct recording *recording, pid_t pid)
{
    const gint64 *joined = g_hash_table_lookup(recording->members, GINT_TO_POINTER(pid));
    struct reused_session *held = held_by(recording, pid);
    if (held)
        held->holder = 0;
    else if (joined && g_get_monotonic_time() - *joined < SHORT_PROGRAM_US && !recording->failed)
        recording->earned = MIN(recording->earned + 1, REUSED_SESSIONS_MAX);
    g_hash_table_remove(recording->members, GINT_TO_POINTER(pid));
}
