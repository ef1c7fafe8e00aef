/* A profile's rows and fusion counts, and how each is found. */
#include "tracepoints/profile/profile.h"

#include "tracepoints/base/plain_text.h"

#include <search.h>
#include <stdlib.h>

const char *const phase_names[PHASE_COUNT] = {"warmup", "prefill", "decode", "mixed", "unknown"};
const char *const grouping_names[GROUPING_COUNT] = {"shape", "op", "layer", "node", "kernel", "backend", "label"};

enum phase phase_named(const char *name)
{
    enum phase phase = 0;
    while (phase < PHASE_UNKNOWN && strcmp(name, phase_names[phase]) != 0)
        phase++;
    return phase;
}

struct profile *profile_create(unsigned groupings)
{
    struct profile *profile = calloc(1, sizeof *profile);
    if (profile)
        profile->groupings = groupings;
    return profile;
}

void profile_reset_phase(struct phase_profile *phase)
{
    for (enum grouping by = 0; by < GROUPING_COUNT; by++) {
        for (size_t i = 0; i < phase->rows[by].count; i++) {
            struct row *row = phase->rows[by].items[i];
            struct row fresh = {.label = row->label, .serial = row->serial};
            memcpy(fresh.key, row->key, sizeof fresh.key);
            histogram_clear(&row->measured);
            *row = fresh;
        }
    }
    histogram_clear(&phase->spans);
    histogram_clear(&phase->gaps);
    memset(phase, 0, offsetof(struct phase_profile, rows));
}

void profile_reset(struct profile *profile)
{
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        profile_reset_phase(&profile->phases[phase]);
    for (size_t i = 0; i < profile->fusions.count; i++)
        profile->fusions.items[i].count = 0;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    profile_reset(profile);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        for (enum grouping by = 0; by < GROUPING_COUNT; by++) {
            tdestroy(profile->phases[phase].index[by], free);
            free(profile->phases[phase].rows[by].items);
        }
    }
    for (size_t i = 0; i < PROFILE_BINDINGS; i++)
        free(profile->bindings[i]);
    free(profile->fusions.items);
    free(profile->patterns.items);
    string_pool_clear(&profile->strings);
    free(profile);
}

bool label_keep(struct string_pool *pool, struct step_label *label)
{
    for (size_t i = 0; i < LABEL_TEXTS; i++) {
        const char **text = label_text(label, i);
        *text = plain_text_add(pool, *text);
        if (!*text)
            return false;
    }
    return true;
}

static void set_key(struct row *row, enum grouping by, bool is_view)
{
    const struct step_label *label = &row->label;
    uintptr_t name = (uintptr_t)label->name;
    uintptr_t members = (uintptr_t)label->members;
    uintptr_t backend = (uintptr_t)label->backend;
    uintptr_t layer = (uintptr_t)(intptr_t)label->layer;
    const uintptr_t keys[GROUPING_COUNT][LENGTH_OF(row->key)] = {
        [BY_SHAPE] = {name, members, backend, (uintptr_t)label->type, (uintptr_t)label->role, (uintptr_t)label->shape},
        [BY_OP] = {name, members, backend},
        [BY_LAYER] = {layer},
        [BY_NODE] = {name, members, backend, (uintptr_t)label->type, (uintptr_t)label->tensor, layer, label->node},
        [BY_KERNEL] = {(uintptr_t)label->kernel, backend},
        [BY_BACKEND] = {backend},
        [BY_LABEL] = {name},
    };
    /* A view costs nothing, so its shapes share one row. */
    memcpy(row->key, keys[by == BY_SHAPE && is_view ? BY_OP : by], sizeof row->key);
}

bool profile_name_row(struct profile *profile, struct step_label *label, enum grouping by)
{
    if (by == BY_KERNEL || by == BY_BACKEND)
        label->name = by == BY_KERNEL ? label->kernel : label->backend;
    if (by == BY_LAYER) {
        char name[32];
        snprintf(name, sizeof name, "layer %d", label->layer);
        label->name = string_pool_add(&profile->strings, label->layer < 0 ? "no layer" : name);
    }
    return label->name;
}

static int compare_keys(const void *a, const void *b)
{
    const struct row *left = a;
    return memcmp(left->key, ((const struct row *)b)->key, sizeof left->key);
}

static void keep_what_is_shared(struct step_label *kept, struct step_label *label)
{
    for (size_t i = 0; i < LABEL_TEXTS; i++)
        if (*label_text(kept, i) != *label_text(label, i))
            *label_text(kept, i) = "";
    if (kept->layer != label->layer)
        kept->layer = -1;
    kept->node = (uint32_t)min_u64(kept->node, label->node);
}

struct row *profile_row(struct profile *profile, enum phase phase, enum grouping by, const struct step_label *label,
                        bool is_view)
{
    struct phase_profile *in = &profile->phases[phase];
    in->has_vulkan_steps = in->has_vulkan_steps || strcmp(label->backend, "vulkan") == 0;
    struct row wanted = {.label = *label, .serial = in->rows[by].count};
    set_key(&wanted, by, is_view);
    if (!profile_name_row(profile, &wanted.label, by))
        return NULL;
    struct row **found = tfind(&wanted, &in->index[by], compare_keys);
    if (found) {
        keep_what_is_shared(&(*found)->label, &wanted.label);
        return *found;
    }
    struct row *row = malloc(sizeof *row);
    struct row **slot = row ? LIST_ADD(in->rows[by]) : NULL;
    if (slot) {
        *row = wanted;
        *slot = row;
        if (tsearch(row, &in->index[by], compare_keys))
            return row;
        in->rows[by].count--;
    }
    free(row);
    return NULL;
}

/* A label that finds no room is not interned either, or the pool would grow with every request. */
struct row *profile_label_row(struct profile *profile, enum phase phase, const char *name)
{
    struct phase_profile *in = &profile->phases[phase];
    struct row wanted = {.key = {(uintptr_t)string_pool_find(&profile->strings, name)}};
    struct row **found = tfind(&wanted, &in->index[BY_LABEL], compare_keys);
    if (found)
        return *found;
    struct step_label label = label_named(in->rows[BY_LABEL].count < PROFILE_LABELS_MAX ? name : OTHER_LABELS);
    return label_keep(&profile->strings, &label) ? profile_row(profile, phase, BY_LABEL, &label, false) : NULL;
}

struct fusion_count *profile_fusion(struct profile *profile, const char *pattern, const char *reason,
                                    const char *example)
{
    pattern = plain_text_add(&profile->strings, pattern);
    reason = plain_text_add(&profile->strings, reason);
    if (!pattern || !reason)
        return NULL;
    while (profile->patterns.count <= string_pool_index(pattern))
        if (!LIST_ADD(profile->patterns))
            return NULL;
    uint32_t *first = &profile->patterns.items[string_pool_index(pattern)];
    uint32_t last = *first - 1;
    for (; *first; last = profile->fusions.items[last].next) {
        if (profile->fusions.items[last].reason == reason)
            return &profile->fusions.items[last];
        if (!profile->fusions.items[last].next)
            break;
    }
    example = plain_text_add(&profile->strings, example);
    struct fusion_count *fusion = example ? LIST_ADD(profile->fusions) : NULL;
    if (!fusion)
        return NULL;
    *fusion = (struct fusion_count){pattern, reason, example, .first = !*first};
    if (*first)
        profile->fusions.items[last].next = (uint32_t)profile->fusions.count - 1;
    else
        *first = (uint32_t)profile->fusions.count;
    return fusion;
}
