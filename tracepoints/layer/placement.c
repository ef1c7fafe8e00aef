/* Adds commands to a recording, and places the stamps and queries that time them. recording.h gives the rules. */
#include "tracepoints/layer/runs.h"

static bool add_block(struct device *device, struct recording *recording)
{
    pthread_mutex_lock(&device->lock);
    struct block *block = blocks_take(device);
    if (block && !LIST_APPEND(recording->blocks, block)) {
        blocks_release(device, block);
        recording->facts.broken = true;
        block = NULL;
    }
    pthread_mutex_unlock(&device->lock);
    recording->state.block = block;
    recording->state.left = 0;
    return block;
}

/* A reset by a command costs the device more than the queries do. Where the host can, it resets at each submit.
 * But a secondary may be submitted within a primary that the layer does not follow. */
static bool reserve_queries(struct device *device, struct recording *recording, VkCommandBuffer buffer)
{
    const struct block *block = recording->state.block;
    if ((!block || block->queries_used == BLOCK_QUERIES) && !add_block(device, recording))
        return false;
    block = recording->state.block;
    uint32_t unused = BLOCK_QUERIES - block->queries_used;
    recording->state.left =
        recording->facts.stepwise && !recording->facts.stamps ? unused : (uint32_t)min_u64(unused, 2);
    if (!device->host_reset || recording->facts.secondary)
        device->next.CmdResetQueryPool(buffer, block->pool, block->first + block->queries_used, recording->state.left);
    return true;
}

static bool can_be_timed(const struct recording *recording)
{
    return !recording->facts.untimed && recording->facts.stamp_bits && !recording->facts.shared;
}

/* Returns its address, or 0 where the command must do without. */
static inline VkDeviceAddress reserve_stamp(struct device *device, struct recording *recording, struct command *command)
{
    struct block *block = recording->state.block;
    if (!block || block->stamps_used == BLOCK_STAMPS) {
        if (!can_be_timed(recording) || !add_block(device, recording))
            return 0;
        block = recording->state.block;
    }
    return block->stamps ? recording_take_stamp(recording, command) : 0;
}

/* The time is of when all that came before has finished. One at the top of the pipe would bill it to what follows. */
static uint32_t write_query(struct device *device, struct recording *recording, VkCommandBuffer buffer)
{
    if (!can_be_timed(recording) || (!recording->state.left && !reserve_queries(device, recording, buffer))) {
        recording->facts.untimed = true;
        return NO_TICK;
    }
    struct block *block = recording->state.block;
    device->next.CmdWriteTimestamp(buffer, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, block->pool,
                                   block->first + block->queries_used);
    recording->state.left--;
    return (uint32_t)(recording->blocks.count - 1) * BLOCK_TICKS + block->queries_used++;
}

static struct command *last_command(const struct recording *recording)
{
    return &recording->script->commands.items[recording->script->commands.count - 1];
}

void recording_end_group(struct device *device, struct recording *recording, VkCommandBuffer buffer)
{
    if (last_command(recording)->end != NO_TICK)
        return;
    last_command(recording)->end = write_query(device, recording, buffer);
    recording->facts.step_queries++;
}

void recording_end_span(struct device *device, struct recording *recording, VkCommandBuffer buffer)
{
    if (recording->state.in_span && last_command(recording)->end == NO_TICK)
        last_command(recording)->end = write_query(device, recording, buffer);
    recording->state.in_span = recording->state.after_stamp = false;
}

/* The first push constants of ggml's kernels are sizes. */
static uint64_t hash_command(const struct recording *recording, const struct command *command)
{
    uint64_t hash = hash_mix((uintptr_t)command->kernel, command->size[0]);
    hash = hash_mix(hash, (uint64_t)command->size[1] << 32 | command->size[2]);
    if (command->word_count < 2)
        return hash;
    const uint32_t *words = command_words(recording, command);
    return hash_mix(hash, (uint64_t)words[0] << 32 | words[1]);
}

static void choose(struct device *device, struct recording *recording, uint64_t hash)
{
    recording->facts.first_dispatch = hash;
    recording->facts.stepwise = runs_choose(device, recording);
    recording->state.chosen = true;
}

/* A few commands among stamped ones, such as copies, would otherwise leave most runs to an estimate. */
static bool affords_stray_query(const struct recording *recording)
{
    enum { AT_LEAST = 4, STAMPS_FOR_ONE = 4 };
    uint32_t stamps = recording->facts.stamps;
    return stamps && recording->state.stray_queries < AT_LEAST + stamps / STAMPS_FOR_ONE;
}

/* For a command that has no stamp, and begins a group within a span. */
static void start_by_query(struct device *device, struct recording *recording, VkCommandBuffer buffer)
{
    if (affords_stray_query(recording)) {
        recording->state.stray_queries++;
        last_command(recording)->end = write_query(device, recording, buffer);
    } else if (recording->facts.stepwise) {
        recording_end_group(device, recording, buffer);
    } else {
        recording->facts.partial = true;
    }
}

VkDeviceAddress recording_add(struct device *device, struct recording *recording, VkCommandBuffer buffer)
{
    struct command *command = &recording->script->commands.items[recording->script->commands.count];
    uint64_t hash = hash_command(recording, command);
    if (!is_transfer(command->kind) && !recording->state.chosen)
        choose(device, recording, hash);
    command->start = command->end = NO_TICK;
    VkDeviceAddress stamp = command->stamps ? reserve_stamp(device, recording, command) : 0;
    command->stamps = stamp;
    if (!recording->state.in_span) {
        command->opens = true;
        if (!stamp)
            command->start = write_query(device, recording, buffer);
        recording->facts.spans++;
    } else if (!recording_begins_group(recording) || !recording->state.chosen) {
        /* The copies ahead of the first dispatch are one group, as nothing was chosen when their barriers came. */
        command->overlaps = true;
    } else if (!stamp) {
        start_by_query(device, recording, buffer);
    }
    recording->facts.hash = hash_mix(recording->facts.hash + command->overlaps, hash);
    recording_commit(recording, command, command->kernel ? command->kernel->op_continues : NULL);
    recording->facts.broken |= recording->script->commands.count > RUN_MAX_COMMANDS;
    recording->state.in_span = !recording->facts.broken;
    recording->state.after_stamp = stamp && recording->state.in_span;
    return stamp;
}
