#include "analyzer/output/protobuf.h"

enum wire_type { WIRE_VARINT, WIRE_FIXED64, WIRE_BYTES };

void protobuf_varint(GByteArray *message, uint64_t value)
{
    uint8_t bytes[10];
    unsigned count = 0;
    for (; value > 0x7f; value >>= 7)
        bytes[count++] = (uint8_t)(value | 0x80);
    bytes[count++] = (uint8_t)value;
    g_byte_array_append(message, bytes, count);
}

void protobuf_number(GByteArray *message, unsigned field, uint64_t value)
{
    protobuf_varint(message, field << 3 | WIRE_VARINT);
    protobuf_varint(message, value);
}

void protobuf_fixed64(GByteArray *message, unsigned field, uint64_t value)
{
    uint64_t little = GUINT64_TO_LE(value);
    protobuf_varint(message, field << 3 | WIRE_FIXED64);
    g_byte_array_append(message, (const uint8_t *)&little, sizeof little);
}

void protobuf_bytes(GByteArray *message, unsigned field, const void *bytes, size_t size)
{
    protobuf_varint(message, field << 3 | WIRE_BYTES);
    protobuf_varint(message, size);
    g_byte_array_append(message, bytes, (unsigned)size);
}

void protobuf_text(GByteArray *message, unsigned field, const char *text)
{
    protobuf_bytes(message, field, text, strlen(text));
}

void protobuf_nest(GByteArray *message, unsigned field, GByteArray *inner)
{
    protobuf_bytes(message, field, inner->data, inner->len);
    g_byte_array_unref(inner);
}
