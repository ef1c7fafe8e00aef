#include "examples/common/devices.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MIB = 1 << 20, BAR_WIDTH = 40 };

static bool print_device(infer_device *device)
{
    infer_device_info info = INFER_DEVICE_INFO_INIT;
    if (!ok(infer_device_get_info(device, &info)))
        return false;
    if (info.backend == INFER_BACKEND_VULKAN)
        printf("vulkan %d: %s%s\n", info.index, info.name, info.software ? " (software)" : "");
    else
        printf("cpu: %s\n", info.name);
    printf("  %-24s %s\n  %-24s %.0f MiB\n", "driver", info.driver, "memory", (double)info.memory_total / MIB);
    for (uint32_t i = 0; i < info.feature_count; i++) {
        infer_feature_info feature = INFER_FEATURE_INFO_INIT;
        if (!ok(infer_device_get_feature(device, i, &feature)))
            return false;
        printf("  %-24s %s: %s\n", feature.name, feature.in_use ? "in use" : "not in use", feature.detail);
    }
    return true;
}

static bool list_device(infer_backend backend, int32_t index)
{
    infer_device_options options = INFER_DEVICE_OPTIONS_INIT;
    options.backend = backend;
    options.index = index;
    infer_device *device;
    if (infer_device_open(&options, &device) != INFER_OK) {
        printf("%s %d: not usable: %s\n", infer_backend_name(backend), index, infer_last_error());
        return true;
    }
    bool success = print_device(device);
    infer_device_close(device);
    return success;
}

static bool list_devices(void)
{
    int32_t count = infer_device_count();
    if (count == 0)
        printf("vulkan: none: %s\n", infer_last_error());
    for (int32_t i = 0; i < count; i++)
        if (!list_device(INFER_BACKEND_VULKAN, i))
            return false;
    return list_device(INFER_BACKEND_CPU, -1);
}

void parse_device_option(int option, const char *value, infer_device_options *options)
{
    static const char *const backends[] = {
        [INFER_BACKEND_AUTO] = "auto", [INFER_BACKEND_VULKAN] = "vulkan", [INFER_BACKEND_CPU] = "cpu"};
    switch (option) {
    case OPTION_BACKEND:
        options->backend = parse_choice("--backend", value, backends, COUNT_OF(backends));
        break;
    case OPTION_DEVICE:
        options->index = (int32_t)parse_integer("--device", value, 0, INT32_MAX);
        break;
    case OPTION_MEMORY_LIMIT:
        options->memory_limit = parse_integer("--memory-limit", value, 1, UINT32_MAX) * MIB;
        break;
    default:
        exit(exit_code(list_devices()));
    }
    if (options->backend == INFER_BACKEND_CPU && options->index >= 0)
        usage_error("--device chooses a Vulkan device, so it does not go with --backend cpu");
}

infer_type parse_cache_type(const char *value)
{
    static const char *const names[] = {"f16", "q8_0"};
    return parse_choice("--cache-type", value, names, COUNT_OF(names)) ? INFER_TYPE_Q8_0 : INFER_TYPE_F16;
}

struct bar {
    double next_draw;
    bool shown;
};

static bool draw_bar(void *user, uint64_t done, uint64_t total)
{
    struct bar *bar = user;
    double now = seconds_now();
    if (now < bar->next_draw)
        return true;
    bar->next_draw = now + 0.1;
    bar->shown = true;
    char cells[BAR_WIDTH + 1] = "";
    for (uint64_t i = 0; i < BAR_WIDTH; i++)
        cells[i] = i * total < done * BAR_WIDTH ? '#' : '.';
    fprintf(stderr, "\rloading [%s] %.0f of %.0f MiB", cells, (double)done / MIB, (double)total / MIB);
    return true;
}

bool load_model(infer_device *device, const char *path, int32_t gpu_layers, infer_model **model)
{
    struct bar bar = {.next_draw = seconds_now() + 0.2};
    infer_model_options options = INFER_MODEL_OPTIONS_INIT;
    options.gpu_layers = gpu_layers;
    options.progress = isatty(STDERR_FILENO) ? draw_bar : NULL;
    options.progress_user = &bar;
    infer_status status = infer_model_load(device, path, &options, model);
    if (bar.shown)
        fputs("\r\033[K", stderr);
    return ok(status);
}
