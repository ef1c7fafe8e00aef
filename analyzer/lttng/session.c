#include "analyzer/lttng/session.h"

#include "analyzer/base/message.h"

#include <glib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define CHANNEL "infer"

enum { MIB = 1 << 20, SUBBUFFERS = 8, SMALLEST_SUBBUFFER = 1 << 15 };
enum { EVENTS_TO_DISK_US = 1000000, POLL_US = 5000 };

static bool ask(const struct session *session, const char *verb, request_fn *request, const void *argument)
{
    int result = control_ask(session->home, request, session->name, argument);
    return result >= 0 || FAILED("cannot %s session %s: %s", verb, session->name, control_error(result));
}

/* A traced process has SUBBUFFERS of these for each CPU, in /dev/shm, which is small in containers. */
static uint64_t subbuffer_size(bool detail)
{
    uint64_t budget = UINT64_C(512) * MIB;
    struct statvfs shm;
    if (statvfs("/dev/shm", &shm) == 0)
        budget = MIN(budget, (uint64_t)shm.f_bavail * shm.f_frsize / 4);
    uint64_t cpus = (uint64_t)MAX(sysconf(_SC_NPROCESSORS_CONF), 1);
    uint64_t size = detail ? 4 * MIB : MIB / 2;
    while (size > SMALLEST_SUBBUFFER && size * SUBBUFFERS * cpus > budget)
        size /= 2;
    return size;
}

static int add_channel(struct lttng_handle *handle, const char *name, uint64_t size, unsigned to_disk_us)
{
    struct lttng_channel *channel = lttng_channel_create(&handle->domain);
    need_memory(channel);
    g_strlcpy(channel->name, name, sizeof channel->name);
    channel->enabled = true;
    channel->attr.overwrite = 0;
    channel->attr.subbuf_size = size;
    channel->attr.num_subbuf = SUBBUFFERS;
    channel->attr.switch_timer_interval = to_disk_us;
    return lttng_enable_channel(handle, channel);
}

/* `argument` points to the pid to trace, or to its negative to trace it no more. A pid of 0 comes first, and makes the
 * session trace only those that follow. */
static int track(const char *name, const void *argument)
{
    pid_t pid = *(const pid_t *)argument;
    struct lttng_process_attr_tracker_handle *tracker;
    enum lttng_error_code code =
        lttng_session_get_tracker_handle(name, LTTNG_DOMAIN_UST, LTTNG_PROCESS_ATTR_VIRTUAL_PROCESS_ID, &tracker);
    if (code != LTTNG_OK)
        return -(int)code;
    int status =
        pid > 0 ? lttng_process_attr_virtual_process_id_tracker_handle_add_pid(tracker, pid)
        : pid   ? lttng_process_attr_virtual_process_id_tracker_handle_remove_pid(tracker, -pid)
                : lttng_process_attr_tracker_handle_set_tracking_policy(tracker, LTTNG_TRACKING_POLICY_INCLUDE_SET);
    return status < 0 ? -LTTNG_ERR_UNK : 0;
}

struct setup {
    const char *output;
    unsigned flags;
};

static int create(const char *name, const void *argument)
{
    const struct setup *setup = argument;
    bool for_children = setup->flags & SESSION_FOR_CHILDREN;
    bool detail = setup->flags & SESSION_DETAIL;
    bool reused = setup->flags & SESSION_REUSES_BUFFERS;
    enum lttng_error_code code = lttng_create_session_ext(lttng_session_descriptor_local_create(name, setup->output));
    if (code != LTTNG_OK)
        return -(int)code;
    struct lttng_domain domain = {.type = LTTNG_DOMAIN_UST};
    domain.buf_type = reused ? LTTNG_BUFFER_PER_UID : LTTNG_BUFFER_PER_PID;
    struct lttng_handle *handle = lttng_create_handle(name, &domain);
    struct lttng_event *event = lttng_event_create();
    need_memory(handle && event);
    g_strlcpy(event->name, "infer:*", sizeof event->name);
    event->type = LTTNG_EVENT_TRACEPOINT;
    event->loglevel_type = detail ? LTTNG_EVENT_LOGLEVEL_ALL : LTTNG_EVENT_LOGLEVEL_RANGE;
    event->loglevel = detail ? -1 : LTTNG_LOGLEVEL_INFO;
    int result = add_channel(handle, CHANNEL, subbuffer_size(detail), for_children ? EVENTS_TO_DISK_US : 0);
    result = result < 0 ? result : lttng_enable_event(handle, event, CHANNEL);
    /* The metadata gets no timer: LTTng 2.13's consumer can deadlock in stopping one as processes end. */
    /* Only now: where tracking comes before the first channel, LTTng 2.16 chooses the kind of buffers itself. */
    if (result >= 0 && setup->flags & SESSION_TRACKED_ONLY)
        result = track(name, &(pid_t){0});
    return result < 0 ? result : lttng_start_tracing(name);
}

bool session_start(struct session *session, struct workspace *workspace, const char *output, unsigned flags)
{
    int lock = workspace->has_daemon ? -1 : daemon_lock();
    workspace->has_daemon = workspace->has_daemon || daemon_reach(workspace->path, flags & SESSION_FOR_CHILDREN);
    snprintf(session->name, sizeof session->name, "%s-%d", strrchr(workspace->path, '/') + 1, workspace->sessions + 1);
    session->home = daemon_home(workspace->path);
    bool ok = workspace->has_daemon && ask(session, "create", create, &(struct setup){output, flags});
    workspace->sessions += ok;
    if (lock >= 0)
        close(lock);
    return ok;
}

bool session_track(const struct session *session, pid_t pid)
{
    return ask(session, "add a process to", track, &pid);
}

bool session_untrack(const struct session *session, pid_t pid)
{
    return ask(session, "take a process from", track, &(pid_t){-pid});
}

static int flush(const char *name, G_GNUC_UNUSED const void *argument)
{
    int result = lttng_stop_tracing_no_wait(name);
    return result < 0 ? result : lttng_start_tracing(name);
}

bool session_flush(const struct session *session)
{
    return ask(session, "flush", flush, NULL);
}

static int rotate(const char *name, G_GNUC_UNUSED const void *argument)
{
    struct lttng_rotation_handle *handle;
    int result = lttng_rotate_session(name, NULL, &handle);
    enum lttng_rotation_state state = LTTNG_ROTATION_STATE_ONGOING;
    while (result >= 0 && lttng_rotation_handle_get_state(handle, &state) == LTTNG_ROTATION_STATUS_OK &&
           state == LTTNG_ROTATION_STATE_ONGOING)
        g_usleep(POLL_US);
    return result < 0 || state == LTTNG_ROTATION_STATE_COMPLETED ? result : -LTTNG_ERR_ROTATION_FAIL_CONSUMER;
}

bool session_rotate(const struct session *session)
{
    return ask(session, "rotate", rotate, NULL);
}

bool sessions_end(const struct workspace *workspace)
{
    int ended = workspace->sessions ? control_end_sessions(workspace->path) : 0;
    return ended >= workspace->sessions ||
           FAILED("the session did not end well: %s", control_error(ended < 0 ? ended : -LTTNG_ERR_SESS_NOT_FOUND));
}

static int find_state(const char *name, G_GNUC_UNUSED const void *argument)
{
    struct lttng_session *sessions;
    int count = lttng_list_sessions(&sessions);
    for (int i = 0; i < count; i++)
        if (strcmp(sessions[i].name, name) == 0)
            return (sessions[i].enabled ? SESSION_IS_STARTED : 0) |
                   (sessions[i].snapshot_mode ? SESSION_IS_FLIGHT_RECORDER : 0);
    return count < 0 ? count : -LTTNG_ERR_SESS_NOT_FOUND;
}

int session_state(const char *name)
{
    return control_ask(NULL, find_state, name, NULL);
}

static int snapshot(const char *name, const void *path)
{
    /* The metadata dates the monotonic clock, and a suspend or a step of the wall clock outdates that. LTTng refuses
     * for a stopped session and for per-process buffers, which leaves the dates as they were. */
    lttng_regenerate_metadata(name);
    struct lttng_snapshot_output *output = lttng_snapshot_output_create();
    int result = output ? lttng_snapshot_output_set_local_path(path, output) : -LTTNG_ERR_NOMEM;
    return result < 0 ? result : lttng_snapshot_record(name, output, 0);
}

bool session_snapshot(const char *name, const char *output)
{
    int result = control_ask(NULL, snapshot, name, output);
    return result >= 0 || FAILED("cannot take a snapshot of session %s: %s", name, control_error(result));
}
