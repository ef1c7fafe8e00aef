#include "vulkan/prebuild.h"

#include "base/util.h"
#include "cpu/pool.h"

#include <signal.h>

struct work {
    struct vulkan_device *device;
    const struct kernel_list *list;
    bool clock;
    atomic_uint next;
    uint64_t took_ns[MAX_PREBUILT];
};

void kernel_list_add(struct kernel_list *list, const struct kernel *kernel)
{
    for (uint32_t i = 0; i < list->count; i++)
        if (kernels_equal(&list->kernels[i], kernel))
            return;
    if (list->count < MAX_PREBUILT)
        list->kernels[list->count++] = *kernel;
}

static void *build_some(void *argument)
{
    struct work *work = argument;
    for (unsigned i; (i = atomic_fetch_add(&work->next, 1)) < work->list->count;) {
        uint64_t start = now_ns();
        VkPipeline pipeline;
        bool built;
        (void)pipeline_get(work->device, &work->list->kernels[i], work->clock, &pipeline, &built);
        work->took_ns[i] = now_ns() - start;
    }
    return NULL;
}

const char *pipelines_prebuild(struct vulkan_device *device, const struct kernel_list *list, bool clock)
{
    struct work work = {device, list, .clock = clock};
    pthread_t helpers[MAX_PREBUILT];
    uint32_t started = 0, cores = usable_cores();
    /* The program's signals are not for these threads. */
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    while (started + 1 < MIN(cores, list->count) && pthread_create(&helpers[started], NULL, build_some, &work) == 0)
        started++;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    build_some(&work);
    while (started)
        pthread_join(helpers[--started], NULL);

    uint32_t slowest = 0;
    for (uint32_t i = 1; i < list->count; i++)
        slowest = work.took_ns[i] > work.took_ns[slowest] ? i : slowest;
    return list->kernels[slowest].shader;
}
