/* A log does not say what a block was. This works out its graphs, tokens and phase from its shapes and counts. */
#include "analyzer/input/perflog/blocks.h"

enum { SIZES_MAX = 16, LLAMA_SEQUENCES_MAX = 256 };

/* The rows of a block that have the same number of tokens. */
struct size {
    uint32_t tokens, sequences;
    uint64_t executions[OP_ROLES];
    uint64_t weight_rows;
    uint64_t divisor; /* of those rows' counts */
};

struct census {
    struct size sizes[SIZES_MAX];
    size_t size_count;
    uint64_t executions[OP_ROLES];
    uint64_t divisor; /* of all counts, but those of rows that the KV length may split */
    uint64_t highest_count;
    uint32_t tallest;       /* the most rows of any weights */
    uint64_t tallest_count; /* of that matmul */
    unsigned quirks;
};

static uint64_t gcd(uint64_t a, uint64_t b)
{
    for (uint64_t rest; b; a = b, b = rest)
        rest = a % b;
    return a;
}

uint64_t block_executions(const struct block *block, const char *name)
{
    uint64_t count = 0;
    FOR_EACH_ROW (block)
        for (size_t i = 0; i < row->name->op_count; i++)
            count += *row->name->ops[i].name == *name && strcmp(row->name->ops[i].name, name) == 0 ? row->count : 0;
    return count;
}

static void count_row(struct census *census, const struct log_row *row)
{
    const struct op_evidence *evidence = &row->name->evidence;
    census->executions[evidence->role] += row->count;
    census->quirks |= row->name->quirks;
    census->highest_count = max_u64(census->highest_count, row->count);
    if (evidence->role <= OP_WEIGHTS)
        census->divisor = gcd(census->divisor, row->count);
    if (evidence->role == OP_WEIGHTS && evidence->height > census->tallest) {
        census->tallest = evidence->height;
        census->tallest_count = row->count;
    }
    size_t place = 0;
    while (place < census->size_count && census->sizes[place].tokens != evidence->tokens)
        place++;
    if (!evidence->tokens || place == SIZES_MAX)
        return;
    census->size_count = max_u64(census->size_count, place + 1);
    struct size *size = &census->sizes[place];
    size->tokens = evidence->tokens;
    size->sequences = MAX(size->sequences, evidence->sequences);
    size->executions[evidence->role] += row->count;
    size->weight_rows += evidence->role == OP_WEIGHTS;
    size->divisor = evidence->role == OP_WEIGHTS ? gcd(size->divisor, row->count) : size->divisor;
}

/* Attention sees all of a graph's tokens, so each size that has some is a size of graph. Without flash attention it is
 * two batched matmuls. */
static uint64_t attentions_of(const struct census *census, const struct size *size)
{
    if (census->executions[OP_ATTENTION])
        return size->executions[OP_ATTENTION];
    return size->weight_rows ? size->executions[OP_BATCHED] / 2 : 0;
}

/* A prompt's last layer and its output have fewer tokens than the rest, so most executions decide. NULL for none. */
static const struct size *commonest_size(const struct census *census)
{
    enum op_role role = census->executions[OP_ATTENTION] ? OP_ATTENTION : OP_WEIGHTS;
    const struct size *best = NULL;
    for (const struct size *size = census->sizes; size < census->sizes + census->size_count; size++) {
        uint64_t most = best ? best->executions[role] : 0;
        if (size->executions[role] > most || (best && size->executions[role] == most && size->tokens > best->tokens))
            best = size;
    }
    return best;
}

/* Whether the block has logits for that many graphs. Their matmul is the tallest, and runs once where a layer's ops
 * run many times. Concurrent mode omits it, but not the two gathers that pick their tokens; routers gather too. */
static bool has_outputs(const struct block *block, const struct census *census, uint64_t graphs)
{
    enum { FEWEST_NORMS = 5 };
    return (census->tallest_count == graphs && census->highest_count >= FEWEST_NORMS * graphs) ||
           block_executions(block, "GET_ROWS") == block_executions(block, "ARGSORT") + 2 * graphs;
}

/* The graphs of one size; 0 where the counts do not tell. A common divisor may also be the layers of a part of one
 * graph, so something that happens once in a graph must bear it out. */
static uint64_t count_graphs(const struct block *block, const struct census *census, const struct size *size,
                             uint64_t smaller_rows, uint64_t attentions)
{
    uint64_t graphs = census->quirks & QUIRK_NO_BATCH ? 1 : max_u64(census->divisor, 1);
    /* Rows of fewer tokens are a prompt's outputs, and count prompts. In most models they include the last layer's
     * feed-forward. The other rows then run L or L - 1 times in a graph, so their divisor counts graphs. */
    bool pruned = smaller_rows > 1;
    if (smaller_rows && size->divisor > graphs && (pruned || graphs > 1))
        return pruned && !block->cut && !block->unread_ns ? size->divisor : 0;
    /* Concurrent mode drops a graph's last matmul, which spoils that. But a graph without outputs lacks one GLU. */
    uint64_t glus = block_executions(block, "GLU");
    uint64_t without_outputs = glus ? attentions - min_u64(glus, attentions) : 0;
    if (pruned && census->quirks & QUIRK_CONCURRENT && (graphs > 1 || without_outputs))
        return glus && glus <= attentions && attentions % (graphs + without_outputs) == 0 ? graphs + without_outputs
                                                                                          : 0;
    return graphs == 1 || pruned || without_outputs == graphs || has_outputs(block, census, graphs) ? graphs : 0;
}

struct workload workload_of(const struct block *block)
{
    struct census census = {0};
    struct workload load = {PHASE_UNKNOWN, .graphs = 1, .ns = block->unread_ns};
    FOR_EACH_ROW (block) {
        count_row(&census, row);
        load.ns += row->ns;
        load.kv_key += row->name->evidence.role >= OP_BATCHED ? (uintptr_t)row->name : 0;
    }
    load.flash = census.executions[OP_ATTENTION];
    load.attentions = load.flash ? census.executions[OP_ATTENTION] : census.executions[OP_BATCHED] / 2;
    load.matmuls = census.executions[OP_WEIGHTS];
    const struct size *main = commonest_size(&census);
    if (!main)
        return load;

    /* Only a model with a KV cache is known to have one size of attention in a graph. */
    bool cached = block_executions(block, "SET_ROWS");
    const struct size *end = census.sizes + census.size_count;
    uint64_t attentions = 0, attended_tokens = 0, smaller_rows = 0;
    bool decodes = false, prefills = false;
    for (const struct size *size = census.sizes; size < end && attentions_of(&census, main); size++) {
        uint64_t count = attentions_of(&census, size);
        attentions += count;
        attended_tokens += count * size->tokens;
        *(size->tokens > MAX(size->sequences, 1) ? &prefills : &decodes) |= count > 0;
        main = cached && count && size->tokens > main->tokens ? size : main;
    }
    for (const struct size *size = census.sizes; size < end; size++)
        smaller_rows += size->tokens < main->tokens ? size->weight_rows : 0;

    uint64_t graphs = count_graphs(block, &census, main, cached ? smaller_rows : 0, load.attentions);
    uint64_t layers = graphs ? attentions_of(&census, main) / graphs : 0;
    bool uniform = attentions == attentions_of(&census, main) || (!cached && !(decodes && prefills));
    load.uncounted = !graphs || (!uniform && (!cached || !layers || attentions % layers || attended_tokens % layers));
    load.graphs = load.uncounted ? 1 : uniform ? graphs : attentions / layers;
    load.tokens = uniform ? main->tokens : 0;
    load.total_tokens = uniform || load.uncounted ? load.graphs * load.tokens : attended_tokens / layers;
    /* A step of several sequences in one KV cache differs from a prompt only in having logits for every token. */
    bool all_outputs =
        cached && !smaller_rows && load.attentions > load.graphs && has_outputs(block, &census, load.graphs);
    bool decode = main->tokens <= MAX(main->sequences, 1) || (all_outputs && main->tokens <= LLAMA_SEQUENCES_MAX);
    load.phase = decodes && prefills ? PHASE_MIXED : decode ? PHASE_DECODE : PHASE_PREFILL;
    load.has_output = smaller_rows || decode;
    return load;
}
