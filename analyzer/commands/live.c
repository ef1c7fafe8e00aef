#include "analyzer/commands/live.h"

#include "analyzer/base/message.h"
#include "analyzer/input/inputs.h"
#include "analyzer/lttng/folders.h"

#include <errno.h>
#include <signal.h>

uint64_t live_now_ns(void)
{
    return (uint64_t)g_get_monotonic_time() * 1000;
}

static pid_t pid_of(const char *text)
{
    return (pid_t)strtol(text, NULL, 10);
}

static bool start_session(struct live *live, char *const *pids)
{
    for (char *const *pid = pids; *pid; pid++)
        if (kill(pid_of(*pid), 0) != 0 && errno == ESRCH)
            return FAILED("there is no process %s", *pid);
    live->output = workspace_open(&live->workspace, "top") ? workspace_output(&live->workspace, NULL) : NULL;
    bool ok = live->output && session_create(&live->session, &live->workspace, live->output, 0);
    for (; ok && *pids; pids++)
        ok = session_track(&live->session, pid_of(*pids));
    return ok && session_start(&live->session);
}

bool live_open(struct live *live, char *const *pids, enum grouping by, unsigned phases)
{
    *live = (struct live){.selection.phases = phases};
    bool ok = start_session(live, pids);
    struct subscriber subscribers[2];
    live->rotated_ns = live_now_ns();
    activity_start(&live->activity, by, live->rotated_ns, subscribers);
    live->join = join_create(&live->selection, &live->diagnostics);
    for (size_t i = 0; i < LENGTH_OF(subscribers); i++)
        join_subscribe(live->join, subscribers[i]);
    return ok;
}

bool live_refresh(struct live *live)
{
    g_autofree char *chunks = g_build_filename(live->output, "archives", NULL);
    struct reader reader = {join_sink(live->join), &live->diagnostics, &live->selection, .may_be_empty = true};
    activity_next(&live->activity);
    diagnostics_clear(&live->diagnostics);
    live->rotated_ns = live_now_ns();
    bool ok = session_rotate(&live->session) &&
              (!folder_has_files(chunks) || inputs_read((char *[]){chunks, NULL}, &reader)) &&
              join_flush(live->join, (uint64_t)g_get_real_time() * 1000);
    activity_finish(&live->activity, live->rotated_ns);
    folder_empty(chunks);
    return ok;
}

bool live_close(struct live *live)
{
    bool ok = session_close(&live->session);
    workspace_close(&live->workspace);
    g_free(live->output);
    join_free(live->join);
    activity_clear(&live->activity);
    diagnostics_clear(&live->diagnostics);
    return ok;
}
