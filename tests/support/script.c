#include "tests/support/script.h"

#include "tracepoints/attribution/desc_check.h"
#include "tracepoints/schema/codec.h"
#include "tracepoints/schema/stamps.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

const char script_help[] = "  runs, seed    how many, and which noise\n"
                           "  tokens, kv    of each run; with over 1 token the phase is prefill\n"
                           "  prompt        so many tokens make a prompt, which is split into runs\n"
                           "  mix           one run in `every` has so many times the tokens\n"
                           "  fused         1: RMS_NORM_MUL and MUL_MAT_ADD are applied\n"
                           "  noise         the spread of each step, and of the drift between runs\n"
                           "  all, up       factors for all steps, and for the matmul ffn_up\n"
                           "  every         with no `mix`, `up` holds only in one of so many runs\n"
                           "  launch        nanoseconds for each step, whatever its tokens\n"
                           "  host, naps    nanoseconds between runs; they come together in one of so many runs\n"
                           "  late          they begin only with this run\n"
                           "  awake         this run has none\n"
                           "  cold          so many runs at the start take four times as long\n"
                           "  spike         in this run one step is held up for 5 ms\n"
                           "  sample        only one of so many runs is timed step by step\n"
                           "  variant       1: another kernel for ffn_up, and another build\n"
                           "  extra         1: the graph ends in a SCALE\n"
                           "  cpu           1: the backend is the CPU\n"
                           "  layer         1: as under the Vulkan layer, no step is known to read another\n"
                           "  moved, slow   so many layers run unseen before the run, and take so many times as long\n"
                           "  untimed       1: timing is off\n";

/* clang-format off */
#define SETTINGS(X) \
    X(runs) X(seed) X(tokens) X(kv) X(prompt) X(mix) X(fused) X(noise) X(all) X(up) X(every) X(launch) X(host) \
    X(naps) X(late) X(awake) X(cold) X(spike) X(sample) X(variant) X(extra) X(cpu) X(layer) X(moved) X(slow) X(untimed)
/* clang-format on */
#define AS_MEMBER(name) double name;
#define AS_ROW(name) {#name "=", &script.name},

static struct script {
    SETTINGS(AS_MEMBER)
} script;

enum { MAX_STEPS = 64, WIDTH = SCRIPT_WIDTH, FFN = 4 * WIDTH };

static struct plan_desc plan;
static double step_ns[MAX_STEPS];
static int32_t layer;
static uint64_t now_ns;

static void *must(void *pointer)
{
    if (!pointer)
        abort();
    return pointer;
}

static bool read_settings(const char *text)
{
    const struct {
        const char *name;
        double *value;
    } settings[] = {SETTINGS(AS_ROW)};
    script = (struct script){.runs = 100,
                             .tokens = 1,
                             .kv = 100,
                             .mix = 1,
                             .all = 1,
                             .up = 1,
                             .every = 1,
                             .naps = 1,
                             .spike = -1,
                             .sample = 1};
    for (char *at = (char *)text; *(at += strspn(at, " "));) {
        size_t i = 0;
        while (i < LENGTH_OF(settings) && strncmp(at, settings[i].name, strlen(settings[i].name)) != 0)
            i++;
        if (i == LENGTH_OF(settings))
            return false;
        *settings[i].value = strtod(at + strlen(settings[i].name), &at);
    }
    return true;
}

/* Without `rows` it has one for each token. */
static uint32_t node(const char *op, const char *name, uint32_t width, uint32_t rows, uint32_t a, uint32_t b)
{
    *(struct desc_node *)must(LIST_ADD(plan.nodes)) = (struct desc_node){
        .op = op,
        .name = name,
        .variant = "",
        .type = {"f32", 1, 4},
        .kind = a != NO_NODE ? NODE_COMPUTED
                : rows       ? NODE_BUFFER
                             : NODE_INPUT,
        .layer = layer,
        .size = {width, rows ? rows : 512, 1, 1},
        .axis = {[1] = rows ? AXIS_FIXED : AXIS_TOKENS},
        .sources = {a, b, NO_NODE, NO_NODE},
    };
    return (uint32_t)plan.nodes.count - 1;
}

static uint32_t buffer(const char *name, uint32_t width, uint32_t rows)
{
    return node("BUFFER", name, width, rows, NO_NODE, NO_NODE);
}

/* Its members are the nodes from `first` to `last`. */
static void step(const char *fusion, uint32_t first, uint32_t last, double ns)
{
    uint32_t members[] = {first, last};
    uint32_t inputs[2 * DESC_SOURCES];
    bool other = script.variant > 0 && strcmp(plan.nodes.items[first].name, "up") == 0;
    struct desc_step added = {.fusion = fusion,
                              .kernel = other ? "tiled" : "plain",
                              .dispatches = 1,
                              .written = 1U << (last - first),
                              .member_count = last - first + 1};
    for (uint32_t member = first; member <= last; member++)
        for (const uint32_t *source = plan.nodes.items[member].sources; *source != NO_NODE; source++)
            if (*source < first && (script.layer == 0 || plan.nodes.items[*source].kind != NODE_COMPUTED))
                inputs[added.input_count++] = *source;
    step_ns[plan.steps.count] = ns;
    must(desc_add_step(&plan, added, members, inputs) ? &plan : NULL);
}

/* The last two nodes, as one step or two. */
static uint32_t pair(const char *fusion, double first_ns, double second_ns, double fused_ns)
{
    uint32_t last = (uint32_t)plan.nodes.count - 1;
    if (script.fused > 0) {
        step(fusion, last - 1, last, fused_ns);
    } else {
        step("", last - 1, last - 1, first_ns);
        step("", last, last, second_ns);
    }
    return last;
}

static uint32_t single(uint32_t only, double ns)
{
    step("", only, only, ns);
    return only;
}

static uint32_t add_layer(uint32_t x)
{
    uint32_t scale = buffer("norm.weight", WIDTH, 1);
    uint32_t cache = buffer("cache", WIDTH, 4096);
    uint32_t output = buffer("attn_output.weight", WIDTH, WIDTH);
    uint32_t up = buffer("ffn_up.weight", WIDTH, FFN);
    uint32_t down = buffer("ffn_down.weight", FFN, WIDTH);
    plan.nodes.items[cache].axis[1] = AXIS_KV;
    node("MUL", "norm", WIDTH, 0, node("RMS_NORM", "rms", WIDTH, 0, x, NO_NODE), scale);
    uint32_t y = pair("RMS_NORM_MUL", NORM_NS, MUL_NS, NORM_MUL_NS);
    y = node("FLASH_ATTN_EXT", "attention", WIDTH, 0, y, cache);
    plan.nodes.items[y].sources[2] = cache;
    node("ADD", "attn_sum", WIDTH, 0, node("MUL_MAT", "output", WIDTH, 0, output, single(y, ATTENTION_NS)), x);
    x = pair("MUL_MAT_ADD", OUTPUT_NS, OUTPUT_ADD_NS, OUTPUT_FUSED_NS);
    y = single(node("MUL_MAT", "up", FFN, 0, up, x), UP_NS);
    node("ADD", "ffn_sum", WIDTH, 0, node("MUL_MAT", "down", WIDTH, 0, down, y), x);
    return pair("MUL_MAT_ADD", DOWN_NS, DOWN_ADD_NS, DOWN_FUSED_NS);
}

static void build_plan(void)
{
    uint32_t x = node("INPUT", "x", WIDTH, 0, NO_NODE, NO_NODE);
    for (layer = 0; layer < SCRIPT_LAYERS - (int32_t)script.moved; layer++)
        x = add_layer(x);
    layer = -1;
    if (script.extra > 0)
        single(node("SCALE", "=1+1", WIDTH, 0, x, NO_NODE), EXTRA_NS);
    *(uint32_t *)must(LIST_ADD(plan.submits)) = (uint32_t)plan.steps.count;
    *(struct desc_segment *)must(LIST_ADD(plan.segments)) = (struct desc_segment){script.cpu > 0 ? "cpu" : "vulkan", 1};
    must(desc_check(&plan) ? NULL : &plan);
}

static double normal(void)
{
    return sqrt(-2 * log(1 - drand48())) * cos(2 * M_PI * drand48());
}

static uint64_t time_of(size_t index, const struct run_event *run, double factor)
{
    const char *name = desc_member(&plan, &plan.steps.items[index], 0)->name;
    double ns = (step_ns[index] * run->tokens + script.launch) * factor * (1 + script.noise * normal());
    if (strcmp(name, "up") == 0 && (script.mix > 1 || run->run % (uint64_t)script.every == 0))
        ns *= script.up;
    if (strcmp(name, "attention") == 0)
        ns *= (script.prompt > 0 ? run->kv - run->tokens / 2.0 : run->kv) / 100.0;
    return (uint64_t)llround(ns + (index == 2 && (double)run->run == script.spike ? 5e6 : 0));
}

static void write_run(const struct run_event *run, double factor, const struct script_writer *writer)
{
    bool stepwise = run->run % (uint64_t)script.sample == 0;
    uint64_t words[3 + MAX_STEPS] = {CLOCK_KIND_DEVICE | (stepwise ? HEADER_STEPWISE : 0)};
    uint64_t ns = stepwise ? IDLE_NS : 0;
    for (size_t i = 0; i < plan.steps.count; i++) {
        uint64_t start = ns;
        ns += time_of(i, run, factor);
        words[3 + i] = stamps_pack(start, ns, 0);
    }
    words[1] = words[2] = stamps_pack(0, ns, 0);
    uint32_t count = 3 + (stepwise ? (uint32_t)plan.steps.count : 0);
    if (script.untimed > 0) {
        words[0] = CLOCK_KIND_NONE;
        count = 2;
    }
    /* The host is five times as noisy as the device. */
    double gap = script.moved * script.slow * (double)ns / (SCRIPT_LAYERS - script.moved);
    bool awake = script.awake > 0 && (double)run->run == script.awake;
    if (script.host > 0 && !awake && (double)run->run >= script.late && (run->run + 1) % (uint64_t)script.naps == 0)
        gap += script.host * script.naps * exp(5 * script.noise * normal());
    now_ns += (uint64_t)gap;
    uint64_t gap_ns = script.host + script.moved > 0 ? (uint64_t)gap : FIGURE_UNKNOWN;
    writer->run_timings(&(struct run_timings_event){*run, now_ns, gap_ns, .chunk = {count, 0, count, words}});
    now_ns += ns;
}

double script_play(const char *settings, const struct script_writer *writer)
{
    if (!read_settings(settings))
        return NAN;
    srand48((long)script.seed);
    now_ns = 0;
    build_plan();
    uint32_t count;
    uint64_t *words = must(desc_encode(&plan, &count));
    uint64_t context = (uint64_t)getpid();
    writer->context(&(struct context_event){context, TRACE_SCHEMA, 0, getpid(), "scripted", "scripted",
                                            script.variant > 0 ? "two" : "one", "vulkan", "paper", "none", "", "toy",
                                            script.fused > 0 ? "on" : "off", "clock", 1, "", ""});
    writer->plan(&(struct plan_event){context, plan.id, {count, 0, count, words}});
    double drift = 0;
    double all_tokens = 0;
    for (uint64_t number = 0; number < (uint64_t)script.runs; number++) {
        double tokens = script.tokens * (number % (uint64_t)script.every ? 1 : script.mix);
        double kv = script.kv;
        if (script.prompt > 0) {
            kv = fmin(fmod(all_tokens, script.prompt) + tokens, script.prompt);
            tokens = kv - fmod(all_tokens, script.prompt);
        }
        all_tokens += tokens;
        drift = 0.9 * drift + 0.3 * script.noise * normal();
        write_run(&(struct run_event){context, number, plan.id, script.tokens > 1 ? "prefill" : "decode",
                                      (uint32_t)tokens, (uint32_t)kv, script.prompt == 0 || kv == script.prompt, "", 0},
                  script.all * (1 + drift) * ((double)number < script.cold ? 4 : 1), writer);
    }
    writer->context_end(&(struct context_end_event){context, (uint64_t)script.runs});
    free(words);
    desc_clear(&plan);
    return (double)now_ns / all_tokens;
}
