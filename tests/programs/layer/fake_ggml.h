/* Stands in for ggml behind the shim: the same names, and the same layout of a tensor unless ODD_LAYOUT is defined. */
#ifndef TESTS_PROGRAMS_LAYER_FAKE_GGML_H
#define TESTS_PROGRAMS_LAYER_FAKE_GGML_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { FAKE_F32, FAKE_F16, FAKE_I32 = 26 };
enum { FAKE_CPU, FAKE_GPU, FAKE_ACCELERATOR = 3 };
enum { FAKE_NODES = 64, FAKE_SPLITS = 3 };

struct fake_tensor;
struct fake_pool;

struct fake_pool_options {
    size_t size;
    void *memory;
    bool without_data;
};

struct fake_graph {
    struct fake_tensor *nodes[FAKE_NODES];
    int count;
};

struct fake_backend {
    const char *name;
    int type;
    int (*compute)(struct fake_backend *backend, struct fake_graph *graph);
    void (*wait)(struct fake_backend *backend); /* or NULL */
    void *user;
};

struct fake_split {
    struct fake_backend *backend;
    struct fake_tensor *copy; /* of its input, or NULL */
    struct fake_graph graph;
};

/* Does a node's work on the CPU. False aborts the graph. */
struct fake_plan {
    bool (*work)(const char *name);
};

/* Being weak, these are never inlined into their callers in the library, which reach them through the shim. */
#define FAKE_API __attribute__((visibility("default"), weak))

FAKE_API struct fake_pool *ggml_init(struct fake_pool_options options);
FAKE_API void ggml_free(struct fake_pool *pool);
FAKE_API struct fake_tensor *ggml_new_tensor_2d(struct fake_pool *pool, int type, int64_t columns, int64_t rows);
FAKE_API struct fake_tensor *ggml_mul_mat(struct fake_pool *pool, struct fake_tensor *a, struct fake_tensor *b);
FAKE_API struct fake_tensor *ggml_transpose(struct fake_pool *pool, struct fake_tensor *a);
FAKE_API void ggml_set_name(struct fake_tensor *tensor, const char *name);
FAKE_API const char *ggml_get_name(const struct fake_tensor *tensor);
FAKE_API void ggml_set_output(struct fake_tensor *tensor);
FAKE_API const char *ggml_op_name(int op);
FAKE_API const char *ggml_op_desc(const struct fake_tensor *tensor);
FAKE_API const char *ggml_type_name(int type);
FAKE_API int64_t ggml_blck_size(int type);
FAKE_API size_t ggml_type_size(int type);
FAKE_API const char *ggml_version(void);
FAKE_API int ggml_graph_n_nodes(const struct fake_graph *graph);
FAKE_API struct fake_tensor **ggml_graph_nodes(struct fake_graph *graph);

/* A backend is its own device. */
FAKE_API const char *ggml_backend_name(const struct fake_backend *backend);
FAKE_API const struct fake_backend *ggml_backend_get_device(const struct fake_backend *backend);
FAKE_API const char *ggml_backend_dev_description(const struct fake_backend *device);
FAKE_API int ggml_backend_dev_type(const struct fake_backend *device);
FAKE_API int ggml_backend_graph_compute_async(struct fake_backend *backend, struct fake_graph *graph);
FAKE_API void ggml_backend_synchronize(struct fake_backend *backend);
FAKE_API void ggml_backend_tensor_copy(const struct fake_tensor *source, struct fake_tensor *destination);

/* The scheduler is an array of FAKE_SPLITS splits. It waits for each before the next, but not for the last. */
FAKE_API void ggml_backend_sched_split_graph(struct fake_split *splits, void *graph);
FAKE_API int ggml_backend_sched_graph_compute_async(struct fake_split *splits, void *graph);

FAKE_API int ggml_graph_compute(struct fake_graph *graph, struct fake_plan *plan);
FAKE_API bool ggml_cpu_extra_compute_forward(void *parameters, struct fake_tensor *node);
FAKE_API void ggml_compute_forward_rms_norm_mul_fused(void *parameters, struct fake_tensor *norm,
                                                      struct fake_tensor *product);

/* The rest are not ggml's. `sources` has four, and an `op` of "NONE" makes weights or an input. */
FAKE_API struct fake_tensor *fake_tensor(struct fake_pool *pool, const char *op, const char *name, int type,
                                         const int64_t sizes[4], struct fake_tensor *const *sources);
/* Puts it in a branch that is not chosen. */
FAKE_API void fake_skip(struct fake_tensor *tensor);
FAKE_API bool fake_is_computed(const struct fake_tensor *tensor);

#endif
