/* Writes a plan's description as words. */
#include "tracepoints/schema/codec.h"

#include <stdlib.h>

enum { RECORD_MAX_FIELDS = 8 + DESC_MAX_MEMBERS + DESC_MAX_INPUTS };

struct encoder {
    LIST(uint64_t) words;
    size_t size; /* in bytes */
    struct string_pool strings;
    LIST(struct desc_type) types;
    uint32_t previous_member;
    bool failed;
};

struct record {
    uint64_t fields[RECORD_MAX_FIELDS];
    size_t count;
};

/* Bytes fill a word from its low end, so the host's byte order does not matter. */
static void put_byte(struct encoder *encoder, uint8_t byte)
{
    if (encoder->failed || (encoder->size % 8 == 0 && !LIST_ADD(encoder->words))) {
        encoder->failed = true;
        return;
    }
    encoder->words.items[encoder->size / 8] |= (uint64_t)byte << (encoder->size % 8 * 8);
    encoder->size++;
}

static void put_varint(struct encoder *encoder, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        put_byte(encoder, (uint8_t)(value | 0x80));
    put_byte(encoder, (uint8_t)value);
}

static size_t varint_size(uint64_t value)
{
    size_t size = 1;
    for (; value >= 0x80; value >>= 7)
        size++;
    return size;
}

/* A reader takes a missing field for 0, so trailing zeros are left out. */
static void put_record(struct encoder *encoder, enum record_tag tag, const uint64_t *fields, size_t count)
{
    while (count && !fields[count - 1])
        count--;
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += varint_size(fields[i]);
    put_varint(encoder, tag);
    put_varint(encoder, size);
    for (size_t i = 0; i < count; i++)
        put_varint(encoder, fields[i]);
}

/* Writes the string's record on first use. The empty string is 0 and has none. */
static uint64_t string_number(struct encoder *encoder, const char *text)
{
    if (!*text)
        return 0;
    uint32_t known = encoder->strings.count;
    const char *pooled = string_pool_add(&encoder->strings, text);
    encoder->failed |= !pooled;
    if (encoder->strings.count > known) {
        put_varint(encoder, RECORD_STRING);
        put_varint(encoder, strlen(text));
        for (; *text; text++)
            put_byte(encoder, (uint8_t)*text);
    }
    return pooled ? string_pool_index(pooled) + 1 : 0;
}

static uint64_t type_number(struct encoder *encoder, const struct desc_type *type)
{
    for (size_t i = 0; i < encoder->types.count; i++)
        if (strcmp(encoder->types.items[i].name, type->name) == 0)
            return i;
    encoder->failed |= !LIST_APPEND(encoder->types, *type);
    uint64_t fields[] = {string_number(encoder, type->name), type->block, type->block_bytes};
    put_record(encoder, RECORD_TYPE, fields, LENGTH_OF(fields));
    return encoder->types.count - 1;
}

static void add(struct record *record, uint64_t value)
{
    record->fields[record->count++] = value;
}

/* Small differences of either sign take one byte. */
static uint64_t zigzag(uint32_t value, uint32_t base)
{
    return value >= base ? (uint64_t)(value - base) * 2 : (uint64_t)(base - value) * 2 - 1;
}

static void put_node(struct encoder *encoder, const struct desc_node *node, uint32_t index)
{
    struct record record;
    record.count = 0;
    add(&record, string_number(encoder, node->op));
    add(&record, string_number(encoder, node->name));
    add(&record, type_number(encoder, &node->type));
    add(&record, node->kind);
    add(&record, node->layer < 0 ? 0 : (uint64_t)node->layer + 1);
    for (int dim = 0; dim < DESC_DIMS; dim++)
        add(&record, (uint64_t)node->size[dim] << 3 | node->axis[dim]);
    for (int i = 0; i < DESC_SOURCES; i++)
        add(&record, node->sources[i] == NO_NODE ? 0 : index - node->sources[i]);
    add(&record, (node->causal ? NODE_FLAG_CAUSAL : 0) | (node->output ? NODE_FLAG_OUTPUT : 0) |
                     (node->opaque ? NODE_FLAG_OPAQUE : 0));
    add(&record, node->reach);
    add(&record, string_number(encoder, node->variant));
    put_record(encoder, RECORD_NODE, record.fields, record.count);
}

static void put_step(struct encoder *encoder, const struct plan_desc *desc, const struct desc_step *step)
{
    const uint32_t *links = &desc->links.items[step->first_link];
    struct record record;
    record.count = 0;
    add(&record, step->kind);
    add(&record, step->member_count);
    for (uint32_t i = 0; i < step->member_count; i++) {
        add(&record, zigzag(links[i], encoder->previous_member));
        encoder->previous_member = links[i];
    }
    add(&record, step->input_count);
    for (uint32_t i = 0; i < step->input_count; i++)
        add(&record, zigzag(links[step->member_count + i], encoder->previous_member));
    add(&record, step->written);
    add(&record, step->dispatches);
    add(&record, string_number(encoder, step->kernel));
    add(&record, string_number(encoder, step->fusion));
    add(&record, step->overlaps);
    put_record(encoder, RECORD_STEP, record.fields, record.count);
}

static void put_plan(struct encoder *encoder, const struct plan_desc *desc)
{
    put_varint(encoder, DEFINITION_VERSION);
    for (uint32_t i = 0; i < desc->nodes.count; i++)
        put_node(encoder, &desc->nodes.items[i], i);
    for (size_t i = 0; i < desc->steps.count; i++)
        put_step(encoder, desc, &desc->steps.items[i]);
    for (size_t i = 0; i < desc->submits.count; i++)
        put_record(encoder, RECORD_SUBMIT, &(uint64_t){desc->submits.items[i]}, 1);
    for (size_t i = 0; i < desc->segments.count; i++) {
        const struct desc_segment *segment = &desc->segments.items[i];
        uint64_t fields[] = {string_number(encoder, segment->backend), segment->submit_count};
        put_record(encoder, RECORD_SEGMENT, fields, LENGTH_OF(fields));
    }
    for (size_t i = 0; i < desc->decisions.count; i++) {
        const struct desc_decision *decision = &desc->decisions.items[i];
        uint64_t pattern = string_number(encoder, decision->pattern);
        uint64_t fields[] = {pattern, decision->first, zigzag(decision->cause, decision->first),
                             string_number(encoder, decision->reason)};
        put_record(encoder, RECORD_DECISION, fields, LENGTH_OF(fields));
    }
}

uint64_t desc_hash(const uint64_t *words, uint32_t count)
{
    uint64_t hash = count;
    for (uint32_t i = 0; i < count; i++) {
        hash = (hash ^ words[i]) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    return hash;
}

uint64_t *desc_encode(struct plan_desc *desc, uint32_t *count)
{
    struct encoder encoder = {0};
    put_plan(&encoder, desc);
    string_pool_clear(&encoder.strings);
    free(encoder.types.items);
    if (encoder.failed || encoder.words.count > PAYLOAD_MAX_WORDS) {
        free(encoder.words.items);
        return NULL;
    }
    *count = (uint32_t)encoder.words.count;
    desc->id = desc_hash(encoder.words.items, *count);
    return encoder.words.items;
}
