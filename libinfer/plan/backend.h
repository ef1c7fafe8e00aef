/* What a backend provides: a device, which contexts share, and an executor for each context. */
#ifndef PLAN_BACKEND_H
#define PLAN_BACKEND_H

#include "plan/plan.h"
#include "plan/timings.h"

#include <infer/context.h>

enum { DEVICE_TEXT_MAX = 256, DEVICE_MAX_FEATURES = 8, ARENA_ALIGNMENT = 256 };

struct device_feature {
    const char *name;
    bool in_use;
    char detail[DEVICE_TEXT_MAX];
};

/* A backend's own device struct begins with this. The runtime keeps `references`. */
struct infer_device {
    const struct device_ops *ops;
    atomic_uint references;
    infer_backend backend;
    int32_t index;
    bool software;
    char name[DEVICE_TEXT_MAX];
    char driver[DEVICE_TEXT_MAX];
    char bus[DEVICE_TEXT_MAX]; /* its PCI address, or empty */
    uint64_t memory_total;
    uint64_t memory_limit; /* the caller's, or 0 */
    _Atomic uint64_t memory_used;
    struct device_feature features[DEVICE_MAX_FEATURES];
    uint32_t feature_count;
};

enum memory_use {
    MEMORY_BUFFER,       /* zeroed */
    MEMORY_DEVICE_ARENA, /* Vulkan only */
    MEMORY_HOST_ARENA,   /* the host can address it, and so can the device that allocated it */
};

struct kernel_event;

struct executor_options {
    infer_timing timing; /* never DEFAULT */
    uint32_t threads;    /* 0 for one per usable core */
    void (*on_stall)(void *user, const struct stall *stall);
    void (*on_kernel)(void *user, const struct kernel_event *kernel); /* for each step, as it is prepared */
    void *user;
};

/* Any thread may call these. */
struct device_ops {
    void (*destroy)(infer_device *device);
    /* Aligned to ARENA_ALIGNMENT. Keeps memory_used. */
    infer_status (*allocate)(infer_device *device, enum memory_use use, size_t size, struct memory *memory);
    void (*release)(infer_device *device, struct memory *memory);
    /* The range has been checked. */
    infer_status (*write)(infer_buffer *buffer, size_t offset, const void *data, size_t size);
    infer_status (*read)(const infer_buffer *buffer, size_t offset, void *data, size_t size);
    infer_status (*create_executor)(infer_device *device, const struct executor_options *options,
                                    struct executor **executor);
    infer_status (*measure_peaks)(infer_device *device, infer_device_peaks *peaks); /* may be NULL */
};

/* A backend's own executor struct begins with this. */
struct executor {
    const struct executor_ops *ops;
    infer_device *device;
    enum stamp_method method;
    double ns_per_tick;   /* of that method's clock */
    uint64_t submit_work; /* about how many FLOPs one submit may hold; 0 for no limit */
};

/* One segment, ready to run or running. */
struct job {
    const struct plan *plan;
    const struct segment *segment;
    const struct memory *arenas; /* by side */
    void *program;               /* what prepare() made */
    struct lengths lengths;
    bool stepwise; /* whether the device should time every step of this run */
    struct run_timings *timings;
};

struct executor_ops {
    void (*destroy)(struct executor *executor);
    /* The backend's own conditions for a group that passed the shared ones. */
    enum fusion_reason (*accepts)(const struct executor *executor, const struct step *step);
    /* Sets kernel, dispatches and scratch_size. Not called for views. */
    infer_status (*choose)(const struct executor *executor, struct step *step);
    /* Once all steps are listed: sets their layouts, and chooses again where that matters. May be NULL. */
    infer_status (*choose_layouts)(const struct executor *executor, struct plan *plan);
    /* Sets job->program, which holds until the arenas move. Both are NULL in a backend that needs none. */
    infer_status (*prepare)(struct executor *executor, struct job *job);
    void (*discard)(struct executor *executor, void *program);
    /* Hands the work over and returns. NULL in a backend that does it all in finish(). */
    infer_status (*start)(struct executor *executor, const struct job *job);
    /* Blocks until the work is done, and fills the segment's part of job->timings, all but the
     * host times. */
    infer_status (*finish)(struct executor *executor, const struct job *job);
};

/* A tensor's first element, for a step on the host. */
static inline void *job_host_data(const struct job *job, const infer_tensor *tensor)
{
    const infer_tensor *base = tensor->base;
    if (base->buffer)
        return (char *)base->buffer->memory.host + tensor->offset;
    return (char *)job->arenas[SIDE_HOST].host + job->plan->offsets[SIDE_HOST][base->index] + tensor->offset;
}

#endif
