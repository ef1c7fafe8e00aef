#include "analyzer/analysis/changes/internal.h"
#include "analyzer/analysis/diff/labels.h"

/* A part is taken to have at least this share of a run, so that one which comes or goes has a logarithm. */
static const double LEAST_SHARE = 0.001;

size_t part_of(const struct step_label *label)
{
    return label_follows_kv(label) || label_is_attention(label) ? FAMILY_ATTENTION : family_of(label);
}

static void free_track(void *data)
{
    struct track *track = data;
    g_array_unref(track->moments);
    g_array_unref(track->observations);
    g_hash_table_unref(track->cells);
    g_free(track);
}

void changes_start(struct changes *changes, struct summary *summary)
{
    *changes = (struct changes){g_array_new(false, false, sizeof(struct change)), 0, summary,
                                g_ptr_array_new_with_free_func(free_track)};
}

void changes_clear(struct changes *changes)
{
    g_array_unref(changes->found);
    g_ptr_array_unref(changes->tracks);
}

static struct track *create_track(const struct context_summary *source, enum phase phase)
{
    struct track track = {*source, phase, g_array_new(false, false, sizeof(struct moment_seen)),
                          g_array_new(false, false, sizeof(struct observation)),
                          g_hash_table_new_full(work_class_hash, work_class_equal, g_free, NULL)};
    return g_memdup2(&track, sizeof track);
}

static struct track *track_of(struct changes *changes, const struct context_summary *source, enum phase phase)
{
    for (guint i = changes->tracks->len; i--;) {
        struct track *track = changes->tracks->pdata[i];
        if (track->source.event.context == source->event.context && track->phase == phase)
            return track;
    }
    struct track *track = create_track(source, phase);
    const char **texts[] = {&track->source.host, CONTEXT_TEXTS(&track->source.event)};
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        *texts[i] = summary_intern(changes->summary, *texts[i]);
    g_ptr_array_add(changes->tracks, track);
    return track;
}

static uint32_t cell_number(struct track *track, const struct work_class *class)
{
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(track->cells, class));
    if (!number) {
        number = g_hash_table_size(track->cells) + 1;
        g_hash_table_insert(track->cells, g_memdup2(class, sizeof *class), GUINT_TO_POINTER(number));
    }
    return number - 1;
}

static struct observation observe(struct work_cell *cell, const uint8_t *parts)
{
    const uint64_t *sums = cell->sums;
    double runs = (double)sums[WORK_RUNS];
    double ns[TIME_PARTS] = {[PART_OF_DEVICE] = (double)sums[WORK_IDLE_NS] + (double)sums[WORK_UNATTRIBUTED_NS],
                             [PART_OF_HOST] = (double)sums[WORK_ELAPSED_NS] - (double)sums[WORK_SPAN_NS]};
    for (uint32_t place = 0; place < cell->ops->len; place++)
        ns[parts[place]] += (double)cell_op(cell, place)->ns;
    struct observation observation = {.runs = (float)runs};
    float tokens = logf((float)fmax((double)sums[WORK_TOKENS] / runs, 1));
    for (size_t part = 0; part < TIME_PARTS; part++) {
        observation.times[part] = logf((float)(fmax(ns[part], LEAST_SHARE * (double)sums[WORK_SPAN_NS] + 1) / runs));
        observation.work[part] = tokens;
    }
    observation.work[FAMILY_ATTENTION] = logf((float)fmax((double)sums[WORK_ATTENTION_FLOPS] / runs, 1));
    observation.work[WORK_OF_CACHE] = logf((float)fmax((double)sums[WORK_KV] / runs, 1));
    if (sums[WORK_OUTPUTS])
        observation.work[FAMILY_MATMUL] = logf((float)((double)sums[WORK_OUTPUTS] / runs));
    return observation;
}

void changes_add(struct changes *changes, const struct work_interval *interval)
{
    const struct work *work = interval->work;
    uint8_t parts[WORK_OPS_MAX] = {0};
    for (size_t place = 0; place < work->ops.count; place++)
        parts[place] = (uint8_t)part_of(&work->ops.items[place]);
    struct track *tracks[PHASE_COUNT] = {0};
    for (guint i = 0; i < work->cells->len; i++) {
        struct work_cell *cell = work->cells->pdata[i];
        enum phase phase = (enum phase)cell->class.phase;
        if (phase == PHASE_WARMUP || !work_twin(work, cell))
            continue;
        struct track *track = tracks[phase] ? tracks[phase] : track_of(changes, interval->source, phase);
        if (!tracks[phase]) {
            struct moment_seen moment = {interval->id,       &track->source,       interval->since_ns,
                                         interval->until_ns, interval->gpu[phase], .first = track->observations->len};
            moment.gpu.throttled = summary_intern(changes->summary, moment.gpu.throttled);
            g_array_append_val(track->moments, moment);
            tracks[phase] = track;
        }
        struct observation observation = observe(cell, parts);
        observation.cell = cell_number(track, &cell->class);
        MOMENT(track, track->moments->len - 1)->end = g_array_append_val(track->observations, observation)->len;
    }
}

/* Whether they ran side by side, for longer than a restart makes two programs overlap. */
static bool are_concurrent(const struct track *a, const struct track *b)
{
    guint shared = 0;
    for (guint i = 0, j = 0; i < a->moments->len && j < b->moments->len;) {
        const struct moment_seen *left = MOMENT(a, i);
        const struct moment_seen *right = MOMENT(b, j);
        shared += left->since_ns < right->until_ns && right->since_ns < left->until_ns;
        *(left->until_ns < right->until_ns ? &i : &j) += 1;
    }
    return shared > 2 + MIN(a->moments->len, b->moments->len) / 10;
}

static int compare_moments(const void *a, const void *b)
{
    const struct moment_seen *left = a;
    const struct moment_seen *right = b;
    return left->since_ns != right->since_ns ? COMPARE(left->since_ns, right->since_ns) : COMPARE(left->id, right->id);
}

/* It leaves `from` without observations. */
static void extend(struct track *line, struct track *from)
{
    g_autofree uint32_t *cells = g_new(uint32_t, g_hash_table_size(from->cells));
    GHashTableIter classes;
    g_hash_table_iter_init(&classes, from->cells);
    for (void *class, *number; g_hash_table_iter_next(&classes, &class, &number);)
        cells[GPOINTER_TO_UINT(number) - 1] = cell_number(line, class);
    for (guint i = 0; i < from->observations->len; i++)
        OBSERVED(from, i)->cell = cells[OBSERVED(from, i)->cell];
    for (guint i = 0; i < from->moments->len; i++) {
        MOMENT(from, i)->first += line->observations->len;
        MOMENT(from, i)->end += line->observations->len;
    }
    bool follows = !line->moments->len || compare_moments(MOMENT(line, line->moments->len - 1), MOMENT(from, 0)) < 0;
    g_array_append_vals(line->moments, from->moments->data, from->moments->len);
    if (!follows)
        g_array_sort(line->moments, compare_moments);
    g_autoptr(GArray) observations = from->observations;
    from->observations = g_array_new(false, false, sizeof(struct observation));
    if (line->observations->len) {
        g_array_append_vals(line->observations, observations->data, observations->len);
    } else { /* most lines have one source, and a month of it is tens of MB */
        g_array_unref(line->observations);
        line->observations = g_steal_pointer(&observations);
    }
}

/* An upgrade or a new setting makes a new source, and that is when the speed is likely to change. So a model's sources
 * on one host are joined, unless they ran side by side; then a source follows one of the same card, if it can. */
static struct track *line_for(GPtrArray *lines, const struct track *track)
{
    struct track *found = NULL;
    for (guint i = 0; i < lines->len; i++) {
        struct track *line = lines->pdata[i];
        if (line->phase == track->phase && line->source.host == track->source.host &&
            line->source.event.model == track->source.event.model && !are_concurrent(line, track) &&
            (!found || line->source.event.bus == track->source.event.bus))
            found = line;
    }
    if (!found)
        g_ptr_array_add(lines, found = create_track(&track->source, track->phase));
    return found;
}

static int compare_changes(const void *a, const void *b)
{
    const struct change *left = a;
    const struct change *right = b;
    return left->at_ns != right->at_ns ? COMPARE(left->at_ns, right->at_ns) : COMPARE(left->phase, right->phase);
}

void changes_finish(struct changes *changes, void (*reload)(void *user, int64_t id, struct work *work), void *user)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(free_track);
    for (guint i = 0; i < changes->tracks->len; i++)
        extend(line_for(lines, changes->tracks->pdata[i]), changes->tracks->pdata[i]);
    for (guint i = 0; i < lines->len; i++) {
        struct track *line = lines->pdata[i];
        g_autoptr(GArray) shifts = shifts_find(line);
        changes->intervals = MAX(changes->intervals, line->moments->len);
        for (guint j = 0; j < shifts->len; j++) {
            const struct shift *shift = &g_array_index(shifts, struct shift, j);
            struct work *work[SIDES] = {work_create(), work_create()};
            for (guint at = shift->window.bounds[0]; at < shift->window.bounds[SIDES]; at++)
                reload(user, MOMENT(line, at)->id, work[at >= shift->window.bounds[AFTER]]);
            struct change change;
            if (change_explain(&change, changes->summary, line, shift, work))
                g_array_append_val(changes->found, change);
            work_free(work[BEFORE]);
            work_free(work[AFTER]);
        }
    }
    g_array_sort(changes->found, compare_changes);
}

void changes_warn(const struct changes *changes, struct diagnostics *diagnostics)
{
    if (changes->intervals < (uint64_t)SIDES * FEWEST_INTERVALS)
        diagnostics_warn(diagnostics, "a change shows only with runs in %d intervals on each side of it",
                         FEWEST_INTERVALS);
    if (diagnostics->loss.runs)
        diagnostics_warn(diagnostics, "%s lost, and in no figure", count_text(diagnostics->loss.runs, "run").text);
}
