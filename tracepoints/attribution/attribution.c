#include "tracepoints/attribution/attribution.h"

#include <stdlib.h>

/* About what a GPU computes in the time that it takes to move one byte. */
enum { FLOPS_PER_BYTE = 64 };

/* What is kept of each step that is not a view. */
struct timed_step {
    struct step_figures *figures;
    const struct timed_step *same_cost; /* an earlier step that costs the same, or NULL */
    uint32_t index;
    uint32_t group; /* in the first of some steps that overlap, how many they are; 1 in a lone step; or else 0 */
    uint8_t cost_marks;
    uint64_t sample; /* its time in the latest run that measured it, or FIGURE_UNKNOWN */
    uint64_t weight; /* scratch, for share_out() */
};

struct attribution {
    struct run_figures run;
    struct step_figures *steps;
    struct timed_step *timed;
    uint32_t timed_count;
    uint32_t *submit_ends; /* for each submit, where its part of `timed` ends */
    uint32_t *attention;   /* the places in `timed` of the steps that follow the KV length */
    uint32_t attention_count;
    bool costed;
    uint64_t view_ns; /* what the views' figures hold */
};

/* The position in one run's packed timings. */
struct reading {
    struct attribution *attribution;
    const uint64_t *word;
    const uint64_t *end;
    uint8_t shift;
    uint16_t query_cost; /* of the segment */
    size_t submit;
    uint64_t busy_ns;
    uint64_t charged_ns; /* the part of that which went to steps */
};

void attribution_free(struct attribution *attribution)
{
    if (!attribution)
        return;
    free(attribution->steps);
    free(attribution->timed);
    free(attribution->submit_ends);
    free(attribution->attention);
    free(attribution);
}

/* Steps that follow the KV length are costed for every run. Most layers are alike, so only the first need be. */
static void find_equal_costs(struct attribution *attribution)
{
    enum { KINDS = 16 };
    const struct desc_step *steps = attribution->run.desc->steps.items;
    const struct timed_step *firsts[KINDS];
    size_t count = 0;
    for (uint32_t place = 0; place < attribution->attention_count; place++) {
        struct timed_step *step = &attribution->timed[attribution->attention[place]];
        for (size_t i = 0; !step->same_cost && i < count; i++)
            if (steps_cost_alike(attribution->run.desc, &steps[firsts[i]->index], &steps[step->index]))
                step->same_cost = firsts[i];
        if (!step->same_cost && count < KINDS)
            firsts[count++] = step;
    }
}

static void add_submit(struct attribution *attribution, uint32_t first, uint32_t end)
{
    const struct plan_desc *desc = attribution->run.desc;
    struct timed_step *leader = NULL;
    for (uint32_t index = first; index < end; index++) {
        const struct desc_step *step = &desc->steps.items[index];
        if (!desc_step_is_timed(step))
            continue;
        if (step_follows(desc, step, AXIS_KV))
            attribution->attention[attribution->attention_count++] = attribution->timed_count;
        struct timed_step *timed = &attribution->timed[attribution->timed_count++];
        *timed = (struct timed_step){&attribution->steps[index], .index = index, .sample = FIGURE_UNKNOWN};
        leader = leader && step->overlaps ? leader : timed;
        leader->group++;
    }
}

struct attribution *attribution_create(const struct plan_desc *desc)
{
    struct attribution *attribution = calloc(1, sizeof *attribution);
    if (!attribution)
        return NULL;
    attribution->steps = calloc(desc->steps.count + 1, sizeof *attribution->steps);
    attribution->timed = calloc(desc->steps.count + 1, sizeof *attribution->timed);
    attribution->submit_ends = calloc(desc->submits.count + 1, sizeof *attribution->submit_ends);
    attribution->attention = calloc(desc->steps.count + 1, sizeof *attribution->attention);
    if (!attribution->steps || !attribution->timed || !attribution->submit_ends || !attribution->attention) {
        attribution_free(attribution);
        return NULL;
    }
    attribution->run.desc = desc;
    attribution->run.steps = attribution->steps;
    uint32_t index = 0;
    for (size_t submit = 0; submit < desc->submits.count; submit++) {
        add_submit(attribution, index, index + desc->submits.items[submit]);
        index += desc->submits.items[submit];
        attribution->submit_ends[submit] = attribution->timed_count;
    }
    find_equal_costs(attribution);
    return attribution;
}

static void update_costs(struct attribution *attribution, const struct run_lengths *lengths)
{
    const struct plan_desc *desc = attribution->run.desc;
    const struct run_lengths *old = &attribution->run.lengths;
    bool all = !attribution->costed || lengths->of[AXIS_TOKENS] != old->of[AXIS_TOKENS] ||
               lengths->of[AXIS_OUTPUTS] != old->of[AXIS_OUTPUTS];
    for (uint32_t i = 0; i < (all ? attribution->timed_count : attribution->attention_count); i++) {
        struct timed_step *step = &attribution->timed[all ? i : attribution->attention[i]];
        const struct timed_step *same = step->same_cost;
        struct cost cost = same ? (struct cost){same->figures->flops, same->figures->bytes, same->cost_marks}
                                : step_cost(desc, &desc->steps.items[step->index], lengths);
        step->figures->flops = cost.flops;
        step->figures->bytes = cost.bytes;
        step->cost_marks = cost.marks;
    }
    attribution->costed = true;
    attribution->run.lengths = *lengths;
}

static void set_view_times(struct attribution *attribution, uint64_t ns)
{
    const struct plan_desc *desc = attribution->run.desc;
    for (size_t i = 0; ns != attribution->view_ns && i < desc->steps.count; i++)
        if (!desc_step_is_timed(&desc->steps.items[i]))
            attribution->steps[i].ns = ns;
    attribution->view_ns = ns;
}

/* Divides `ns` in proportion to the weights, with nothing lost to rounding. */
static void share_out(struct timed_step *first, struct timed_step *end, uint64_t ns, uint8_t marks)
{
    double total = 0;
    for (struct timed_step *step = first; step < end; step++)
        total += (double)step->weight;
    double passed = 0;
    uint64_t given = 0;
    for (struct timed_step *step = first; step < end; step++) {
        passed += (double)step->weight;
        double part = total > 0 ? passed / total : (double)(step + 1 - first) / (double)(end - first);
        uint64_t upto = step + 1 == end ? ns : min_u64(ns, (uint64_t)((double)ns * part + 0.5));
        step->figures->ns = upto - given;
        step->figures->marks |= marks;
        given = upto;
    }
}

/* Weighs overlapping steps by their own stamps, or else by their work. A query waits for all earlier commands, so its
 * stamps cannot tell them apart. */
static void weigh_group(struct timed_step *first, struct timed_step *end)
{
    bool stamped = true;
    for (struct timed_step *step = first; step < end; step++) {
        const struct stamps *stamps = &step->figures->stamps;
        stamped = stamped && stamps->end != FIGURE_UNKNOWN && stamps->start <= stamps->end &&
                  step->figures->clock != CLOCK_KIND_QUERY;
        step->weight = stamps->end - stamps->start;
    }
    bool costed = true;
    for (struct timed_step *step = first; step < end && !stamped; step++)
        costed = costed && step->figures->bytes != FIGURE_UNKNOWN;
    for (struct timed_step *step = first; step < end && !stamped; step++) {
        uint64_t flops = step->figures->flops == FIGURE_UNKNOWN ? 0 : step->figures->flops;
        step->weight = costed ? figure_add(step->figures->bytes, flops / FLOPS_PER_BYTE) : 1;
    }
}

static void charge_overlapping(struct timed_step *first, struct timed_step *end, uint64_t ns, uint8_t marks)
{
    weigh_group(first, end);
    share_out(first, end, ns, marks | MARK_OVERLAPPING | MARK_APPROXIMATE);
    for (struct timed_step *step = first; step < end; step++)
        step->sample = step->figures->ns;
}

static inline void charge_group(struct timed_step *first, uint64_t ns, uint8_t marks)
{
    if (first->group > 1) {
        charge_overlapping(first, first + first->group, ns, marks);
        return;
    }
    first->sample = first->figures->ns = ns;
    if (marks)
        first->figures->marks |= marks;
}

/* The earliest start and the latest end. Each is unknown unless every step has it. */
static inline struct stamps group_stamps(const struct timed_step *first)
{
    struct stamps all = first->figures->stamps;
    for (uint32_t i = 1; i < first->group; i++) {
        const struct stamps *stamps = &first[i].figures->stamps;
        bool known = all.start != FIGURE_UNKNOWN && stamps->start != FIGURE_UNKNOWN;
        all.start = known ? min_u64(all.start, stamps->start) : FIGURE_UNKNOWN;
        all.end = max_u64(all.end, stamps->end);
    }
    return all;
}

static inline uint64_t clamp(uint64_t time, uint64_t low, uint64_t high)
{
    return max_u64(min_u64(time, high), low);
}

/* The usual case, and the analyzer's inner loop: lone steps that start in order, from `*cursor` up to `last`.
 * It charges those that follow `done`, and returns the last of them. */
static struct timed_step *charge_lone_steps(struct timed_step *done, const struct timed_step *limit, uint64_t *cursor,
                                            uint64_t last)
{
    uint64_t start = *cursor;
    for (; limit - done > 2 && done[2].group == 1; done++) {
        uint64_t next = done[2].figures->stamps.start;
        if (next < start || next > last)
            break;
        done[1].sample = done[1].figures->ns = next - start;
        start = next;
    }
    *cursor = start;
    return done;
}

/* Each group runs from its start to the next one's, and the submit from its first group's. Returns the time charged. */
static uint64_t charge_by_starts(struct timed_step *first, struct timed_step *limit, struct stamps *submit)
{
    uint64_t cursor = submit->start;
    uint64_t charged = 0;
    uint64_t began = group_stamps(first).start;
    if (began != FIGURE_UNKNOWN)
        submit->start = clamp(began, cursor, submit->end);
    for (; first < limit; first += first->group) {
        uint64_t start = group_stamps(first).start;
        if (start == FIGURE_UNKNOWN)
            continue;
        start = clamp(start, cursor, submit->end);
        uint64_t next = first + first->group < limit ? group_stamps(first + first->group).start : submit->end;
        uint64_t finish = next == FIGURE_UNKNOWN ? group_stamps(first).end : next;
        if (finish == FIGURE_UNKNOWN)
            continue;
        cursor = clamp(finish, start, submit->end);
        charge_group(first, cursor - start, next == FIGURE_UNKNOWN ? MARK_APPROXIMATE : 0);
        if (next == cursor && limit - first > 1 && first[1].group == 1)
            first = charge_lone_steps(first, limit, &cursor, submit->end);
        charged += cursor - start;
    }
    return charged;
}

/* Each group runs from the end of the one before to its own, and the submit to its last group's. Returns the same. */
static uint64_t charge_by_ends(struct timed_step *first, struct timed_step *limit, struct stamps *submit)
{
    uint64_t cursor = submit->start;
    uint64_t charged = 0;
    bool known = true;
    for (; first < limit; first += first->group) {
        uint64_t end = group_stamps(first).end;
        uint64_t finish = end == FIGURE_UNKNOWN ? cursor : clamp(end, cursor, submit->end);
        if (known && end != FIGURE_UNKNOWN) {
            charged += finish - cursor;
            charge_group(first, finish - cursor, 0);
        }
        known = end != FIGURE_UNKNOWN;
        cursor = finish;
    }
    submit->end = known ? cursor : submit->end;
    return charged;
}

/* A query lengthens a short group as much as a long one. So what the sample took more than this submit comes off
 * each of its groups alike, up to `query_cost`, and never more than three quarters of one. */
static void discount_queries(struct timed_step *first, struct timed_step *limit, uint64_t ns, uint16_t query_cost)
{
    uint64_t sampled = 0;
    uint64_t groups = 0;
    for (const struct timed_step *step = first; step < limit; step++) {
        sampled += step->sample;
        groups += step->group > 0;
    }
    uint64_t excess = sampled > ns && groups ? min_u64((sampled - ns) / groups, query_cost) : 0;
    for (struct timed_step *end; excess && first < limit; first = end) {
        end = first + first->group;
        uint64_t whole = 0;
        for (const struct timed_step *step = first; step < end; step++)
            whole += step->sample;
        double kept = 1 - (double)min_u64(excess, whole - whole / 4) / (double)max_u64(whole, 1);
        for (struct timed_step *step = first; step < end; step++) {
            step->weight = (uint64_t)((double)step->sample * kept + 0.5);
            step->figures->query_ns = (uint16_t)(step->sample - step->weight);
        }
    }
}

/* The steps share the submit as they did in their latest measured run. Returns the time charged. */
static uint64_t charge_by_sample(struct timed_step *first, struct timed_step *limit, uint64_t ns, uint16_t query_cost)
{
    for (struct timed_step *step = first; step < limit; step++) {
        if (step->sample == FIGURE_UNKNOWN)
            return 0;
        step->weight = step->sample;
    }
    if (query_cost)
        discount_queries(first, limit, ns, query_cost);
    share_out(first, limit, ns, MARK_ESTIMATED);
    return ns;
}

/* Forgets the previous run's times, and takes this one's stamps unless `clock` is CLOCK_KIND_NONE. */
static void start_steps(struct timed_step *first, struct timed_step *limit, enum clock_kind clock, const uint64_t *word,
                        uint8_t shift)
{
    for (struct timed_step *step = first; step < limit; step++) {
        struct step_figures *figures = step->figures;
        uint8_t marks = step->cost_marks;
        if (clock != CLOCK_KIND_NONE)
            figures->stamps = stamps_unpack(*word++, shift);
        figures->ns = FIGURE_UNKNOWN;
        figures->marks = marks;
        figures->clock = clock;
        figures->query_ns = 0;
    }
}

/* `span` grows to hold the submit. Its end becomes unknown if the submit's stamps are unusable. */
static bool read_submit(struct reading *reading, enum clock_kind clock, bool stepwise, struct stamps *span)
{
    struct attribution *attribution = reading->attribution;
    struct timed_step *first =
        attribution->timed + (reading->submit ? attribution->submit_ends[reading->submit - 1] : 0);
    struct timed_step *limit = attribution->timed + attribution->submit_ends[reading->submit];
    if (clock == CLOCK_KIND_NONE) {
        start_steps(first, limit, clock, NULL, 0);
        return true;
    }
    ptrdiff_t step_words = stepwise ? limit - first : 0;
    if (reading->end - reading->word < 1 + step_words)
        return false;
    struct stamps submit = stamps_unpack(*reading->word++, reading->shift);
    start_steps(first, limit, stepwise ? clock : CLOCK_KIND_NONE, reading->word, reading->shift);
    reading->word += step_words;
    if (span->end == FIGURE_UNKNOWN || submit.end == FIGURE_UNKNOWN || submit.start > submit.end) {
        span->end = FIGURE_UNKNOWN;
        return true;
    }
    /* A submit may begin before the one ahead of it has drained; that time is charged once. */
    submit.start = max_u64(submit.start, span->end);
    submit.end = max_u64(submit.end, submit.start);
    *span = (struct stamps){min_u64(span->start, submit.start), submit.end};
    if (first == limit)
        return true;
    if (!stepwise)
        reading->charged_ns += charge_by_sample(first, limit, submit.end - submit.start, reading->query_cost);
    else if (clock == CLOCK_KIND_QUERY)
        reading->charged_ns += charge_by_ends(first, limit, &submit);
    else
        reading->charged_ns += charge_by_starts(first, limit, &submit);
    reading->busy_ns += submit.end - submit.start;
    return true;
}

/* Adds the segment's span to the run's. */
static bool read_segment(struct reading *reading, const struct desc_segment *segment)
{
    struct run_figures *run = &reading->attribution->run;
    if (reading->end - reading->word < 2)
        return false;
    uint64_t header = *reading->word++;
    struct stamps host = stamps_unpack(*reading->word++, reading->shift);
    enum clock_kind clock = header & HEADER_CLOCK_MASK;
    bool stepwise = header & HEADER_STEPWISE;
    reading->query_cost = (uint16_t)(header >> HEADER_QUERY_COST_BIT);
    if (clock >= CLOCK_KINDS || host.end == FIGURE_UNKNOWN || host.start > host.end)
        return false;
    struct stamps span = {FIGURE_UNKNOWN, clock == CLOCK_KIND_NONE ? FIGURE_UNKNOWN : 0};
    for (uint32_t i = 0; i < segment->submit_count; i++, reading->submit++)
        if (!read_submit(reading, clock, stepwise, &span))
            return false;
    uint64_t span_ns = span.end == FIGURE_UNKNOWN ? FIGURE_UNKNOWN : span.end - min_u64(span.start, span.end);
    uint64_t allowed = host.end - host.start + (UINT64_C(2) << reading->shift); /* both were rounded */
    if (span_ns != FIGURE_UNKNOWN && span_ns > allowed)
        run->overrun_ns = max_u64(run->overrun_ns, span_ns - (host.end - host.start));
    run->span_ns = figure_add(run->span_ns, span_ns);
    run->wall_ns = max_u64(run->wall_ns, host.end);
    run->stepwise = run->stepwise && stepwise;
    return true;
}

static void settle_totals(struct attribution *attribution, uint64_t busy_ns, uint64_t charged_ns)
{
    struct run_figures *run = &attribution->run;
    bool spanned = run->span_ns != FIGURE_UNKNOWN;
    for (uint32_t i = 0; !spanned && i < attribution->timed_count; i++)
        attribution->timed[i].figures->ns = FIGURE_UNKNOWN; /* or the phase's steps would outgrow its span */
    /* Only the host's clock covers all the segments of a split run. One may fill the gaps in another. */
    if (run->desc->segments.count > 1 && spanned)
        run->span_ns = max_u64(busy_ns, run->wall_ns);
    run->stepwise = run->stepwise && spanned;
    run->idle_ns = spanned ? run->span_ns - busy_ns : FIGURE_UNKNOWN;
    run->unattributed_ns = spanned ? busy_ns - charged_ns : FIGURE_UNKNOWN;
    set_view_times(attribution, spanned ? 0 : FIGURE_UNKNOWN);
}

const struct run_figures *attribution_read(struct attribution *attribution, const struct run_timings_event *event)
{
    if (event->shift > STAMP_MAX_SHIFT)
        return NULL;
    struct run_figures *run = &attribution->run;
    update_costs(
        attribution,
        &(struct run_lengths){
            {[AXIS_TOKENS] = event->run.tokens, [AXIS_KV] = event->run.kv, [AXIS_OUTPUTS] = event->run.outputs},
            event->pairs,
            event->window_pairs,
            event->window_kv});
    run->phase = event->run.phase;
    run->gap_ns = event->gap_ns;
    run->span_ns = run->wall_ns = run->overrun_ns = 0;
    run->stepwise = true;
    const uint64_t *words = event->chunk.words;
    struct reading reading = {
        .attribution = attribution, .word = words, .end = words + event->chunk.count, .shift = event->shift};
    for (size_t i = 0; i < run->desc->segments.count; i++)
        if (!read_segment(&reading, &run->desc->segments.items[i]))
            return NULL;
    settle_totals(attribution, reading.busy_ns, reading.charged_ns);
    return run;
}
