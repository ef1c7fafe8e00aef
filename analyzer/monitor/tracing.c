/* Keeps our session going: rotates it, and replaces it when it fails. */
#include "analyzer/monitor/state.h"

#include <sys/statvfs.h>
#include <sys/wait.h>

#define RETRY_MAX_NS (30 * SECOND_NS)
/* A program that was stopped in the middle of an event holds a rotation up for good. */
#define ROTATION_LIMIT_NS (60 * SECOND_NS)
#define JUMP_NS (5 * SECOND_NS)

enum { FULL_BYTES = 256 << 10, ROOM_BYTES = 4 << 20 };

/* A suspend or a step of the wall clock outdates a session's dates, and LTTng cannot mend those of per-process buffers.
 */
static bool clock_has_jumped(struct tracing *tracing)
{
    uint64_t before = tracing->epoch_ns;
    tracing->epoch_ns = real_ns() - monotonic_ns();
    return before && llabs((long long)(tracing->epoch_ns - before)) > (long long)JUMP_NS;
}

static bool renew(struct tracing *tracing)
{
    bool started = standing_renew(&tracing->session);
    tracing->on = started;
    tracing->retry_ns = started ? PERIOD_NS : min_u64(2 * tracing->retry_ns, RETRY_MAX_NS);
    tracing->rotated_ns = monotonic_ns();
    tracing->due_ns = tracing->rotated_ns + tracing->retry_ns;
    return started;
}

/* The pause gives a daemon that is being restarted time to come back, before we start our own. */
static void cut_off(struct monitor *monitor, const char *why)
{
    g_autofree char *text = g_strconcat("tracing was cut off: ", why, NULL);
    monitor_count_outage(monitor, text);
    monitor->tracing.on = false;
    monitor->tracing.due_ns = monotonic_ns() + PERIOD_NS;
}

bool tracing_start(struct monitor *monitor, uint64_t most_bytes)
{
    struct tracing *tracing = &monitor->tracing;
    tracing->retry_ns = PERIOD_NS;
    tracing->rotated_ns = monotonic_ns();
    enum standing_state found = standing_open(&tracing->session, monitor->root, most_bytes);
    if (found == STANDING_CUT_OFF)
        cut_off(monitor, "the session stopped while no monitor ran");
    tracing->on = found == STANDING_TAKEN;
    tracing->due_ns = 0;
    if (found == STANDING_NONE && !renew(tracing))
        return false;
    tracing->sampler = gpu_sampler_start(NULL);
    return true;
}

void tracing_stop(struct monitor *monitor)
{
    gpu_sampler_stop(&monitor->tracing.sampler);
    standing_close(&monitor->tracing.session);
}

/* LTTng gives up for good on a stream that it could not write, and tells nobody. */
static bool disk_has_recovered(struct monitor *monitor)
{
    struct statvfs disk;
    if (statvfs(monitor->dir, &disk) != 0 || !disk.f_blocks)
        return false;
    uint64_t room = (uint64_t)disk.f_bavail * disk.f_frsize;
    bool recovered = monitor->tracing.disk_was_full && room > ROOM_BYTES;
    monitor->tracing.disk_was_full = !recovered && (monitor->tracing.disk_was_full || room < FULL_BYTES);
    return recovered;
}

void tracing_tend(struct monitor *monitor)
{
    struct tracing *tracing = &monitor->tracing;
    bool jumped = clock_has_jumped(tracing);
    if (disk_has_recovered(monitor) || jumped) {
        if (tracing->on)
            cut_off(monitor, jumped ? "the clock jumped, as after a suspend" : "the disk was full");
        tracing->due_ns = 0;
    }
    uint64_t now = monotonic_ns();
    if (now < tracing->due_ns)
        return;
    if (!tracing->on) {
        renew(tracing);
        return;
    }
    /* On a host with no sensors it has ended. */
    if (tracing->sampler.pid && waitpid(tracing->sampler.pid, NULL, WNOHANG))
        tracing->sampler.pid = 0;
    int result = standing_rotate(&tracing->session);
    if (result >= 0) {
        tracing->rotated_ns = now;
        tracing->due_ns = now + PERIOD_NS;
    } else if (result == -LTTNG_ERR_SESS_NOT_FOUND) {
        cut_off(monitor, "the LTTng daemon was restarted, or somebody destroyed the session");
    } else if (result != -LTTNG_ERR_ROTATION_PENDING || now - tracing->rotated_ns > ROTATION_LIMIT_NS) {
        cut_off(monitor, control_error(result));
    }
}
