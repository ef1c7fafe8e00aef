/* Decodes an op from the pipeline names and push constants of ggml's Vulkan backend. Neither is a stable interface,
 * so whatever fits no known layout is left undecoded. */
#include "tracepoints/layer/ggml/layouts.h"

enum { MAX_HELPERS = 4 };

/* Constant 12 is its number. In the kernels for NV_cooperative_matrix2 that is 7, and 8 has a block's bytes. */
static const struct type_info *type_in_constants(const uint32_t *constants)
{
    const struct type_info *type = ggml_type_numbered(constants[constants[12] ? 12 : 7]);
    return type && type->block > 1 && (constants[12] || constants[8] == type->block_bytes) ? type : NULL;
}

/* One shader may serve many types of weights, and then has "quant" in the place of theirs. */
static void read_types(struct decoding *decoding)
{
    static const char any[] = "quant_";
    const char *rest = decoding->rest;
    size_t count = 0;
    if (starts_with(rest, any)) {
        decoding->types[count++] = type_in_constants(decoding->main->kernel->constants);
        rest += strlen(any);
    }
    while (count < NAME_TYPES)
        decoding->types[count++] = ggml_take_type(&rest);
}

static bool has_size(const struct layout *layout, size_t bytes)
{
    return bytes && (bytes == layout->bytes[0] || bytes == layout->bytes[1] || bytes == layout->bytes[2]);
}

static bool try_layouts(struct decoding *decoding, const struct layout *layouts)
{
    const struct dispatch *main = decoding->main;
    for (const struct layout *layout = layouts; layout->prefix; layout++) {
        if (!has_size(layout, main->word_count * sizeof *main->words) || !is_kernel(main, layout->prefix))
            continue;
        decoding->layout = layout;
        decoding->w = main->words;
        decoding->rest = main->kernel->name + strlen(layout->prefix);
        decoding->taken = 0;
        read_types(decoding);
        if (layout->decode(decoding))
            return true;
    }
    return false;
}

/* How many may be of one op. Where there are no labels, that is all of them. */
static size_t count_alike(const struct dispatch *dispatches, size_t count)
{
    size_t alike = *dispatches->label ? 1 : count;
    while (alike < count && dispatches[alike].label == dispatches->label)
        alike++;
    return alike;
}

size_t ggml_decode(struct ggml_graph *graph, struct step *step, const struct dispatch *dispatches, size_t count)
{
    if (dispatches->kind != DISPATCH_DIRECT)
        return 0;
    graph->unnamed += !dispatches->kernel->named;
    count = count_alike(dispatches, count);
    size_t helpers = 0;
    while (helpers < MAX_HELPERS && helpers + 1 < count && may_prepare_operands(dispatches + helpers))
        helpers++;
    struct decoding decoding = {graph, step, .main = dispatches + helpers, .helpers = helpers,
                                .following = count - helpers - 1};
    if (try_layouts(&decoding, matmul_layouts)) {
        step->main = decoding.main;
        return helpers + 1 + decoding.taken;
    }
    decoding = (struct decoding){graph, step, .main = dispatches};
    return try_layouts(&decoding, row_op_layouts);
}
