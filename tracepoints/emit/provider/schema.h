/* Turns the table of events into the tracepoints of the `infer` provider.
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
#define WRITE_ID(in, name) lttng_ust_field_integer_hex(uint64_t, name, e->in name)
#define WRITE_U64(in, name) lttng_ust_field_integer(uint64_t, name, e->in name)
#define WRITE_U32(in, name) lttng_ust_field_integer(uint32_t, name, e->in name)
#define WRITE_U8(in, name) lttng_ust_field_integer(uint8_t, name, e->in name)
#define WRITE_I32(in, name) lttng_ust_field_integer(int32_t, name, e->in name)
#define WRITE_CHECK(in, name) lttng_ust_field_integer_hex(uint32_t, name, CHECK_OF(e))
#define WRITE_REAL(in, name) lttng_ust_field_float(double, name, e->in name)
#define WRITE_TEXT(in, name) lttng_ust_field_string(name, e->in name)
#define WRITE_WORDS(in, name) lttng_ust_field_sequence_hex(uint64_t, name, e->in name, uint16_t, e->in count)

#define FIELD_IN(in, kind, name) WRITE_##kind(in, name)
#define EVENT(NAME, name, type, level, sending, ...) \
    LTTNG_UST_TRACEPOINT_EVENT(infer, name, LTTNG_UST_TP_ARGS(const struct type *, e), \
                               LTTNG_UST_TP_FIELDS(__VA_ARGS__)) \
    LTTNG_UST_TRACEPOINT_LOGLEVEL(infer, name, LTTNG_UST_TRACEPOINT_LOGLEVEL_##level)
#include "tracepoints/schema/event_table.h"
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
