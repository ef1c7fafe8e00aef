#include "examples/run/options.h"

const char program_name[] = "infer-run";
const char program_help[] =
    "Usage: infer-run -m MODEL [-p TEXT | -f FILE | --tokens ID,ID,...] [OPTION]...\n"
    "   or: infer-run -m MODEL --chat [-p TEXT | -f FILE] [OPTION]...\n"
    "Continue a prompt with a GGUF model, and print the continuation. Or hold a conversation.\n"
    "\n"
    "  -m, --model FILE        the model, or the first part of a split one\n"
    "  -p, --prompt TEXT       the prompt\n"
    "  -f, --file FILE         read the prompt from a file; - is standard input\n"
    "      --tokens ID,...     the prompt as token ids, to which nothing is added\n"
    "      --no-parse-special  take text such as <|im_start|> literally\n"
    "  -n, --predict N         the most tokens to generate (default 128; in a chat, no limit)\n"
    "  -c, --context N         the context length (default: the model's, up to 4096)\n"
    "  -b, --batch N           the most prompt tokens in one run (default 512)\n" CACHE_HELP "\n"
    "      --chat              answer each line of standard input, or the one message of -p or -f\n"
    "      --system TEXT       begin the chat with a system message\n"
    "      --chat-template FILE  a Jinja template, in place of the model's\n"
    "      --chat-vars JSON    the template's variables, such as '{\"enable_thinking\": false}'\n"
    "\n"
    "      --temp T            the temperature (default 0: always the likeliest token)\n"
    "      --top-k N           sample from the N likeliest tokens (default 40; 0 for all)\n"
    "      --top-p P           and from those that make up a share P of them (default 0.95)\n"
    "      --min-p P           and have at least P times the likeliest one's probability (default 0)\n"
    "      --repeat-penalty R  divide the logits of the prompt's and the answer's tokens by R (default 1)\n"
    "      --presence-penalty X   take X off the logits of the answer's tokens (default 0)\n"
    "      --frequency-penalty X  the same, once for each time that they occur\n"
    "      --seed N            the seed for sampling (default 0)\n"
    "      --ignore-eos        go on past the end of the text\n"
    "\n" DEVICE_HELP "      --gpu-layers N      put only the last N layers on the GPU (default: all)\n"
    "  -t, --threads N         threads of the CPU backend (default: one for each core)\n"
    "\n"
    "      --logits FILE       write a float32 row of logits for each prompt token\n"
    "      --tokenize          print the prompt's ids and stop; needs no weights, and adds a BOS only in a chat\n"
    "  -h, --help              print this help\n"
    "      --version           print the version\n";

enum {
    OPTION_TOKENS = FIRST_PROGRAM_OPTION,
    OPTION_LITERAL,
    OPTION_TEMP,
    OPTION_TOP_K,
    OPTION_TOP_P,
    OPTION_MIN_P,
    OPTION_REPEAT_PENALTY,
    OPTION_PRESENCE_PENALTY,
    OPTION_FREQUENCY_PENALTY,
    OPTION_SEED,
    OPTION_IGNORE_EOS,
    OPTION_GPU_LAYERS,
    OPTION_LOGITS,
    OPTION_TOKENIZE,
    OPTION_CHAT,
    OPTION_SYSTEM,
    OPTION_CHAT_TEMPLATE,
    OPTION_CHAT_VARIABLES,
};

static const struct option long_options[] = {
    {"model", required_argument, NULL, 'm'},
    {"prompt", required_argument, NULL, 'p'},
    {"file", required_argument, NULL, 'f'},
    {"tokens", required_argument, NULL, OPTION_TOKENS},
    {"no-parse-special", no_argument, NULL, OPTION_LITERAL},
    {"predict", required_argument, NULL, 'n'},
    {"context", required_argument, NULL, 'c'},
    {"batch", required_argument, NULL, 'b'},
    {"temp", required_argument, NULL, OPTION_TEMP},
    {"top-k", required_argument, NULL, OPTION_TOP_K},
    {"top-p", required_argument, NULL, OPTION_TOP_P},
    {"min-p", required_argument, NULL, OPTION_MIN_P},
    {"repeat-penalty", required_argument, NULL, OPTION_REPEAT_PENALTY},
    {"presence-penalty", required_argument, NULL, OPTION_PRESENCE_PENALTY},
    {"frequency-penalty", required_argument, NULL, OPTION_FREQUENCY_PENALTY},
    {"seed", required_argument, NULL, OPTION_SEED},
    {"ignore-eos", no_argument, NULL, OPTION_IGNORE_EOS},
    {"gpu-layers", required_argument, NULL, OPTION_GPU_LAYERS},
    {"ngl", required_argument, NULL, OPTION_GPU_LAYERS},
    {"threads", required_argument, NULL, 't'},
    {"logits", required_argument, NULL, OPTION_LOGITS},
    {"tokenize", no_argument, NULL, OPTION_TOKENIZE},
    {"chat", no_argument, NULL, OPTION_CHAT},
    {"system", required_argument, NULL, OPTION_SYSTEM},
    {"chat-template", required_argument, NULL, OPTION_CHAT_TEMPLATE},
    {"chat-vars", required_argument, NULL, OPTION_CHAT_VARIABLES},
    CACHE_OPTION,
    DEVICE_OPTIONS,
    CLI_OPTIONS,
    {0},
};

static void take_option(struct options *options, int option, char *value)
{
    switch (option) {
    case 'm':
        options->model = value;
        break;
    case 'p':
        options->prompt = value;
        break;
    case 'f':
        options->prompt_file = value;
        break;
    case OPTION_TOKENS:
        options->token_ids = value;
        break;
    case OPTION_LITERAL:
        options->literal = true;
        break;
    case 'n':
        options->predict = parse_integer("-n", value, 0, INFER_MAX_CONTEXT);
        break;
    case 'c':
        options->context = parse_integer("-c", value, 1, INFER_MAX_CONTEXT);
        break;
    case 'b':
        options->batch = parse_integer("--batch", value, 1, INFER_MAX_BATCH);
        break;
    case OPTION_TEMP:
        options->sampler.temperature = parse_real("--temp", value, 0, 1000);
        break;
    case OPTION_TOP_K:
        options->sampler.top_k = parse_integer("--top-k", value, 0, INFER_MAX_VOCABULARY);
        break;
    case OPTION_TOP_P:
        options->sampler.top_p = parse_real("--top-p", value, 0, 1);
        break;
    case OPTION_MIN_P:
        options->sampler.min_p = parse_real("--min-p", value, 0, 1);
        break;
    case OPTION_REPEAT_PENALTY:
        options->sampler.repetition_penalty = parse_real("--repeat-penalty", value, 0.01F, 100);
        break;
    case OPTION_PRESENCE_PENALTY:
        options->sampler.presence_penalty = parse_real("--presence-penalty", value, -100, 100);
        break;
    case OPTION_FREQUENCY_PENALTY:
        options->sampler.frequency_penalty = parse_real("--frequency-penalty", value, -100, 100);
        break;
    case OPTION_SEED:
        options->sampler.seed = parse_integer("--seed", value, 0, UINT64_MAX);
        break;
    case OPTION_IGNORE_EOS:
        options->ignore_eos = true;
        break;
    case OPTION_GPU_LAYERS:
        options->gpu_layers = (int32_t)parse_integer("--gpu-layers", value, 0, MAX_GPU_LAYERS);
        break;
    case 't':
        options->threads = parse_integer("--threads", value, 1, MAX_THREADS);
        break;
    case OPTION_LOGITS:
        options->logits_file = value;
        break;
    case OPTION_TOKENIZE:
        options->tokenize = true;
        break;
    case OPTION_CHAT:
        options->chat = true;
        break;
    case OPTION_SYSTEM:
        options->system = value;
        break;
    case OPTION_CHAT_TEMPLATE:
        options->chat_template = value;
        break;
    case OPTION_CHAT_VARIABLES:
        options->chat_variables = value;
        break;
    case OPTION_CACHE_TYPE:
        options->cache_type = parse_cache_type(value);
        break;
    default:
        parse_device_option(option, value, &options->device);
    }
}

struct options parse_options(int argc, char **argv)
{
    struct options options = {
        .predict = UINT32_MAX,
        .gpu_layers = -1,
        .cache_type = INFER_TYPE_F16,
        .device = INFER_DEVICE_OPTIONS_INIT,
        .sampler = INFER_SAMPLER_OPTIONS_INIT,
    };
    for (int option; (option = next_option(argc, argv, ":hm:p:f:n:c:b:t:", long_options)) != -1;)
        take_option(&options, option, optarg);
    refuse_arguments(argc, argv);
    require_model(options.model);
    if (!!options.prompt + !!options.prompt_file + !!options.token_ids > 1)
        usage_error("give one prompt, with -p, -f or --tokens");
    if (!options.chat && (options.system || options.chat_template || options.chat_variables))
        usage_error("--system, --chat-template and --chat-vars need --chat");
    if (options.chat && (options.token_ids || options.logits_file))
        usage_error("--chat goes with neither --tokens nor --logits");
    if (!options.chat && options.predict == UINT32_MAX)
        options.predict = 128;
    if (!options.chat && !options.prompt && !options.prompt_file && !options.token_ids)
        options.prompt = "";
    if (options.tokenize && (options.token_ids || options.logits_file))
        usage_error("--tokenize goes with neither --tokens nor --logits");
    return options;
}
