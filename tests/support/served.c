#include "tests/support/served.h"

#include "tracepoints/attribution/desc_check.h"

enum { WIDTH = 4096, FFN = 14336, VOCABULARY = 128256, MOST_SEQUENCES = 64, MOST_TOKENS = 512 };
enum { WANDER_OF_CARD = SERVED_HOST + 1 };

struct served_step {
    enum family family;
    double share; /* of its family's time */
    double weights;
};

static void must(bool holds)
{
    if (!holds)
        abort();
}

static uint32_t add_node(struct served *served, struct desc_node node)
{
    node.variant = "";
    node.type = node.kind == NODE_BUFFER ? (struct desc_type){"q4_K", 256, 144} : (struct desc_type){"f32", 1, 4};
    node.size[2] = node.size[3] = 1;
    node.sources[3] = NO_NODE;
    must(LIST_APPEND(served->plan.nodes, node));
    return (uint32_t)served->plan.nodes.count - 1;
}

static uint32_t add_buffer(struct served *served, const char *name, uint32_t rows, enum axis axis)
{
    return add_node(served, (struct desc_node){"BUFFER", name, .kind = NODE_BUFFER, .layer = -1, .size = {WIDTH, rows},
                                               .axis = {[1] = (uint8_t)axis}, .sources = {NO_NODE, NO_NODE, NO_NODE}});
}

/* A step with `weights` multiplies them by the node before, and attention reads them as its cache. */
static void add_step(struct served *served, int layer, const char *op, const char *weights, uint32_t rows,
                     struct served_step kind)
{
    uint32_t before = (uint32_t)served->plan.nodes.count - 1;
    bool attends = kind.family == FAMILY_ATTENTION;
    uint32_t buffer = weights ? add_buffer(served, weights, rows, attends ? AXIS_KV : AXIS_FIXED) : before;
    struct desc_node node = {
        op,
        op,
        .layer = layer,
        .size = {attends ? WIDTH : rows, MOST_TOKENS},
        .axis = {[1] = layer < 0 ? AXIS_OUTPUTS : AXIS_TOKENS},
        .sources = {attends ? before : buffer, attends ? buffer : before, attends ? buffer : NO_NODE}};
    uint32_t member = add_node(served, node);
    struct desc_step step = {DESC_COMPUTE, "", op, 1, false, 1, .member_count = 1, .input_count = weights ? 2 : 1};
    kind.weights = weights && !attends ? (double)WIDTH * rows : 0;
    served->kinds[served->plan.steps.count] = kind;
    must(desc_add_step(&served->plan, step, &member, (uint32_t[]){before, buffer}));
}

static void build_plan(struct served *served, int layers)
{
    double each = 1.0 / layers;
    add_buffer(served, "input", 1, AXIS_FIXED);
    for (int layer = 0; layer < layers; layer++) {
        add_step(served, layer, "RMS_NORM", NULL, WIDTH, (struct served_step){FAMILY_OTHER, .share = each / 3});
        add_step(served, layer, "MUL_MAT", "attn_qkv.weight", 6144,
                 (struct served_step){FAMILY_PROJECTION, .share = each * 0.6});
        add_step(served, layer, "ROPE", NULL, WIDTH, (struct served_step){FAMILY_OTHER, .share = each / 3});
        add_step(served, layer, "FLASH_ATTN_EXT", "cache", 1 << 20,
                 (struct served_step){FAMILY_ATTENTION, .share = each});
        add_step(served, layer, "MUL_MAT", "attn_output.weight", WIDTH,
                 (struct served_step){FAMILY_PROJECTION, .share = each * 0.4});
        add_step(served, layer, "RMS_NORM", NULL, WIDTH, (struct served_step){FAMILY_OTHER, .share = each / 3});
        add_step(served, layer, "MUL_MAT", "ffn_gate.weight", FFN,
                 (struct served_step){FAMILY_FEED_FORWARD, .share = each * 0.3});
        add_step(served, layer, "MUL_MAT", "ffn_up.weight", FFN,
                 (struct served_step){FAMILY_FEED_FORWARD, .share = each * 0.3});
        add_step(served, layer, "MUL_MAT", "ffn_down.weight", WIDTH,
                 (struct served_step){FAMILY_FEED_FORWARD, .share = each * 0.4});
    }
    add_step(served, -1, "MUL_MAT", "output.weight", VOCABULARY, (struct served_step){FAMILY_MATMUL, .share = 1});
    must(LIST_APPEND(served->plan.submits, (uint32_t)served->plan.steps.count));
    must(LIST_APPEND(served->plan.segments, ((struct desc_segment){"vulkan", 1})));
    must(!desc_check(&served->plan));
    served->plan.id = (uint64_t)layers;
}

static double uniform(struct served *served)
{
    return 1 - g_rand_double(served->random);
}

/* The sum of four uniform numbers is near enough, and quick. */
static double normal(struct served *served)
{
    uint32_t bits = g_rand_int(served->random);
    return ((bits & 255) + (bits >> 8 & 255) + (bits >> 16 & 255) + (bits >> 24) - 510.0) / 147.8;
}

static double stall_ns(struct served *served, double chance, double least_ns)
{
    return uniform(served) < chance ? fmin(least_ns * pow(uniform(served), -1 / 1.2), 2e9) : 0;
}

void served_start(struct served *served, uint32_t seed, int layers)
{
    *served = (struct served){{{1, TRACE_SCHEMA, 0, 7, "server", "libinfer", "1", "vulkan", "card", "580", "", "model",
                                "all", "clock", 1, "", ""},
                               true,
                               .host = "host"},
                              .core_mhz = 1980,
                              .random = g_rand_new_with_seed(seed),
                              .steps = g_new0(struct step_figures, 9 * (size_t)layers + 1),
                              .kinds = g_new(struct served_step, 9 * (size_t)layers + 1)};
    for (size_t i = 0; i < LENGTH_OF(served->factors); i++)
        served->factors[i] = 1;
    served->batch_now = served->batch = pow(32, uniform(served));
    served->length_now = served->length = 300 * pow(10, uniform(served));
    build_plan(served, layers);
}

void served_clear(struct served *served)
{
    g_rand_free(served->random);
    desc_clear(&served->plan);
    g_free(served->steps);
    g_free(served->kinds);
}

/* Up to 8 tokens take a mat-vec, and more take tiles, which are padded to 16. */
static double matmul_ns(uint32_t tokens)
{
    return tokens <= 8 ? 2.0e6 * pow(tokens, 0.7) : 4.6e6 + 44e3 * ceil(tokens / 16.0) * 16;
}

/* Past 4,096 positions it is split, which costs a further dispatch. */
static double attention_ns(double kv, double pairs)
{
    return 150e3 + (kv > 4096 ? 60e3 : 0) + 65 * kv + 1.5 * pairs;
}

static void move_load(struct served *served)
{
    double *means[] = {&served->batch, &served->length};
    static const double steps[] = {3, 4};
    for (size_t i = 0; !served->steady && i < LENGTH_OF(means); i++)
        *means[i] *= exp(0.06 * normal(served)) * (uniform(served) < 0.03 ? pow(steps[i], 2 * uniform(served) - 1) : 1);
    served->batch = CLAMP(served->batch, 0.5, 48);
    served->length = CLAMP(served->length, 100, 8000);
    for (size_t i = 0; i < LENGTH_OF(served->wander); i++) {
        double size = i == WANDER_OF_CARD ? 0.007 : i == SERVED_HOST ? 0.08 : 0.004;
        served->wander[i] = 0.9 * served->wander[i] + sqrt(1 - 0.81) * size * normal(served);
    }
    if (--served->spell_left < 0 && uniform(served) < 0.02) {
        served->spell_left = g_rand_int_range(served->random, 0, 3);
        served->spell = 1 + uniform(served) / 2;
    }
}

static struct run_figures make_run(struct served *served)
{
    served->batch_now += 0.01 * (served->batch - served->batch_now) + 0.14 * sqrt(served->batch) * normal(served);
    served->length_now *= pow(served->length / served->length_now, 0.003) * exp(0.03 * normal(served));
    uint32_t sequences = (uint32_t)CLAMP(lround(served->batch_now), 1, MOST_SEQUENCES);
    uint32_t prompt = uniform(served) < 0.03 ? (uint32_t)(8 * pow(56, uniform(served))) : 0;
    uint32_t tokens = sequences + prompt;
    double kv = sequences * served->length_now + prompt;
    double pairs = kv + prompt * served->length_now * uniform(served);
    double ns[FAMILY_COUNT] = {[FAMILY_FEED_FORWARD] = 0.62 * matmul_ns(tokens),
                               [FAMILY_PROJECTION] = 0.28 * matmul_ns(tokens),
                               [FAMILY_ATTENTION] = attention_ns(kv, pairs),
                               [FAMILY_MATMUL] = 0.07 * matmul_ns(sequences),
                               [FAMILY_OTHER] = 200e3 + 3e3 * tokens};
    double spell = served->spell_left >= 0 ? served->spell : 1;
    double common = spell * (1 + served->wander[WANDER_OF_CARD] + 0.015 * normal(served));
    for (enum family family = 0; family < FAMILY_COUNT; family++)
        ns[family] *= common * served->factors[family] * (1 + served->wander[family]);
    struct run_figures run = {&served->plan, prompt ? "mixed" : "decode", .idle_ns = 20000, .stepwise = true,
                              .steps = served->steps};
    run.lengths.of[AXIS_TOKENS] = tokens;
    run.lengths.of[AXIS_KV] = (uint32_t)kv;
    run.lengths.of[AXIS_OUTPUTS] = sequences;
    size_t held = (size_t)g_rand_int_range(served->random, 0, (int)served->plan.steps.count);
    for (size_t i = 0; i < served->plan.steps.count; i++) {
        const struct served_step *kind = &served->kinds[i];
        double own = ns[kind->family] * kind->share * (1 + 0.03 * normal(served));
        double flops = kind->family == FAMILY_ATTENTION ? 4 * WIDTH * pairs : (2 * kind->weights + WIDTH) * tokens;
        served->steps[i] =
            (struct step_figures){(uint64_t)(own + (i == held ? stall_ns(served, 0.003, 200e3) : 0)), (uint64_t)flops,
                                  .bytes = (uint64_t)(kind->weights * 0.56) + 8ULL * WIDTH * tokens};
        run.span_ns += served->steps[i].ns;
    }
    double host = spell * served->factors[SERVED_HOST] * exp(served->wander[SERVED_HOST] + 0.1 * normal(served));
    run.span_ns += run.idle_ns;
    run.wall_ns = run.span_ns + (uint64_t)(30e3 * host);
    run.wait_ns = run.gap_ns = (uint64_t)((80e3 + 8e3 * sequences) * host + stall_ns(served, 0.01, 300e3));
    return run;
}

/* A prompt stands for a request, and each run's time for a gap between tokens. The card draws 500 W. */
static void give_run(struct served *served, const struct joined_run *run, const struct subscriber *to)
{
    const struct run_figures *figures = run->figures;
    uint64_t ns = figures->wall_ns + figures->wait_ns;
    uint64_t us = ns / 1000;
    const uint32_t *lengths = figures->lengths.of;
    struct joined_request request = {run->context,
                                     run->event->run.run,
                                     "",
                                     "stop",
                                     .started_ns = run->event->start_ns,
                                     .first_token_ns = ns,
                                     .duration_ns = ns,
                                     .seen_ns = ns,
                                     .generated_tokens = 1,
                                     .prompt_tokens = lengths[AXIS_TOKENS] - lengths[AXIS_OUTPUTS]};
    struct gpu_use use = {{us, 0, us, us * served->core_mhz, us * 3000, us, lengths[AXIS_TOKENS], us * 500}, ""};
    must(to->run(to->user, run));
    must(!to->token_gap || to->token_gap(to->user, run->context, ns));
    must(!to->request || !request.prompt_tokens || to->request(to->user, &request));
    must(!to->gpu_use || to->gpu_use(to->user, run->context, phase_named(figures->phase), &use));
}

void served_interval(struct served *served, uint64_t since_ns, uint64_t length_ns, int runs,
                     const struct subscriber *subscribers, size_t count)
{
    move_load(served);
    for (int i = 0; i < runs; i++) {
        struct run_figures figures = make_run(served);
        struct run_timings_event event = {.run = {served->context.event.context, served->next_run++, .label = ""},
                                          .start_ns = since_ns + length_ns / (uint64_t)runs * (uint64_t)i};
        for (size_t to = 0; to < count; to++)
            give_run(served, &(struct joined_run){&served->context, &figures, .event = &event}, &subscribers[to]);
    }
}
