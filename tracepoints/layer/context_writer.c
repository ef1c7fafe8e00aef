/* A run's beginning is written with its end, unless it is slow to come. So a session that stops has no run
 * without an end, and a run that hangs is still recorded. */
#include "tracepoints/layer/context_writer.h"

#include "tracepoints/emit/detail.h"
#include "tracepoints/emit/timings.h"

#include <stdlib.h>

void context_writer_clear(struct context_writer *writer)
{
    plans_clear(&writer->plans);
    definitions_clear(&writer->definitions);
    free(writer->words.items);
}

static struct run_event event_of(const struct context_writer *writer, const struct run_head *run,
                                 const struct plan *plan)
{
    bool counts_tokens = plan && !run->phase && run->is_whole_graph;
    return (struct run_event){
        .context = writer->definitions.context.context,
        .run = run->number,
        .plan = plan ? plan->desc.id : 0,
        .phase = run->phase ? run->phase : (plan ? plan->graph.phase : "unknown"),
        .tokens = counts_tokens ? plan->graph.tokens : run->tokens,
        .kv = plan ? plan->graph.kv : 0,
        .outputs = counts_tokens ? plan->graph.outputs : run->outputs,
        .label = run->label,
    };
}

void context_writer_begin(struct context_writer *writer, struct run_head *run, const struct plan *plan)
{
    if (run->number != FIGURE_UNKNOWN)
        return;
    run->number = writer->runs++;
    if (!writer->is_undescribed)
        definitions_write(&writer->definitions, NULL, run->number);
    struct run_event event = event_of(writer, run, plan);
    if (strcmp(writer->label, run->label) != 0) {
        memccpy(writer->label, run->label, '\0', sizeof writer->label);
        infer_trace_label(&(struct label_event){event.context, run->number, run->label});
    }
    infer_trace_run_begin(&event);
}

struct packer {
    const struct plan *plan;
    uint64_t *word;
    uint8_t shift;
    size_t submit;
    const struct origin *step;
};

/* A time that is unknown stays too large to fit. */
static inline void put(struct packer *packer, uint64_t start, uint64_t end, uint64_t zero)
{
    *packer->word++ = stamps_pack(start - min_u64(start, zero), end - min_u64(end, zero), packer->shift);
}

/* Returns the end of the submit's steps. */
static const struct origin *take_submit(struct packer *packer)
{
    return packer->plan->origins.items + packer->plan->submit_ends.items[packer->submit++];
}

static void pack_commands(struct packer *packer, const struct piece *piece, uint32_t submits)
{
    const struct stamps *stamps = piece->stamps;
    bool timed = (piece->header & HEADER_CLOCK_MASK) != CLOCK_KIND_NONE;
    uint64_t zero = stamps->start == FIGURE_UNKNOWN ? 0 : stamps->start;
    for (size_t i = 1; i < piece->count && piece->dispatches[i].overlaps; i++)
        zero = min_u64(zero, stamps[i].start);
    for (uint32_t i = 0; i < submits; i++) {
        const struct origin *end = take_submit(packer);
        if (timed)
            put(packer, stamps[packer->step->first].start, stamps[end[-1].last].end, zero);
        for (const struct origin *step = packer->step; piece->header & HEADER_STEPWISE && step < end; step++)
            put(packer, stamps[step->first].start, stamps[step->last].end, zero);
        packer->step = end;
    }
}

/* Each is a submit of its own. A launch whose stamps are missing takes no time. */
static void pack_launches(struct packer *packer, const struct piece *piece, uint32_t submits)
{
    uint64_t lead = piece->busy.end - piece->busy.start;
    uint64_t zero = piece->stamps->start;
    for (uint32_t i = 0; i < submits; i++) {
        uint32_t first = packer->step->first;
        struct stamps gap = {0, first ? 0 : lead};
        if (first && zero <= piece->stamps[first - 1].end &&
            piece->stamps[first - 1].end < piece->stamps[first].start && piece->stamps[first].start != FIGURE_UNKNOWN)
            gap = (struct stamps){lead + piece->stamps[first - 1].end - zero, lead + piece->stamps[first].start - zero};
        put(packer, gap.start, gap.end, 0);
        put(packer, gap.start, FIGURE_UNKNOWN, 0);
        packer->step = take_submit(packer);
    }
}

/* It is one submit. A node lasts until the next begins, and any other step for the whole piece. */
static void pack_host_steps(struct packer *packer, const struct piece *piece)
{
    put(packer, piece->busy.start, piece->busy.end, piece->busy.start);
    for (const struct origin *end = take_submit(packer); packer->step < end; packer->step++)
        put(packer, piece->kind == PIECE_NODES ? piece->starts[packer->step->first] : piece->busy.start, FIGURE_UNKNOWN,
            piece->busy.start);
}

static bool pack(struct context_writer *writer, const struct plan *plan, const struct piece *pieces,
                 struct run_timings_event *event)
{
    const struct plan_desc *desc = &plan->desc;
    size_t most = 2 * desc->segments.count + desc->submits.count + plan->origins.count;
    if (!list_grow(&writer->words.items, &writer->words.capacity, most, sizeof(uint64_t)))
        return false;
    struct packer packer = {plan, writer->words.items, event->shift, .step = plan->origins.items};
    for (size_t i = 0; i < desc->segments.count; i++) {
        const struct piece *piece = &pieces[i];
        *packer.word++ = piece->kind == PIECE_COMMANDS ? piece->header : CLOCK_KIND_HOST | HEADER_STEPWISE;
        put(&packer, piece->host.start, piece->host.end, event->start_ns);
        if (piece->kind == PIECE_COMMANDS)
            pack_commands(&packer, piece, desc->segments.items[i].submit_count);
        else if (piece->kind == PIECE_LAUNCH)
            pack_launches(&packer, piece, desc->segments.items[i].submit_count);
        else
            pack_host_steps(&packer, piece);
    }
    uint32_t count = (uint32_t)(packer.word - writer->words.items);
    event->chunk = (struct chunk){.total = count, .count = count, .words = writer->words.items};
    return true;
}

static void write_detail(struct context_writer *writer, struct plan *plan, const struct run_timings_event *event)
{
    if (!plan->attribution)
        plan->attribution = attribution_create(&plan->desc);
    const struct run_figures *figures = plan->attribution ? attribution_read(plan->attribution, event) : NULL;
    if (figures)
        writer->definitions.position += detail_write(&event->run, figures);
}

/* Sets the duration, and a unit in which it fits, as does what a device's clock says of it. */
static void measure(const struct piece *pieces, size_t count, struct run_timings_event *event)
{
    uint64_t longest = 0;
    for (const struct piece *piece = pieces; piece < pieces + count; piece++) {
        event->duration_ns = max_u64(event->duration_ns, piece->host.end - event->start_ns);
        uint64_t last = piece->count ? piece->stamps[piece->count - 1].end : FIGURE_UNKNOWN;
        longest = max_u64(longest, last == FIGURE_UNKNOWN ? 0 : last);
    }
    event->shift = stamps_shift(max_u64(longest, event->duration_ns));
}

bool context_writer_run(struct context_writer *writer, struct run_head *run, const struct piece *pieces, size_t count,
                        bool ggml)
{
    struct plan *plan = plans_find(&writer->plans, &writer->definitions, pieces, count, ggml, writer->runs);
    bool follows = writer->previous_end && writer->previous_end <= run->start_ns;
    struct run_timings_event event = {.start_ns = run->start_ns,
                                      .gap_ns = follows ? run->start_ns - writer->previous_end : FIGURE_UNKNOWN,
                                      .sequence_length = run->sequence_length};
    measure(pieces, count, &event);
    if (!plan || !pack(writer, plan, pieces, &event))
        return false;
    context_writer_begin(writer, run, plan);
    definitions_write(&writer->definitions, &plan->defined, run->number);
    event.run = event_of(writer, run, plan);
    if (run->shares.total) {
        infer_trace_run_requests(&(struct run_requests_event){event.run.context, run->number, run->shares});
        writer->definitions.position += run->shares.total * sizeof(uint64_t);
    }
    timings_write(&writer->definitions, &event);
    if (infer_trace_listeners() & LISTENER_DETAIL)
        write_detail(writer, plan, &event);
    writer->previous_end = max_u64(writer->previous_end, event.start_ns + event.duration_ns);
    context_writer_miss(writer, "unnamed", plan->graph.unnamed);
    return true;
}

void context_writer_fail(struct context_writer *writer, struct run_head *run, struct error_event error)
{
    context_writer_begin(writer, run, NULL);
    definitions_write(&writer->definitions, NULL, run->number);
    error.context = writer->definitions.context.context;
    error.run = run->number;
    infer_trace_error(&error);
}

void context_writer_miss(struct context_writer *writer, const char *reason, uint64_t count)
{
    if (count)
        infer_trace_missed(
            &(struct missed_event){writer->definitions.context.context, reason, count, writer->missed_events++});
}

void context_writer_end(struct context_writer *writer)
{
    if (!writer->ended && writer->runs)
        infer_trace_context_end(&(struct context_end_event){writer->definitions.context.context, writer->runs});
    writer->ended = true;
}
