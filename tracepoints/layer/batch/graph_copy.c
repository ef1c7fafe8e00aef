/* Copies a graph out of ggml. The program's thread waits for this whenever its graph is new, so it only copies and
 * hashes: names are read later, and only for a new plan. */
#include "tracepoints/layer/batch/library.h"

#include <stdlib.h>

/* Builds that can skip a branch of a graph set this on every node that they compute. */
enum { FLAG_COMPUTE = 16 };
enum { ROPE_ROTATED = 1 };

struct copier {
    struct library *library;
    struct graph *graph;
    struct map places; /* from addresses to tensors, plus 1 */
    bool failed;
};

static enum op_class class_of(struct library *library, uint32_t op)
{
    static const struct {
        const char *name;
        enum op_class kind;
    } classes[] = {{"NONE", OP_NONE},         {"VIEW", OP_VIEW},       {"RESHAPE", OP_VIEW}, {"PERMUTE", OP_VIEW},
                   {"TRANSPOSE", OP_VIEW},    {"ROPE", OP_ROPE},       {"CPY", OP_COPY},     {"GLU", OP_ACTIVATION},
                   {"SET_ROWS", OP_SET_ROWS}, {"UNARY", OP_ACTIVATION}};
    enum op_class kind = op < GGML_NUMBERS ? library->op_classes[op] : OP_PLAIN;
    if (kind != OP_UNSEEN)
        return kind;
    kind = OP_PLAIN;
    for (size_t i = 0; i < LENGTH_OF(classes); i++)
        if (strcmp(classes[i].name, library->op_name(op)) == 0)
            kind = classes[i].kind;
    library->op_classes[op] = (uint8_t)kind;
    return kind;
}

/* Forks of ggml have types of their own, so it is asked. */
static const struct type_info *type_of(struct library *library, uint32_t number)
{
    static const struct type_info unknown = {"unknown", 1, 0};
    const struct type_info *known = number < GGML_NUMBERS ? library->types[number] : &unknown;
    struct type_info *type = known ? NULL : malloc(sizeof *type);
    if (!type)
        return known ? known : &unknown;
    *type = (struct type_info){library->type_name(number), (uint32_t)library->block_size(number),
                               (uint32_t)library->block_bytes(number)};
    if (atomic_compare_exchange_strong(&library->types[number], &known, type))
        return type;
    free(type);
    return known;
}

/* Returns it as an operand, or NULL without memory. */
static struct tensor *add_tensor(struct copier *copier, const struct ggml_tensor *from)
{
    struct graph *graph = copier->graph;
    size_t count = graph->tensors.count + 1;
    copier->failed |= !list_grow(&graph->tensors.items, &graph->tensors.capacity, count, sizeof(struct tensor)) ||
                      !list_grow(&graph->addresses.items, &graph->addresses.capacity, count, sizeof(void *)) ||
                      !map_put(&copier->places, from, (void *)count); /* NOLINT(performance-no-int-to-ptr) */
    if (copier->failed)
        return NULL;
    graph->addresses.items[graph->addresses.count++] = from;
    struct tensor *tensor = &graph->tensors.items[graph->tensors.count++];
    tensor->op = tensor->activation = "NONE";
    tensor->type = type_of(copier->library, from->type);
    for (int i = 0; i < DESC_DIMS; i++)
        tensor->shape.size[i] = (uint32_t)min_u64((uint64_t)from->sizes[i], UINT32_MAX);
    memset(tensor->sources, 0xff, sizeof tensor->sources);
    tensor->reach = 0;
    tensor->kind = TENSOR_OPERAND;
    memcpy(tensor->name, from->name, sizeof tensor->name);
    tensor->name[sizeof tensor->name - 1] = '\0';
    return tensor;
}

static uint32_t place_of(struct copier *copier, const struct ggml_tensor *operand)
{
    uintptr_t known = operand ? (uintptr_t)map_get(&copier->places, operand) : 0;
    if (known || !operand)
        return (uint32_t)known - 1;
    return add_tensor(copier, operand) ? (uint32_t)copier->graph->tensors.count - 1 : NO_NODE;
}

static int64_t elements_in(const struct ggml_tensor *tensor)
{
    return tensor ? tensor->sizes[0] * tensor->sizes[1] * tensor->sizes[2] * tensor->sizes[3] : 0;
}

/* A store's last operand is only where it goes. Of those beyond what the trace holds, the largest counts the most. */
static void list_sources(struct copier *copier, const struct ggml_tensor *from, enum op_class kind,
                         uint32_t sources[DESC_SOURCES])
{
    const struct ggml_tensor *last = from->sources[DESC_SOURCES - 1];
    for (int i = DESC_SOURCES; last && i < GGML_SOURCES && from->sources[i]; i++)
        if (elements_in(from->sources[i]) > elements_in(last))
            last = from->sources[i];
    int read = kind == OP_COPY ? 1 : kind == OP_SET_ROWS ? 2 : DESC_SOURCES;
    for (int i = 0; i < DESC_SOURCES; i++)
        sources[i] = i < read ? place_of(copier, i < DESC_SOURCES - 1 ? from->sources[i] : last) : NO_NODE;
}

static void add_node(struct copier *copier, const struct ggml_tensor *from, bool flagged)
{
    const struct library *library = copier->library;
    enum op_class kind = class_of(copier->library, from->op);
    uint32_t sources[DESC_SOURCES];
    list_sources(copier, from, kind, sources);
    struct tensor *tensor = add_tensor(copier, from);
    if (!tensor || kind == OP_NONE)
        return;
    memcpy(tensor->sources, sources, sizeof sources);
    tensor->op = library->op_name(from->op);
    tensor->activation = kind == OP_ACTIVATION ? library->activation_name(from) : tensor->op;
    if (kind == OP_ROPE && from->parameters[ROPE_ROTATED] <= from->sizes[0])
        tensor->reach = (uint32_t)from->parameters[ROPE_ROTATED];
    bool skipped = !elements_in(from) || (flagged && !(from->flags & FLAG_COMPUTE));
    tensor->kind = skipped ? TENSOR_SKIPPED : kind == OP_VIEW ? TENSOR_VIEW : TENSOR_COMPUTED;
    copier->graph->computed += tensor->kind == TENSOR_COMPUTED;
}

static bool begin(struct copier *copier, struct library *library)
{
    *copier = (struct copier){library, .graph = library->layout_is_known ? calloc(1, sizeof *copier->graph) : NULL};
    if (copier->graph)
        copier->graph->references = 1;
    return copier->graph;
}

static struct graph *finish(struct copier *copier)
{
    struct graph *graph = copier->graph;
    map_clear(&copier->places, NULL);
    if (copier->failed) {
        graph_release(graph);
        return NULL;
    }
    graph->hash = hash_data(graph->tensors.count, graph->tensors.items, graph->tensors.count * sizeof(struct tensor));
    return graph;
}

struct graph *graph_copy(struct library *library, const void *graph)
{
    struct copier copier;
    if (!begin(&copier, library))
        return NULL;
    const struct ggml_tensor *const *nodes = library->list_nodes(graph);
    uint32_t count = copier.graph->node_count = (uint32_t)library->count_nodes(graph);
    /* Most graphs have half as many operands as nodes. */
    size_t guess = count + count / 2;
    copier.failed =
        !list_grow(&copier.graph->tensors.items, &copier.graph->tensors.capacity, guess, sizeof(struct tensor));
    bool flagged = false;
    for (uint32_t i = 0; i < count && !flagged; i++)
        flagged = nodes[i]->flags & FLAG_COMPUTE;
    for (uint32_t i = 0; i < count; i++)
        add_node(&copier, nodes[i], flagged);
    return finish(&copier);
}

struct graph *graph_of_tensor(struct library *library, const struct ggml_tensor *tensor)
{
    struct copier copier;
    if (!begin(&copier, library))
        return NULL;
    add_tensor(&copier, tensor);
    return finish(&copier);
}

void graph_release(void *released)
{
    struct graph *graph = released;
    if (!graph || --graph->references)
        return;
    free(graph->tensors.items);
    free(graph->addresses.items);
    free(graph);
}
