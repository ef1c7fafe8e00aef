/* Arithmetic on figures, a growing array and a string pool. tracepoints/ is loaded into other programs, so it has no
 * GLib. */
#ifndef TRACEPOINTS_BASE_SUPPORT_H
#define TRACEPOINTS_BASE_SUPPORT_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define FIGURE_UNKNOWN UINT64_MAX

#define LENGTH_OF(array) (sizeof(array) / sizeof((array)[0]))

/* -1, 0 or 1, for qsort(). */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* Makes one hash of several values. */
static inline uint64_t hash_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

/* FIGURE_UNKNOWN is the largest value, so it spreads through these, and an overflow becomes it. */
static inline uint64_t figure_add(uint64_t a, uint64_t b)
{
    uint64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? FIGURE_UNKNOWN : sum;
}

static inline uint64_t figure_mul(uint64_t a, uint64_t b)
{
    uint64_t product;
    return a == FIGURE_UNKNOWN || b == FIGURE_UNKNOWN || __builtin_mul_overflow(a, b, &product) ? FIGURE_UNKNOWN
                                                                                                : product;
}

static inline double known_or_nan(uint64_t figure)
{
    return figure == FIGURE_UNKNOWN ? NAN : (double)figure;
}

/* A growing array. Zeroed, it is empty. */
#define LIST(type)                                                                                                     \
    struct {                                                                                                           \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                                          \
        size_t count;                                                                                                  \
        size_t capacity;                                                                                               \
    }

/* Returns a new, zeroed last item; NULL without memory. */
#define LIST_ADD(list)                                                                                                 \
    (list_grow(&(list).items, &(list).capacity, (list).count + 1, sizeof *(list).items)                                \
         ? memset(&(list).items[(list).count++], 0, sizeof *(list).items)                                              \
         : NULL)

/* False without memory. */
#define LIST_APPEND(list, item) (LIST_ADD(list) && ((list).items[(list).count - 1] = (item), true))

/* Makes room for `count` items in the array that `items` points to (a T **). */
bool list_grow(void *items, size_t *capacity, size_t count, size_t item_size);

/* Keeps one copy of each string, so that equal strings have equal addresses. Zeroed, it is empty. */
struct string_pool {
    void *tree;
    uint32_t count;
};

/* NULL without memory. */
const char *string_pool_add(struct string_pool *pool, const char *text);
/* NULL where the pool lacks it. */
const char *string_pool_find(const struct string_pool *pool, const char *text);
/* How many strings the pool had before it was given this one, which string_pool_add() returned. */
uint32_t string_pool_index(const char *pooled);
void string_pool_clear(struct string_pool *pool);

#endif
