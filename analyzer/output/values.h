/* Builds JSON values. Jansson allocates through GLib, so none of this fails for want of memory. */
#ifndef ANALYZER_OUTPUT_VALUES_H
#define ANALYZER_OUTPUT_VALUES_H

#include "tracepoints/schema/events.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdbool.h>

struct member {
    const char *key;
    json_t *value;
};

/* Takes the object and the values over. */
static inline json_t *object_with(json_t *object, const struct member *members, size_t count)
{
    for (size_t i = 0; i < count; i++)
        json_object_set_new(object, members[i].key, members[i].value);
    return object;
}

static inline json_t *object_of(const struct member *members, size_t count)
{
    return object_with(json_object(), members, count);
}

static inline json_t *figure(uint64_t value)
{
    if (value == FIGURE_UNKNOWN)
        return json_null();
    return value > INT64_MAX ? json_real((double)value) : json_integer((json_int_t)value);
}

static inline json_t *real(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static inline json_t *text(const char *value)
{
    return *value ? json_string(value) : json_null();
}

/* As text, since many parsers keep only 53 bits of a number. */
static inline json_t *id(uint64_t value)
{
    return json_sprintf("%016" PRIx64, value);
}

#endif
