/* What tests know of the runs that stage.c makes up. */
#ifndef TESTS_PROGRAMS_STAGE_H
#define TESTS_PROGRAMS_STAGE_H

#include "tests/support/trace_rig.h"

/* A real trace of a prompt and a few tokens, for a shell command. */
#define FIXTURE "\"$CHECKOUT/tests/data/schema-1/trace\""

/* A run's span is its groups', and its host interval has SLACK_NS more. A group's steps begin 1 ns apart. */
enum { GROUP_NS = 1001, STEP_NS = 900, SLACK_NS = 2000, GAP_NS = 99 };

/* Leaves the trace in ./trace. The program waits for room in its buffers, so that no event is lost. */
static inline void stage(const char *script)
{
    struct paused program = paused_start("LTTNG_UST_ALLOW_BLOCKING=1 exec stage %s", script);
    session_create(&program, "", "--blocking-timeout=inf");
    session_start(ALWAYS_ON);
    ck_assert_int_eq(paused_finish(&program), 0);
    session_destroy();
}

#endif
