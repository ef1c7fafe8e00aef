#include "analyzer/input/ctf/kinds.h"

#include "tracepoints/schema/checksum.h"

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments name members */
#define KIND_OF(member) _Generic(((union event *)0)->member, uint8_t: FIELD_U8, uint32_t: FIELD_U32, \
    uint64_t: FIELD_U64, int32_t: FIELD_I32, double: FIELD_REAL, const char *: FIELD_TEXT)
#define F(in, name) {#name, KIND_OF(in.name), offsetof(union event, in.name)}
#define RUN(in) F(in, context), F(in, run), F(in, plan), F(in, phase), F(in, tokens), F(in, kv), F(in, outputs), \
    F(in, label), F(in, check)
#define CHUNK(in) F(in, total), F(in, offset), {"words", FIELD_WORDS, offsetof(union event, in)}
#define LABEL(in) F(in, name), F(in, members), F(in, type), F(in, role), F(in, shape), F(in, tensor), F(in, backend), \
    F(in, kernel), F(in, layer), F(in, node)
/* NOLINTEND(bugprone-macro-parentheses) */

/* infer:fusion_decision is for people: a plan's definition holds its decisions too. */
const struct event_kind event_kinds[] = {
    {"infer:context", EVENT_CONTEXT,
     {F(context, context), F(context, schema), F(context, run), F(context, pid), F(context, program),
      F(context, writer), F(context, build), F(context, backend), F(context, device), F(context, driver),
      F(context, features), F(context, model), F(context, fusion), F(context, clock), F(context, ns_per_tick)}},
    {"infer:context_end", EVENT_CONTEXT_END, {F(context_end, context), F(context_end, runs)}},
    {"infer:plan", EVENT_PLAN, {F(plan, context), F(plan, plan), CHUNK(plan.chunk)}},
    {"infer:run_begin", EVENT_RUN_BEGIN, {RUN(run_begin)}},
    {"infer:run_timings", EVENT_RUN_TIMINGS,
     {RUN(run_timings.run), F(run_timings, start_ns), F(run_timings, gap_ns), F(run_timings, shift),
      CHUNK(run_timings.chunk)}},
    {"infer:label", EVENT_LABEL, {F(label, context), F(label, run), F(label, label)}},
    {"infer:stall", EVENT_STALL,
     {F(stall, context), F(stall, kind), F(stall, what), F(stall, start_ns), F(stall, duration_ns), F(stall, bytes)}},
    {"infer:error", EVENT_ERROR, {F(error, context), F(error, run), F(error, status), F(error, message)}},
    {"infer:missed", EVENT_MISSED, {F(missed, context), F(missed, reason), F(missed, count), F(missed, serial)}},
    {"infer:op_dispatch", EVENT_OP_DISPATCH,
     {F(op_dispatch, context), F(op_dispatch, run), F(op_dispatch, step), F(op_dispatch, steps), F(op_dispatch, phase),
      F(op_dispatch, tokens), LABEL(op_dispatch.label), F(op_dispatch, dispatches), F(op_dispatch, flops),
      F(op_dispatch, bytes), F(op_dispatch, marks)}},
    {"infer:gpu_timestamp", EVENT_GPU_TIMESTAMP,
     {F(gpu_timestamp, context), F(gpu_timestamp, run), F(gpu_timestamp, step), F(gpu_timestamp, duration_ns),
      F(gpu_timestamp, marks)}},
};
/* clang-format on */

const size_t event_kind_count = LENGTH_OF(event_kinds);

bool event_is_sound(const struct event_kind *kind, const union event *event)
{
    if (kind->type == EVENT_RUN_BEGIN && event->run_begin.check)
        return event->run_begin.check == check_run_begin(&event->run_begin);
    if (kind->type == EVENT_RUN_TIMINGS && event->run_timings.run.check)
        return event->run_timings.run.check == check_run_timings(&event->run_timings);
    /* Zeros decode as events too. Every event begins with its context. */
    return kind->type == EVENT_STALL ? *event->stall.kind != '\0' : event->context.context != 0;
}
