/* Keeps the runs and requests of each set of settings apart. */
#include "analyzer/analysis/summary.h"
#include "analyzer/base/message.h"
#include "analyzer/base/settings.h"

/* Most inputs have one set, so its profile is the summary's own until a second set comes. */
struct summary_part *summary_find_part(struct summary *summary, const char *settings)
{
    struct summary_part *parts = summary->parts.items;
    size_t count = summary->parts.count;
    for (size_t i = 0; i < count; i++) {
        size_t place = (summary->latest_part + i) % count;
        if (strcmp(parts[place].settings, settings) == 0)
            return &parts[summary->latest_part = place];
    }
    if (count == SUMMARY_PARTS_MAX) {
        say("the input has over %d sets of settings: choose fewer with --setting", SUMMARY_PARTS_MAX);
        return NULL;
    }
    unsigned groupings = summary->profile->groupings;
    if (count == 1) {
        parts->profile = profile_create(groupings);
        need_memory(parts->profile && profile_merge(parts->profile, summary->profile));
    }
    struct summary_part *part = LIST_ADD(summary->parts);
    need_memory(part);
    part->settings = summary_intern(summary, settings);
    part->profile = count ? profile_create(groupings) : NULL;
    need_memory(part->profile || !count);
    summary->latest_part = count;
    return part;
}

void summary_name_parts(struct summary *summary)
{
    const char *all[SUMMARY_PARTS_MAX];
    for (size_t i = 0; i < summary->parts.count; i++)
        all[i] = summary->parts.items[i].settings;
    for (size_t i = 0; i < summary->parts.count; i++) {
        g_autofree char *title = settings_title(all[i], all, summary->parts.count);
        summary->parts.items[i].title = summary_intern(summary, title);
    }
}

struct summary summary_of_part(const struct summary *summary, size_t place)
{
    struct summary copy = *summary;
    if (summary->parts.count > 1) {
        copy.part = &summary->parts.items[place];
        copy.profile = copy.part->profile;
        copy.requests = copy.part->requests;
        memcpy(copy.gpu, copy.part->gpu, sizeof copy.gpu);
    }
    return copy;
}
