#include "examples/bench/peaks.h"

#include <jansson.h>

static bool print_json(const infer_device_info *info, const infer_device_peaks *peaks, size_t flags)
{
    json_t *root = json_pack("{ss ss sf sf sf sf}", "device", info->name, "driver", info->driver, "bytes_per_second",
                             peaks->bytes_per_second, "flops_per_second", peaks->flops_per_second,
                             "f32_flops_per_second", peaks->f32_flops_per_second, "launch_ns", peaks->launch_ns);
    if (!root)
        return fail("out of memory");
    json_dumpf(root, stdout, flags | JSON_REAL_PRECISION(4));
    putchar('\n');
    json_decref(root);
    return true;
}

bool report_peaks(infer_device *device, enum format format)
{
    infer_device_info info = INFER_DEVICE_INFO_INIT;
    infer_device_peaks peaks = INFER_DEVICE_PEAKS_INIT;
    if (!ok(infer_device_get_info(device, &info)) || !ok(infer_device_measure_peaks(device, &peaks)))
        return false;
    if (format != FORMAT_MARKDOWN)
        return print_json(&info, &peaks, format == FORMAT_JSON ? JSON_INDENT(2) : 0);
    printf("| device | GB/s | GFLOP/s | GFLOP/s in F32 | launch us |\n| --- | ---: | ---: | ---: | ---: |\n"
           "| %s | %.1f | %.1f | %.1f | %.2f |\n",
           info.name, peaks.bytes_per_second / 1e9, peaks.flops_per_second / 1e9, peaks.f32_flops_per_second / 1e9,
           peaks.launch_ns / 1e3);
    return true;
}
