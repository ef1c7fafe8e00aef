/* Talks to the `infer-analyze record` that started this process, if one did. */
#ifndef TRACEPOINTS_EMIT_PROVIDER_RECORDER_H
#define TRACEPOINTS_EMIT_PROVIDER_RECORDER_H

/* Waits until the recorder has added this process to a session. */
void recorder_join(void);

#endif
