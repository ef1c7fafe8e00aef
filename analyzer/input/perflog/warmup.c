/* Finds the blocks that a program ran to warm up, or to fill its KV cache, and did not time. */
#include "analyzer/input/perflog/blocks.h"

/* Without the program's start, a first block must be this much slower than the next to count as warm-up. */
static const double warm_up_ratio = 1.1;

/* The end of the single graphs from `at` that make exactly `tokens` and end with logits; NULL where they do not. */
static struct block *skip_tokens(struct block *at, const struct block *end, uint64_t tokens)
{
    for (; at < end && at->load.graphs == 1 && at->load.tokens && at->load.tokens <= tokens; at++)
        if (!(tokens -= at->load.tokens))
            return at->load.has_output ? at + 1 : NULL;
    return NULL;
}

/* The warm-up is the whole prompt and one token. Older builds fill the depth before each repetition, and newer ones
 * once. What is timed ends as the last block does, at the same KV length. */
static bool follow(struct block *at, struct block *end, struct bench_test test, bool warms_up, bool fills)
{
    for (; at < end; warms_up = false) {
        struct block *next = skip_tokens(at, end, test.prompt + (warms_up ? test.generated > 0 : test.generated));
        bool timed = !warms_up && !fills && next && next[-1].load.kv_key == end[-1].load.kv_key;
        if (!warms_up && !timed) {
            next = skip_tokens(at, end, test.depth);
            fills = false;
        }
        if (!next || (next == end && !timed))
            return false;
        for (; at < next; at++)
            at->warm_up = !timed;
    }
    return true;
}

bool warmup_follow_test(const struct warmup *warmup, struct block *blocks, size_t count, struct bench_test test)
{
    bool fills = test.depth && test.depth != warmup->saved_depth;
    return follow(blocks, blocks + count, test, true, fills) || follow(blocks, blocks + count, test, false, fills);
}

/* The first graph of each size builds its pipelines. One that is the only one of its size stays, or a prompt would
 * have no figures; and so does a sum of graphs, most of which are warm. */
static bool builds_pipelines(struct warmup *warmup, const struct workload *first, const struct workload *next)
{
    bool *seen = &warmup->seen[min_u64(first->tokens, WARMED_SIZES)];
    bool is_new = !*seen;
    *seen = true;
    return is_new && first->tokens && first->graphs == 1 && next && next->tokens == first->tokens &&
           (warmup->started || (double)first->ns > warm_up_ratio * (double)next->ns / (double)next->graphs);
}

void warmup_guess(struct warmup *warmup, struct block *blocks, size_t count)
{
    size_t said_done = 0;
    for (size_t i = 0; i < count; i++) {
        said_done = blocks[i].cues.warmed_up && !warmup->done ? i : said_done;
        warmup->done |= blocks[i].cues.warmed_up;
        bool builds = builds_pipelines(warmup, &blocks[i].load, i + 1 < count ? &blocks[i + 1].load : NULL);
        blocks[i].warm_up = blocks[i].cues.warms_up || (builds && !warmup->done);
    }
    for (size_t i = 0; i < said_done; i++)
        blocks[i].warm_up = true;
}
