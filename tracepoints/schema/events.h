/* The trace's events as plain structs: writers fill them and readers get them back.
 * event_table.h lists their fields, and doc/trace-format.md describes them. No string is NULL; times are nanoseconds.
 */
#ifndef TRACEPOINTS_SCHEMA_EVENTS_H
#define TRACEPOINTS_SCHEMA_EVENTS_H

#include "tracepoints/base/support.h"

/* Raised only for a change that an older reader would misread. New fields and events keep it. 2 packs the timings. */
enum { TRACE_SCHEMA = 2 };

/* Keeps an event under 4 KiB, the smallest sub-buffer. */
enum { CHUNK_WORDS = 456 };

/* Names a Unix socket. A process that loads the provider connects to it and waits for it to close,
 * which is how `infer-analyze record` learns of its command's descendants. */
#define RECORD_SOCKET_VARIABLE "INFER_RECORD_SOCKET"
/* As it exits, it connects to the socket of that name with this added. */
#define RECORD_LEAVE_SUFFIX ".leave"

/* What is less than exact about a step's figures. The values are part of the schema. */
enum mark {
    MARK_OVERLAPPING = 1, /* its time is a share of its group's */
    MARK_APPROXIMATE = 2, /* its time rests on an end stamp, or on a share by work */
    MARK_ESTIMATED = 4,   /* its run was not in the sample; the time is a share of the submit's */
    MARK_FLOPS_BOUND = 8, /* an upper bound */
    MARK_BYTES_BOUND = 16,
};

/* clang-format off */
/* The fields of the structs that events are made of, in the form F(path to the struct, kind, name). */
#define CHUNK_FIELDS(F, in) F(in, U32, total) F(in, U32, offset) F(in, WORDS, words)
#define RUN_FIELDS(F, in) \
    F(in, ID, context) F(in, U64, run) F(in, ID, plan) F(in, TEXT, phase) F(in, U32, tokens) F(in, U32, kv) \
    F(in, U32, outputs)
#define RUN_TRAILER(F, in) \
    F(in, TEXT, label) \
    F(in, CHECK, check)  /* of the whole event; the provider computes it, and only readers get it here */
#define LABEL_FIELDS(F, in) \
    F(in, TEXT, name)    /* the op, the fusion, UPLOAD or DOWNLOAD */ \
    F(in, TEXT, members) /* the ops, joined by '+' */ \
    F(in, TEXT, type) F(in, TEXT, role) F(in, TEXT, shape) F(in, TEXT, tensor) F(in, TEXT, backend) \
    F(in, TEXT, kernel) \
    F(in, I32, layer)    /* -1 for none */ \
    F(in, U32, node)     /* the first member's place in the graph */

/* The arguments are names, and the members have the trace's order. */
/* NOLINTBEGIN(bugprone-macro-parentheses,clang-analyzer-optin.performance.Padding) */
#define DECLARE_ID(name) uint64_t name;
#define DECLARE_U64(name) uint64_t name;
#define DECLARE_U32(name) uint32_t name;
#define DECLARE_U8(name) uint8_t name;
#define DECLARE_I32(name) int32_t name;
#define DECLARE_CHECK(name) uint32_t name;
#define DECLARE_REAL(name) double name;
#define DECLARE_TEXT(name) const char *name;
#define DECLARE_WORDS(name) uint32_t count; const uint64_t *name;
#define DECLARE_FIELD(in, kind, name) DECLARE_##kind(name)

/* `count` words of a payload that has `total`. A writer passes the whole, and the provider cuts it up. */
struct chunk { CHUNK_FIELDS(DECLARE_FIELD, ) };

/* What reports call a step. */
struct step_label { LABEL_FIELDS(DECLARE_FIELD, ) };

#define EVENT(NAME, name, type, level, sending, ...) struct type { __VA_ARGS__ };
#define FIELD_IN DECLARE_FIELD
#define STRUCT(type, name, FIELDS) struct type name;
#define MORE_OF(name, FIELDS)
#include "tracepoints/schema/event_table.h"
/* NOLINTEND(bugprone-macro-parentheses,clang-analyzer-optin.performance.Padding) */
/* clang-format on */

/* The addresses of a context event's texts, for whoever keeps a copy. */
#define CONTEXT_TEXTS(e)                                                                                               \
    &(e)->program, &(e)->writer, &(e)->build, &(e)->backend, &(e)->device, &(e)->driver, &(e)->features, &(e)->model,  \
        &(e)->fusion, &(e)->clock, &(e)->settings, &(e)->bus

#endif
