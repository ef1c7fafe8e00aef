/* Lists a block's rows and fusions for the sink, with the fusions that llama.cpp cancelled taken apart. */
#include "analyzer/base/message.h"
#include "analyzer/input/perflog/blocks.h"

/* Some builds print a cancelled fusion's name for its first op, and its other ops then have rows of their own. These
 * count the executions of such ops beyond what the graph has anyway. A stray ADD or MUL would prove nothing. */
struct strays {
    uint64_t sorts, soft_maxes, stores;
};

static struct strays find_strays(const struct block *block)
{
    uint64_t soft_maxes = block_executions(block, "SOFT_MAX");
    uint64_t stores = block_executions(block, "SET_ROWS") + block_executions(block, "ROPE_VIEW_SET_ROWS") +
                      block_executions(block, "RMS_NORM_MUL_ROPE_VIEW_SET_ROWS");
    struct strays strays = {.sorts = block_executions(block, "ARGSORT")};
    if (block->load.attentions && !block->cut && !block->unread_ns) {
        strays.soft_maxes = soft_maxes - min_u64(soft_maxes, block->load.flash ? 0 : block->load.attentions);
        strays.stores = stores - min_u64(stores, 2 * block->load.attentions); /* keys and values */
    }
    return strays;
}

/* How many of `count` executions under that name were not fused. */
static uint64_t take_cancelled(struct strays *strays, const char *name, uint64_t count)
{
    bool routes = g_str_has_prefix(name, "TOPK_MOE_");
    if (!routes && !g_str_has_suffix(name, "ROPE_VIEW_SET_ROWS"))
        return 0;
    uint64_t *left = !routes ? &strays->stores : strstr(name, "LATE_SOFTMAX") ? &strays->soft_maxes : &strays->sorts;
    count = min_u64(count, *left);
    *left -= count;
    return count;
}

static void add_row(struct logged_block *listed, const struct log_name *name, uint64_t count, uint64_t ns,
                    uint8_t marks)
{
    if (!count)
        return;
    struct logged_row *row = LIST_ADD(listed->rows);
    need_memory(row);
    *row = (struct logged_row){&name->label,
                               count,
                               {.ns = ns,
                                .flops = figure_mul(name->cost.flops, count),
                                .bytes = figure_mul(name->cost.bytes, count),
                                .marks = name->cost.marks | marks}};
}

bool rows_list(struct log_names *names, const struct block *block, struct logged_block *listed)
{
    struct strays strays = find_strays(block);
    bool fuses = false;
    FOR_EACH_ROW (block) {
        const struct log_name *name = row->name;
        uint64_t cancelled = 0;
        for (size_t i = 0; i < name->op_count; i++) {
            if (!strchr(name->ops[i].members, '+'))
                continue;
            fuses = true;
            cancelled = take_cancelled(&strays, name->ops[i].name, row->count);
            if (name->op_count > 1 && cancelled < row->count) {
                struct logged_fusion *fusion = LIST_ADD(listed->fusions);
                need_memory(fusion);
                *fusion = (struct logged_fusion){name->ops[i].name, name->ops[i].members, row->count - cancelled};
            }
        }
        /* A row of several ops stays whole. Any other has one time for both kinds, which they share by count. */
        cancelled = name->op_count == 1 ? cancelled : 0;
        uint64_t ns = (uint64_t)((double)row->ns * ((double)cancelled / (double)row->count));
        uint8_t marks = cancelled && cancelled < row->count ? MARK_APPROXIMATE : 0;
        add_row(listed, name, row->count - cancelled, row->ns - ns, marks);
        if (cancelled)
            add_row(listed, log_names_get(names, strchr(name->text, ' ') + 1), cancelled, ns, marks);
    }
    return fuses;
}
