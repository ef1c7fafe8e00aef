/* Reads a plan's description from its words, which may be damaged or of a later version. */
#include "tracepoints/schema/codec.h"

#include <stdlib.h>

enum { STRING_MAX = 1024 };

struct decoder {
    const uint64_t *words;
    size_t at; /* in bytes */
    size_t end;
    struct plan_desc *desc;
    LIST(const char *) strings;
    LIST(struct desc_type) types;
    uint32_t previous_member;
    const char *problem; /* the first */
};

static void fail(struct decoder *decoder, const char *problem)
{
    if (!decoder->problem)
        decoder->problem = problem;
}

static uint8_t get_byte(struct decoder *decoder)
{
    size_t at = decoder->at++;
    return (uint8_t)(decoder->words[at / 8] >> (at % 8 * 8));
}

/* A field past the end of its record is 0. */
static uint64_t get_varint(struct decoder *decoder)
{
    uint64_t value = 0;
    if (decoder->at == decoder->end)
        return 0;
    for (unsigned shift = 0; shift < 64 && decoder->at < decoder->end; shift += 7) {
        uint8_t byte = get_byte(decoder);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    fail(decoder, "a number does not end");
    return 0;
}

static uint32_t get_at_most(struct decoder *decoder, uint64_t limit)
{
    uint64_t value = get_varint(decoder);
    if (value <= limit)
        return (uint32_t)value;
    fail(decoder, "a number is out of range");
    return 0;
}

static uint32_t get_u32(struct decoder *decoder)
{
    return get_at_most(decoder, UINT32_MAX);
}

static const char *get_string(struct decoder *decoder)
{
    uint32_t number = get_at_most(decoder, decoder->strings.count);
    return number ? decoder->strings.items[number - 1] : "";
}

/* A result that wraps is caught by desc_check(). */
static uint32_t get_relative(struct decoder *decoder, uint32_t base)
{
    uint32_t zigzag = get_u32(decoder);
    return zigzag % 2 ? base - zigzag / 2 - 1 : base + zigzag / 2;
}

/* Each of these returns false when memory ran out. */

static bool read_string(struct decoder *decoder)
{
    char text[STRING_MAX + 1];
    size_t length = min_u64(decoder->end - decoder->at, STRING_MAX);
    for (size_t i = 0; i < length; i++)
        text[i] = (char)get_byte(decoder);
    text[length] = '\0';
    const char *pooled = string_pool_add(&decoder->desc->strings, text);
    return pooled && LIST_APPEND(decoder->strings, pooled);
}

static bool read_type(struct decoder *decoder)
{
    struct desc_type type = {.name = get_string(decoder)};
    type.block = get_u32(decoder);
    type.block_bytes = get_u32(decoder);
    return LIST_APPEND(decoder->types, type);
}

static bool read_node(struct decoder *decoder)
{
    uint32_t index = (uint32_t)decoder->desc->nodes.count;
    struct desc_node node = {.op = get_string(decoder)};
    node.name = get_string(decoder);
    uint32_t type = get_u32(decoder);
    if (type < decoder->types.count)
        node.type = decoder->types.items[type];
    else
        fail(decoder, "a node's type is not defined");
    node.kind = get_at_most(decoder, UINT8_MAX);
    node.layer = (int32_t)((int64_t)get_at_most(decoder, (uint64_t)INT32_MAX + 1) - 1);
    for (int dim = 0; dim < DESC_DIMS; dim++) {
        uint64_t field = get_varint(decoder);
        node.size[dim] = (uint32_t)(field >> 3);
        node.axis[dim] = field & 7;
    }
    for (int i = 0; i < DESC_SOURCES; i++) {
        uint32_t distance = get_at_most(decoder, index);
        node.sources[i] = distance ? index - distance : NO_NODE;
    }
    uint64_t flags = get_varint(decoder);
    node.causal = flags & NODE_FLAG_CAUSAL;
    node.output = flags & NODE_FLAG_OUTPUT;
    node.opaque = flags & NODE_FLAG_OPAQUE;
    node.reach = get_u32(decoder);
    node.variant = get_string(decoder);
    return LIST_APPEND(decoder->desc->nodes, node);
}

static bool read_step(struct decoder *decoder)
{
    uint32_t members[DESC_MAX_MEMBERS];
    uint32_t inputs[DESC_MAX_INPUTS];
    struct desc_step step = {.kind = get_at_most(decoder, UINT8_MAX)};
    step.member_count = get_at_most(decoder, DESC_MAX_MEMBERS);
    for (uint32_t i = 0; i < step.member_count; i++)
        members[i] = decoder->previous_member = get_relative(decoder, decoder->previous_member);
    step.input_count = get_at_most(decoder, DESC_MAX_INPUTS);
    for (uint32_t i = 0; i < step.input_count; i++)
        inputs[i] = get_relative(decoder, decoder->previous_member);
    step.written = get_u32(decoder);
    step.dispatches = get_u32(decoder);
    step.kernel = get_string(decoder);
    step.fusion = get_string(decoder);
    step.overlaps = get_varint(decoder) & 1;
    return desc_add_step(decoder->desc, step, members, inputs);
}

static bool read_submit(struct decoder *decoder)
{
    return LIST_APPEND(decoder->desc->submits, get_u32(decoder));
}

static bool read_segment(struct decoder *decoder)
{
    struct desc_segment segment = {.backend = get_string(decoder)};
    segment.submit_count = get_u32(decoder);
    return LIST_APPEND(decoder->desc->segments, segment);
}

static bool read_decision(struct decoder *decoder)
{
    struct desc_decision decision = {.pattern = get_string(decoder)};
    decision.first = get_u32(decoder);
    decision.cause = get_relative(decoder, decision.first);
    decision.reason = get_string(decoder);
    return LIST_APPEND(decoder->desc->decisions, decision);
}

/* Unknown records, and unknown fields at the end of known ones, are passed over. */
static void read_records(struct decoder *decoder)
{
    static bool (*const readers[])(struct decoder *) = {
        [RECORD_STRING] = read_string,     [RECORD_TYPE] = read_type,     [RECORD_NODE] = read_node,
        [RECORD_STEP] = read_step,         [RECORD_SUBMIT] = read_submit, [RECORD_SEGMENT] = read_segment,
        [RECORD_DECISION] = read_decision,
    };
    size_t total = decoder->end;
    for (uint64_t tag; !decoder->problem && (tag = get_varint(decoder)) != RECORD_END;) {
        uint64_t size = get_varint(decoder);
        if (size > total - decoder->at) {
            fail(decoder, "a record runs past the end");
            return;
        }
        decoder->end = decoder->at + size;
        if (tag < LENGTH_OF(readers) && !readers[tag](decoder))
            fail(decoder, "out of memory");
        decoder->at = decoder->end;
        decoder->end = total;
    }
}

const char *desc_decode(const uint64_t *words, uint32_t count, struct plan_desc *desc)
{
    *desc = (struct plan_desc){.id = desc_hash(words, count)};
    struct decoder decoder = {.words = words, .end = (size_t)count * 8, .desc = desc};
    if (get_varint(&decoder) != DEFINITION_VERSION)
        return "it is of another schema version";
    read_records(&decoder);
    free(decoder.strings.items);
    free(decoder.types.items);
    return decoder.problem;
}
