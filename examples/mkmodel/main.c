/* infer-mkmodel: small models with seeded random weights. */
#include "examples/common/cli.h"
#include "examples/mkmodel/maker.h"

const char program_name[] = "infer-mkmodel";
const char program_help[] =
    "Usage: infer-mkmodel [OPTION]... PRESET OUT.gguf\n"
    "Write a small GGUF model with seeded random weights. It takes any prompt, and writes noise.\n"
    "\n"
    "  demo                    llama with 4 layers\n"
    "  tiny                    llama with 2 layers\n"
    "  tiny-mixtral, tiny-phi3, tiny-qwen2, tiny-qwen3, tiny-qwen3moe, tiny-gemma3, tiny-gemma4,\n"
    "  tiny-gemma4-moe, tiny-gpt-oss, tiny-qwen35, tiny-qwen35moe, tiny-deepseek2\n"
    "                          about the same, for each other architecture\n"
    "  micro, micro-qwen3moe   one layer in a few kilobytes\n"
    "\n"
    "      --type TYPE         of the matrices: q8_0 (default), f16 or f32\n"
    "      --seed N            of the weights (default 1)\n"
    "  -h, --help              print this help\n"
    "      --version           print the version\n";

static const char *const type_names[] = {"q8_0", "f16", "f32"};
static const struct {
    infer_type type;
    uint32_t file_type;
} types[] = {{INFER_TYPE_Q8_0, 7}, {INFER_TYPE_F16, 1}, {INFER_TYPE_F32, 0}};

static const struct preset *find_preset(const char *name)
{
    const char *names[32];
    size_t count = 0;
    for (; presets[count].name; count++)
        names[count] = presets[count].name;
    return &presets[parse_choice("PRESET", name, names, count)];
}

int main(int argc, char **argv)
{
    enum { OPTION_TYPE = FIRST_PROGRAM_OPTION, OPTION_SEED };
    static const struct option options[] = {{"type", required_argument, NULL, OPTION_TYPE},
                                            {"seed", required_argument, NULL, OPTION_SEED},
                                            CLI_OPTIONS,
                                            {0}};
    size_t type = 0;
    uint64_t seed = 1;
    for (int option; (option = next_option(argc, argv, ":h", options)) != -1;) {
        if (option == OPTION_TYPE)
            type = parse_choice("--type", optarg, type_names, COUNT_OF(type_names));
        else
            seed = parse_integer("--seed", optarg, 0, UINT32_MAX);
    }
    if (argc - optind != 2)
        usage_error("name a preset and a file to write");

    struct maker maker = {
        .preset = find_preset(argv[optind]),
        .type = types[type].type,
        .random = {0, (unsigned short)seed, (unsigned short)(seed >> 16)},
    };
    make_model(&maker, types[type].file_type);
    return exit_code(writer_save(&maker.writer, argv[optind + 1]));
}
