/* The table of events. Their structs, the provider's tracepoints and functions, and the reader's fields all follow
 * from it. Add events and fields at the end, and never change what one means.
 *
 *   EVENT(NAME, name, its struct, LTTng's level, WHOLE or CHUNKED, its fields in the trace's order)
 *   FIELD(kind, name)           the kinds are ID, U64, U32, U8, I32, REAL and TEXT
 *   STRUCT(type, name, FIELDS)  a member that is a struct, whose fields events.h lists
 *   MORE_OF(name, FIELDS)       further fields of such a member
 *
 * It has no guard. Define EVENT before including it, and FIELD_IN(path, kind, name) if the fields are wanted. */
/* clang-format off */
#define FIELD(kind, name) FIELD_IN(, kind, name)
#ifndef STRUCT
#define STRUCT(type, name, FIELDS) FIELDS(FIELD_IN, name.) /* NOLINT(bugprone-macro-parentheses) */
#define MORE_OF(name, FIELDS) FIELDS(FIELD_IN, name.)      /* NOLINT(bugprone-macro-parentheses) */
#endif

EVENT(CONTEXT, context, context_event, INFO, WHOLE,
    FIELD(ID, context) FIELD(U32, schema)
    FIELD(U64, run) /* the first run whose timings are still to come */
    FIELD(I32, pid) FIELD(TEXT, program) FIELD(TEXT, writer) FIELD(TEXT, build) FIELD(TEXT, backend)
    FIELD(TEXT, device) FIELD(TEXT, driver) FIELD(TEXT, features) FIELD(TEXT, model) FIELD(TEXT, fusion)
    FIELD(TEXT, clock) FIELD(REAL, ns_per_tick)
    FIELD(TEXT, settings) /* "name=value", joined by ';' */
    FIELD(TEXT, bus))     /* the device's PCI address, such as "0000:01:00.0" */

EVENT(CONTEXT_END, context_end, context_end_event, INFO, WHOLE,
    FIELD(ID, context) FIELD(U64, runs))

EVENT(PLAN, plan, plan_event, INFO, CHUNKED,
    FIELD(ID, context) FIELD(ID, plan) STRUCT(chunk, chunk, CHUNK_FIELDS))

/* For people who read the trace: a plan's definition holds its decisions too. */
EVENT(FUSION_DECISION, fusion_decision, fusion_decision_event, INFO, WHOLE,
    FIELD(ID, context) FIELD(ID, plan) FIELD(TEXT, pattern) FIELD(U8, applied) FIELD(TEXT, reason)
    FIELD(TEXT, tensor) FIELD(TEXT, cause) FIELD(I32, layer))

EVENT(RUN_BEGIN, run_begin, run_event, INFO, WHOLE,
    RUN_FIELDS(FIELD_IN, ) RUN_TRAILER(FIELD_IN, ))

EVENT(RUN_TIMINGS, run_timings, run_timings_event, INFO, CHUNKED,
    STRUCT(run_event, run, RUN_FIELDS)
    FIELD(U64, start_ns) /* CLOCK_MONOTONIC before the first submit */
    FIELD(U64, gap_ns)   /* since the context's previous run ended, or FIGURE_UNKNOWN */
    FIELD(U8, shift)     /* a stamp counts units of 2^shift ns */
    STRUCT(chunk, chunk, CHUNK_FIELDS) MORE_OF(run, RUN_TRAILER)
    FIELD(U32, sequence_length) /* where `kv` is padded and the run has one sequence: its true length; or else 0 */
    FIELD(U64, duration_ns)     /* its wall time, for filters and triggers */
    FIELD(U8, packing)          /* how the stamps are laid out in the words */
    /* With a page table, `kv` is the sum of the sequences' lengths, and these tell what attention saw; or else 0. */
    FIELD(U64, pairs) FIELD(U64, window_pairs) FIELD(U32, window_kv))

EVENT(STALL, stall, stall_event, INFO, WHOLE,
    FIELD(ID, context) /* 0 for none */
    FIELD(TEXT, kind) FIELD(TEXT, what) FIELD(U64, start_ns) FIELD(U64, duration_ns) FIELD(U64, bytes))

EVENT(ERROR, error, error_event, ERR, WHOLE,
    FIELD(ID, context)
    FIELD(U64, run) /* the run that it ended, or FIGURE_UNKNOWN */
    FIELD(TEXT, status) FIELD(TEXT, message))

EVENT(OP_DISPATCH, op_dispatch, op_dispatch_event, DEBUG, WHOLE,
    FIELD(ID, context) FIELD(U64, run) FIELD(U32, step) FIELD(U32, steps) FIELD(TEXT, phase) FIELD(U32, tokens)
    STRUCT(step_label, label, LABEL_FIELDS)
    FIELD(U32, dispatches) FIELD(U64, flops) FIELD(U64, bytes) FIELD(U8, marks))

EVENT(GPU_TIMESTAMP, gpu_timestamp, gpu_timestamp_event, DEBUG, WHOLE,
    FIELD(ID, context) FIELD(U64, run) FIELD(U32, step) FIELD(TEXT, name) FIELD(I32, layer) FIELD(TEXT, clock)
    FIELD(U64, start_ns) FIELD(U64, end_ns) /* both from the start of the step's segment, as measured */
    FIELD(U64, duration_ns)                 /* what the step is charged */
    FIELD(U8, marks))

EVENT(LABEL, label, label_event, INFO, WHOLE,
    FIELD(ID, context)
    FIELD(U64, run) /* the first that has it */
    FIELD(TEXT, label))

/* What the layer could not record, since its previous such event with that reason. */
EVENT(MISSED, missed, missed_event, INFO, WHOLE,
    FIELD(ID, context) FIELD(TEXT, reason) FIELD(U64, count)
    FIELD(U64, serial)) /* counts the context's events of this kind from 0 */

/* A request has reached a state. Each event repeats what is known, so the last one is enough. */
EVENT(REQUEST, request, request_event, INFO, WHOLE,
    FIELD(ID, context)
    FIELD(U64, request) /* counts the context's requests from 0 */
    FIELD(TEXT, state)  /* arrived, admitted, preempted or ended */
    FIELD(TEXT, id)     /* the caller's own, if it gave one */
    FIELD(U8, inferred)
    FIELD(U64, arrived_ns) FIELD(U64, admitted_ns) FIELD(U64, time_ns) /* CLOCK_MONOTONIC, or FIGURE_UNKNOWN */
    FIELD(U32, prompt_tokens) FIELD(U32, cached_tokens) FIELD(U32, generated_tokens)
    FIELD(TEXT, reason)) /* why it ended: stop, length, cancelled, error or unknown */

/* The requests that have tokens in a run, as schema/shares.h packs them. It comes before the run's timings. */
EVENT(RUN_REQUESTS, run_requests, run_requests_event, INFO, CHUNKED,
    FIELD(ID, context) FIELD(U64, run) STRUCT(chunk, chunk, CHUNK_FIELDS))

/* What the driver's compiler made of a kernel. The numbers are FIGURE_UNKNOWN where it does not say. */
EVENT(KERNEL, kernel, kernel_event, INFO, WHOLE,
    FIELD(ID, context) FIELD(TEXT, kernel)
    FIELD(U64, registers) FIELD(U64, spills) FIELD(U64, shared_bytes) FIELD(U64, subgroup_size)
    FIELD(TEXT, constants)) /* "name=value", joined by ',' */

/* A reading of a card's sensors. The numbers are FIGURE_UNKNOWN where it has no such sensor. */
EVENT(GPU_STATE, gpu_state, gpu_state_event, INFO, WHOLE,
    FIELD(ID, context) /* of the sampler, which has no runs */
    FIELD(TEXT, bus) FIELD(TEXT, device) FIELD(U64, time_ns)
    FIELD(U64, core_mhz) FIELD(U64, memory_mhz) FIELD(U64, milliwatts)
    FIELD(U64, millijoules) /* a counter */
    FIELD(U64, celsius) FIELD(U64, memory_used) FIELD(U64, memory_total)
    FIELD(TEXT, throttled)) /* the reasons, joined by ',' */

#undef EVENT
#undef FIELD
#undef FIELD_IN
#undef STRUCT
#undef MORE_OF
/* clang-format on */
