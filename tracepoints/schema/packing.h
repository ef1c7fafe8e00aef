/* Makes the words of stamps.h smaller for the trace, and brings them back exactly. doc/trace-format.md has the layout.
 */
#ifndef TRACEPOINTS_SCHEMA_PACKING_H
#define TRACEPOINTS_SCHEMA_PACKING_H

#include <stdint.h>

/* The values are part of the schema. */
enum packing { PACKING_PLAIN, PACKING_DIFFERENCES };

/* The most plain words that one packed word stands for. */
enum { PACKING_MAX_GROWTH = 4 };

/* `packed` has room for `count` words. Returns how many it took, or 0 where the words should stay plain: they would not
 * shrink, or two stamps lie over 2^29 units apart. */
uint32_t differences_pack(const uint64_t *plain, uint32_t count, uint64_t *packed);

/* `plain` has room for PACKING_MAX_GROWTH times `count` words. Returns how many it took, or 0 if `packed` ends inside
 * one. */
uint32_t differences_unpack(const uint64_t *packed, uint32_t count, uint64_t *plain);

#endif
