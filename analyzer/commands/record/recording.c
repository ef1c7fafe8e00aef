#include "analyzer/commands/record/recording.h"

#include <errno.h>
#include <signal.h>

enum { SHORT_PROGRAM_US = 2000000 };

bool recording_start(struct recording *recording, struct workspace *workspace, const char *output, bool detail)
{
    *recording = (struct recording){workspace, output, SESSION_FOR_CHILDREN | (detail ? SESSION_DETAIL : 0),
                                    .members = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return session_create(recording->sessions, workspace, output, recording->flags) &&
           session_start(recording->sessions);
}

void recording_stop(struct recording *recording)
{
    recording->failed |= !session_close_all(recording->sessions, G_N_ELEMENTS(recording->sessions));
    g_hash_table_unref(recording->members);
}

bool recording_has(const struct recording *recording, pid_t pid)
{
    return g_hash_table_contains(recording->members, GINT_TO_POINTER(pid));
}

/* The index of a session with reused buffers, or 0. */
static size_t held_by(const struct recording *recording, pid_t holder)
{
    for (size_t i = 1; i <= recording->earned; i++)
        if (recording->holders[i] == holder)
            return i;
    return 0;
}

static bool lend(struct recording *recording, size_t index, pid_t pid)
{
    struct session *session = &recording->sessions[index];
    recording->holders[index] = pid;
    if (*session->name)
        return session_track(session, pid);
    g_autofree char *output = g_strdup_printf("%s/reused-%zu", recording->output, index);
    return session_create(session, recording->workspace, output, recording->flags | SESSION_REUSES_BUFFERS) &&
           session_start(session) && session_track(session, pid) && session_flush(session);
}

/* Whether no live process writes to the first session. It also forgets members that died without leaving. */
static bool first_is_idle(struct recording *recording)
{
    bool idle = true;
    GHashTableIter members;
    g_hash_table_iter_init(&members, recording->members);
    for (void *member; g_hash_table_iter_next(&members, &member, NULL);) {
        if (kill(GPOINTER_TO_INT(member), 0) != 0 && errno == ESRCH)
            g_hash_table_iter_remove(&members);
        else
            idle = idle && held_by(recording, GPOINTER_TO_INT(member));
    }
    return idle;
}

/* The flush puts the metadata on disk before events can fill that. Beside other writers it would lose their events. */
static bool add(struct recording *recording, pid_t pid, bool tracked)
{
    size_t idle = tracked ? 0 : held_by(recording, 0);
    if (idle)
        return lend(recording, idle, pid);
    return session_track(recording->sessions, pid) && (!first_is_idle(recording) || session_flush(recording->sessions));
}

void recording_join(struct recording *recording, pid_t pid, bool tracked)
{
    /* A member comes again after an exec, and stays where it is. */
    if (!held_by(recording, pid) && !add(recording, pid, tracked || recording_has(recording, pid)))
        recording->failed = true;
    recording->had_member = true;
    g_hash_table_insert(recording->members, GINT_TO_POINTER(pid),
                        g_memdup2(&(gint64){g_get_monotonic_time()}, sizeof(gint64)));
}

void recording_leave(struct recording *recording, pid_t pid)
{
    const gint64 *joined = g_hash_table_lookup(recording->members, GINT_TO_POINTER(pid));
    size_t held = held_by(recording, pid);
    if (held) {
        recording->holders[held] = 0;
        /* So the next holder cannot jam this one's events. */
        recording->failed = recording->failed || !session_flush(&recording->sessions[held]);
    } else if (joined && g_get_monotonic_time() - *joined < SHORT_PROGRAM_US) {
        recording->earned = MIN(recording->earned + 1, REUSED_SESSIONS_MAX);
    }
    g_hash_table_remove(recording->members, GINT_TO_POINTER(pid));
}
