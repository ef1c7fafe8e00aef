/* What all JSON and CSV output shares. Jansson allocates through GLib, so none of this fails for want of memory. */
#ifndef ANALYZER_OUTPUT_JSON_H
#define ANALYZER_OUTPUT_JSON_H

#include "analyzer/base/message.h"
#include "analyzer/output/summary.h"

#include <inttypes.h>
#include <jansson.h>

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

/* Adds the record's columns to the object, and returns it. `traits` are the bits that describe the table. */
json_t *json_add_record(json_t *object, const struct column *columns, unsigned traits, const void *record);

/* An array of records as one of objects. */
#define RECORDS_TO_JSON(columns, traits, items, count) records_to_json(columns, traits, items, count, sizeof *(items))
json_t *records_to_json(const struct column *columns, unsigned traits, const void *items, size_t count, size_t size);

/* Of a struct context_summary. */
extern const struct column context_columns[];

/* The fields that every JSON report begins with. */
json_t *status_to_json(const struct diagnostics *diagnostics);
json_t *contexts_to_json(const struct summary *summary);
/* Adds `settings` to the object, where the summary is one part of several, and returns it. */
json_t *json_add_part(json_t *object, const struct summary *part);
/* An array of the names that '+' joins. */
json_t *members_to_json(const char *members);

/* These three take the value over. The second is for a report that is printed as it is made. */
void json_print(json_t *root, FILE *out);
void json_print_part(FILE *out, const char *before, json_t *value, size_t flags);
/* A line of CSV from a flat object: its keys, or its values. No text can become a formula. */
void csv_print(json_t *row, bool keys, FILE *out);
/* The columns' keys, each after a comma. */
void csv_print_keys(const struct column *columns, unsigned traits, FILE *out);

/* A line's value for `complete`. */
static inline const char *csv_complete(const struct diagnostics *diagnostics)
{
    return diagnostics_are_complete(diagnostics) ? "true" : "false";
}

#endif
