/* How mat-vecs are spread over the device, and the fused ones that take a single token. */
#include "vulkan/kernels/lowering.h"

#include <stdio.h>

/* Measured on an H200. The first leaves each thread enough registers, and the second is for a kernel with no loop to
 * hold them for. Floats take more, and a software driver gains nothing from bands. */
enum { CORE_THREADS = 512, ONE_TURN_THREADS = 640, FEW_THREADS = 128, FEW_BITS = 5, MANY_TURNS = 12 };
enum { SMALL_MATRIX = 1 << 21 };
/* More would leave too little of 32 KiB of shared memory; see pick_span(). */
enum { MOST_TEAMS = 80 };

/* Equal passes, where a row is too long for one. The shader's shared arrays have 68 bytes for each unit of a pass, and
 * 256 for each team. */
static uint32_t pick_span(const struct vulkan_device *device, int64_t width, uint32_t most_threads)
{
    uint32_t room =
        device->properties.limits.maxComputeSharedMemorySize - 1024 - 256 * most_threads / device->narrow_lanes;
    uint64_t unit = MAX(32, device->narrow_lanes);
    uint64_t units = div_up((uint64_t)width, 32);
    uint64_t passes = div_up(units, MIN(MIN(most_threads, CORE_THREADS), room / 68) / unit * unit);
    return (uint32_t)round_up(div_up(units, passes), unit);
}

struct kernel matvec_kernel(const struct lowering *lowering, const char *shader, infer_type type, int64_t width,
                            uint64_t all_rows, uint32_t *share)
{
    const struct vulkan_device *device = lowering->device;
    const struct type_info *info = type_info(type);
    uint32_t most = MIN(info->block == 1 || device->base.software ? FEW_THREADS : ONE_TURN_THREADS,
                        device->properties.limits.maxComputeWorkGroupInvocations);
    most = MIN(most, MOST_TEAMS * device->narrow_lanes);
    uint32_t span = pick_span(device, width, most);

    /* A core gets one workgroup at a time, with as few turns as can be, and no more bands than those need. */
    uint64_t cores = device->cores * (uint64_t)(info->block == 1 ? CORE_THREADS / FEW_THREADS : 1);
    uint64_t fours = div_up(all_rows, 4 * cores);
    uint32_t most_bands = (fours * span <= most ? most : MIN(most, CORE_THREADS)) / span;
    uint64_t waves = div_up(div_up(fours, most_bands), MIN(span, BAND_MAX_ROWS) / 4);
    uint32_t turns = (uint32_t)div_up(fours, waves * most_bands);
    /* A software driver takes seconds over each pipeline, so there matrices of all heights share one. */
    uint32_t bands = device->base.software ? most_bands : (uint32_t)div_up(fours, waves * turns);
    *share = 4 * turns * bands;

    struct kernel kernel = {shader,
                            device_can(device, CAN_INTEGER_DOT) ? FORM_INTEGER : reducing_form(device),
                            {span * bands, device->narrow_lanes}};
    kernel.constants[CONSTANT_ONE_PASS] = width == 32 * (int64_t)span;
    kernel.constants[CONSTANT_BANDS] = bands;
    /* A type of many bits has hardly the registers for it. */
    uint32_t least_turns = 8 * info->block_bytes <= FEW_BITS * info->block ? 2 : MANY_TURNS;
    kernel.constants[CONSTANT_EARLY] = turns >= least_turns && !device->base.software;
    const infer_tensor *norm = find_member(lowering->step, OP_RMS_NORM);
    if (norm) {
        kernel.constants[CONSTANT_NORM] = true;
        kernel.constants[CONSTANT_EPSILON] = float_bits(norm->params.epsilon);
    }
    return kernel;
}

/* Each column reads the weights again. Matrix units read them once, and soon make up for their two more dispatches. */
int64_t matvec_max_columns(const struct vulkan_device *device, const infer_tensor *w)
{
    int64_t weights = w->ne[0] * w->ne[1];
    if (suits_fragments(device, w))
        return weights > SMALL_MATRIX ? 1 : 4;
    return device_can(device, CAN_MATRICES) && type_info(w->type)->block > 1 ? 4 : MATVEC_MAX_COLUMNS;
}

/* Every workgroup does the norm again, which pays only in a mat-vec. */
enum fusion_reason accepts_folded_norm(const struct step *step)
{
    const infer_tensor *x = step->members[0]->src[0];
    const infer_tensor *weight = norm_weight(step);
    if (x->ne[1] > MATVEC_MAX_COLUMNS || weight->ne[0] != x->ne[0] || row_count(weight) > 1)
        return REASON_SHAPE;
    return tensor_has_dense_rows(weight) ? REASON_NONE : REASON_LAYOUT;
}

static enum fusion_reason accepts_cache_writes(const struct step *step)
{
    const infer_tensor *rope_q = step->members[QKV_ROPE_Q];
    const infer_tensor *keys = step->members[QKV_STORE_K];
    const infer_tensor *values = step->members[QKV_STORE_V];
    if (keys->type != INFER_TYPE_F16 || values->type != INFER_TYPE_F16)
        return REASON_TYPE;
    if (keys->ne[1] != values->ne[1] || keys->length[1] != values->length[1])
        return REASON_SHAPE;
    /* The kernel has room for one address, so it finds the row from that of the position. */
    const infer_tensor *rows = keys->src[1];
    bool near = values->src[1] == rows && rows->base == rope_q->src[1]->base && rows->offset >= rope_q->src[1]->offset;
    return near && tensor_is_dense(keys) && tensor_is_dense(values) ? REASON_NONE : REASON_LAYOUT;
}

static uint32_t count_projections(const struct step *step)
{
    return MIN(step->member_count, QKV_V + 1) - QKV_Q;
}

enum fusion_reason accepts_qkv(const struct step *step)
{
    const infer_tensor *x = step->members[0]->src[0];
    if (row_count(x) > 1 || x->ne[0] % 32)
        return REASON_SHAPE;
    enum fusion_reason reason = accepts_folded_norm(step);
    if (reason)
        return reason;
    if (!is_wide(x, 32) || !is_wide(norm_weight(step), 32))
        return REASON_LAYOUT;
    for (uint32_t i = 0; i < count_projections(step); i++) {
        const infer_tensor *w = step->members[QKV_Q + i]->src[0];
        if (w->ne[1] % 2 || w->length[1] != INFER_LENGTH_FIXED)
            return REASON_SHAPE;
        if (!is_wide(w, 32) || !tensor_is_dense(w))
            return REASON_LAYOUT;
    }
    return step->fusion == FUSION_NORM_QKV_ROPE_SET_ROWS ? accepts_cache_writes(step) : REASON_NONE;
}

void lower_qkv(struct lowering *lowering)
{
    enum { FIRST_TYPE = 2, FIRST_ROWS = 5, WIDTH = 8, TO_CACHE, SHARE = 15 };
    const infer_tensor *const *members = lowering->step->members;
    const infer_tensor *x = members[0]->src[0];
    bool to_cache = lowering->step->fusion == FUSION_NORM_QKV_ROPE_SET_ROWS;
    const infer_tensor *results[3] = {members[to_cache ? QKV_ROPE_Q : QKV_Q], members[to_cache ? QKV_STORE_K : QKV_K],
                                      members[to_cache ? QKV_STORE_V : QKV_V]};
    uint32_t count = count_projections(lowering->step), share;
    uint64_t all_rows = 0;
    for (uint32_t i = 0; i < count; i++)
        all_rows += (uint64_t)members[QKV_Q + i]->ne[0];
    infer_type last_type = members[QKV_Q + count - 1]->src[0]->type;
    struct dispatch *dispatch =
        add_dispatch(lowering, matvec_kernel(lowering, "qkv", last_type, x->ne[0], all_rows, &share), 0);
    struct kernel *kernel = &dispatch->kernel;
    struct qkv_args *args = &dispatch->args.qkv;
    for (uint32_t i = 0; i < count; i++) {
        const infer_tensor *w = members[QKV_Q + i]->src[0];
        kernel->constants[FIRST_TYPE + i] = w->type;
        kernel->constants[FIRST_ROWS + i] = (uint32_t)w->ne[1];
        args->w[i] = weights_of(lowering, w);
        args->dst[i] = address_of(lowering, results[i]);
        dispatch->groups += (uint32_t)div_up((uint64_t)w->ne[1], share);
    }
    kernel->constants[WIDTH] = (uint32_t)x->ne[0];
    kernel->constants[TO_CACHE] = to_cache;
    kernel->constants[CONSTANT_ROPE + 2] = 2; /* the head size divides, even where it is not used */
    args->x = address_of(lowering, x);
    args->norm_weight = address_of(lowering, norm_weight(lowering->step));
    kernel->constants[SHARE] = share;
    if (to_cache) {
        set_rope_constants(kernel, results[0]);
        args->positions = address_of(lowering, results[0]->src[1]);
        args->divisors = address_of(lowering, results[0]->src[2]);
        args->row_word = (uint32_t)((results[1]->src[1]->offset - results[0]->src[1]->offset) / sizeof(uint32_t));
        args->cache_rows = size_from(dispatch, 0, results[1], 1);
    }
    snprintf(lowering->detail, sizeof lowering->detail, "%ux%u", share, kernel->constants[CONSTANT_THREADS]);
}
