#include "model/layout.h"

#include "base/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum extent { ONE, WIDTH, VOCAB, QUERIES, KEYS, VALUES, QKV, ATTENDED, HEAD, FFN, TWO_FFN, EXPERTS, PAIRS, EXTENTS };

static const struct {
    const char *name; /* after "blk.N.", for a layer's */
    enum extent shape[INFER_MAX_DIMS];
} roles[ROLE_COUNT] = {
    [ROLE_EMBEDDING] = {"token_embd.weight", {WIDTH, VOCAB}},
    [ROLE_OUTPUT_NORM] = {"output_norm.weight", {WIDTH}},
    [ROLE_OUTPUT] = {"output.weight", {WIDTH, VOCAB}},
    [ROLE_ROPE_FREQS] = {"rope_freqs.weight", {PAIRS}},
    [ROLE_ROPE_SHORT] = {"rope_factors_short.weight", {PAIRS}},
    [ROLE_ROPE_LONG] = {"rope_factors_long.weight", {PAIRS}},
    [ROLE_ATTN_NORM] = {"attn_norm.weight", {WIDTH}},
    [ROLE_Q] = {"attn_q.weight", {WIDTH, QUERIES}},
    [ROLE_K] = {"attn_k.weight", {WIDTH, KEYS}},
    [ROLE_V] = {"attn_v.weight", {WIDTH, VALUES}},
    [ROLE_QKV] = {"attn_qkv.weight", {WIDTH, QKV}},
    [ROLE_Q_BIAS] = {"attn_q.bias", {QUERIES}},
    [ROLE_K_BIAS] = {"attn_k.bias", {KEYS}},
    [ROLE_V_BIAS] = {"attn_v.bias", {VALUES}},
    [ROLE_Q_NORM] = {"attn_q_norm.weight", {HEAD}},
    [ROLE_K_NORM] = {"attn_k_norm.weight", {HEAD}},
    [ROLE_ATTN_OUT] = {"attn_output.weight", {ATTENDED, WIDTH}},
    [ROLE_ATTN_OUT_BIAS] = {"attn_output.bias", {WIDTH}},
    [ROLE_FFN_NORM] = {"ffn_norm.weight", {WIDTH}},
    [ROLE_GATE] = {"ffn_gate.weight", {WIDTH, FFN}},
    [ROLE_UP] = {"ffn_up.weight", {WIDTH, FFN}},
    [ROLE_GATE_UP] = {"ffn_up.weight", {WIDTH, TWO_FFN}},
    [ROLE_DOWN] = {"ffn_down.weight", {FFN, WIDTH}},
    [ROLE_ROUTER] = {"ffn_gate_inp.weight", {WIDTH, EXPERTS}},
    [ROLE_GATE_EXPERTS] = {"ffn_gate_exps.weight", {WIDTH, FFN, EXPERTS}},
    [ROLE_UP_EXPERTS] = {"ffn_up_exps.weight", {WIDTH, FFN, EXPERTS}},
    [ROLE_DOWN_EXPERTS] = {"ffn_down_exps.weight", {FFN, WIDTH, EXPERTS}},
};

struct search {
    const struct files *files;
    const struct architecture *architecture;
    uint64_t extents[EXTENTS];
    const struct gguf_tensor **found;
    size_t found_count;
};

static void measure_extents(const struct config *config, uint64_t extents[EXTENTS])
{
    extents[ONE] = 1;
    extents[WIDTH] = config->width;
    extents[VOCAB] = config->vocabulary;
    extents[QUERIES] = (uint64_t)config->heads * config->key_size;
    extents[KEYS] = (uint64_t)config->kv_heads * config->key_size;
    extents[VALUES] = (uint64_t)config->kv_heads * config->value_size;
    extents[QKV] = extents[QUERIES] + extents[KEYS] + extents[VALUES];
    extents[ATTENDED] = (uint64_t)config->heads * config->value_size;
    extents[HEAD] = config->key_size;
    extents[FFN] = config->ffn_width;
    extents[TWO_FFN] = 2 * extents[FFN];
    extents[EXPERTS] = config->experts;
    extents[PAIRS] = config->rope.dims / 2;
}

static struct shown show_shape(const uint64_t ne[INFER_MAX_DIMS])
{
    int dims = INFER_MAX_DIMS;
    while (dims > 1 && ne[dims - 1] == 1)
        dims--;
    struct shown shown = {{0}};
    for (int i = 0; i < dims; i++) {
        size_t used = strlen(shown.string);
        snprintf(shown.string + used, sizeof shown.string - used, "%s%" PRIu64, i ? " x " : "", ne[i]);
    }
    return shown;
}

static infer_status check_tensor(const struct search *search, enum role role, const struct gguf_tensor *tensor)
{
    uint64_t expected[INFER_MAX_DIMS];
    for (int i = 0; i < INFER_MAX_DIMS; i++)
        expected[i] = search->extents[roles[role].shape[i]];
    if (memcmp(expected, tensor->ne, sizeof expected) != 0)
        return FAIL(INFER_ERROR_FORMAT, "tensor '%s' is %s, but the file's keys imply %s", SHOW(tensor->name),
                    show_shape(tensor->ne).string, show_shape(expected).string);
    bool is_vector = roles[role].shape[1] == ONE;
    if (is_vector ? tensor->type != INFER_TYPE_F32 : tensor->type == INFER_TYPE_I32)
        return FAIL(INFER_ERROR_UNSUPPORTED, "tensor '%s' has type %s, and must have %s", SHOW(tensor->name),
                    infer_type_name(tensor->type), is_vector ? "f32" : "a weight type");
    return INFER_OK;
}

static infer_status find_set(struct search *search, const char *prefix, enum role first, enum role end,
                             struct tensor_set *set)
{
    const struct architecture *architecture = search->architecture;
    for (enum role role = first; role < end; role++) {
        if (!((architecture->required | architecture->optional) & ROLE_BIT(role)))
            continue;
        char name[INFER_MAX_NAME];
        snprintf(name, sizeof name, "%s%s", prefix, roles[role].name);
        set->of[role] = files_find_tensor(search->files, name);
        if (set->of[role]) {
            TRY(check_tensor(search, role, set->of[role]));
            search->found[search->found_count++] = set->of[role];
        } else if (architecture->required & ROLE_BIT(role)) {
            return FAIL(INFER_ERROR_FORMAT, "tensor '%s' is missing", name);
        }
    }
    return INFER_OK;
}

static int compare_addresses(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)(*(const struct gguf_tensor *const *)left);
    uintptr_t b = (uintptr_t)(*(const struct gguf_tensor *const *)right);
    return (a > b) - (a < b);
}

static infer_status refuse_unused(struct search *search)
{
    qsort(search->found, search->found_count, sizeof *search->found, compare_addresses);
    for (size_t part = 0; part < search->files->count; part++) {
        const struct gguf *gguf = &search->files->parts[part];
        for (size_t i = 0; i < gguf->tensor_count; i++) {
            const struct gguf_tensor *tensor = &gguf->tensors[i];
            if (bsearch(&tensor, search->found, search->found_count, sizeof *search->found, compare_addresses))
                continue;
            if (files_find_tensor(search->files, SHOW(tensor->name)) != tensor && part > 0)
                return FAIL(INFER_ERROR_FORMAT, "tensor '%s' is in two parts", SHOW(tensor->name));
            return FAIL(INFER_ERROR_UNSUPPORTED, "architecture '%s' has no use for tensor '%s'",
                        search->architecture->name, SHOW(tensor->name));
        }
    }
    return INFER_OK;
}

static infer_status find_all(struct search *search, uint32_t layers, struct layout *layout)
{
    TRY(find_set(search, "", ROLE_EMBEDDING, FIRST_LAYER_ROLE, &layout->shared));
    for (uint32_t i = 0; i < layers; i++) {
        char prefix[16];
        snprintf(prefix, sizeof prefix, "blk.%" PRIu32 ".", i);
        TRY(find_set(search, prefix, FIRST_LAYER_ROLE, ROLE_COUNT, &layout->layers[i]));
    }
    return refuse_unused(search);
}

infer_status layout_find(const struct files *files, const struct config *config, struct layout *layout)
{
    *layout = (struct layout){.layers = calloc(config->layers, sizeof *layout->layers)};
    struct search search = {
        .files = files,
        .architecture = config->architecture,
        .found = calloc(((size_t)config->layers + 1) * ROLE_COUNT, sizeof *search.found),
    };
    measure_extents(config, search.extents);
    infer_status status = layout->layers && search.found ? find_all(&search, config->layers, layout) : FAIL_NO_MEMORY();
    free(search.found);
    return status;
}

void layout_release(struct layout *layout)
{
    free(layout->layers);
    layout->layers = NULL;
}
