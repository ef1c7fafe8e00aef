#include "examples/bench/options.h"

#include <infer/engine.h>

#include <sched.h>
#include <string.h>

const char program_name[] = "infer-bench";
const char program_help[] =
    "Usage: infer-bench -m MODEL [OPTION]...\n"
    "       infer-bench --peaks [-o FORMAT]\n"
    "Measure prompt processing (pp) and text generation (tg), as llama-bench does.\n"
    "\n"
    "These take lists, such as 128,512 or 1-4 or 0-4096+1024 or 1-512*2, and every combination runs:\n"
    "  -m, --model FILE        the model\n"
    "  -p, --n-prompt N        tokens in the prompt test (default 512; 0 for no such test)\n"
    "  -n, --n-gen N           tokens in the generation test (default 128; 0 for no such test)\n"
    "  -d, --n-depth N         tokens in the context before a test starts (default 0)\n"
    "  -b, --batch-size N      prompt tokens between two rows of logits (default 2048)\n"
    "  -ub, --ubatch-size N    the most tokens in one run (default 512)\n"
    "  -ngl, --gpu-layers N    put only the last N layers on the GPU (default: all)\n"
    "  -t, --threads N         threads of the CPU backend (default: one for each core)\n"
    "      --parallel N        run N sequences at once, as a server does; tokens/s are summed over them\n"
    "\n"
    "  -pg P,G                 also time a prompt of P tokens and then G generated ones\n"
    "  -r, --repetitions N     times to repeat each test (default 5)\n"
    "      --delay SECONDS     wait before each test\n"
    "      --no-warmup         skip the warm-up\n"
    "      --peaks             measure the device's bandwidth, FLOP rate and launch cost, and no model\n"
    "  -fa, --flash-attn 1     accepted for llama-bench's sake: it is always on\n"
    "  -o, --output FORMAT     md (default), json, jsonl or csv\n" CACHE_HELP DEVICE_HELP
    "  -h, --help              print this help\n"
    "      --version           print the version\n";

enum {
    OPTION_UBATCH = FIRST_PROGRAM_OPTION,
    OPTION_GPU_LAYERS,
    OPTION_PARALLEL,
    OPTION_PAIR,
    OPTION_DELAY,
    OPTION_COLD,
    OPTION_FLASH,
    OPTION_PEAKS
};

static const struct option long_options[] = {
    {"model", required_argument, NULL, 'm'},
    {"n-prompt", required_argument, NULL, 'p'},
    {"n-gen", required_argument, NULL, 'n'},
    {"n-depth", required_argument, NULL, 'd'},
    {"batch-size", required_argument, NULL, 'b'},
    {"ubatch-size", required_argument, NULL, OPTION_UBATCH},
    {"ub", required_argument, NULL, OPTION_UBATCH},
    {"gpu-layers", required_argument, NULL, OPTION_GPU_LAYERS},
    {"n-gpu-layers", required_argument, NULL, OPTION_GPU_LAYERS},
    {"ngl", required_argument, NULL, OPTION_GPU_LAYERS},
    {"threads", required_argument, NULL, 't'},
    {"parallel", required_argument, NULL, OPTION_PARALLEL},
    {"pg", required_argument, NULL, OPTION_PAIR},
    {"repetitions", required_argument, NULL, 'r'},
    {"delay", required_argument, NULL, OPTION_DELAY},
    {"no-warmup", no_argument, NULL, OPTION_COLD},
    {"flash-attn", required_argument, NULL, OPTION_FLASH},
    {"fa", required_argument, NULL, OPTION_FLASH},
    {"peaks", no_argument, NULL, OPTION_PEAKS},
    {"output", required_argument, NULL, 'o'},
    CACHE_OPTION,
    DEVICE_OPTIONS,
    CLI_OPTIONS,
    {0},
};

static const struct {
    const char *name;
    int option;
    uint32_t min, max, fallback;
} axes[AXIS_COUNT] = {
    [AXIS_GPU_LAYERS] = {"-ngl", OPTION_GPU_LAYERS, 0, MAX_GPU_LAYERS, ALL_LAYERS},
    [AXIS_BATCH] = {"-b", 'b', 1, INFER_MAX_CONTEXT, 2048},
    [AXIS_UBATCH] = {"-ub", OPTION_UBATCH, 1, INFER_MAX_BATCH, 512},
    [AXIS_THREADS] = {"-t", 't', 1, MAX_THREADS, 1},
    [AXIS_PARALLEL] = {"--parallel", OPTION_PARALLEL, 1, INFER_MAX_PARALLEL, 0},
    [AXIS_DEPTH] = {"-d", 'd', 0, INFER_MAX_CONTEXT, 0},
    [AXIS_PROMPT] = {"-p", 'p', 0, INFER_MAX_CONTEXT, 512},
    [AXIS_GEN] = {"-n", 'n', 0, INFER_MAX_CONTEXT, 128},
};

static void append(struct values *values, const char *option, uint64_t value)
{
    if (values->count == MAX_VALUES)
        usage_error("%s takes at most %d values", option, MAX_VALUES);
    values->at[values->count++] = (uint32_t)value;
}

/* FIRST, FIRST-LAST, FIRST-LAST+STEP or FIRST-LAST*FACTOR */
static void append_range(struct values *values, enum axis axis, char *text)
{
    const char *name = axes[axis].name;
    if (axis == AXIS_GPU_LAYERS && strcmp(text, "-1") == 0) { /* llama-bench's way to say all */
        append(values, name, ALL_LAYERS);
        return;
    }
    bool multiplies = strchr(text, '*');
    const char *first_text = *text == '-' ? strsep(&text, "") : strsep(&text, "-");
    const char *last_text = text ? strsep(&text, "+*") : first_text;
    uint64_t first = parse_integer(name, first_text, multiplies ? 1 : axes[axis].min, axes[axis].max);
    uint64_t last = parse_integer(name, last_text, first, axes[axis].max);
    uint64_t step = text ? parse_integer(name, text, multiplies ? 2 : 1, axes[axis].max) : 1;
    for (uint64_t value = first; value <= last; value = multiplies ? value * step : value + step)
        append(values, name, value);
}

static bool take_axis(struct options *options, int option, char *list)
{
    for (enum axis axis = 0; axis < AXIS_COUNT; axis++) {
        if (axes[axis].option != option)
            continue;
        while (list)
            append_range(&options->axes[axis], axis, strsep(&list, ","));
        return true;
    }
    return false;
}

static void take_models(struct options *options, char *list)
{
    while (list) {
        if (options->model_count == MAX_VALUES)
            usage_error("-m takes at most %d values", MAX_VALUES);
        options->models[options->model_count++] = strsep(&list, ",");
    }
}

static void take_pair(struct options *options, char *pair)
{
    const char *prompt = strsep(&pair, ",");
    if (!pair)
        usage_error("-pg takes two numbers, such as 512,128");
    append(&options->pair_prompts, "-pg", parse_integer("-pg", prompt, 0, INFER_MAX_CONTEXT));
    append(&options->pair_gens, "-pg", parse_integer("-pg", pair, 0, INFER_MAX_CONTEXT));
}

static void take_option(struct options *options, int option, char *value)
{
    static const char *const formats[] = {
        [FORMAT_MARKDOWN] = "md", [FORMAT_JSON] = "json", [FORMAT_JSONL] = "jsonl", [FORMAT_CSV] = "csv"};
    switch (option) {
    case 'm':
        take_models(options, value);
        break;
    case OPTION_PAIR:
        take_pair(options, value);
        break;
    case 'r':
        options->repetitions = parse_integer("-r", value, 1, MAX_REPETITIONS);
        break;
    case OPTION_DELAY:
        options->delay = parse_integer("--delay", value, 0, 3600);
        break;
    case OPTION_COLD:
        options->warm_up = false;
        break;
    case OPTION_PEAKS:
        options->peaks = true;
        break;
    case OPTION_FLASH:
        if (strcmp(value, "1") != 0 && strcmp(value, "on") != 0)
            usage_error("flash attention is always on, so -fa takes only 1 or on");
        break;
    case 'o':
        options->format = parse_choice("-o", value, formats, COUNT_OF(formats));
        break;
    case OPTION_CACHE_TYPE:
        options->cache_type = parse_cache_type(value);
        break;
    default:
        if (!take_axis(options, option, value))
            parse_device_option(option, value, &options->device);
    }
}

static bool any_positive(const struct values *values)
{
    for (size_t i = 0; i < values->count; i++)
        if (values->at[i])
            return true;
    return false;
}

void parse_options(int argc, char **argv, struct options *options)
{
    *options = (struct options){
        .repetitions = 5, .warm_up = true, .cache_type = INFER_TYPE_F16, .device = INFER_DEVICE_OPTIONS_INIT};
    for (int option; (option = next_option(argc, argv, ":hm:p:n:d:b:t:r:o:", long_options)) != -1;)
        take_option(options, option, optarg);
    refuse_arguments(argc, argv);
    if (options->peaks && (options->model_count || options->format == FORMAT_CSV))
        usage_error("--peaks takes no model, and prints md, json or jsonl");
    require_model(options->peaks || options->model_count);

    cpu_set_t cores;
    if (options->axes[AXIS_THREADS].count == 0 && sched_getaffinity(0, sizeof cores, &cores) == 0)
        append(&options->axes[AXIS_THREADS], "-t", (uint64_t)CPU_COUNT(&cores));
    for (enum axis axis = 0; axis < AXIS_COUNT; axis++)
        if (options->axes[axis].count == 0)
            append(&options->axes[axis], axes[axis].name, axes[axis].fallback);
    if (!any_positive(&options->axes[AXIS_PROMPT]) && !any_positive(&options->axes[AXIS_GEN]) &&
        !any_positive(&options->pair_prompts) && !any_positive(&options->pair_gens))
        usage_error("with -p 0 and -n 0 there is nothing to measure");
}
