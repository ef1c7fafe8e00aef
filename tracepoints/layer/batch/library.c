/* Finds ggml's functions, and checks that its tensors are laid out as library.h says. */
#include "tracepoints/layer/batch/library.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { DEVICE_GPU = 1, DEVICE_ACCELERATOR = 3 };
enum { FLAG_OUTPUT = 2 };

struct ggml_init_params {
    size_t size;
    void *memory;
    bool without_data;
};

/* Searches the library that has `function`, and those that it needs. The shim keeps it loaded. */
static void *find(const struct library *library, const char *name)
{
    Dl_info info;
    void *handle = dladdr(library->function, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *found = handle ? dlsym(handle, name) : NULL;
    if (handle)
        dlclose(handle);
    return found ? found : dlsym(RTLD_DEFAULT, name);
}

static bool has_op(const struct library *library, const struct ggml_tensor *tensor, const char *op)
{
    return tensor->op < GGML_NUMBERS && strcmp(library->op_name(tensor->op), op) == 0;
}

/* Has ggml make a few tensors, and looks for what went into them. No pointer in them is followed, and they lie in a
 * buffer with room to spare. An op's number indexes a table, so it is used only once all around it is in place. */
static bool check_layout(const struct library *library)
{
    void *(*init)(struct ggml_init_params) = find(library, "ggml_init");
    void (*release)(void *) = find(library, "ggml_free");
    struct ggml_tensor *(*matrix)(void *, uint32_t, int64_t, int64_t) = find(library, "ggml_new_tensor_2d");
    struct ggml_tensor *(*multiply)(void *, struct ggml_tensor *, struct ggml_tensor *) = find(library, "ggml_mul_mat");
    struct ggml_tensor *(*transpose)(void *, struct ggml_tensor *) = find(library, "ggml_transpose");
    void (*set_name)(struct ggml_tensor *, const char *) = find(library, "ggml_set_name");
    void (*set_output)(struct ggml_tensor *) = find(library, "ggml_set_output");
    void *context = init && release && matrix && multiply && transpose && set_name && set_output
                        ? init((struct ggml_init_params){.size = 1 << 14, .without_data = true})
                        : NULL;
    if (!context)
        return false;
    struct ggml_tensor *weights = matrix(context, GGML_F16, 3, 5);
    struct ggml_tensor *input = matrix(context, GGML_F32, 3, 7);
    struct ggml_tensor *product = multiply(context, weights, input);
    const struct ggml_tensor *view = transpose(context, product);
    set_name(product, "probe");
    set_output(product);
    const struct ggml_tensor *sources[GGML_SOURCES] = {weights, input};
    bool fits = weights->type == GGML_F16 && product->type == GGML_F32 &&
                memcmp(product->sizes, (int64_t[]){5, 7, 1, 1}, sizeof product->sizes) == 0 &&
                product->strides[1] == 5 * sizeof(float) && product->flags == FLAG_OUTPUT &&
                memcmp(product->sources, sources, sizeof sources) == 0 && view->viewed == product &&
                memcmp(product->name, "probe", sizeof "probe") == 0 && has_op(library, weights, "NONE") &&
                has_op(library, product, "MUL_MAT") && has_op(library, view, "TRANSPOSE");
    release(context);
    return fits;
}

static void learn(struct library *library)
{
    const char *(*version)(void) = find(library, "ggml_version");
    library->version = version ? version() : "";
    library->backend_name = find(library, "ggml_backend_name");
    library->count_nodes = find(library, "ggml_graph_n_nodes");
    library->list_nodes = find(library, "ggml_graph_nodes");
    library->op_name = find(library, "ggml_op_name");
    library->activation_name = find(library, "ggml_op_desc");
    library->type_name = find(library, "ggml_type_name");
    library->block_size = find(library, "ggml_blck_size");
    library->block_bytes = find(library, "ggml_type_size");
    library->layout_is_known = library->count_nodes && library->list_nodes && library->op_name &&
                               library->activation_name && library->type_name && library->block_size &&
                               library->block_bytes && check_layout(library);
}

/* Two threads may each add the same one, which does no harm. */
struct library *library_find(const void *function)
{
    static _Atomic(struct library *) libraries;
    struct library *library = libraries;
    while (library && library->function != function)
        library = library->next;
    if (library)
        return library;
    library = calloc(1, sizeof *library);
    if (!library)
        return NULL;
    library->function = function;
    learn(library);
    while (!atomic_compare_exchange_weak(&libraries, &library->next, library))
        continue;
    return library;
}

static void learn_backend(const struct library *library, const void *handle, struct backend *backend)
{
    for (size_t i = 0; i < sizeof backend->family - 1 && isalpha((unsigned char)backend->name[i]); i++)
        backend->family[i] = (char)(backend->name[i] | ('a' - 'A'));
    backend->is_cpu = strcmp(backend->name, "CPU") == 0;
    const void *(*get_device)(const void *) = find(library, "ggml_backend_get_device");
    const char *(*describe)(const void *) = find(library, "ggml_backend_dev_description");
    int (*get_type)(const void *) = find(library, "ggml_backend_dev_type");
    const void *device = handle && get_device && describe && get_type ? get_device(handle) : NULL;
    snprintf(backend->device, sizeof backend->device, "%s", device ? describe(device) : backend->name);
    backend->is_gpu = device && get_type(device) >= DEVICE_GPU && get_type(device) != DEVICE_ACCELERATOR;
}

/* A handle may be freed and used again, so a backend is known by its name. */
const struct backend *library_backend(struct library *library, const void *handle)
{
    const char *name = !handle ? "CPU" : library->backend_name ? library->backend_name(handle) : "unknown";
    struct backend *backend = library->backends;
    while (backend && strncmp(backend->name, name, sizeof backend->name - 1) != 0)
        backend = backend->next;
    if (backend)
        return backend;
    backend = calloc(1, sizeof *backend);
    if (!backend)
        return NULL;
    snprintf(backend->name, sizeof backend->name, "%s", name);
    learn_backend(library, handle, backend);
    while (!atomic_compare_exchange_weak(&library->backends, &backend->next, backend))
        continue;
    return backend;
}
