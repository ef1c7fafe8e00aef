/* Gives each context its card's readings: the latest with each run, and at each new one what the runs since then used.
 */
#include "analyzer/join/state.h"
#include "tracepoints/base/plain_text.h"

/* Readings come once a second. An older one says nothing of a run. */
#define STALE_NS (3 * SECOND_NS)
/* A clock that is read so soon after a run is still the one that it had. */
#define SOON_NS (SECOND_NS / 20)

enum { CARDS_MAX = 4096 };

struct joined_card {
    char *host;
    char *bus;
    char *device;
    struct card_state state;
    uint64_t time_ns;
    uint64_t millijoules;
    double least_watts;
    GPtrArray *users; /* the contexts that ran since the reading */
};

void card_free(void *data)
{
    struct joined_card *card = data;
    g_free(card->host);
    g_free(card->bus);
    g_free(card->device);
    g_ptr_array_unref(card->users);
    g_free(card);
}

/* Where either has no address, a name will do that only one card has. */
static struct joined_card *card_of(const struct join *join, const struct context_summary *context)
{
    struct joined_card *named = NULL;
    unsigned count = 0;
    for (guint i = 0; i < join->cards->len; i++) {
        struct joined_card *card = join->cards->pdata[i];
        bool addressed = *card->bus && *context->event.bus;
        if (strcmp(card->host, context->host) != 0)
            continue;
        if (addressed && strcmp(card->bus, context->event.bus) == 0)
            return card;
        if (!addressed && strcmp(card->device, context->event.device) == 0 && !count++)
            named = card;
    }
    return count == 1 ? named : NULL;
}

const struct card_state *cards_add_run(struct join *join, struct joined_context *context, const struct joined_run *run,
                                       bool selected)
{
    const struct run_figures *figures = run->figures;
    struct joined_card *card =
        run->event && figures->wall_ns != FIGURE_UNKNOWN ? card_of(join, &context->summary) : NULL;
    uint64_t end_ns = card ? figure_add(run->event->start_ns, figures->wall_ns) : 0;
    if (!card || max_u64(end_ns, card->time_ns) - min_u64(end_ns, card->time_ns) > STALE_NS)
        return NULL;
    struct card_use *use = &context->card_use;
    if (!use->card)
        g_ptr_array_add((use->card = card)->users, context);
    enum phase phase = phase_named(figures->phase);
    double ns = (double)figures->wall_ns + (double)figures->wait_ns;
    use->busy_ns += ns;
    if (selected) {
        use->ns[phase] += ns;
        use->tokens[phase] += figures->lengths.of[AXIS_TOKENS];
    }
    use->clocked_until_ns = figure_add(end_ns, max_u64(figures->wall_ns, SOON_NS));
    return &card->state;
}

void cards_forget(struct joined_context *context)
{
    if (context->card_use.card)
        g_ptr_array_remove_fast(context->card_use.card->users, context);
}

/* What the card drew for each nanosecond of a run, in watts. The time in which it had no run is taken off, at the
 * least power that it has shown. Contexts that ran at once share the rest. */
static double watts_of_runs(struct joined_card *card, const struct gpu_state_event *state)
{
    double ns = (double)(state->time_ns - card->time_ns);
    double watts = (known_or_nan(state->millijoules) - known_or_nan(card->millijoules)) / ns * 1e6;
    watts = watts > 0 ? watts : known_or_nan(state->milliwatts) / 1e3;
    card->least_watts = fmin(card->least_watts, fmin(watts, known_or_nan(state->milliwatts) / 1e3));
    double all_ns = 0;
    for (guint i = 0; i < card->users->len; i++) {
        const struct joined_context *user = card->users->pdata[i];
        all_ns += user->card_use.busy_ns;
        ns = fmax(ns, user->card_use.busy_ns);
    }
    return (watts * ns - card->least_watts * fmax(ns - all_ns, 0)) / all_ns;
}

static uint64_t whole(double value)
{
    return value > 0 && value < 0x1p62 ? (uint64_t)llround(value) : 0;
}

static void publish_use(struct join *join, struct joined_context *context, const struct gpu_state_event *state,
                        const char *throttled, double watts)
{
    const struct card_use *runs = &context->card_use;
    bool clocked = state->time_ns <= runs->clocked_until_ns && state->core_mhz && state->core_mhz != FIGURE_UNKNOWN;
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        double us = runs->ns[phase] / 1e3;
        double clocked_us = clocked ? us : 0;
        struct gpu_use use = {{[GPU_READ_US] = whole(us),
                               [GPU_THROTTLED_US] = *throttled ? whole(us) : 0,
                               [GPU_CLOCKED_US] = whole(clocked_us),
                               [GPU_CORE_MHZ_US] = whole(clocked_us * known_or_nan(state->core_mhz)),
                               [GPU_MEMORY_MHZ_US] = whole(clocked_us * known_or_nan(state->memory_mhz)),
                               [GPU_METERED_US] = watts > 0 ? whole(us) : 0,
                               [GPU_METERED_TOKENS] = watts > 0 ? runs->tokens[phase] : 0,
                               [GPU_MICROJOULES] = whole(watts * us)},
                              throttled};
        if (us > 0)
            PUBLISH(join, gpu_use, &context->summary, phase, &use)
    }
}

static struct joined_card *find_card(struct join *join, const struct gpu_state_event *state)
{
    for (guint i = 0; i < join->cards->len; i++) {
        struct joined_card *card = join->cards->pdata[i];
        if (!strcmp(card->bus, state->bus) && !strcmp(card->device, state->device) &&
            !strcmp(card->host, join->origin->host))
            return card;
    }
    if (join->cards->len == CARDS_MAX)
        return NULL;
    struct joined_card card = {g_strdup(join->origin->host),  g_strdup(state->bus), g_strdup(state->device),
                               .millijoules = FIGURE_UNKNOWN, .least_watts = NAN,   .users = g_ptr_array_new()};
    g_ptr_array_add(join->cards, g_memdup2(&card, sizeof card));
    return join->cards->pdata[join->cards->len - 1];
}

/* Two samplers may read one card, and a counter of energy moves only every 20 to 100 ms. So a reading that closely
 * follows another is left out. */
void cards_add_reading(struct join *join, const struct gpu_state_event *state)
{
    struct joined_card *card = find_card(join, state);
    if (!card || (state->time_ns >= card->time_ns && state->time_ns - card->time_ns < SECOND_NS / 4))
        return;
    card->state.core_mhz = state->core_mhz;
    g_strlcpy(card->state.throttled, state->throttled, sizeof card->state.throttled);
    plain_text_fix(card->state.throttled);
    bool follows = state->time_ns - card->time_ns <= STALE_NS;
    card->millijoules = follows ? card->millijoules : FIGURE_UNKNOWN;
    double watts = watts_of_runs(card, state);
    for (guint i = 0; i < card->users->len; i++) {
        struct joined_context *context = card->users->pdata[i];
        if (follows)
            publish_use(join, context, state, card->state.throttled, watts);
        context->card_use = (struct card_use){0};
    }
    g_ptr_array_set_size(card->users, 0);
    card->time_ns = state->time_ns;
    card->millijoules = state->millijoules;
    if (selection_has_time(join->selection, join->origin->time_ns))
        PUBLISH(join, gpu_state, join->origin, state)
}
