#include "examples/serve/options.h"

enum { DEFAULT_QUEUE = 1024, MAX_QUEUE = 16384 };

const char program_name[] = "infer-serve";
const char program_help[] =
    "Usage: infer-serve -m MODEL [OPTION]...\n"
    "Serve a GGUF model over OpenAI's API: /v1/chat/completions, /v1/completions, /v1/models and /health.\n"
    "\n"
    "  -m, --model FILE        the model, or the first part of a split one\n"
    "      --alias NAME        its name in replies and traces (default: the one in the file)\n"
    "      --chat-template FILE  a Jinja template, in place of the model's\n"
    "      --chat-vars JSON    the template's variables, such as '{\"enable_thinking\": false}'\n"
    "\n"
    "      --host ADDRESS      where to listen (default 127.0.0.1)\n"
    "      --port N            (default 8080; 0 for any that is free)\n"
    "      --api-key KEY       refuse requests without it\n"
    "      --api-key-file FILE  the same, where other users cannot see it\n"
    "\n"
    "      --parallel N        the most requests that run at once (default 16)\n"
    "      --queue N           the most that wait besides (default 1024)\n"
    "  -c, --context N         tokens in the cache that all requests share (default: 4096 for each of\n"
    "                          --parallel, within half of the free memory)\n"
    "  -b, --batch N           the most tokens in one run; fewer shorten the gaps between tokens (default 512)\n"
    "\n" CACHE_HELP DEVICE_HELP "      --gpu-layers N      put only the last N layers on the GPU (default: all)\n"
    "  -t, --threads N         threads of the CPU backend (default: one for each core)\n"
    "  -h, --help              print this help\n"
    "      --version           print the version\n";

enum {
    OPTION_ALIAS = FIRST_PROGRAM_OPTION,
    OPTION_CHAT_TEMPLATE,
    OPTION_CHAT_VARIABLES,
    OPTION_HOST,
    OPTION_PORT,
    OPTION_API_KEY,
    OPTION_API_KEY_FILE,
    OPTION_PARALLEL,
    OPTION_QUEUE,
    OPTION_GPU_LAYERS,
};

static const struct option long_options[] = {
    {"model", required_argument, NULL, 'm'},
    {"alias", required_argument, NULL, OPTION_ALIAS},
    {"chat-template", required_argument, NULL, OPTION_CHAT_TEMPLATE},
    {"chat-vars", required_argument, NULL, OPTION_CHAT_VARIABLES},
    {"host", required_argument, NULL, OPTION_HOST},
    {"port", required_argument, NULL, OPTION_PORT},
    {"api-key", required_argument, NULL, OPTION_API_KEY},
    {"api-key-file", required_argument, NULL, OPTION_API_KEY_FILE},
    {"parallel", required_argument, NULL, OPTION_PARALLEL},
    {"np", required_argument, NULL, OPTION_PARALLEL},
    {"queue", required_argument, NULL, OPTION_QUEUE},
    {"context", required_argument, NULL, 'c'},
    {"batch", required_argument, NULL, 'b'},
    {"gpu-layers", required_argument, NULL, OPTION_GPU_LAYERS},
    {"ngl", required_argument, NULL, OPTION_GPU_LAYERS},
    {"threads", required_argument, NULL, 't'},
    CACHE_OPTION,
    DEVICE_OPTIONS,
    CLI_OPTIONS,
    {0},
};

static void take_option(struct options *options, int option, const char *value)
{
    switch (option) {
    case 'm':
        options->model = value;
        break;
    case OPTION_ALIAS:
        options->alias = value;
        break;
    case OPTION_CHAT_TEMPLATE:
        options->chat_template = value;
        break;
    case OPTION_CHAT_VARIABLES:
        json_decref(options->chat_variables);
        options->chat_variables = json_loads(value, 0, NULL);
        if (!json_is_object(options->chat_variables))
            usage_error("--chat-vars takes a JSON object, not '%s'", value);
        break;
    case OPTION_HOST:
        options->host = value;
        break;
    case OPTION_PORT:
        parse_integer("--port", value, 0, UINT16_MAX);
        options->port = value;
        break;
    case OPTION_API_KEY:
        options->api_key = value;
        break;
    case OPTION_API_KEY_FILE:
        options->api_key_file = value;
        break;
    case OPTION_PARALLEL:
        options->engine.parallel = parse_integer("--parallel", value, 1, INFER_MAX_PARALLEL);
        break;
    case OPTION_QUEUE:
        options->queue = parse_integer("--queue", value, 0, MAX_QUEUE);
        break;
    case 'c':
        options->engine.capacity = parse_integer("-c", value, 2, INFER_MAX_CONTEXT);
        break;
    case OPTION_CACHE_TYPE:
        options->engine.cache_type = parse_cache_type(value);
        break;
    case 'b':
        options->engine.batch = parse_integer("--batch", value, 1, INFER_MAX_BATCH);
        break;
    case OPTION_GPU_LAYERS:
        options->gpu_layers = (int32_t)parse_integer("--gpu-layers", value, 0, MAX_GPU_LAYERS);
        break;
    case 't':
        options->threads = parse_integer("--threads", value, 1, MAX_THREADS);
        break;
    default:
        parse_device_option(option, value, &options->device);
    }
}

struct options parse_options(int argc, char **argv)
{
    struct options options = {
        .chat_variables = json_object(),
        .host = "127.0.0.1",
        .port = "8080",
        .queue = DEFAULT_QUEUE,
        .gpu_layers = -1,
        .engine = INFER_ENGINE_OPTIONS_INIT,
        .device = INFER_DEVICE_OPTIONS_INIT,
    };
    for (int option; (option = next_option(argc, argv, ":hm:c:b:t:", long_options)) != -1;)
        take_option(&options, option, optarg);
    refuse_arguments(argc, argv);
    require_model(options.model);
    if (options.api_key && options.api_key_file)
        usage_error("give one key, with --api-key or --api-key-file");
    if (options.api_key && !*options.api_key)
        usage_error("the key of --api-key is empty");
    return options;
}
