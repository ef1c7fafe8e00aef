#include "tests/support/private_daemon.h"

#include <stdlib.h>
#include <unistd.h>

void prepare_private_user(void)
{
    char folder[256];
    ck_assert(getcwd(folder, sizeof folder));
    setenv("LTTNG_HOME", folder, true);
    setenv("AS", geteuid() ? "" : "setpriv --reuid=65534 --regid=65534 --clear-groups", true);
    shell_ok("w=$(command -v workload) && mkdir bin lib trace && cp $w $(command -v infer-analyze) bin && cp "
             "${w%%/*}/../lib/libinfer*.0 lib &&"
             "chmod -R a+rX . && chmod a+x .. && if [ -n \"$AS\" ]; then chown -R 65534 .; fi");
}

struct paused start_private_daemon(const char *wrapper)
{
    return paused_start(
        "exec %s setsid $AS sh -c 'trap echo USR1; lttng-sessiond --no-kernel --sig-parent 2>/dev/null &"
        "wait; read line; kill -9 0'",
        wrapper);
}

bool may_mount(void)
{
    bool allowed = system("unshare -m mount -t tmpfs probe /tmp 2>/dev/null") == 0;
    if (!allowed)
        report_skip("a full disk", "it needs root's right to mount");
    return allowed;
}
