#include "analyzer/analysis/roofline/peaks.h"

#include "analyzer/base/message.h"

#include <errno.h>
#include <glib.h>
#include <jansson.h>
#include <unicode/ucnv.h>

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

/* The file's text in UTF-8, to g_free(). Editors and PowerShell add a byte-order mark, and may write UTF-16. */
static char *read_text(const char *path, int32_t *length)
{
    g_autofree char *bytes = g_malloc(PEAKS_FILE_MAX + 1);
    FILE *file = fopen(path, "re");
    int32_t size = file ? (int32_t)fread(bytes, 1, PEAKS_FILE_MAX + 1, file) : 0;
    int error = !file || ferror(file) ? errno : 0;
    if (file)
        fclose(file);
    if (error == EISDIR || size > PEAKS_FILE_MAX) {
        say("%s is a folder, or over 1 MiB: --peaks takes the output of `infer-bench --peaks -o json`", path);
        return NULL;
    }
    if (error) {
        say("cannot read %s: %s", path, strerror(error));
        return NULL;
    }
    UErrorCode status = U_ZERO_ERROR;
    int32_t mark;
    const char *encoding = ucnv_detectUnicodeSignature(bytes, size, &mark, &status);
    char *text = g_malloc(3 * (size_t)size + 1);
    *length =
        ucnv_convert("UTF-8", encoding ? encoding : "UTF-8", text, 3 * size + 1, bytes + mark, size - mark, &status);
    *length = U_SUCCESS(status) ? *length : 0;
    return text;
}

bool peaks_read(const char *path, struct peaks *peaks)
{
    int32_t length;
    g_autofree char *text = read_text(path, &length);
    if (!text)
        return false;
    json_error_t error;
    json_t *root = json_loadb(text, (size_t)length, 0, &error);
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
