#include "cpu/pool.h"

#include "base/error.h"
#include "base/util.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Long enough to bridge the gap between two steps, where sleeping would cost more than the step. */
enum { SPIN_NS = 200000, SPINS_PER_YIELD = 64 };

/* Where threads sleep until a condition holds. */
struct gate {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    atomic_uint sleepers;
};

struct pool {
    /* The current loop. A worker reads it only while it holds a chunk, so it cannot change under it. */
    pool_fn *fn;
    const void *context;
    int64_t count;
    int64_t grain;
    int64_t chunks;

    _Atomic int64_t unclaimed;
    _Atomic int64_t unfinished;
    atomic_bool stopping;
    struct gate work;
    struct gate done;

    uint32_t threads;
    uint32_t started;
    pthread_t workers[];
};

typedef bool condition_fn(struct pool *pool);

static bool has_work(struct pool *pool)
{
    return atomic_load(&pool->unclaimed) > 0 || atomic_load(&pool->stopping);
}

static bool is_done(struct pool *pool)
{
    return atomic_load(&pool->unfinished) == 0;
}

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static bool spin_until(struct pool *pool, condition_fn *holds)
{
    uint64_t deadline = now_ns() + SPIN_NS;
    do {
        for (int i = 0; i < SPINS_PER_YIELD; i++) {
            if (holds(pool))
                return true;
            relax();
        }
        sched_yield(); /* the thread that we wait for may need this core */
    } while (now_ns() < deadline);
    return false;
}

/* A sleeper counts itself and then tests; a waker changes the state and then reads the count. All four
 * are sequentially consistent, so at least one of the two sees the other. */
static void gate_wait(struct gate *gate, struct pool *pool, condition_fn *holds)
{
    if (holds(pool) || spin_until(pool, holds))
        return;
    pthread_mutex_lock(&gate->lock);
    atomic_fetch_add(&gate->sleepers, 1);
    while (!holds(pool))
        pthread_cond_wait(&gate->changed, &gate->lock);
    atomic_fetch_sub(&gate->sleepers, 1);
    pthread_mutex_unlock(&gate->lock);
}

static void gate_wake(struct gate *gate)
{
    if (atomic_load(&gate->sleepers) == 0)
        return;
    pthread_mutex_lock(&gate->lock);
    pthread_cond_broadcast(&gate->changed);
    pthread_mutex_unlock(&gate->lock);
}

static void run_chunks(struct pool *pool)
{
    int64_t left = atomic_load(&pool->unclaimed);
    while (left > 0) {
        if (!atomic_compare_exchange_weak(&pool->unclaimed, &left, left - 1))
            continue;
        int64_t begin = (pool->chunks - left) * pool->grain;
        pool->fn(pool->context, begin, MIN(begin + pool->grain, pool->count));
        if (atomic_fetch_sub(&pool->unfinished, 1) == 1)
            gate_wake(&pool->done);
        left = atomic_load(&pool->unclaimed);
    }
}

static void *work(void *argument)
{
    struct pool *pool = argument;
    pthread_setname_np(pthread_self(), "infer-cpu");
    while (!atomic_load(&pool->stopping)) {
        run_chunks(pool);
        gate_wait(&pool->work, pool, has_work);
    }
    return NULL;
}

/* Workers block every signal, which leaves them to the application's own threads. */
static void start_workers(struct pool *pool)
{
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int error = 0;
    while (!error && pool->started + 1 < pool->threads) {
        error = pthread_create(&pool->workers[pool->started], NULL, work, pool);
        pool->started += !error;
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (error) {
        log_message(INFER_LOG_WARNING, "the CPU backend has %u of %u threads: %s", pool->started + 1, pool->threads,
                    strerror(error));
        pool->threads = pool->started + 1;
    }
}

void pool_run(struct pool *pool, int64_t count, int64_t grain, pool_fn *fn, const void *context)
{
    if (count <= grain || pool->threads == 1) {
        for (int64_t begin = 0; begin < count; begin += grain)
            fn(context, begin, MIN(begin + grain, count));
        return;
    }
    if (!pool->started)
        start_workers(pool);
    pool->fn = fn;
    pool->context = context;
    pool->count = count;
    pool->grain = grain;
    pool->chunks = (count + grain - 1) / grain;
    atomic_store(&pool->unfinished, pool->chunks);
    atomic_store(&pool->unclaimed, pool->chunks);
    gate_wake(&pool->work);
    run_chunks(pool);
    gate_wait(&pool->done, pool, is_done);
}

/* In cores, rounded up; 0 where there is none. */
static uint64_t cgroup_quota(void)
{
    char line[64];
    FILE *file = fopen("/sys/fs/cgroup/cpu.max", "re");
    if (!file)
        return 0;
    char *rest = fgets(line, sizeof line, file);
    fclose(file);
    if (!rest)
        return 0;
    uint64_t quota = strtoull(line, &rest, 10);
    uint64_t period = strtoull(rest, NULL, 10);
    return period ? div_up(quota, period) : 0;
}

uint32_t usable_cores(void)
{
    cpu_set_t set;
    long cores = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t quota = cgroup_quota();
    if (quota && quota < (uint64_t)cores)
        cores = (long)quota;
    return (uint32_t)MAX(1, MIN(cores, POOL_MAX_THREADS));
}

infer_status pool_create(uint32_t threads, struct pool **pool)
{
    if (threads > POOL_MAX_THREADS)
        return FAIL(INFER_ERROR_LIMIT, "%u threads are past the limit of %d", threads, POOL_MAX_THREADS);
    if (!threads)
        threads = usable_cores();
    *pool = calloc(1, sizeof **pool + threads * sizeof(pthread_t));
    if (!*pool)
        return FAIL_NO_MEMORY();
    (*pool)->threads = threads;
    struct gate *gates[] = {&(*pool)->work, &(*pool)->done};
    for (size_t i = 0; i < COUNT_OF(gates); i++) {
        pthread_mutex_init(&gates[i]->lock, NULL);
        pthread_cond_init(&gates[i]->changed, NULL);
    }
    return INFER_OK;
}

void pool_free(struct pool *pool)
{
    if (!pool)
        return;
    atomic_store(&pool->stopping, true);
    gate_wake(&pool->work);
    for (uint32_t i = 0; i < pool->started; i++)
        pthread_join(pool->workers[i], NULL);
    struct gate *gates[] = {&pool->work, &pool->done};
    for (size_t i = 0; i < COUNT_OF(gates); i++) {
        pthread_mutex_destroy(&gates[i]->lock);
        pthread_cond_destroy(&gates[i]->changed);
    }
    free(pool);
}

uint32_t pool_threads(const struct pool *pool)
{
    return pool->threads;
}
