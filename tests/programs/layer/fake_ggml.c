#include "tests/programs/layer/fake_ggml.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FLAG_OUTPUT = 2, FLAG_COMPUTE = 16, POOL_TENSORS = 128 };

struct fake_tensor {
    int type;
    void *buffer;
    int64_t sizes[4];
    size_t strides[4];
    int op;
    int32_t parameters[16];
    int32_t flags;
#ifdef ODD_LAYOUT
    uint64_t gradient; /* as ggml once had it; here, a pointer that must not be followed */
#endif
    struct fake_tensor *sources[10];
    struct fake_tensor *viewed;
    size_t view_offset;
    void *data;
    char name[64];
    void *extra[2];
};

struct fake_pool {
    struct fake_tensor tensors[POOL_TENSORS];
    size_t count;
};

static const char *const ops[] = {"NONE", "VIEW",    "TRANSPOSE",  "GET_ROWS", "SET_ROWS", "RMS_NORM",
                                  "MUL",  "MUL_MAT", "MUL_MAT_ID", "SOFT_MAX", "ADD",      "FLASH_ATTN_EXT"};

struct fake_pool *ggml_init(struct fake_pool_options options)
{
    (void)options;
    return calloc(1, sizeof(struct fake_pool));
}

void ggml_free(struct fake_pool *pool)
{
    free(pool);
}

struct fake_tensor *fake_tensor(struct fake_pool *pool, const char *op, const char *name, int type,
                                const int64_t sizes[4], struct fake_tensor *const *sources)
{
    struct fake_tensor *tensor = &pool->tensors[pool->count++];
    *tensor = (struct fake_tensor){type, .strides[0] = ggml_type_size(type), .flags = *name ? FLAG_COMPUTE : 0};
    while (strcmp(ops[tensor->op], op) != 0)
        tensor->op++;
    for (int i = 0; i < 4; i++) {
        tensor->sizes[i] = sizes[i];
        tensor->sources[i] = sources ? sources[i] : NULL;
        if (i)
            tensor->strides[i] = tensor->strides[i - 1] * (size_t)sizes[i - 1];
    }
#ifdef ODD_LAYOUT
    tensor->gradient = 8;
#endif
    ggml_set_name(tensor, name);
    return tensor;
}

void fake_skip(struct fake_tensor *tensor)
{
    tensor->flags &= ~FLAG_COMPUTE;
}

bool fake_is_computed(const struct fake_tensor *tensor)
{
    return strcmp(ops[tensor->op], "VIEW") != 0 && tensor->flags & FLAG_COMPUTE && tensor->sizes[1];
}

struct fake_tensor *ggml_new_tensor_2d(struct fake_pool *pool, int type, int64_t columns, int64_t rows)
{
    return fake_tensor(pool, "NONE", "", type, (int64_t[]){columns, rows, 1, 1}, NULL);
}

struct fake_tensor *ggml_mul_mat(struct fake_pool *pool, struct fake_tensor *a, struct fake_tensor *b)
{
    return fake_tensor(pool, "MUL_MAT", "", FAKE_F32, (int64_t[]){a->sizes[1], b->sizes[1], 1, 1},
                       (struct fake_tensor *[4]){a, b});
}

struct fake_tensor *ggml_transpose(struct fake_pool *pool, struct fake_tensor *a)
{
    struct fake_tensor *view = fake_tensor(pool, "TRANSPOSE", "", a->type, (int64_t[]){a->sizes[1], a->sizes[0], 1, 1},
                                           (struct fake_tensor *[4]){a});
    view->viewed = a;
    return view;
}

void ggml_set_name(struct fake_tensor *tensor, const char *name)
{
    snprintf(tensor->name, sizeof tensor->name, "%s", name);
}

const char *ggml_get_name(const struct fake_tensor *tensor)
{
    return tensor->name;
}

void ggml_set_output(struct fake_tensor *tensor)
{
    tensor->flags |= FLAG_OUTPUT;
}

const char *ggml_op_name(int op)
{
    return ops[op];
}

const char *ggml_op_desc(const struct fake_tensor *tensor)
{
    return ops[tensor->op];
}

const char *ggml_type_name(int type)
{
    return type == FAKE_F32 ? "f32" : type == FAKE_F16 ? "f16" : "i32";
}

int64_t ggml_blck_size(int type)
{
    (void)type;
    return 1;
}

size_t ggml_type_size(int type)
{
    return type == FAKE_F16 ? 2 : 4;
}

const char *ggml_version(void)
{
    return "0.0.fake";
}

int ggml_graph_n_nodes(const struct fake_graph *graph)
{
    return graph->count;
}

struct fake_tensor **ggml_graph_nodes(struct fake_graph *graph)
{
    return graph->nodes;
}

const char *ggml_backend_name(const struct fake_backend *backend)
{
    return backend->name;
}

const struct fake_backend *ggml_backend_get_device(const struct fake_backend *backend)
{
    return backend;
}

const char *ggml_backend_dev_description(const struct fake_backend *device)
{
    return device->type == FAKE_GPU ? "a card" : "a processor";
}

int ggml_backend_dev_type(const struct fake_backend *device)
{
    return device->type;
}

int ggml_backend_graph_compute_async(struct fake_backend *backend, struct fake_graph *graph)
{
    return backend->compute(backend, graph);
}

void ggml_backend_synchronize(struct fake_backend *backend)
{
    if (backend->wait)
        backend->wait(backend);
}

void ggml_backend_tensor_copy(const struct fake_tensor *source, struct fake_tensor *destination)
{
    (void)source, (void)destination;
}

void ggml_backend_sched_split_graph(struct fake_split *splits, void *graph)
{
    (void)splits, (void)graph;
}

int ggml_backend_sched_graph_compute_async(struct fake_split *splits, void *graph)
{
    int status = 0;
    (void)graph;
    for (struct fake_split *split = splits; !status && split < splits + FAKE_SPLITS; split++) {
        if (split > splits)
            ggml_backend_synchronize(split[-1].backend);
        if (split->copy)
            ggml_backend_tensor_copy(split->copy, split->copy);
        status = ggml_backend_graph_compute_async(split->backend, &split->graph);
    }
    return status;
}

bool ggml_cpu_extra_compute_forward(void *parameters, struct fake_tensor *node)
{
    (void)parameters, (void)node;
    return false;
}

void ggml_compute_forward_rms_norm_mul_fused(void *parameters, struct fake_tensor *norm, struct fake_tensor *product)
{
    (void)parameters, (void)norm, (void)product;
}

int ggml_graph_compute(struct fake_graph *graph, struct fake_plan *plan)
{
    for (int i = 0; i < graph->count; i++) {
        struct fake_tensor *node = graph->nodes[i];
        if (!fake_is_computed(node))
            continue;
        if (strcmp(ops[node->op], "RMS_NORM") == 0)
            ggml_compute_forward_rms_norm_mul_fused(NULL, node, graph->nodes[++i]);
        else
            ggml_cpu_extra_compute_forward(NULL, node);
        if (!plan->work(node->name))
            return 1;
    }
    return 0;
}
