/* For tests that break LTTng: a session daemon that is theirs alone. */
#ifndef TESTS_SUPPORT_PRIVATE_DAEMON_H
#define TESTS_SUPPORT_PRIVATE_DAEMON_H

#include "tests/support/trace_rig.h"

/* A fixture for a folder case. Root's daemon is the host's, so root has these tests run as nobody: `$AS COMMAND` does
 * that. It also makes an empty ./trace, and copies of workload and infer-analyze in ./bin. */
void prepare_private_user(void);

/* It leads a process group, which holds its helpers too, and which ends with its stdin. `wrapper` may be empty. */
struct paused start_private_daemon(const char *wrapper);

/* Whether a test may mount a small disk. If not, it reports a skip. */
bool may_mount(void);

#endif
