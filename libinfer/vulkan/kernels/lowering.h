/* Turns a step into dispatches: which kernels, by the device's features and the step's shapes, and
 * with what arguments. It runs once to plan, before there are addresses, and again to record. */
#ifndef VULKAN_KERNELS_LOWERING_H
#define VULKAN_KERNELS_LOWERING_H

#include "base/util.h"
#include "vulkan/pipeline.h"

enum { STEP_MAX_DISPATCHES = 3 };

struct lowering {
    const struct vulkan_device *device;
    const struct step *step;
    /* Zero while planning. */
    const struct job *job;
    uint64_t host_block;
    uint64_t counters;

    /* Each runs after a barrier that follows the one before. */
    struct dispatch dispatches[STEP_MAX_DISPATCHES];
    uint32_t dispatch_count;
    uint32_t main_dispatch; /* the one that names the step's kernel */
    char detail[STEP_KERNEL_MAX / 2];
    size_t scratch_size;
    size_t counter_count; /* zeroed words that the kernel leaves zeroed */
};

/* table.c */

enum fusion_reason kernel_accepts(const struct vulkan_device *device, const struct step *step);
void lower_step(struct lowering *lowering);
/* Sets the step's kernel, dispatches and scratch_size. */
void choose_kernels(const struct vulkan_device *device, struct step *step);

/* layouts.c */

/* A layout is the columns of a tile, plus so many times the type of weights whose order it has. */
enum { LAYOUT_TYPE_UNIT = 256 };

infer_status choose_layouts(const struct vulkan_device *device, struct plan *plan);

/* lowering.c: helpers for the kernels' own files. */

struct dispatch *add_dispatch(struct lowering *lowering, struct kernel kernel, uint64_t groups);
uint64_t add_scratch(struct lowering *lowering, size_t size);

uint32_t float_bits(float value);

/* For a kernel that reduces. */
enum form reducing_form(const struct vulkan_device *device);
/* Whole teams: enough for `wanted` threads, but no more than `most`. */
uint32_t team_threads(const struct vulkan_device *device, uint64_t wanted, uint32_t most);

uint64_t address_on(const struct lowering *lowering, const infer_tensor *tensor, enum side side);
uint64_t address_of(const struct lowering *lowering, const infer_tensor *tensor);
/* In elements or blocks; 0 for a dimension of 1, so that it repeats. */
uint32_t stride_of(const infer_tensor *tensor, int dim);
struct rows rows_of(const struct lowering *lowering, const infer_tensor *tensor);
struct strided strided_of(const struct lowering *lowering, const infer_tensor *tensor);
struct weights weights_of(const struct lowering *lowering, const infer_tensor *tensor);

/* Returns the dimension's capacity, and makes the kernel's size number `size` follow its length. */
uint32_t size_from(struct dispatch *dispatch, int size, const infer_tensor *tensor, int dim);
void sizes_from(struct dispatch *dispatch, uint32_t *ne, int count, const infer_tensor *tensor);
void capacities_of(uint32_t ne[4], const infer_tensor *tensor);

uint64_t row_count(const infer_tensor *tensor);
/* Whether rows are dense, aligned to 16 bytes, and a fixed multiple of `elements` long. */
bool is_wide(const infer_tensor *tensor, int64_t elements);
/* Whether `b` has rows as long as those of `a`, and in the other dimensions matches or is 1. */
bool repeats_by_stride(const infer_tensor *a, const infer_tensor *b);

/* elementwise.c */

void lower_transfer(struct lowering *lowering);
void lower_elementwise(struct lowering *lowering);
void lower_multi_add(struct lowering *lowering);
void lower_get_rows(struct lowering *lowering);
void lower_set_rows(struct lowering *lowering);
enum fusion_reason accepts_multi_add(const struct step *step);

/* rows.c */

enum { ROW_THREADS = 256 };

/* Powers of two, so that rows of many lengths share a few pipelines. */
uint32_t threads_for(const struct vulkan_device *device, uint64_t wanted, uint32_t most);
/* A workgroup for each row of the first member's operand. */
struct row_args *add_row_dispatch(struct lowering *lowering, struct kernel kernel);
void lower_rms_norm(struct lowering *lowering);
void lower_row_op(struct lowering *lowering);
void lower_candidates(struct lowering *lowering);
void lower_rope(struct lowering *lowering);
void set_rope_constants(struct kernel *kernel, const infer_tensor *rope);
/* What a group's RMS_NORM is multiplied by, or NULL. */
const infer_tensor *norm_weight(const struct step *step);
enum fusion_reason accepts_rms_norm(const struct step *step);
enum fusion_reason accepts_rope(const struct step *step);

/* matmul.c */

void lower_matmul(struct lowering *lowering);
enum fusion_reason accepts_matmul(const struct step *step);
bool is_matvec(const struct vulkan_device *device, const struct step *step);
bool matmul_is_on_fragments(const struct vulkan_device *device, const struct step *step);
/* For any step: the layout in which it could take the x of its MUL_MAT, or 0. */
uint32_t matmul_input_layout(const struct vulkan_device *device, const struct step *step);

/* tiles.c */

bool suits_fragments(const struct vulkan_device *device, const infer_tensor *w);

/* matvec.c */

enum { MATVEC_MAX_COLUMNS = 8 };

/* A kernel over dot_rows.glsl for rows of `width`, with the group's norm if it has one. `share` is
 * how many of all the rows a workgroup should take, a multiple of 4. */
struct kernel matvec_kernel(const struct lowering *lowering, const char *shader, infer_type type, int64_t width,
                            uint64_t all_rows, uint32_t *share);
int64_t matvec_max_columns(const struct vulkan_device *device, const infer_tensor *w);
enum fusion_reason accepts_folded_norm(const struct step *step);
void lower_qkv(struct lowering *lowering);
enum fusion_reason accepts_qkv(const struct step *step);

/* experts.c */

void lower_routing(struct lowering *lowering);
void lower_router(struct lowering *lowering);
void lower_expert_glu(struct lowering *lowering);
void lower_expert_sum(struct lowering *lowering);
enum fusion_reason accepts_routing(const struct step *step);
enum fusion_reason accepts_router(const struct step *step);
enum fusion_reason accepts_expert_glu(const struct step *step);
enum fusion_reason accepts_expert_sum(const struct step *step);

/* recurrent.c */

void lower_causal_conv(struct lowering *lowering);
void lower_gated_delta_net(struct lowering *lowering);

/* attention.c */

void lower_attention(struct lowering *lowering);
bool attention_can_pack(const struct vulkan_device *device, const infer_tensor *node);

#endif
