#include "analyzer/read/fields.h"

#include "analyzer/message.h"

#include <stdlib.h>

enum { MAX_FIELDS = 24, NO_FIELD = -1 };

enum field_kind { FIELD_U8, FIELD_U32, FIELD_U64, FIELD_I32, FIELD_REAL, FIELD_TEXT, FIELD_WORDS };

struct field {
    const char *name;
    enum field_kind kind;
    size_t offset; /* in union event */
};

struct event_kind {
    const char *name;
    bool (*join)(struct join *join, const union event *event);
    struct field fields[MAX_FIELDS];
};

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments name members */
#define KIND_OF(member) _Generic(((union event *)0)->member, uint8_t: FIELD_U8, uint32_t: FIELD_U32, \
    uint64_t: FIELD_U64, int32_t: FIELD_I32, double: FIELD_REAL, const char *: FIELD_TEXT)
#define F(in, name) {#name, KIND_OF(in.name), offsetof(union event, in.name)}
#define RUN(in) F(in, context), F(in, run), F(in, plan), F(in, phase), F(in, tokens), F(in, kv), F(in, outputs)
#define CHUNK(in) F(in, total), F(in, offset), {"words", FIELD_WORDS, offsetof(union event, in)}
#define LABEL(in) F(in, name), F(in, members), F(in, type), F(in, role), F(in, shape), F(in, tensor), F(in, backend), \
    F(in, kernel), F(in, layer), F(in, node)
/* NOLINTEND(bugprone-macro-parentheses) */

/* infer:fusion_decision is for people: a plan's definition holds its decisions too. */
static const struct event_kind kinds[] = {
    {"infer:context", join_context,
     {F(context, context), F(context, schema), F(context, run), F(context, pid), F(context, program),
      F(context, writer), F(context, build), F(context, backend), F(context, device), F(context, driver),
      F(context, features), F(context, model), F(context, fusion), F(context, clock), F(context, ns_per_tick)}},
    {"infer:context_end", join_context_end, {F(context_end, context), F(context_end, runs)}},
    {"infer:plan", join_plan, {F(plan, context), F(plan, plan), CHUNK(plan.chunk)}},
    {"infer:run_begin", join_run_begin, {RUN(run_begin)}},
    {"infer:run_timings", join_run_timings,
     {RUN(run_timings.run), F(run_timings, start_ns), F(run_timings, gap_ns), F(run_timings, shift),
      CHUNK(run_timings.chunk)}},
    {"infer:stall", join_stall,
     {F(stall, context), F(stall, kind), F(stall, what), F(stall, start_ns), F(stall, duration_ns), F(stall, bytes)}},
    {"infer:error", join_error, {F(error, context), F(error, run), F(error, status), F(error, message)}},
    {"infer:op_dispatch", join_op_dispatch,
     {F(op_dispatch, context), F(op_dispatch, run), F(op_dispatch, step), F(op_dispatch, steps), F(op_dispatch, phase),
      F(op_dispatch, tokens), LABEL(op_dispatch.label), F(op_dispatch, dispatches), F(op_dispatch, flops),
      F(op_dispatch, bytes), F(op_dispatch, marks)}},
    {"infer:gpu_timestamp", join_gpu_timestamp,
     {F(gpu_timestamp, context), F(gpu_timestamp, run), F(gpu_timestamp, step), F(gpu_timestamp, duration_ns),
      F(gpu_timestamp, marks)}},
};
/* clang-format on */

struct event_class {
    uint64_t address;
    const bt_event_class *class; /* a reference, so that the address is not reused */
    bool ours;
    const struct event_kind *kind; /* NULL where there is nothing to read */
    const char *host;
    int places[MAX_FIELDS];
};

static bool is_unsigned(const bt_field_class *class)
{
    return bt_field_class_type_is(bt_field_class_get_type(class), BT_FIELD_CLASS_TYPE_UNSIGNED_INTEGER);
}

static bool has_kind(const bt_field_class *class, enum field_kind kind)
{
    static const bt_field_class_type types[] = {
        [FIELD_U8] = BT_FIELD_CLASS_TYPE_UNSIGNED_INTEGER,
        [FIELD_U32] = BT_FIELD_CLASS_TYPE_UNSIGNED_INTEGER,
        [FIELD_U64] = BT_FIELD_CLASS_TYPE_UNSIGNED_INTEGER,
        [FIELD_I32] = BT_FIELD_CLASS_TYPE_SIGNED_INTEGER,
        [FIELD_REAL] = BT_FIELD_CLASS_TYPE_DOUBLE_PRECISION_REAL,
        [FIELD_TEXT] = BT_FIELD_CLASS_TYPE_STRING,
        [FIELD_WORDS] = BT_FIELD_CLASS_TYPE_ARRAY,
    };
    return bt_field_class_type_is(bt_field_class_get_type(class), types[kind]) &&
           (kind != FIELD_WORDS || is_unsigned(bt_field_class_array_borrow_element_field_class_const(class)));
}

static int find_place(const bt_field_class *payload, const struct field *field)
{
    for (uint64_t i = 0; payload && i < bt_field_class_structure_get_member_count(payload); i++) {
        const bt_field_class_structure_member *member =
            bt_field_class_structure_borrow_member_by_index_const(payload, i);
        if (strcmp(bt_field_class_structure_member_get_name(member), field->name) == 0 &&
            has_kind(bt_field_class_structure_member_borrow_field_class_const(member), field->kind))
            return (int)i;
    }
    return NO_FIELD;
}

static const char *host_of(const bt_event *event)
{
    const bt_trace *trace = bt_stream_borrow_trace_const(bt_event_borrow_stream_const(event));
    const bt_value *host = bt_trace_borrow_environment_entry_value_by_name_const(trace, "hostname");
    return host && bt_value_is_string(host) ? bt_value_string_get(host) : "";
}

static bool learn_class(struct event_class *known, const bt_event *event, struct analysis *analysis)
{
    known->class = bt_event_borrow_class_const(event);
    bt_event_class_get_ref(known->class);
    const char *name = bt_event_class_get_name(known->class);
    known->ours = name && strncmp(name, "infer:", strlen("infer:")) == 0;
    for (size_t i = 0; known->ours && i < LENGTH_OF(kinds); i++)
        if (strcmp(name, kinds[i].name) == 0)
            known->kind = &kinds[i];
    const bt_field_class *payload = bt_event_class_borrow_payload_field_class_const(known->class);
    for (size_t i = 0; known->kind && known->kind->fields[i].name; i++)
        known->places[i] = find_place(payload, &known->kind->fields[i]);
    known->host = host_of(event);
    return analysis_keep(analysis, &known->host);
}

static bool read_words(struct field_reader *reader, const bt_field *array, struct chunk *chunk)
{
    uint64_t count = bt_field_array_get_length(array);
    if (count > UINT32_MAX || !list_grow(&reader->words.items, &reader->words.capacity, count, sizeof(uint64_t)))
        return OUT_OF_MEMORY();
    for (uint64_t i = 0; i < count; i++)
        reader->words.items[i] =
            bt_field_integer_unsigned_get_value(bt_field_array_borrow_element_field_by_index_const(array, i));
    chunk->count = (uint32_t)count;
    chunk->words = reader->words.items;
    return true;
}

static bool read_field(struct field_reader *reader, const bt_field *from, enum field_kind kind, void *to)
{
    switch (kind) {
    case FIELD_U8:
        *(uint8_t *)to = (uint8_t)bt_field_integer_unsigned_get_value(from);
        break;
    case FIELD_U32:
        *(uint32_t *)to = (uint32_t)bt_field_integer_unsigned_get_value(from);
        break;
    case FIELD_U64:
        *(uint64_t *)to = bt_field_integer_unsigned_get_value(from);
        break;
    case FIELD_I32:
        *(int32_t *)to = (int32_t)bt_field_integer_signed_get_value(from);
        break;
    case FIELD_REAL:
        *(double *)to = bt_field_real_double_precision_get_value(from);
        break;
    case FIELD_TEXT:
        /* An empty string has no terminator in babeltrace 2.0: its buffer still holds an earlier event's. */
        *(const char **)to = bt_field_string_get_length(from) ? bt_field_string_get_value(from) : "";
        break;
    case FIELD_WORDS:
        return read_words(reader, from, to);
    }
    return true;
}

bool fields_read_event(struct field_reader *reader, const bt_event *event, struct join *join)
{
    const bt_event_class *class = bt_event_borrow_class_const(event);
    struct event_class *known = id_map_get(&reader->classes, (uintptr_t) class, sizeof *known);
    if (!known)
        return OUT_OF_MEMORY();
    if (!known->class && !learn_class(known, event, join->analysis))
        return false;
    *(known->ours ? &reader->our_events : &reader->other_events) += 1;
    if (!known->ours && !reader->other_name)
        reader->other_name = bt_event_class_get_name(class);
    if (!known->kind)
        return true;
    union event read;
    memset(&read, 0, sizeof read);
    const bt_field *payload = bt_event_borrow_payload_field_const(event);
    for (size_t i = 0; known->kind->fields[i].name; i++) {
        const struct field *field = &known->kind->fields[i];
        void *to = (char *)&read + field->offset;
        if (known->places[i] == NO_FIELD) {
            if (field->kind == FIELD_TEXT)
                *(const char **)to = "";
            continue;
        }
        const bt_field *from = bt_field_structure_borrow_member_field_by_index_const(payload, known->places[i]);
        if (!read_field(reader, from, field->kind, to))
            return false;
    }
    join->host = known->host;
    return known->kind->join(join, &read);
}

void fields_clear(struct field_reader *reader)
{
    for (size_t i = 0; i < reader->classes.all.count; i++)
        bt_event_class_put_ref(((struct event_class *)reader->classes.all.items[i])->class);
    id_map_clear(&reader->classes);
    free(reader->words.items);
}
