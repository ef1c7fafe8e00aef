/* Decides which of a recording's sessions traces which process.
 *
 * A process gets buffers of its own, since one that is killed can jam those that it shares. But they take 0.2 s to set
 * up and take down, which would swamp a loop of short programs. So for each short program that ends well, there may be
 * a session whose buffers are reused. It is lent to one process at a time, and again only if that one ends well too. */
#include "analyzer/commands/record/record.h"

#include <errno.h>
#include <signal.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { SHORT_PROGRAM_MS = 2000, FULL_DISK_BYTES = 1 << 16 };

static guint now_ms(void)
{
    return (guint)(g_get_monotonic_time() / 1000);
}

bool recording_has(const struct recording *recording, pid_t pid)
{
    return g_hash_table_contains(recording->members, GINT_TO_POINTER(pid));
}

/* The index of a session with reused buffers, or 0. */
static size_t held_by(const struct recording *recording, pid_t holder)
{
    for (size_t i = 1; i <= recording->lendable; i++)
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
    g_autofree char *output = g_strdup_printf("%s/reused-%zu", recording->workspace.output, index);
    if (!session_start(session, &recording->workspace, output, recording->flags | SESSION_REUSES_BUFFERS) ||
        !session_track(session, pid))
        return false;
    return session_flush(session);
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
    g_hash_table_insert(recording->members, GINT_TO_POINTER(pid), GUINT_TO_POINTER(now_ms()));
}

void recording_leave(struct recording *recording, pid_t pid)
{
    guint joined_ms = GPOINTER_TO_UINT(g_hash_table_lookup(recording->members, GINT_TO_POINTER(pid)));
    size_t held = held_by(recording, pid);
    if (held) {
        recording->holders[held] = 0;
        /* So the next holder cannot jam this one's events. */
        recording->failed = recording->failed || !session_flush(&recording->sessions[held]);
    } else if (joined_ms && now_ms() - joined_ms < SHORT_PROGRAM_MS) {
        recording->lendable = MIN(recording->lendable + 1, REUSED_SESSIONS_MAX);
    }
    g_hash_table_remove(recording->members, GINT_TO_POINTER(pid));
}

/* LTTng tells nobody of a write that failed, and gives up that stream for good. So this is called all along. */
void recording_check_disk(struct recording *recording)
{
    struct statvfs disk;
    if (statvfs(recording->workspace.output, &disk) != 0)
        recording->disk_fault = "the trace's folder was removed while it recorded";
    else if (disk.f_blocks && (uint64_t)(getuid() ? disk.f_bavail : disk.f_bfree) * disk.f_frsize < FULL_DISK_BYTES)
        recording->disk_fault = "the trace's disk was full: name a folder with more room, with -o or TMPDIR";
}
