#include "analyzer/input/ctf/fields.h"

#include "tracepoints/schema/codec.h"

enum { NO_FIELD = -1 };

struct event_class {
    bool ours;
    const struct event_kind *kind; /* NULL where there is nothing to read */
    const struct field *fields;
    const char *text; /* as in its records */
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

static struct event_class *learn_class(const bt_event *event)
{
    const bt_event_class *class = bt_event_borrow_class_const(event);
    bt_event_class_get_ref(class); /* so that its address is not used again */
    const char *name = bt_event_class_get_name(class);
    struct event_class *known = g_new0(struct event_class, 1);
    known->ours = name && g_str_has_prefix(name, "infer:");
    for (size_t i = 0; known->ours && i < EVENT_TYPES; i++)
        if (strcmp(name, event_kinds[i].name) == 0)
            known->kind = &event_kinds[i];
    known->fields = known->kind ? known->kind->fields() : NULL;
    for (size_t i = 0; known->fields && known->fields[i].name; i++)
        known->places[i] = find_place(bt_event_class_borrow_payload_field_class_const(class), &known->fields[i]);
    known->text = known->ours ? host_of(event) : name ? name : "one with no name";
    return known;
}

static void read_words(struct field_reader *reader, const bt_field *array, struct chunk *chunk)
{
    uint64_t count = min_u64(bt_field_array_get_length(array), PAYLOAD_MAX_WORDS);
    g_array_set_size(reader->words, (unsigned)count);
    uint64_t *words = &g_array_index(reader->words, uint64_t, 0);
    for (uint64_t i = 0; i < count; i++)
        words[i] = bt_field_integer_unsigned_get_value(bt_field_array_borrow_element_field_by_index_const(array, i));
    chunk->count = (uint32_t)count;
    chunk->words = words;
}

static void read_field(struct field_reader *reader, const bt_field *from, enum field_kind kind, void *to)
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
        read_words(reader, from, chunk_of(to));
    }
}

void field_reader_init(struct field_reader *reader)
{
    *reader = (struct field_reader){g_hash_table_new(NULL, NULL),
                                    g_array_sized_new(false, false, sizeof(uint64_t), CHUNK_WORDS)};
}

void fields_read_event(struct field_reader *reader, const bt_event *event, struct record *record)
{
    const bt_event_class *class = bt_event_borrow_class_const(event);
    struct event_class *known = g_hash_table_lookup(reader->classes, class);
    if (!known) {
        known = learn_class(event);
        g_hash_table_insert(reader->classes, (void *)class, known);
    }
    record->type = known->kind ? SENT_EVENT : known->ours ? SENT_NEWER_EVENT : SENT_OTHER_EVENT;
    record->text = known->text;
    if (!known->kind)
        return;
    record->kind = (enum event_type)(known->kind - event_kinds);
    memset(&record->event, 0, sizeof record->event);
    const bt_field *payload = bt_event_borrow_payload_field_const(event);
    for (size_t i = 0; known->fields[i].name; i++) {
        void *to = (char *)&record->event + known->fields[i].offset;
        if (known->places[i] != NO_FIELD)
            read_field(reader, bt_field_structure_borrow_member_field_by_index_const(payload, known->places[i]),
                       known->fields[i].kind, to);
        else if (known->fields[i].kind == FIELD_TEXT)
            *(const char **)to = "";
    }
}
