#include "analyzer/input/ctf/kinds.h"

#include "tracepoints/schema/checksum.h"

/* Each event's list is a function, so that its rows can name their struct. */
#define FIELD_IN(in, kind, name) {#name, FIELD_##kind, offsetof(event_struct, in name)},
#define EVENT(NAME, name, type, level, sending, ...)                                                                   \
    static const struct field *fields_of_##name(void)                                                                  \
    {                                                                                                                  \
        typedef struct type event_struct;                                                                              \
        static const struct field fields[] = {__VA_ARGS__{0}};                                                         \
        _Static_assert(LENGTH_OF(fields) <= MAX_FIELDS, "too many fields");                                            \
        return fields;                                                                                                 \
    }
#include "tracepoints/schema/event_table.h"

const struct event_kind event_kinds[EVENT_TYPES] = {
#define EVENT(NAME, name, ...) {"infer:" #name, fields_of_##name},
#include "tracepoints/schema/event_table.h"
};

bool event_is_sound(enum event_type type, const union event *event)
{
    if (type == EVENT_RUN_BEGIN && event->run_begin.check)
        return event->run_begin.check == check_run_begin(&event->run_begin);
    if (type == EVENT_RUN_TIMINGS && event->run_timings.run.check)
        return event->run_timings.run.check == check_run_timings(&event->run_timings);
    /* Zeros decode as events too. Every event begins with its context. */
    return type == EVENT_STALL ? *event->stall.kind != '\0' : event->context.context != 0;
}
