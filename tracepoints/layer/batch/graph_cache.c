/* Spares a context of llama.cpp's from copying the same graph again. While it reuses a graph, that costs nothing. When
 * it builds one anew, as a server does whenever its batch changes, one look at each node finds an earlier copy. */
#include "tracepoints/layer/batch/library.h"

/* About 10 MB, or 50 graphs of a model with 32 layers. */
enum { MAX_CACHED_TENSORS = 1 << 16 };

static inline uint64_t sizes_of(const struct ggml_tensor *tensor)
{
    const int64_t *sizes = tensor->sizes;
    return (uint64_t)sizes[0] + ((uint64_t)sizes[1] << 20) + ((uint64_t)sizes[2] << 40) + ((uint64_t)sizes[3] << 54);
}

/* llama.cpp builds each graph in the same memory, and its weights stay where they are. So within one context,
 * addresses, ops and sizes tell the names and types too. */
static const void *fingerprint(const struct ggml_tensor *const *nodes, uint32_t count)
{
    uint64_t hash = count;
    for (uint32_t i = 0; i < count; i++) {
        const struct ggml_tensor *node = nodes[i];
        hash = hash_mix(hash, (uintptr_t)node + ((uint64_t)node->op << 48) + ((uint64_t)node->flags << 56));
        hash = hash_mix(hash, sizes_of(node));
        for (int at = 0; at < DESC_SOURCES && node->sources[at]; at++)
            hash = hash_mix(hash + (uintptr_t)node->sources[at], sizes_of(node->sources[at]));
    }
    return map_key(hash);
}

/* Takes a reference, if there is memory. */
static void keep(struct map *map, const void *key, struct graph *graph)
{
    graph_release(map_remove(map, key));
    if (map_put(map, key, graph))
        graph->references++;
}

/* Returns a new reference, or NULL. */
static struct graph *find_built(struct graph_cache *cache, const void *key)
{
    struct graph *graph = map_get(&cache->built, key);
    if (graph)
        graph->references++;
    return graph;
}

/* Returns `graph`, which may be NULL. */
static struct graph *add_built(struct graph_cache *cache, const void *key, struct graph *graph)
{
    if (cache->tensors > MAX_CACHED_TENSORS) {
        map_clear(&cache->built, graph_release);
        cache->tensors = 0;
    }
    if (graph) {
        keep(&cache->built, key, graph);
        cache->tensors += graph->tensors.count;
    }
    return graph;
}

/* With a callback for each node, ggml computes ever other slices of a split. */
struct graph *graph_cache_find(struct graph_cache *cache, struct library *library, const void *from,
                               uint64_t generation)
{
    uint32_t count = library->layout_is_known ? (uint32_t)library->count_nodes(from) : 0;
    if (!count)
        return graph_copy(library, from);
    if (generation != cache->generation || !generation)
        map_clear(&cache->current, graph_release);
    cache->generation = generation;
    const void *first = *library->list_nodes(from);
    struct graph *graph = map_get(&cache->current, first);
    if (graph && graph->node_count == count) {
        graph->references++;
        return graph;
    }
    const void *key = fingerprint(library->list_nodes(from), count);
    graph = find_built(cache, key);
    graph = graph ? graph : add_built(cache, key, graph_copy(library, from));
    if (graph)
        keep(&cache->current, first, graph);
    return graph;
}

/* The inputs of a token are copied while the GPU waits. */
struct graph *graph_cache_find_tensor(struct graph_cache *cache, struct library *library,
                                      const struct ggml_tensor *tensor)
{
    if (!library->layout_is_known)
        return NULL;
    uint64_t hash = hash_data((uintptr_t)tensor + tensor->type, tensor->sizes, sizeof tensor->sizes);
    const void *key = map_key(hash_data(hash, tensor->name, strnlen(tensor->name, sizeof tensor->name)));
    struct graph *graph = find_built(cache, key);
    return graph ? graph : add_built(cache, key, graph_of_tensor(library, tensor));
}

void graph_cache_clear(struct graph_cache *cache)
{
    map_clear(&cache->current, graph_release);
    map_clear(&cache->built, graph_release);
}
