/* Choosing, opening and describing devices. */
#include "base/util.h"
#include "cpu/cpu.h"
#include "vulkan/backend.h"

const char *infer_backend_name(infer_backend backend)
{
    static const char *const names[] = {
        [INFER_BACKEND_AUTO] = "auto", [INFER_BACKEND_VULKAN] = "vulkan", [INFER_BACKEND_CPU] = "cpu"};
    return NAME_OF(names, backend);
}

int32_t infer_device_count(void)
{
    return vulkan_device_count();
}

static infer_status open_backend(const infer_device_options *options, infer_device **device)
{
    if (options->backend == INFER_BACKEND_CPU)
        return cpu_device_open(device);
    bool insist = options->backend == INFER_BACKEND_VULKAN || options->index >= 0;
    infer_status status = vulkan_device_open(options, insist, device);
    if (status == INFER_OK || insist)
        return status;
    /* Having no GPU is ordinary. Having one that cannot be used is not. */
    log_message(status == INFER_ERROR_DEVICE ? INFER_LOG_INFO : INFER_LOG_WARNING, "using the CPU backend: %s",
                infer_last_error());
    return cpu_device_open(device);
}

infer_status infer_device_open(const infer_device_options *options, infer_device **device)
{
    if (!device)
        return FAIL(INFER_ERROR_ARGUMENT, "infer_device_open needs a place for the device");
    *device = NULL;
    infer_device_options ours = INFER_DEVICE_OPTIONS_INIT;
    TRY(sized_read(&ours, sizeof ours, options));
    if ((unsigned)ours.backend > INFER_BACKEND_CPU)
        return FAIL(INFER_ERROR_ARGUMENT, "%d is not a backend", (int)ours.backend);
    TRY(open_backend(&ours, device));
    atomic_store(&(*device)->references, 1);
    return INFER_OK;
}

void infer_device_close(infer_device *device)
{
    if (device && atomic_fetch_sub(&device->references, 1) == 1)
        device->ops->destroy(device);
}

infer_status infer_device_get_info(const infer_device *device, infer_device_info *info)
{
    if (!device)
        return FAIL(INFER_ERROR_ARGUMENT, "the device is NULL");
    infer_device_info ours = {
        .backend = device->backend,
        .index = device->index,
        .name = device->name,
        .driver = device->driver,
        .memory_total = device->memory_total,
        .memory_used = device->memory_used,
        .feature_count = device->feature_count,
        .software = device->software,
    };
    return sized_write(info, &ours, sizeof ours);
}

infer_status infer_device_get_feature(const infer_device *device, uint32_t index, infer_feature_info *info)
{
    if (!device)
        return FAIL(INFER_ERROR_ARGUMENT, "the device is NULL");
    if (index >= device->feature_count)
        return FAIL(INFER_ERROR_ARGUMENT, "there is no feature %u: the device has %u", index, device->feature_count);
    const struct device_feature *feature = &device->features[index];
    infer_feature_info ours = {.name = feature->name, .detail = feature->detail, .in_use = feature->in_use};
    return sized_write(info, &ours, sizeof ours);
}

infer_status infer_device_measure_peaks(infer_device *device, infer_device_peaks *peaks)
{
    if (!device)
        return FAIL(INFER_ERROR_ARGUMENT, "the device is NULL");
    if (!device->ops->measure_peaks)
        return FAIL(INFER_ERROR_UNSUPPORTED, "peaks are measured on Vulkan devices only, and this is the CPU backend");
    infer_device_peaks ours = {0};
    TRY(device->ops->measure_peaks(device, &ours));
    return sized_write(peaks, &ours, sizeof ours);
}
