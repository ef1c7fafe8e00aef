/* Builds JSON values. One that is NULL for want of memory makes its object or array NULL too. */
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
    bool ok = object;
    for (size_t i = 0; i < count; i++)
        ok &= json_object_set_new(object, members[i].key, members[i].value) == 0;
    if (ok)
        return object;
    json_decref(object);
    return NULL;
}

static inline json_t *object_of(const struct member *members, size_t count)
{
    return object_with(json_object(), members, count);
}

/* Takes the value over. On failure the array is released, and NULL. */
static inline void append(json_t **array, json_t *value)
{
    if (json_array_append_new(*array, value) != 0) {
        json_decref(*array);
        *array = NULL;
    }
}

static inline json_t *figure(uint64_t value)
{
    if (value == FIGURE_UNKNOWN)
        return json_null();
    return value > INT64_MAX ? json_real((double)value) : json_integer((json_int_t)value);
}

/* A writer that cannot count tokens gives 0. */
static inline json_t *tokens(uint64_t count)
{
    return count ? figure(count) : json_null();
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
