#include "analyzer/analysis/roofline/peaks.h"

#include "analyzer/base/message.h"

#include <errno.h>
#include <jansson.h>
#include <sys/stat.h>

enum { PEAKS_FILE_MAX = 1 << 20 };

static bool take(const char *path, const json_t *root, const char *key, double *peak)
{
    double value = json_number_value(json_object_get(root, key));
    if (!peak_is_sane(value))
        return FAILED("%s has no \"%s\" that a device could have: make the file with `infer-bench --peaks -o json`",
                      path, key);
    *peak = *peak > 0 ? *peak : value;
    return true;
}

bool peaks_read(const char *path, struct peaks *peaks)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return FAILED("cannot read %s: %s", path, strerror(errno));
    if (S_ISDIR(status.st_mode) || status.st_size > PEAKS_FILE_MAX)
        return FAILED("%s is a folder, or over 1 MiB: --peaks takes the output of `infer-bench --peaks -o json`", path);
    json_error_t error;
    json_t *root = json_load_file(path, 0, &error);
    if (!root)
        return FAILED("%s is not the output of `infer-bench --peaks -o json`: %s", path, error.text);
    const char *device = json_string_value(json_object_get(root, "device"));
    snprintf(peaks->device, sizeof peaks->device, "%s", device ? device : "");
    bool ok = take(path, root, "bytes_per_second", &peaks->bytes_per_second) &&
              take(path, root, "flops_per_second", &peaks->flops_per_second) &&
              take(path, root, "launch_ns", &peaks->launch_ns);
    json_decref(root);
    return ok;
}
