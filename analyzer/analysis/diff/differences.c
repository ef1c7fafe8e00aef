#include "analyzer/analysis/diff/differences.h"

/* Clocks within this factor are alike, and so are cards whose throttled shares of the time differ by less. */
static const double LIKE_CLOCKS = 1.02;
static const double LIKE_THROTTLING = 0.2;

void differences_add(struct differences *differences, struct difference difference)
{
    if (differences->count < LENGTH_OF(differences->items) &&
        names_differ(&difference.values[BEFORE], &difference.values[AFTER]))
        differences->items[differences->count++] = difference;
}

static void add_properties(struct differences *differences, const struct summary *const sides[SIDES])
{
    struct difference all[] = {{.name = "device"}, {.name = "backend"}, {.name = "features"}, {.name = "driver"},
                               {.name = "model"},  {.name = "writer"},  {.name = "build"},    {.name = "fusion"},
                               {.name = "timing"}, {.name = "program"}, {.name = "host"}};
    for (enum side side = 0; side < SIDES; side++) {
        for (size_t i = 0; i < sides[side]->contexts.count; i++) {
            const struct context_summary *context = &sides[side]->contexts.items[i];
            const struct context_event *event = &context->event;
            const char *values[LENGTH_OF(all)] = {event->device, event->backend, event->features, event->driver,
                                                  event->model,  event->writer,  event->build,    event->fusion,
                                                  event->clock,  event->program, context->host};
            for (size_t j = 0; context->runs && j < LENGTH_OF(all); j++)
                names_add(&all[j].values[side], values[j]);
        }
    }
    for (size_t i = 0; i < LENGTH_OF(all); i++)
        differences_add(differences, all[i]);
}

static GArray *settings_of(const struct summary *summary)
{
    for (size_t i = 0; i < summary->contexts.count; i++)
        if (summary->contexts.items[i].runs)
            return settings_parse(summary->contexts.items[i].event.settings);
    return settings_parse("");
}

static void add_pair(struct differences *differences, struct summary *texts, const char *name, const char *before,
                     const char *after)
{
    struct difference difference = {.name = summary_intern(texts, name)};
    names_add(&difference.values[BEFORE], summary_intern(texts, before));
    names_add(&difference.values[AFTER], summary_intern(texts, after));
    differences_add(differences, difference);
}

/* One that a side does not state is not known to differ. */
static void add_settings(struct differences *differences, struct summary *before, const struct summary *after)
{
    g_autoptr(GArray) old = settings_of(before);
    g_autoptr(GArray) new = settings_of(after);
    for (unsigned i = 0; i < old->len; i++) {
        const struct setting *setting = &g_array_index(old, struct setting, i);
        add_pair(differences, before, setting->name, setting->value, settings_find(new, setting->name));
    }
}

static void add_clock(struct differences *differences, struct summary *texts, const char *name, double before,
                      double after)
{
    g_autofree char *old = g_strdup_printf("%.0f MHz", before);
    g_autofree char *new = g_strdup_printf("%.0f MHz", after);
    if (before > after * LIKE_CLOCKS || after > before * LIKE_CLOCKS)
        add_pair(differences, texts, name, old, new);
}

static char *throttling_text(const struct gpu_figures *gpu)
{
    return g_strdup_printf("%.0f%% of the time%s%s", gpu->throttled_share * 100, *gpu->throttled ? " for " : "",
                           gpu->throttled);
}

/* Warm-up is left out, as the card is only waking up then. */
static struct gpu_figures gpu_of(const struct summary *summary)
{
    struct gpu_use all = {0};
    for (enum phase phase = PHASE_WARMUP + 1; phase < PHASE_COUNT; phase++)
        gpu_use_add(&all, &summary->gpu[phase]);
    return gpu_figures(&all);
}

void differences_find(struct differences *differences, struct summary *before, const struct summary *after)
{
    add_properties(differences, (const struct summary *[]){before, after});
    add_settings(differences, before, after);
    struct gpu_figures old = gpu_of(before);
    struct gpu_figures new = gpu_of(after);
    add_clock(differences, before, "core clock", old.core_mhz, new.core_mhz);
    add_clock(differences, before, "memory clock", old.memory_mhz, new.memory_mhz);
    g_autofree char *was = throttling_text(&old);
    g_autofree char *is = throttling_text(&new);
    if (fabs(new.throttled_share - old.throttled_share) > LIKE_THROTTLING)
        add_pair(differences, before, "throttled", was, is);
}
