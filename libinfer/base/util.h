/* Small helpers with no home of their own. */
#ifndef BASE_UTIL_H
#define BASE_UTIL_H

#include <infer/core.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define NAME_OF(names, value) ((size_t)(value) < COUNT_OF(names) ? (names)[value] : "unknown")

static inline uint64_t div_up(uint64_t value, uint64_t unit)
{
    return (value + unit - 1) / unit;
}

static inline uint64_t round_up(uint64_t value, uint64_t unit)
{
    return div_up(value, unit) * unit;
}

/* CLOCK_MONOTONIC, which LTTng's event times use too. */
uint64_t now_ns(void);

/* Makes room for `count` items in the array that `items` points to (a T **). New room is zeroed.
 * On failure the array is as it was. */
infer_status array_reserve(void *items, size_t *capacity, size_t count, size_t item_size);
#define ARRAY_RESERVE(items, capacity, count) array_reserve(&(items), &(capacity), (count), sizeof *(items))

/* Copies a caller's sized struct, which may be NULL, older or newer, over the defaults in `ours`.
 * Callers' padding holds anything, so a new field starts at or past the old sizeof, and brings no padding. */
infer_status sized_read(void *ours, size_t size, const void *theirs);

/* Fills as much of a caller's sized struct as it has. */
infer_status sized_write(void *theirs, const void *ours, size_t size);

#define HASH_SEED UINT64_C(0xcbf29ce484222325)

/* Folds bytes into a running hash. Not for tables whose keys an adversary picks. */
uint64_t hash_bytes(uint64_t hash, const void *data, size_t size);

#endif
