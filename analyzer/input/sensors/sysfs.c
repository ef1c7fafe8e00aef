/* The files are those that the kernel documents for amdgpu, i915 and xe, below /sys/class/drm/cardN. */
#include "analyzer/input/sensors/sensors.h"

#include <glob.h>

#define HWMON "device/hwmon/hwmon*/"
#define STATE(member) offsetof(struct gpu_state_event, member)

/* The first file that gives a number counts. No driver has another's files with another meaning. */
static const struct {
    size_t member;
    const char *files;
    uint64_t divisor;
} sensors[] = {
    {STATE(core_mhz), HWMON "freq1_input", 1000000},
    {STATE(core_mhz), "{gt_act_freq_mhz,device/tile0/gt0/freq0/act_freq}", 1},
    {STATE(memory_mhz), HWMON "freq2_input", 1000000},
    {STATE(milliwatts), HWMON "power1_{average,input}", 1000},
    {STATE(millijoules), HWMON "energy[12]_input", 1000},
    {STATE(celsius), HWMON "temp[12]_input", 1000},
    {STATE(memory_used), "device/mem_info_vram_used", 1},
    {STATE(memory_total), "device/mem_info_vram_total", 1},
};

/* Intel's drivers have a file for each reason. amdgpu has none. */
#define REASONS(names) "{gt/gt0/throttle_,device/tile0/gt0/freq0/throttle/}reason_{" names "}"

static const struct {
    const char *files;
    const char *name;
} reason_names[] = {
    {REASONS("pl1,pl2,pl4,vr_tdc"), "power"},
    {REASONS("thermal,ratl,prochot,vr_thermalert"), "thermal"},
};

/* Of the first file that has a number of at least `least`, or FIGURE_UNKNOWN. */
static uint64_t read_number(const char *folder, const char *files, uint64_t least)
{
    g_autofree char *pattern = g_build_filename(folder, files, NULL);
    glob_t found = {0};
    guint64 number = FIGURE_UNKNOWN;
    glob(pattern, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && number == FIGURE_UNKNOWN; i++) {
        g_autofree char *text = NULL;
        if (g_file_get_contents(found.gl_pathv[i], &text, NULL, NULL))
            g_ascii_string_to_unsigned(g_strstrip(text), 10, least, G_MAXUINT64, &number, NULL);
    }
    globfree(&found);
    return number;
}

static void read_card(const struct card *card, struct gpu_state_event *state, GPtrArray *reasons)
{
    for (size_t i = 0; i < LENGTH_OF(sensors); i++) {
        uint64_t *figure = (uint64_t *)((char *)state + sensors[i].member);
        uint64_t number = read_number(card->folder, sensors[i].files, 0);
        if (number != FIGURE_UNKNOWN)
            *figure = number / sensors[i].divisor;
    }
    for (size_t i = 0; i < LENGTH_OF(reason_names); i++)
        if (read_number(card->folder, reason_names[i].files, 1) != FIGURE_UNKNOWN)
            g_ptr_array_add(reasons, (void *)reason_names[i].name);
}

static void name_link(const char *folder, const char *link, char *name, size_t size)
{
    g_autofree char *path = g_build_filename(folder, link, NULL);
    g_autofree char *target = g_file_read_link(path, NULL);
    g_autofree char *last = g_path_get_basename(target ? target : "");
    g_strlcpy(name, last, size);
}

/* A card is named after its driver, as sysfs has no other name for most. */
void sysfs_find(const char *sysfs, GArray *cards)
{
    g_autofree char *pattern = g_build_filename(sysfs, "class/drm/card{[0-9],[0-9][0-9]}", NULL);
    glob_t found = {0};
    glob(pattern, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct card card = {.read = read_card, .folder = g_intern_string(found.gl_pathv[i])};
        name_link(card.folder, "device", card.bus, sizeof card.bus);
        name_link(card.folder, "device/driver", card.name, sizeof card.name);
        if (g_strv_contains((const char *[]){"amdgpu", "i915", "xe", NULL}, card.name))
            g_array_append_val(cards, card);
    }
    globfree(&found);
}
