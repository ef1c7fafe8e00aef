#include "analyzer/input/perflog/phases.h"

#include "analyzer/input/perflog/scan.h"

/* Without the program's start, a first block must be this much slower than the next to count as warm-up. */
static const double warm_up_ratio = 1.1;

static int best_role(const struct block *block)
{
    int best = OP_OTHER;
    for (size_t i = 0; i < block->rows.count; i++) {
        int role = block->rows.items[i].name->role;
        best = role == OP_ATTENTION || (role == OP_WEIGHTS && best != OP_ATTENTION) ? role : best;
    }
    return best;
}

/* A prompt's last layer and its output have one token, so the count that most executions have wins. Its name, or NULL.
 */
static const struct log_name *vote(const struct block *block, int role)
{
    enum { CANDIDATES = 16 };
    const struct log_name *names[CANDIDATES] = {0};
    uint64_t votes[CANDIDATES] = {0};
    size_t best = 0;
    for (size_t i = 0; i < block->rows.count; i++) {
        const struct log_row *row = &block->rows.items[i];
        size_t place = 0;
        while (place < CANDIDATES && names[place] && names[place]->tokens != row->name->tokens)
            place++;
        if (place == CANDIDATES || row->name->role != role || !row->name->tokens)
            continue;
        names[place] = row->name;
        votes[place] += row->count;
        if (votes[place] > votes[best] || (votes[place] == votes[best] && row->name->tokens > names[best]->tokens))
            best = place;
    }
    return names[best];
}

/* Attention sees all of a graph's tokens, so two token counts mean two kinds of graph. Without it, so do more
 * matmuls of one token than a last layer and an output have. */
static bool is_mixed(const struct block *block, int role, uint64_t graphs)
{
    enum { LAST_LAYER_MATMULS = 12 };
    uint64_t single = 0;
    uint64_t several = 0;
    for (size_t i = 0; i < block->rows.count; i++) {
        const struct log_row *row = &block->rows.items[i];
        if (row->name->role == role && row->name->tokens)
            *(row->name->tokens > max_u64(row->name->sequences, 1) ? &several : &single) += row->count;
    }
    uint64_t allowed = role == OP_ATTENTION ? 0 : LAST_LAYER_MATMULS * graphs;
    return single > allowed && several > allowed;
}

/* The tallest matrix is the output's, which a graph uses once. Every other count must bear that out, and some
 * must be of several layers, or a few pasted rows would pass for many graphs. */
static uint64_t count_graphs(const struct block *block)
{
    enum { FEWEST_ROWS = 6, FEWEST_NORMS = 5 };
    uint32_t height = 0;
    uint64_t most = 0;
    uint64_t graphs = 1;
    for (size_t i = 0; i < block->rows.count; i++) {
        const struct log_row *row = &block->rows.items[i];
        most = max_u64(most, row->count);
        if (row->name->role == OP_WEIGHTS && row->name->height > height) {
            height = row->name->height;
            graphs = row->count;
        }
    }
    for (size_t i = 0; i < block->rows.count; i++) {
        const struct log_row *row = &block->rows.items[i];
        if (row->name->hides_batch || (row->name->role <= OP_WEIGHTS && row->count % graphs))
            return 1;
    }
    return block->cut || block->rows.count < FEWEST_ROWS || most < FEWEST_NORMS * graphs ? 1 : graphs;
}

struct workload workload_of(const struct block *block)
{
    struct workload workload = {PHASE_UNKNOWN, .graphs = count_graphs(block), .ns = block->unread_ns};
    for (size_t i = 0; i < block->rows.count; i++) {
        const struct log_row *row = &block->rows.items[i];
        workload.ns += row->ns;
        workload.matmuls += row->name->role == OP_WEIGHTS ? row->count / workload.graphs : 0;
    }
    int role = best_role(block);
    const struct log_name *name = vote(block, role);
    if (is_mixed(block, role, workload.graphs)) {
        workload.phase = PHASE_MIXED;
    } else if (name) {
        workload.tokens = name->tokens;
        workload.phase = name->tokens > max_u64(name->sequences, 1) ? PHASE_PREFILL : PHASE_DECODE;
    }
    return workload;
}

/* The first graph of each size builds its pipelines, and llama-bench runs one more than it counts. A graph that is
 * the only one of its size stays, or a prompt would have no figures. */
bool is_warm_up(struct warmth *warmth, const struct block *block, const struct block *next)
{
    if (block->cues.starts)
        *warmth = (struct warmth){.started = true};
    if (block->cues.warms_up)
        return true;
    struct workload first = workload_of(block);
    bool *seen = &warmth->seen[min_u64(first.tokens, WARMED_SIZES)];
    bool is_new = !*seen;
    *seen = true;
    if (!is_new || !first.tokens || !next || next->cues.starts)
        return false;
    struct workload second = workload_of(next);
    return second.tokens == first.tokens &&
           (warmth->started ||
            (double)first.ns / (double)first.graphs > warm_up_ratio * (double)second.ns / (double)second.graphs);
}

bool graphs_differ(const struct block *block, const struct block *next)
{
    if (!next || next->cues.starts || block->cut || next->cut || block->unread_ns || next->unread_ns)
        return false;
    struct workload first = workload_of(block);
    struct workload second = workload_of(next);
    return first.phase == PHASE_DECODE && second.phase == PHASE_DECODE && first.matmuls != second.matmuls;
}

struct range {
    uint64_t first;
    uint64_t last;
    enum phase phase;
};

/* "2=prefill", "2-3=prefill" or "4-=decode", and the comma after it. */
static bool scan_range(const char **at, struct range *range)
{
    if (!scan_integer(at, "", &range->first) || !range->first)
        return false;
    range->last = range->first;
    if (!scan_integer(at, "-", &range->last) && scan_text(at, "-"))
        range->last = UINT64_MAX;
    if (range->last < range->first || !scan_text(at, "="))
        return false;
    for (range->phase = 0; range->phase < PHASE_COUNT; range->phase++)
        if (scan_text(at, phase_names[range->phase]))
            return !**at || (scan_text(at, ",") && **at);
    return false;
}

bool phases_given(const char *text, uint64_t block, enum phase *phase)
{
    bool given = false;
    for (struct range range; scan_range(&text, &range);) {
        if (block >= range.first && block <= range.last) {
            *phase = range.phase;
            given = true;
        }
    }
    return given;
}

uint64_t phases_reach(const char *text)
{
    uint64_t reach = 0;
    for (struct range range; *text; reach = max_u64(reach, range.first))
        if (!scan_range(&text, &range))
            return 0;
    return reach;
}
