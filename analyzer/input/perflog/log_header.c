#include "analyzer/input/perflog/log_header.h"

#include "analyzer/input/perflog/scan.h"

#include <stdio.h>

/* Returns whether the list now has several. A console may have cut the text short, so a part of one is not new. */
static bool note(char list[ABOUT_TEXT_MAX], const char *text, size_t length)
{
    while (length && text[length - 1] == ' ')
        length--;
    size_t used = strlen(list);
    if (!length || memmem(list, used, text, length))
        return false;
    snprintf(list + used, ABOUT_TEXT_MAX - used, "%s%.*s", used ? ", " : "", (int)length, text);
    return used;
}

/* NULL where the line lacks the marker. */
static const char *after(const char *line, const char *marker)
{
    const char *at = strstr(line, marker);
    return at ? at + strlen(marker) : NULL;
}

/* "ggml_vulkan: 0 = NAME (DRIVER) | uma: 0 | ... | matrix cores: KHR_coopmat" */
static void read_device(struct about *about, const char *at)
{
    uint64_t number;
    about->cues.starts |= scan_integer(&at, "Found", &number);
    const char *end = strstr(at, ") | uma");
    if (!end || !scan_integer(&at, "", &number) || !scan_text(&at, "= ") || at > end)
        return;
    const char *driver = memrchr(at, '(', (size_t)(end - at));
    if (!driver)
        return;
    if (!about->devices_are_used)
        about->several_devices |= note(about->device, at, (size_t)(driver - at));
    note(about->driver, driver + 1, (size_t)(end - driver - 1));
}

/* "using device Vulkan0 (NAME) ...", where the name may have brackets of its own. */
static void read_used_device(struct about *about, const char *at)
{
    uint64_t number;
    if (!scan_integer(&at, "", &number) || !scan_text(&at, "("))
        return;
    const char *end = at;
    for (int depth = 1; *end && (depth += (*end == '(') - (*end == ')'));)
        end++;
    if (!*end)
        return;
    if (!about->devices_are_used) {
        *about->device = '\0';
        about->several_devices = false;
    }
    about->devices_are_used = true;
    about->several_devices |= note(about->device, at, (size_t)(end - at));
}

/* "| llama 8B Q4_0 | 4.33 GiB | 8.03 B | Vulkan | ... | tg128 | 99.00 ± 1.00 |" */
static void read_result(struct about *about, const char *line)
{
    const char *size = strstr(line, "iB | ");
    const char *end = size ? memrchr(line, '|', (size_t)(size - line)) : NULL;
    const char *start = end ? memrchr(line, '|', (size_t)(end - line)) : NULL;
    if (!start || start[1] != ' ' || !strstr(size, "Vulkan"))
        return;
    about->cues.starts = true;
    if (!about->is_bench)
        *about->model = '\0'; /* with -v it has given the same model's other name */
    about->is_bench = true;
    about->several_models |= note(about->model, start + 2, (size_t)(end - start - 2));
}

/* "build: 9222 (3c585b3) with ...", or llama-bench's "build: 3c585b3 (9222)" */
static void read_build(struct about *about, const char *at)
{
    static const char hex[] = DIGITS "abcdef";
    const char *end = at + strspn(at, hex);
    if (end == at || !scan_text(&end, "("))
        return;
    end += strspn(end, hex);
    if (*end == ')')
        note(about->build, at, (size_t)(end + 1 - at));
}

void about_read(struct about *about, const char *line)
{
    static const char cores[] = "matrix cores: "; /* a console may have wrapped it off the device's line */
    const char *at = line;
    while ((at = after(at, "ggml_vulkan: ")))
        read_device(about, at);
    at = after(line, cores);
    if (at && *about->driver)
        note(about->features, at - strlen(cores), strlen(cores) + strspn(at, CAPITALS SMALL_LETTERS DIGITS "_"));
    at = after(line, "using device Vulkan");
    if (at)
        read_used_device(about, at);
    at = after(line, "build: ");
    if (at)
        read_build(about, at);
    at = after(line, "general.name = ");
    if (at && !about->is_bench)
        about->several_models |= note(about->model, at, strcspn(at, "\\\""));
    read_result(about, line);
    about->cues.warms_up |= strstr(line, "warming up the model") != NULL;
}
