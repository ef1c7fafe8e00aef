/* Measures a device's limits, with kernels that each do one thing. */
#include "base/util.h"
#include "vulkan/pipeline.h"

#include <math.h>

enum { THREADS = 256, GROUP_BYTES = THREADS * PEAK_QUADS * 16, GROUPS_PER_CORE = 32, MOST_REPEATS = 1 << 14 };

/* A trial hides the cost of its submit. Trials go on until a GPU has raised its clocks. */
enum { TRIAL_NS = 20000000, ALL_TRIALS_NS = 500000000 };

/* Well beyond any cache. */
#define GPU_READ_BYTES (UINT64_C(1) << 30)
#define SOFTWARE_READ_BYTES (UINT64_C(1) << 27)

struct trial {
    struct vulkan_device *device;
    struct dispatch dispatch;
    VkPipeline pipeline;
    uint32_t repeats;
    uint64_t recorded_at;
};

static void record_trial(VkCommandBuffer commands, void *user)
{
    struct trial *trial = user;
    for (uint32_t i = 0; i < trial->repeats; i++) {
        commands_dispatch(trial->device, commands, trial->pipeline, &trial->dispatch, false);
        commands_barrier(commands);
    }
    trial->recorded_at = now_ns();
}

/* The least time that one dispatch took, with its barrier. */
static infer_status time_kernel(struct vulkan_device *device, struct kernel kernel, const struct memory *data,
                                uint32_t groups, double *best_ns)
{
    struct trial trial = {
        .device = device,
        .dispatch = {.kernel = kernel, .args.peak = {.data = data->address, .groups = groups}, .groups = groups},
        .repeats = 1};
    bool built;
    TRY(pipeline_get(device, &kernel, false, &trial.pipeline, &built));
    *best_ns = INFINITY;
    /* A software driver compiles the kernel in the first trial. */
    for (uint64_t deadline = 0; !deadline || now_ns() < deadline;) {
        pthread_mutex_lock(&device->errand_lock);
        infer_status status = errand_run(device, record_trial, &trial);
        pthread_mutex_unlock(&device->errand_lock);
        TRY(status);
        uint64_t elapsed = now_ns() - trial.recorded_at;
        *best_ns = fmin(*best_ns, (double)elapsed / trial.repeats);
        trial.repeats *= elapsed < TRIAL_NS && trial.repeats < MOST_REPEATS ? 2 : 1;
        deadline = deadline ? deadline : now_ns() + ALL_TRIALS_NS;
    }
    return INFER_OK;
}

static struct kernel plain_kernel(uint32_t mode)
{
    return (struct kernel){"peak", FORM_PLAIN, {THREADS, 0, mode}};
}

static infer_status measure(struct vulkan_device *device, const struct memory *data, infer_device_peaks *peaks)
{
    double ns;
    uint32_t groups = (uint32_t)(data->size / GROUP_BYTES);
    TRY(time_kernel(device, plain_kernel(PEAK_READ), data, groups, &ns));
    peaks->bytes_per_second = (double)groups * GROUP_BYTES / ns * 1e9;

    groups = device->base.software ? device->cores : device->cores * GROUPS_PER_CORE;
    double products = (double)groups * THREADS * PEAK_ROUNDS * PEAK_QUADS;
    TRY(time_kernel(device, plain_kernel(PEAK_ARITHMETIC), data, groups, &ns));
    peaks->f32_flops_per_second = peaks->flops_per_second = 2 * 4 * products / ns * 1e9;
    /* A software driver has no matrix instruction, and would hoist the product out of the loop. */
    if (device_can(device, CAN_MATRICES) && !device->base.software) {
        TRY(time_kernel(device, matrix_kernel(device, "peak_matrix", THREADS / device->narrow_lanes), data, groups,
                        &ns));
        double flops = 2 * products / device->narrow_lanes * device->matrix.m * device->matrix.n * device->matrix.k;
        peaks->flops_per_second = fmax(peaks->flops_per_second, flops / ns * 1e9);
    }
    return time_kernel(device, plain_kernel(PEAK_LAUNCH), data, 1, &peaks->launch_ns);
}

infer_status peaks_measure(infer_device *base, infer_device_peaks *peaks)
{
    struct vulkan_device *device = vulkan_device_of(base);
    uint64_t total =
        device->base.memory_limit ? MIN(device->base.memory_limit, base->memory_total) : base->memory_total;
    uint64_t size = MIN(base->software ? SOFTWARE_READ_BYTES : GPU_READ_BYTES, device->largest_allocation / 2);
    size = MIN(size, (total - MIN(total, base->memory_used)) / 2);
    struct memory data;
    TRY(memory_allocate(base, MEMORY_BUFFER, MAX(size, GROUP_BYTES), &data));
    infer_status status = measure(device, &data, peaks);
    memory_release(base, &data);
    return status;
}
