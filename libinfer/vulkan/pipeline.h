/* Kernels, and the device's cache of their pipelines. */
#ifndef VULKAN_PIPELINE_H
#define VULKAN_PIPELINE_H

#include "shaders/args.h"
#include "shaders/embedded.h"
#include "tracepoints/shader/statistics.h"
#include "vulkan/device.h"

/* What a variant needs of the device; see shaders/build.mk. */
enum form { FORM_PLAIN, FORM_SUBGROUP, FORM_INTEGER, FORM_MATRIX, FORM_EMULATED };

enum { FRAGMENT_LANES = 32, FRAGMENT_SHARED_BYTES = 48 << 10 };

/* The constants that belong to shared includes. */
enum {
    CONSTANT_THREADS = 0,
    CONSTANT_LANES = 1,     /* 0 for the device's usual */
    CONSTANT_ONE_PASS = 10, /* the five of dot_rows.glsl */
    CONSTANT_BANDS,
    CONSTANT_EARLY,
    CONSTANT_NORM,
    CONSTANT_EPSILON,
    CONSTANT_RESULT_LAYOUT = 13, /* of packed.glsl */
    CONSTANT_MATRIX_SHAPE = 15,  /* the three of matrix.glsl */
    CONSTANT_ROPE = 16,          /* the seven of rope.glsl */
    CONSTANT_END_STAMP = 23,
    CONSTANT_FOLLOWS,
    CONSTANT_STAMPER,
    KERNEL_CONSTANTS,
};

struct kernel {
    const char *shader;
    enum form form;
    uint32_t constants[KERNEL_CONSTANTS]; /* by id; each shader lists its own */
};

union kernel_args {
    struct head head;
    struct mark_args mark;
    struct peak_args peak;
    struct transfer_args transfer;
    struct elementwise_args elementwise;
    struct multi_add_args multi_add;
    struct get_rows_args get_rows;
    struct set_rows_args set_rows;
    struct rms_norm_args rms_norm;
    struct row_args row;
    struct router_args router;
    struct rope_args rope;
    struct matmul_args matmul;
    struct qkv_args qkv;
    struct expert_glu_args expert_glu;
    struct expert_sum_args expert_sum;
    struct to_half_args to_half;
    struct group_experts_args group_experts;
    struct attention_args attention;
    struct conv_args conv;
    struct delta_args delta;
};

_Static_assert(sizeof(union kernel_args) <= 128, "every device has 128 bytes of push constants, and some no more");

struct dispatch {
    struct kernel kernel;
    union kernel_args args;
    uint32_t groups;
};

const char *form_name(enum form form);
const struct embedded_shader *find_shader(const char *name);

infer_status pipelines_set_up(struct vulkan_device *device);
void pipelines_tear_down(struct vulkan_device *device);

bool kernels_equal(const struct kernel *a, const struct kernel *b);

/* VK_NULL_HANDLE if it has not been built. */
VkPipeline pipeline_find(struct vulkan_device *device, const struct kernel *kernel, bool clock);

/* Builds the pipeline on first use, and then sets `built`. It lives as long as the device. */
infer_status pipeline_get(struct vulkan_device *device, const struct kernel *kernel, bool clock, VkPipeline *pipeline,
                          bool *built);

/* What the compiler made of it. The event's constants are put in `text`. */
struct kernel_event pipeline_describe(struct vulkan_device *device, VkPipeline pipeline, char text[CONSTANTS_TEXT_MAX]);

/* Writes what was compiled to the cache on disk. */
void pipelines_save(struct vulkan_device *device);

void commands_dispatch(const struct vulkan_device *device, VkCommandBuffer commands, VkPipeline pipeline,
                       const struct dispatch *dispatch, bool clock);

/* Kernels over shaders/lib/matrix.glsl and fragments.glsl. */
struct kernel matrix_kernel(const struct vulkan_device *device, const char *shader, uint32_t teams);
struct kernel fragment_kernel(const struct vulkan_device *device, const char *shader, uint32_t teams);

/* One of the dispatches that frame a run; see shaders/mark.comp. */
struct dispatch mark_dispatch(uint32_t mode, uint64_t run, uint32_t stamp, uint64_t host);
/* The mark that moves the pairs of stamps from `first` to before `end`. */
struct dispatch collect_dispatch(uint64_t host, uint32_t first, uint32_t end);

#endif
