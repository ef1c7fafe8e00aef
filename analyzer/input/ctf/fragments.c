/* The metadata of CTF 2, which LTTng writes from version 2.15 on. */
#include "analyzer/input/ctf/dialects.h"

#include <jansson.h>
#include <stdio.h>

enum { SECOND_NS = 1000000000 };

struct member {
    const char *name;
    double length; /* in bits; a blob's in bytes */
};

/* What packets.c takes a packet to begin with. */
static const struct member header[] = {{"magic", 32}, {"uuid", 16}, {"stream_id", 32}, {"stream_instance_id", 64}};
static const struct member context[] = {{"timestamp_begin", 64}, {"timestamp_end", 64},  {"content_size", 64},
                                        {"packet_size", 64},     {"packet_seq_num", 64}, {"events_discarded", 64}};

struct findings {
    bool known_header;
    bool other_context;
    bool has_stream;
};

static bool says(const json_t *object, const char *key, const char *expected)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text && strcmp(text, expected) == 0;
}

/* 0 where it is absent, or beyond what a double holds exactly. */
static int64_t number_of(const json_t *value)
{
    double number = json_number_value(value);
    return number > -0x1p53 && number < 0x1p53 ? (int64_t)number : 0;
}

static bool begins_with(const json_t *structure, const struct member *members, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const json_t *member = json_array_get(json_object_get(structure, "member-classes"), i);
        const json_t *class = json_object_get(member, "field-class");
        if (!says(member, "name", members[i].name) || says(class, "byte-order", "big-endian") ||
            json_number_value(json_object_get(class, "length")) != members[i].length)
            return false;
    }
    return true;
}

static void read_fragment(const json_t *fragment, struct metadata *metadata, struct findings *findings)
{
    if (says(fragment, "type", "preamble")) {
        const json_t *uuid = json_object_get(fragment, "uuid");
        metadata->has_uuid = json_array_size(uuid) == UUID_SIZE;
        for (size_t i = 0; i < UUID_SIZE; i++)
            metadata->uuid[i] = (unsigned char)number_of(json_array_get(uuid, i));
    } else if (says(fragment, "type", "trace-class")) {
        const char *name = json_string_value(json_object_get(json_object_get(fragment, "environment"), "trace_name"));
        snprintf(metadata->session, sizeof metadata->session, "%s", name ? name : "");
        findings->known_header =
            begins_with(json_object_get(fragment, "packet-header-field-class"), header, LENGTH_OF(header));
    } else if (says(fragment, "type", "clock-class")) {
        const json_t *offset = json_object_get(fragment, "offset-from-origin");
        metadata->epoch_ns = (uint64_t)number_of(json_object_get(offset, "seconds")) * SECOND_NS +
                             (uint64_t)number_of(json_object_get(offset, "cycles"));
    } else if (says(fragment, "type", "data-stream-class")) {
        findings->has_stream = true;
        findings->other_context |=
            !begins_with(json_object_get(fragment, "packet-context-field-class"), context, LENGTH_OF(context));
    }
}

enum text_state fragments_read(struct metadata *metadata)
{
    struct findings findings = {0};
    char *at = metadata->text;
    while (*at) {
        char *end = strchrnul(at + 1, FRAGMENT_MARK);
        /* Jansson's integers are signed, and an enumeration's need not be. */
        json_t *fragment = json_loadb(at + 1, (size_t)(end - at - 1), JSON_DECODE_INT_AS_REAL, NULL);
        if (!fragment)
            break;
        read_fragment(fragment, metadata, &findings);
        json_decref(fragment);
        at = end;
    }
    bool whole = !*at;
    *at = '\0';
    metadata->lttng_packets = metadata->has_uuid && findings.known_header && !findings.other_context;
    return !findings.has_stream ? TEXT_USELESS : whole ? TEXT_WHOLE : TEXT_CUT;
}
