#include "analyzer/analysis/summary.h"

#include "analyzer/base/message.h"
#include "tracepoints/base/plain_text.h"

#include <stdarg.h>
#include <stdlib.h>

enum { MAX_ERRORS = 20, MAX_STALL_KINDS = 64, MAX_MISSED_REASONS = 64 };

void summary_clear(struct summary *summary)
{
    profile_free(summary->profile);
    free(summary->contexts.items);
    free(summary->stalls.items);
    free(summary->missed.items);
    free(summary->errors.items);
    *summary = (struct summary){0};
}

const char *summary_intern(struct summary *summary, const char *text)
{
    text = plain_text_add(&summary->profile->strings, text ? text : "");
    need_memory(text);
    return text;
}

static bool add_stall(void *user, const struct origin *origin, const struct stall_event *event)
{
    (void)origin;
    struct summary *summary = user;
    const char *kind = summary_intern(summary, event->kind);
    size_t place = 0;
    while (place < summary->stalls.count && summary->stalls.items[place].kind != kind)
        place++;
    if (place == MAX_STALL_KINDS)
        return true;
    if (place == summary->stalls.count && !LIST_ADD(summary->stalls))
        return OUT_OF_MEMORY();
    struct stall_summary *stall = &summary->stalls.items[place];
    stall->kind = kind;
    stall->count++;
    stall->total_ns = figure_add(stall->total_ns, event->duration_ns);
    stall->bytes = figure_add(stall->bytes, event->bytes);
    if (stall->longest && event->duration_ns <= stall->longest_ns)
        return true;
    stall->longest_ns = event->duration_ns;
    stall->longest = summary_intern(summary, event->what);
    return true;
}

static bool add_error(void *user, const struct origin *origin, const struct error_event *event)
{
    (void)origin;
    struct summary *summary = user;
    if (summary->error_count++ >= MAX_ERRORS)
        return true;
    struct error_event *error = LIST_ADD(summary->errors);
    if (!error)
        return OUT_OF_MEMORY();
    *error = *event;
    error->status = summary_intern(summary, event->status);
    error->message = summary_intern(summary, event->message);
    return true;
}

static bool add_missed(void *user, const struct missed_event *event)
{
    struct summary *summary = user;
    const char *reason = summary_intern(summary, event->reason);
    size_t place = 0;
    while (place < summary->missed.count && summary->missed.items[place].reason != reason)
        place++;
    if (place == MAX_MISSED_REASONS)
        return true;
    if (place == summary->missed.count && !LIST_ADD(summary->missed))
        return OUT_OF_MEMORY();
    struct missed_summary *missed = &summary->missed.items[place];
    *missed = (struct missed_summary){reason, figure_add(missed->count, event->count)};
    return true;
}

static void add_block(struct profile *profile, const struct joined_run *run)
{
    const struct logged_block *block = run->block;
    for (size_t i = 0; i < block->rows.count; i++) {
        const struct logged_row *row = &block->rows.items[i];
        struct step_label label = *row->label;
        need_memory(label_keep(&profile->strings, &label) &&
                    profile_add_sum(profile, phase_named(block->phase), &label, row->count, &row->sum));
    }
    for (size_t i = 0; i < block->fusions.count; i++) {
        const struct logged_fusion *fusion = &block->fusions.items[i];
        const char *pattern = plain_text_add(&profile->strings, fusion->pattern);
        const char *members = plain_text_add(&profile->strings, fusion->members);
        need_memory(pattern && members && profile_count_fusion(profile, pattern, members, fusion->count));
    }
    struct run_figures sum = *run->figures;
    sum.span_ns = block->time_ns;
    sum.unattributed_ns = block->unattributed_ns;
    need_memory(profile_count_logged(profile, &sum, block->runs, block->inferred));
}

static bool add_run(void *user, const struct joined_run *run)
{
    struct profile *profile = ((struct summary *)user)->profile;
    enum phase phase = phase_named(run->figures->phase);
    profile->phases[phase].inferred |= run->inferred;
    for (const struct detail_step *step = run->steps; step && step < run->steps + run->step_count; step++) {
        struct step_label label = step->label;
        need_memory(label_keep(&profile->strings, &label) &&
                    profile_add_step(profile, phase, &label, step->dispatches, &step->figures));
    }
    if (run->block)
        add_block(profile, run);
    else
        need_memory((run->event ? profile_add_run : profile_count_run)(profile, run->figures));
    return true;
}

static bool add_context(void *user, const struct context_summary *context)
{
    struct summary *summary = user;
    struct context_summary *kept = LIST_ADD(summary->contexts);
    need_memory(kept);
    *kept = *context;
    struct context_event *event = &kept->event;
    const char **texts[] = {&kept->host,     &event->program, &event->writer, &event->build,
                            &event->backend, &event->device,  &event->driver, &event->features,
                            &event->model,   &event->fusion,  &event->clock};
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        *texts[i] = summary_intern(summary, *texts[i]);
    return true;
}

struct subscriber summary_start(struct summary *summary, unsigned groupings)
{
    *summary = (struct summary){.profile = profile_create(groupings)};
    need_memory(summary->profile);
    return (struct subscriber){summary,
                               .run = add_run,
                               .stall = add_stall,
                               .error = add_error,
                               .missed = add_missed,
                               .context_end = add_context};
}
