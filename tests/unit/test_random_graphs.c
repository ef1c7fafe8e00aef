/* Seeded random graphs, rich in what breaks fusions and memory plans: shared inputs, views, broadcasts,
 * writes in place, outputs in the middle and weights on both backends. */
#include "base/util.h"
#include "tests/support/scene.h"

#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 64, HEADS = 2, POOL = 512, MOVES = 24, DEFAULT_GRAPHS = 30, CACHE = 16 };

/* Every tensor of the pool is [WIDTH, tokens], and of moderate size. */
struct maker {
    struct scene *scene;
    struct rng rng;
    infer_device *devices[2]; /* the usual one for weights, and a rare one */
    int64_t tokens;
    infer_tensor *positions;
    infer_tensor *pool[POOL];
    size_t count;
};

static bool one_in(struct maker *m, int64_t n)
{
    return rng_below(&m->rng, n) == 0;
}

static infer_tensor *keep(struct maker *m, infer_tensor *x)
{
    ck_assert_uint_lt(m->count, POOL);
    return m->pool[m->count++] = x;
}

/* Mostly the newest, so that chains form. */
static infer_tensor *pick(struct maker *m)
{
    return m->pool[one_in(m, 2) ? m->count - 1 : (size_t)rng_below(&m->rng, (int64_t)m->count)];
}

/* Now and then exposes an intermediate of a would-be group. */
static infer_tensor *expose(struct maker *m, infer_tensor *x)
{
    if (one_in(m, 14))
        scene_output(m->scene, x);
    else if (one_in(m, 14))
        scene_output(m->scene, infer_scale(x, 0.5F));
    else if (one_in(m, 14))
        return infer_permute(infer_permute(x, 1, 0, 2, 3), 1, 0, 2, 3);
    return x;
}

static infer_tensor *weights(struct maker *m, infer_type type, struct dims dims)
{
    m->scene->device = m->devices[one_in(m, 12)];
    return scene_buffer(m->scene, type, dims);
}

static infer_tensor *either_order(struct maker *m, infer_tensor *(*op)(infer_tensor *, infer_tensor *), infer_tensor *a,
                                  infer_tensor *b)
{
    return one_in(m, 2) ? op(a, b) : op(b, a);
}

static infer_tensor *operand(struct maker *m)
{
    static const int64_t widths[] = {WIDTH, WIDTH, WIDTH, WIDTH / 2, 1};
    return one_in(m, 3) ? pick(m) : weights(m, INFER_TYPE_F32, DIMS(widths[rng_below(&m->rng, COUNT_OF(widths))]));
}

static infer_tensor *norm(struct maker *m, infer_tensor *x)
{
    infer_tensor *normed = expose(m, infer_rms_norm(x, one_in(m, 2) ? 0.5F : 1e-5F));
    return either_order(m, infer_mul, normed, operand(m));
}

static infer_tensor *project(struct maker *m, infer_tensor *x)
{
    return infer_mul_mat(weights(m, one_in(m, 8) ? INFER_TYPE_F16 : INFER_TYPE_Q8_0, DIMS(WIDTH, WIDTH)), x);
}

static infer_tensor *as_heads(struct maker *m, infer_tensor *x)
{
    return infer_reshape(x, shape_of(DIMS(WIDTH / HEADS, HEADS, m->tokens)));
}

static infer_tensor *as_rows(struct maker *m, infer_tensor *x)
{
    return infer_reshape(x, shape_of(DIMS(WIDTH, m->tokens)));
}

static void move_norm(struct maker *m)
{
    keep(m, norm(m, pick(m)));
}

static void move_adds(struct maker *m)
{
    infer_tensor *sum = pick(m);
    for (int64_t n = rng_below(&m->rng, 4); n >= 0; n--) {
        sum = expose(m, sum);
        sum = either_order(m, infer_add, sum, operand(m));
    }
    keep(m, one_in(m, 2) ? norm(m, keep(m, sum)) : infer_scale(sum, 0.5F));
}

static void move_residual(struct maker *m)
{
    infer_tensor *product = expose(m, project(m, pick(m)));
    keep(m, infer_scale(either_order(m, infer_add, product, operand(m)), 0.2F));
}

static void move_feed_forward(struct maker *m)
{
    infer_tensor *x = one_in(m, 2) ? expose(m, norm(m, pick(m))) : pick(m);
    infer_tensor *gate = expose(m, project(m, x));
    infer_tensor *up = project(m, x);
    keep(m, infer_rms_norm(infer_glu(gate, up, INFER_ACTIVATION_SILU), 1));
}

static void move_three_projections(struct maker *m)
{
    infer_tensor *x = expose(m, norm(m, pick(m)));
    infer_tensor *made[3];
    for (int i = 0; i < 3; i++)
        made[i] = project(m, x);
    for (int i = 0; i < 3; i++)
        keep(m, infer_scale(made[i], 0.2F));
}

static void move_cache(struct maker *m)
{
    infer_tensor *heads = as_heads(m, infer_cont(pick(m)));
    if (one_in(m, 2)) {
        heads = expose(m, infer_rms_norm(heads, 1e-5F));
        heads = infer_mul(heads, weights(m, INFER_TYPE_F32, DIMS(WIDTH / HEADS)));
    }
    infer_tensor *turned = as_rows(m, infer_rope(heads, m->positions, NULL, NULL));
    if (!one_in(m, 3)) {
        infer_tensor *cache = weights(m, INFER_TYPE_F32, DIMS(WIDTH, CACHE));
        turned = infer_get_rows(infer_set_rows(cache, turned, m->positions), m->positions);
    }
    keep(m, turned);
}

/* Changes a tensor while a group that has read it is still open. */
static void move_overwrite(struct maker *m)
{
    infer_tensor *x = infer_cont(pick(m));
    infer_tensor *normed = infer_rms_norm(x, 1e-5F);
    keep(m, infer_cpy(pick(m), x));
    keep(m, infer_mul(normed, operand(m)));
}

static void move_slice(struct maker *m)
{
    infer_tensor *wide = scene_input(m->scene, DIMS(WIDTH + 5, m->tokens), 1);
    size_t strides[3] = {infer_tensor_stride(wide, 1)};
    keep(m, infer_view(wide, shape_of(DIMS(WIDTH, m->tokens)), strides, 4 * (size_t)rng_below(&m->rng, 6)));
}

static struct scene *run_graph(uint64_t seed, infer_device *device, infer_device *cpu, const char *fusion)
{
    static void (*const moves[])(struct maker *) = {
        move_norm,  move_adds,      move_adds,  move_residual, move_feed_forward, move_three_projections,
        move_cache, move_overwrite, move_slice,
    };
    bool single = seed % 2;
    struct maker m = {.scene = scene_create(device, fusion, seed, single ? 1 : 3),
                      .rng = {~seed},
                      .devices = {device, cpu},
                      .tokens = single ? 1 : TOKENS(4)};
    m.positions = scene_ids(m.scene, DIMS(m.tokens), 3, 2, CACHE);
    keep(&m, scene_input(m.scene, DIMS(WIDTH, m.tokens), 1));
    for (int i = 0; i < MOVES; i++) {
        moves[rng_below(&m.rng, COUNT_OF(moves))](&m);
        if (one_in(&m, 4) || i + 1 == MOVES)
            scene_output(m.scene, m.pool[m.count - 1]);
    }
    scene_run(m.scene);
    return m.scene;
}

START_TEST(fused_unfused_and_cpu_agree)
{
    static const char *const reasons[] = {NULL, "multiple_uses", "is_output", "is_view", "layout", "backend"};
    const char *wanted = getenv("INFER_TEST_GRAPHS");
    uint64_t graphs = wanted ? strtoull(wanted, NULL, 10) : DEFAULT_GRAPHS;
    uint64_t seen[COUNT_OF(reasons)] = {0};
    infer_device *cpu = open_device(INFER_BACKEND_CPU);
    for (uint64_t seed = 1; seed <= graphs; seed++) {
        char what[64];
        snprintf(what, sizeof what, "graph %llu", (unsigned long long)seed);
        struct scene *fused = run_graph(seed, test_device(), cpu, "on");
        struct scene *unfused = run_graph(seed, test_device(), cpu, "off");
        struct scene *reference = run_graph(seed, cpu, cpu, "off");
        /* Errors grow along a graph, but a wrong operand or address is far larger still. */
        assert_same_outputs(what, fused, unfused, 20 * TOLERANCE_F32);
        assert_same_outputs(what, fused, reference, 20 * TOLERANCE_F32);
        for (size_t i = 0; i < COUNT_OF(reasons); i++)
            seen[i] += fusion_count(fused->context, NULL, reasons[i]);
        scene_free(fused);
        scene_free(unfused);
        scene_free(reference);
    }
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        ck_assert_msg(seen[i] > 0, "no graph had a fusion that was %s", reasons[i] ? reasons[i] : "applied");
    infer_device_close(cpu);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_in_one_process("random graphs");
    add_on_each_backend(suite, "random_graphs", fused_unfused_and_cpu_agree, 1);
    return suite;
}
