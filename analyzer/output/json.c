/* Records as JSON, and the parts that several reports have. doc/formats.md describes every field. */
#include "analyzer/output/json.h"

#include "tracepoints/table/units.h"

enum { JSON_SCHEMA = 1, REAL_DIGITS = 15 };

const struct column context_columns[] = {
    {"id", NULL, MEMBER_AS(struct context_summary, event.context, COLUMN_ID)},
    {"host", NULL, MEMBER(struct context_summary, host)},
    {"pid", NULL, MEMBER_AS(struct context_summary, event.pid, COLUMN_LENGTH)},
    {"program", NULL, MEMBER(struct context_summary, event.program)},
    {"writer", NULL, MEMBER(struct context_summary, event.writer)},
    {"build", NULL, MEMBER(struct context_summary, event.build)},
    {"backend", NULL, MEMBER(struct context_summary, event.backend)},
    {"device", NULL, MEMBER(struct context_summary, event.device)},
    {"driver", NULL, MEMBER(struct context_summary, event.driver)},
    {"features", NULL, MEMBER(struct context_summary, event.features)},
    {"model", NULL, MEMBER(struct context_summary, event.model)},
    {"fusion", NULL, MEMBER(struct context_summary, event.fusion)},
    {"timing", NULL, MEMBER(struct context_summary, event.clock)},
    {"runs", NULL, MEMBER(struct context_summary, runs)},
    {"in_flight", NULL, MEMBER(struct context_summary, in_flight)},
    {0},
};

static const struct column loss_columns[] = {
    {"runs", NULL, MEMBER(struct loss, runs)},
    {"events", NULL, MEMBER(struct loss, events)},
    {"packets", NULL, MEMBER(struct loss, packets)},
    {"undefined_runs", NULL, MEMBER(struct loss, undefined_runs)},
    {"partial_runs", NULL, MEMBER(struct loss, partial_runs)},
    {0},
};

json_t *members_to_json(const char *members)
{
    json_t *array = json_array();
    while (*members) {
        size_t length = strcspn(members, "+");
        json_array_append_new(array, json_stringn(members, length));
        members += length + (members[length] == '+');
    }
    return array;
}

/* As text, since a count of nanoseconds from 1970 needs more than the 53 bits that many parsers keep. */
static json_t *date_to_json(uint64_t ns)
{
    struct short_text clock = clock_text(ns);
    return json_sprintf("%s%06" PRIu64 "Z", g_strdelimit(clock.text, " ", 'T'), ns % 1000000);
}

static json_t *value_to_json(enum column_type type, struct column_value value)
{
    switch (type) {
    case COLUMN_SIGNED:
        return json_integer((json_int_t)value.whole);
    case COLUMN_REAL:
        return real(value.number);
    case COLUMN_WHOLE:
        return value.number >= 0 && value.number < 0x1p62 ? json_integer(llround(value.number)) : real(value.number);
    case COLUMN_FLAG:
        return json_boolean(value.whole);
    case COLUMN_NAME:
        return json_string(value.text);
    case COLUMN_LIST:
        return members_to_json(value.text);
    case COLUMN_ID:
        return id(value.whole);
    case COLUMN_DATE:
        return date_to_json(value.whole);
    default:
        return value.text ? text(value.text) : figure(value.whole);
    }
}

json_t *json_add_record(json_t *object, const struct column *columns, unsigned traits, const void *record)
{
    for (const struct column *column = columns; column->type; column++)
        if (column->key && !(column->unless & traits))
            json_object_set_new(object, column->key, value_to_json(column->type, column_value(column, record)));
    return object;
}

json_t *records_to_json(const struct column *columns, unsigned traits, const void *items, size_t count, size_t size)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_add_record(json_object(), columns, traits, (const char *)items + i * size));
    return array;
}

static json_t *settings_to_json(const char *settings)
{
    json_t *object = json_object();
    g_autoptr(GArray) parsed = settings_parse(settings);
    for (unsigned i = 0; i < parsed->len; i++) {
        const struct setting *setting = &g_array_index(parsed, struct setting, i);
        json_object_set_new(object, setting->name, json_string(setting->value));
    }
    return object;
}

json_t *json_add_part(json_t *object, const struct summary *part)
{
    if (part->part)
        json_object_set_new(object, "settings", settings_to_json(part->part->settings));
    return object;
}

json_t *contexts_to_json(const struct summary *summary)
{
    json_t *array = json_array();
    for (size_t i = 0; i < summary->contexts.count; i++) {
        const struct context_summary *context = &summary->contexts.items[i];
        json_t *object = json_add_record(json_object(), context_columns, 0, context);
        json_object_set_new(object, "settings", settings_to_json(context->event.settings));
        json_array_append_new(array, object);
    }
    return array;
}

json_t *status_to_json(const struct diagnostics *diagnostics)
{
    json_t *warnings = json_array();
    for (size_t i = 0; i < diagnostics->warnings.count; i++)
        json_array_append_new(warnings, json_string(diagnostics->warnings.items[i]));
    const struct member members[] = {
        {"schema", json_integer(JSON_SCHEMA)},
        {"complete", json_boolean(diagnostics_are_complete(diagnostics))},
        {"warnings", warnings},
        {"loss", json_add_record(json_object(), loss_columns, 0, &diagnostics->loss)},
    };
    return object_of(members, LENGTH_OF(members));
}

void json_print(json_t *root, FILE *out)
{
    json_dumpf(root, out, JSON_INDENT(2) | JSON_REAL_PRECISION(REAL_DIGITS)); /* main() checks the stream */
    fputc('\n', out);
    json_decref(root);
}

void json_print_part(FILE *out, const char *before, json_t *value, size_t flags)
{
    fputs(before, out);
    json_dumpf(value, out, flags); /* main() checks the stream */
    json_decref(value);
}
