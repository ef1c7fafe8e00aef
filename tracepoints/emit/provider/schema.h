/* The events of the `infer` provider. Add fields at the end, and never change what one means.
 * LTTng includes this file several times over, with other meanings for its macros. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER infer

#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "tracepoints/emit/provider/schema.h"

#if !defined(TRACEPOINTS_EMIT_PROVIDER_SCHEMA_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define TRACEPOINTS_EMIT_PROVIDER_SCHEMA_H

#include "tracepoints/schema/checksum.h"

#include <lttng/tracepoint.h>

/* clang-format off */
#define EVENT(name, level, type, fields) \
    LTTNG_UST_TRACEPOINT_EVENT(infer, name, LTTNG_UST_TP_ARGS(const struct type *, e), LTTNG_UST_TP_FIELDS(fields)) \
    LTTNG_UST_TRACEPOINT_LOGLEVEL(infer, name, LTTNG_UST_TRACEPOINT_LOGLEVEL_##level)
#define ID(from, name) lttng_ust_field_integer_hex(uint64_t, name, (from)->name)
#define NUMBER(type, from, name) lttng_ust_field_integer(type, name, (from)->name)
#define TEXT(from, name) lttng_ust_field_string(name, (from)->name)
#define RUN(from) \
    ID(from, context) NUMBER(uint64_t, from, run) ID(from, plan) TEXT(from, phase) \
    NUMBER(uint32_t, from, tokens) NUMBER(uint32_t, from, kv) NUMBER(uint32_t, from, outputs)
#define CHUNK(from) \
    NUMBER(uint32_t, from, total) NUMBER(uint32_t, from, offset) \
    lttng_ust_field_sequence_hex(uint64_t, words, (from)->words, uint16_t, (from)->count)
#define CHECK(value) lttng_ust_field_integer_hex(uint32_t, check, value)

EVENT(context, INFO, context_event,
    ID(e, context) NUMBER(uint32_t, e, schema) NUMBER(uint64_t, e, run) NUMBER(int32_t, e, pid) TEXT(e, program)
    TEXT(e, writer) TEXT(e, build) TEXT(e, backend) TEXT(e, device) TEXT(e, driver) TEXT(e, features) TEXT(e, model)
    TEXT(e, fusion) TEXT(e, clock) lttng_ust_field_float(double, ns_per_tick, e->ns_per_tick))

EVENT(context_end, INFO, context_end_event,
    ID(e, context) NUMBER(uint64_t, e, runs))

EVENT(plan, INFO, plan_event,
    ID(e, context) ID(e, plan) CHUNK(&e->chunk))

EVENT(fusion_decision, INFO, fusion_decision_event,
    ID(e, context) ID(e, plan) TEXT(e, pattern) NUMBER(uint8_t, e, applied) TEXT(e, reason) TEXT(e, tensor)
    TEXT(e, cause) NUMBER(int32_t, e, layer))

EVENT(run_begin, INFO, run_event,
    RUN(e) TEXT(e, label) CHECK(check_run_begin(e)))

EVENT(run_timings, INFO, run_timings_event,
    RUN(&e->run) NUMBER(uint64_t, e, start_ns) NUMBER(uint64_t, e, gap_ns) NUMBER(uint8_t, e, shift) CHUNK(&e->chunk)
    TEXT(&e->run, label) CHECK(check_run_timings(e)))

EVENT(stall, INFO, stall_event,
    ID(e, context) TEXT(e, kind) TEXT(e, what) NUMBER(uint64_t, e, start_ns) NUMBER(uint64_t, e, duration_ns)
    NUMBER(uint64_t, e, bytes))

EVENT(error, ERR, error_event,
    ID(e, context) NUMBER(uint64_t, e, run) TEXT(e, status) TEXT(e, message))

EVENT(op_dispatch, DEBUG, op_dispatch_event,
    ID(e, context) NUMBER(uint64_t, e, run) NUMBER(uint32_t, e, step) NUMBER(uint32_t, e, steps) TEXT(e, phase)
    NUMBER(uint32_t, e, tokens) TEXT(&e->label, name) TEXT(&e->label, members) TEXT(&e->label, type)
    TEXT(&e->label, role) TEXT(&e->label, shape) TEXT(&e->label, tensor) TEXT(&e->label, backend)
    TEXT(&e->label, kernel) NUMBER(int32_t, &e->label, layer) NUMBER(uint32_t, &e->label, node)
    NUMBER(uint32_t, e, dispatches) NUMBER(uint64_t, e, flops) NUMBER(uint64_t, e, bytes) NUMBER(uint8_t, e, marks))

EVENT(gpu_timestamp, DEBUG, gpu_timestamp_event,
    ID(e, context) NUMBER(uint64_t, e, run) NUMBER(uint32_t, e, step) TEXT(e, name) NUMBER(int32_t, e, layer)
    TEXT(e, clock) NUMBER(uint64_t, e, start_ns) NUMBER(uint64_t, e, end_ns) NUMBER(uint64_t, e, duration_ns)
    NUMBER(uint8_t, e, marks))

EVENT(label, INFO, label_event,
    ID(e, context) NUMBER(uint64_t, e, run) TEXT(e, label))

EVENT(missed, INFO, missed_event,
    ID(e, context) TEXT(e, reason) NUMBER(uint64_t, e, count) NUMBER(uint64_t, e, serial))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
