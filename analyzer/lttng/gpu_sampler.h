/* Runs `infer-analyze sensors` as a child, which ends with this process. On a host with no sensors it ends at once,
 * and says nothing. */
#ifndef ANALYZER_LTTNG_GPU_SAMPLER_H
#define ANALYZER_LTTNG_GPU_SAMPLER_H

#include <stdint.h>
#include <sys/types.h>

/* Zeroed, it has not been started. */
struct gpu_sampler {
    pid_t pid;
    int64_t started_us;
};

/* `home` is the LTTNG_HOME of a private daemon, or NULL. It writes nothing for a second, in which a session can be
 * made to track its pid. Call it from the main thread. */
struct gpu_sampler gpu_sampler_start(const char *home);
/* It takes a last reading. Also for one that never started, or that the caller has reaped. */
void gpu_sampler_stop(struct gpu_sampler *sampler);

#endif
