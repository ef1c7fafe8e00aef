/* Describes a run's pieces as a plan: a segment for each, and in it a step for each op or fusion. */
#include "tracepoints/attribution/desc_check.h"
#include "tracepoints/attribution/label.h"
#include "tracepoints/layer/ggml/graph.h"
#include "tracepoints/schema/codec.h"

#include <stdlib.h>

struct describer {
    struct plan *plan;
    struct graph_nodes nodes;
    struct matches matches; /* of the piece */
    bool ggml;
};

static bool add_submit(struct plan *plan)
{
    plan->desc.segments.items[plan->desc.segments.count - 1].submit_count++;
    return LIST_ADD(plan->desc.submits) && LIST_APPEND(plan->submit_ends, (uint32_t)plan->origins.count);
}

static bool add_origin(struct plan *plan, size_t first, size_t last)
{
    plan->submit_ends.items[plan->submit_ends.count - 1]++;
    return LIST_APPEND(plan->origins, ((struct origin){(uint32_t)first, (uint32_t)last}));
}

/* ggml queues some of its copies to and from the host with a graph, before and after its dispatches. */
static enum desc_step_kind kind_of(const struct describer *describer, const struct piece *piece, size_t command)
{
    const struct matches *matches = &describer->matches;
    if (piece->dispatches[command].kind != DISPATCH_COPY || !matches->count)
        return piece->dispatches[command].kind == DISPATCH_COPY && piece->is_before_split ? DESC_UPLOAD : DESC_COMPUTE;
    if (command < matches->items[0].first_command)
        return DESC_UPLOAD;
    return command >= matches->items[matches->count - 1].end_command ? DESC_DOWNLOAD : DESC_COMPUTE;
}

/* Both return how many commands the step takes, or 0 without memory. */
static size_t add_decoded(struct describer *describer, const struct piece *piece, size_t at, size_t end)
{
    const struct dispatch *first = piece->dispatches + at;
    struct step step = {.desc = &describer->plan->desc, .kind = kind_of(describer, piece, at)};
    size_t taken = describer->ggml ? ggml_decode(&describer->plan->graph, &step, first, end - at) : 0;
    if (!taken) {
        step_describe_undecoded(&step, first);
        taken = 1;
    }
    if (describer->ggml)
        ggml_name_step(&step, first->label);
    return step_finish(&step, first, taken) ? taken : 0;
}

static size_t add_matched(struct describer *describer, const struct piece *piece, const struct match *match)
{
    struct step step = {.desc = &describer->plan->desc};
    uint32_t taken = match->end_command - match->first_command;
    graph_describe_step(&describer->nodes, &step, match->first_tensor, match->end_tensor);
    bool added = graph_add_views(&describer->nodes, match->first_tensor) &&
                 step_add(&step, kernel_text(piece->dispatches + match->main), taken,
                          piece->dispatches[match->first_command].overlaps);
    return added ? taken : 0;
}

/* To the trace, each span is a submit. */
static bool add_commands(struct describer *describer, const struct piece *piece)
{
    struct matches *matches = &describer->matches;
    matches->count = 0;
    if (piece->graph && !graph_match(piece->graph, piece->dispatches, piece->count, matches))
        return false;
    for (size_t at = 0, end = 0, next = 0, taken; at < piece->count; at += taken) {
        if (at == end) {
            end = span_end(piece->dispatches, at, piece->count);
            if (!add_submit(describer->plan))
                return false;
        }
        size_t matched = next < matches->count ? matches->items[next].first_command : piece->count;
        taken = at == matched ? add_matched(describer, piece, &matches->items[next++])
                              : add_decoded(describer, piece, at, min_u64(end, matched));
        if (!taken || !add_origin(describer->plan, at, at + taken - 1))
            return false;
    }
    return true;
}

/* A node that the CPU was not seen to begin is fused with the one before. */
static bool add_nodes(struct describer *describer, const struct piece *piece)
{
    const struct graph *graph = piece->graph;
    for (size_t at = 0, end; at < graph->tensors.count; at = end) {
        for (end = at + 1; end < graph->tensors.count && !piece->starts[end];)
            end++;
        if (!piece->starts[at] || graph->tensors.items[at].kind != TENSOR_COMPUTED)
            continue;
        struct step step = {.desc = &describer->plan->desc};
        graph_describe_step(&describer->nodes, &step, at, end);
        if (!graph_add_views(&describer->nodes, at) || !step_add(&step, piece->device, 1, false) ||
            !add_origin(describer->plan, at, at))
            return false;
    }
    return true;
}

static const struct type_info no_type = {"", 1, 0};

static bool add_launches(struct describer *describer, const struct piece *piece)
{
    for (size_t at = 0; at < piece->count; at = span_end(piece->dispatches, at, piece->count)) {
        struct step step = {.desc = &describer->plan->desc};
        uint32_t node = step_op(&step, LAUNCH_OP, &no_type, (struct shape){{0}}, NO_NODE, NO_NODE);
        step_node(&step, node)->variant = "waiting for the host";
        if (!add_submit(describer->plan) || !step_add(&step, "launch", 1, false) ||
            !add_origin(describer->plan, at, at))
            return false;
    }
    return true;
}

/* A short split, such as a few matmuls for BLAS, has its nodes as members. A long one has only their number. */
static bool add_opaque(struct describer *describer, const struct piece *piece)
{
    uint32_t computed = piece->graph ? piece->graph->computed : 0;
    struct step step = {.desc = &describer->plan->desc, .fusion = "", .written = UINT32_MAX};
    if (computed && computed <= DESC_MAX_MEMBERS) {
        graph_describe_step(&describer->nodes, &step, 0, piece->graph->tensors.count);
        step.written >>= DESC_MAX_MEMBERS - computed;
    } else {
        step = (struct step){.desc = &describer->plan->desc};
        step_node(&step, step_op(&step, SPLIT_OP, &no_type, (struct shape){{computed}}, NO_NODE, NO_NODE))->opaque =
            true;
    }
    return step_add(&step, piece->device, 1, false) && add_origin(describer->plan, 0, 0);
}

static bool add_copy(struct describer *describer, const struct piece *piece)
{
    struct step step = {.desc = &describer->plan->desc,
                        .kind = piece->kind == PIECE_UPLOAD ? DESC_UPLOAD : DESC_DOWNLOAD,
                        .members = {describer->nodes.numbers.items[0]},
                        .member_count = 1};
    return step_add(&step, "copy", 1, false) && add_origin(describer->plan, 0, 0);
}

static bool add_piece(struct describer *describer, const struct piece *piece)
{
    struct plan *plan = describer->plan;
    if (!LIST_APPEND(plan->desc.segments, ((struct desc_segment){piece->backend, 0})) ||
        (piece->graph && !graph_add_nodes(&describer->nodes, piece->graph)) ||
        (piece->kind != PIECE_COMMANDS && piece->kind != PIECE_LAUNCH && !add_submit(plan)))
        return false;
    if (piece->kind == PIECE_OPAQUE)
        return add_opaque(describer, piece);
    if (piece->kind == PIECE_LAUNCH)
        return add_launches(describer, piece);
    if (!piece->graph)
        return add_commands(describer, piece);
    if (piece->kind == PIECE_UPLOAD || piece->kind == PIECE_DOWNLOAD)
        return add_copy(describer, piece);
    bool added = piece->kind == PIECE_NODES ? add_nodes(describer, piece) : add_commands(describer, piece);
    return added && graph_add_views(&describer->nodes, piece->graph->tensors.count);
}

bool plan_describe(struct plan *plan, const struct piece *pieces, size_t count, bool ggml)
{
    struct describer describer = {plan, .nodes.desc = &plan->desc, .ggml = ggml};
    bool added = true;
    for (size_t i = 0; added && i < count; i++)
        added = add_piece(&describer, &pieces[i]);
    bool is_connected = describer.nodes.graph;
    graph_nodes_clear(&describer.nodes);
    free(describer.matches.items);
    if (!added || desc_check(&plan->desc))
        return false;
    plan->graph.phase = "unknown";
    if (ggml)
        ggml_finish_graph(&plan->graph, &plan->desc, is_connected);
    plan->defined.desc = &plan->desc;
    plan->defined.words = desc_encode(&plan->desc, &plan->defined.word_count);
    return plan->defined.words;
}
