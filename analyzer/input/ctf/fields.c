/* Turns babeltrace2's events into the structs of the table of events. Fields are found by name, once for each event
 * class; one that is missing, or of another type, reads as zero or empty. */
#include "analyzer/input/ctf/decoder.h"
#include "tracepoints/schema/checksum.h"

enum { MAX_FIELDS = RECORD_MAX_TEXTS - 1, NO_FIELD = -1 };

enum field_kind { FIELD_U8, FIELD_U32, FIELD_U64, FIELD_I32, FIELD_REAL, FIELD_TEXT, FIELD_WORDS };
#define FIELD_ID FIELD_U64
#define FIELD_CHECK FIELD_U32

struct field {
    const char *name; /* NULL after the last */
    enum field_kind kind;
    size_t offset;
};

struct event_class {
    enum record_type type;
    enum event_type kind;
    const char *text;           /* as in its records */
    const struct field *fields; /* NULL where there is nothing to read */
    int places[MAX_FIELDS];
};

static void find_in_table(struct event_class *known, const char *event_name)
{
#define FIELD_IN(in, kind, name) {#name, FIELD_##kind, offsetof(event_struct, in name)},
#define EVENT(NAME, name, type, level, sending, ...)                                                                   \
    if (strcmp(event_name, "infer:" #name) == 0) {                                                                     \
        typedef struct type event_struct;                                                                              \
        static const struct field fields[] = {__VA_ARGS__{0}};                                                         \
        _Static_assert(LENGTH_OF(fields) <= MAX_FIELDS, "too many fields");                                            \
        *known = (struct event_class){SENT_EVENT, EVENT_##NAME, .fields = fields};                                     \
    }
#include "tracepoints/schema/event_table.h"
}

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

static struct event_class *learn_class(const bt_event *event)
{
    const bt_event_class *class = bt_event_borrow_class_const(event);
    bt_event_class_get_ref(class); /* so that its address is not used again */
    const char *name = bt_event_class_get_name(class);
    struct event_class *known = g_new0(struct event_class, 1);
    known->type = name && g_str_has_prefix(name, "infer:") ? SENT_NEWER_EVENT : SENT_OTHER_EVENT;
    find_in_table(known, name ? name : "");
    for (size_t i = 0; known->fields && known->fields[i].name; i++)
        known->places[i] = find_place(bt_event_class_borrow_payload_field_class_const(class), &known->fields[i]);
    known->text = known->type != SENT_OTHER_EVENT ? host_of(event) : name ? name : "one with no name";
    return known;
}

static void read_words(const bt_field *array, struct chunk *chunk)
{
    uint64_t count = min_u64(bt_field_array_get_length(array), RECORD_MAX_WORDS);
    uint64_t *words = record_add_words(count);
    for (uint64_t i = 0; i < count; i++)
        words[i] = bt_field_integer_unsigned_get_value(bt_field_array_borrow_element_field_by_index_const(array, i));
    chunk->count = (uint32_t)count;
    chunk->words = words;
}

static void read_field(const bt_field *from, enum field_kind kind, void *to)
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
        *(const char **)to = bt_field_string_get_length(from) ? record_add_text(bt_field_string_get_value(from)) : "";
        break;
    case FIELD_WORDS:
        read_words(from, (struct chunk *)((char *)to - offsetof(struct chunk, words)));
    }
}

static bool is_sound(enum event_type type, const union event *event)
{
    if (type == EVENT_RUN_BEGIN && event->run_begin.check)
        return event->run_begin.check == check_run_begin(&event->run_begin);
    if (type == EVENT_RUN_TIMINGS && event->run_timings.run.check)
        return event->run_timings.run.check == check_run_timings(&event->run_timings);
    /* Zeros decode as events too. Every event begins with its context. */
    return type == EVENT_STALL ? *event->stall.kind != '\0' : event->context.context != 0;
}

struct record *fields_read_event(GHashTable *classes, const bt_event *event)
{
    const bt_event_class *class = bt_event_borrow_class_const(event);
    struct event_class *known = g_hash_table_lookup(classes, class);
    if (!known) {
        known = learn_class(event);
        g_hash_table_insert(classes, (void *)class, known);
    }
    struct record *record = record_add(known->type);
    record->kind = known->kind;
    record->text = record_add_text(known->text);
    const bt_field *payload = bt_event_borrow_payload_field_const(event);
    for (size_t i = 0; known->fields && known->fields[i].name; i++) {
        void *to = (char *)&record->event + known->fields[i].offset;
        if (known->places[i] != NO_FIELD)
            read_field(bt_field_structure_borrow_member_field_by_index_const(payload, known->places[i]),
                       known->fields[i].kind, to);
        else if (known->fields[i].kind == FIELD_TEXT)
            *(const char **)to = ""; /* a literal has the same address in the parent */
    }
    if (known->fields && !is_sound(known->kind, &record->event))
        record->type = SENT_DAMAGED_EVENT;
    return record;
}
