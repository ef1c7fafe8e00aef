/* A pool of threads that share the chunks of one loop at a time.
 *
 * The caller works too, and waits only for chunks that were taken, never for a thread to arrive. So a
 * worker that the system does not schedule delays nobody unless it holds a chunk.
 */
#ifndef CPU_POOL_H
#define CPU_POOL_H

#include <infer/core.h>

enum { POOL_MAX_THREADS = 1024 };

struct pool;

typedef void pool_fn(const void *context, int64_t begin, int64_t end);

/* `threads` counts the caller; 0 means one per usable core. No thread starts before it is needed. */
infer_status pool_create(uint32_t threads, struct pool **pool);
void pool_free(struct pool *pool);
uint32_t pool_threads(const struct pool *pool);

/* Covers [0, count) with calls of `fn` on at most `grain` items each, and returns when all have. */
void pool_run(struct pool *pool, int64_t count, int64_t grain, pool_fn *fn, const void *context);

/* What the affinity mask and the cgroup's CPU quota allow. */
uint32_t usable_cores(void);

#endif
