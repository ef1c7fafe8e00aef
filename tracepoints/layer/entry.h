/* From a dispatchable object to the layer's instance or device. */
#ifndef TRACEPOINTS_LAYER_ENTRY_H
#define TRACEPOINTS_LAYER_ENTRY_H

#include <stdatomic.h>

/* Every hook looks its device up, so readers take no lock. Entries are reused, and never freed. */
struct object_entry {
    _Atomic(const void *) key; /* NULL in an unused one */
    void *value;
    struct object_entry *next;
};

extern __attribute__((visibility("hidden"))) _Atomic(struct object_entry *) entries;

/* The objects of one instance, or of one device, all begin with the address of the loader's table for it. */
static inline const void *entry_key(const void *object)
{
    return *(const void *const *)object;
}

static inline struct object_entry *entry_find(const void *key)
{
    struct object_entry *entry = atomic_load_explicit(&entries, memory_order_acquire);
    while (entry && atomic_load_explicit(&entry->key, memory_order_acquire) != key)
        entry = entry->next;
    return entry;
}

/* The layer is called only for its own devices, and mostly for the latest. */
static inline struct device *device_of(const void *object)
{
    const void *key = entry_key(object);
    const struct object_entry *entry = atomic_load_explicit(&entries, memory_order_acquire);
    while (__builtin_expect(atomic_load_explicit(&entry->key, memory_order_acquire) != key, 0))
        entry = entry->next;
    return entry->value;
}

#endif
