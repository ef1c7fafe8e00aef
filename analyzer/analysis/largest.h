/* Keeps the few largest of many items. */
#ifndef ANALYZER_ANALYSIS_LARGEST_H
#define ANALYZER_ANALYSIS_LARGEST_H

#include "tracepoints/base/support.h"

/* Offers `item` to an array that holds `count` items, the one with the largest `key` first. Equals keep their order. */
#define KEEP_LARGEST(items, count, item, key)                                                                          \
    do {                                                                                                               \
        size_t place = (count);                                                                                        \
        for (; place && (items)[place - 1].key < (item).key; place--)                                                  \
            if (place < LENGTH_OF(items))                                                                              \
                (items)[place] = (items)[place - 1];                                                                   \
        if (place < LENGTH_OF(items))                                                                                  \
            (items)[place] = (item);                                                                                   \
        (count) += (count) < LENGTH_OF(items);                                                                         \
    } while (0)

#endif
