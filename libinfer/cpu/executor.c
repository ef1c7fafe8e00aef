/* Runs a segment's steps one after another, each on all the threads. */
#include "cpu/executor.h"

#include "base/util.h"
#include "cpu/kernels.h"

#include <stdio.h>
#include <stdlib.h>

struct cpu_executor {
    struct executor base;
    struct pool *pool;
};

struct kernel {
    const char *name;
    kernel_fn *run;
    bool typed; /* its name ends with the first operand's type */
    size_t (*scratch_size)(const infer_tensor *node);
};

static const struct kernel op_kernels[OP_COUNT] = {
    [OP_CONT] = {"copy", cpu_copy, .typed = true},
    [OP_CPY] = {"copy", cpu_copy, .typed = true},
    [OP_CONCAT] = {"concat", .run = cpu_concat},
    [OP_GET_ROWS] = {"get_rows", cpu_get_rows, .typed = true},
    [OP_SET_ROWS] = {"set_rows", .run = cpu_set_rows},
    [OP_ADD] = {"add", .run = cpu_binary},
    [OP_MUL] = {"mul", .run = cpu_binary},
    [OP_DIV] = {"div", .run = cpu_binary},
    [OP_SCALE] = {"scale", .run = cpu_scale},
    [OP_UNARY] = {"unary", .run = cpu_activate},
    [OP_GLU] = {"glu", .run = cpu_activate},
    [OP_RMS_NORM] = {"rms_norm", .run = cpu_rms_norm},
    [OP_SOFT_MAX] = {"soft_max", .run = cpu_soft_max},
    [OP_SUM_ROWS] = {"sum_rows", .run = cpu_sum_rows},
    [OP_TOP_K] = {"top_k", .run = cpu_top_k},
    [OP_MUL_MAT] = {"mul_mat", cpu_mul_mat, .typed = true},
    [OP_MUL_MAT_ID] = {"mul_mat_id", cpu_mul_mat_id, true, cpu_mul_mat_id_scratch},
    [OP_ROPE] = {"rope", .run = cpu_rope},
    [OP_FLASH_ATTN_EXT] = {"flash_attn", .run = cpu_flash_attn},
    [OP_PAGED_ATTN] = {"paged_attn", .run = cpu_paged_attn},
    [OP_CANDIDATES] = {"candidates", .run = cpu_candidates},
    [OP_SSM_CONV] = {"causal_conv", .run = cpu_causal_conv},
    [OP_GATED_DELTA_NET] = {"gated_delta_net", .run = cpu_gated_delta_net},
};

static struct array array_of(const struct job *job, const infer_tensor *tensor)
{
    if (!tensor)
        return (struct array){0};
    struct array array = {.data = job_host_data(job, tensor), .type = tensor->type};
    for (int dim = 0; dim < INFER_MAX_DIMS; dim++) {
        array.ne[dim] = tensor_extent(tensor, dim, &job->lengths);
        array.nb[dim] = tensor->nb[dim];
    }
    return array;
}

static void bind_node(const struct job *job, const struct step *step, struct task *task)
{
    task->out = array_of(job, step->members[0]);
    for (int i = 0; i < MAX_SRC; i++)
        task->src[i] = array_of(job, step->members[0]->src[i]);
}

static const infer_tensor *other_factor(const struct step *step)
{
    const infer_tensor *mul = step->members[1];
    return mul->src[mul->src[0] == step->members[0]];
}

static enum fusion_reason accept_rms_norm_mul(const struct step *step)
{
    const infer_tensor *norm = step->members[0];
    const infer_tensor *mul = step->members[1];
    if (mul->src[0] != norm && mul->src[1] != norm)
        return REASON_IS_VIEW;
    if (other_factor(step)->base == norm)
        return REASON_MULTIPLE_USES;
    return tensor_same_shape(norm, mul) ? REASON_NONE : REASON_SHAPE;
}

static void bind_rms_norm_mul(const struct job *job, const struct step *step, struct task *task)
{
    task->out = array_of(job, step->members[1]);
    task->src[0] = array_of(job, step->members[0]->src[0]);
    task->src[1] = array_of(job, other_factor(step));
    task->src[2] = array_of(job, step->written & 1 ? step->members[0] : NULL);
}

static const struct fused_kernel {
    struct kernel kernel;
    enum fusion_reason (*accept)(const struct step *step);
    void (*bind)(const struct job *job, const struct step *step, struct task *task);
} fused_kernels[FUSION_COUNT] = {
    [FUSION_RMS_NORM_MUL] = {{"rms_norm_mul", .run = cpu_rms_norm_mul}, accept_rms_norm_mul, bind_rms_norm_mul},
};

static const struct kernel *kernel_of(const struct step *step)
{
    return step->fusion == FUSION_NONE ? &op_kernels[step->members[0]->op] : &fused_kernels[step->fusion].kernel;
}

static enum fusion_reason accepts(const struct executor *executor, const struct step *step)
{
    (void)executor;
    const struct fused_kernel *fused = &fused_kernels[step->fusion];
    return fused->accept ? fused->accept(step) : REASON_BACKEND;
}

static infer_status choose(const struct executor *executor, struct step *step)
{
    (void)executor;
    const struct kernel *kernel = kernel_of(step);
    const infer_tensor *node = step->members[0];
    if (!kernel->run)
        return FAIL(INFER_ERROR_UNSUPPORTED, "the CPU backend has no kernel for %s", infer_tensor_op(node));
    snprintf(step->kernel, sizeof step->kernel, "cpu_%s%s%s", kernel->name, kernel->typed ? "_" : "",
             kernel->typed ? infer_type_name(node->src[0]->type) : "");
    step->dispatches = 1;
    step->scratch_size = kernel->scratch_size ? kernel->scratch_size(node) : 0;
    return INFER_OK;
}

static void run_step(struct executor *executor, const struct job *job, const struct step *step)
{
    struct task task = {
        .pool = ((struct cpu_executor *)executor)->pool,
        .vector = ((const struct cpu_device *)executor->device)->vector,
        .op = step->members[0]->op,
        .params = step->members[0]->params,
        .scratch = step->scratch_size ? (char *)job->arenas[SIDE_HOST].host + step->scratch_offset : NULL,
    };
    (step->fusion == FUSION_NONE ? bind_node : fused_kernels[step->fusion].bind)(job, step, &task);
    kernel_of(step)->run(&task);
}

static infer_status finish(struct executor *executor, const struct job *job)
{
    const struct segment *segment = job->segment;
    bool timed = executor->method == STAMP_HOST;
    uint64_t origin = timed ? now_ns() : 0;
    uint64_t first = timed ? 0 : STAMP_UNKNOWN;
    uint64_t latest = first;
    for (uint32_t i = segment->first_step; i < segment->first_step + segment->step_count; i++) {
        if (job->plan->steps[i].kind != STEP_COMPUTE)
            continue;
        run_step(executor, job, &job->plan->steps[i]);
        job->timings->steps[i].start = latest;
        if (timed)
            latest = now_ns() - origin;
        job->timings->steps[i].end = latest;
    }
    job->timings->submits[segment->first_submit] = (struct interval){first, latest};
    struct segment_timing *timing = &job->timings->segments[segment - job->plan->segments];
    timing->method = executor->method;
    timing->stepwise = timed;
    return INFER_OK;
}

static void destroy(struct executor *executor)
{
    pool_free(((struct cpu_executor *)executor)->pool);
    free(executor);
}

infer_status cpu_executor_create(infer_device *device, const struct executor_options *options,
                                 struct executor **executor)
{
    static const struct executor_ops ops = {.destroy = destroy, .accepts = accepts, .choose = choose, .finish = finish};
    struct pool *pool;
    TRY(pool_create(options->threads, &pool));
    struct cpu_executor *cpu = malloc(sizeof *cpu);
    if (!cpu) {
        pool_free(pool);
        return FAIL_NO_MEMORY();
    }
    enum stamp_method method = options->timing == INFER_TIMING_OFF ? STAMP_NONE : STAMP_HOST;
    *cpu = (struct cpu_executor){{.ops = &ops, .device = device, .method = method, .ns_per_tick = 1}, pool};
    *executor = &cpu->base;
    return INFER_OK;
}
