/* Writes Protocol Buffers' wire format. A message is a GByteArray, to which fields are added. */
#ifndef ANALYZER_OUTPUT_PROTOBUF_H
#define ANALYZER_OUTPUT_PROTOBUF_H

#include <glib.h>
#include <stdint.h>

/* A number with no tag, as in a packed field. */
void protobuf_varint(GByteArray *message, uint64_t value);

/* For int64, uint64, bool and enum fields. */
void protobuf_number(GByteArray *message, unsigned field, uint64_t value);
void protobuf_fixed64(GByteArray *message, unsigned field, uint64_t value);
void protobuf_bytes(GByteArray *message, unsigned field, const void *bytes, size_t size);
void protobuf_text(GByteArray *message, unsigned field, const char *text);
/* For a message or a packed field. It frees `inner`. */
void protobuf_nest(GByteArray *message, unsigned field, GByteArray *inner);

#endif
