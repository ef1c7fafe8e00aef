/* What one command buffer holds, and the stamps and queries that time it.
 *
 * A span of commands has a query after it. A patched dispatch stamps its own start. Any other command starts at a
 * query: always where it opens a span, and in a recording that is timed step by step, wherever it follows a barrier. A
 * query never falls inside a group of commands between two barriers, where it could stop them overlapping. */
#ifndef TRACEPOINTS_LAYER_RECORDING_H
#define TRACEPOINTS_LAYER_RECORDING_H

#include "tracepoints/layer/slot.h"

enum { RUN_MAX_COMMANDS = 1 << 18 };

/* All that was submitted to a queue, up to one command buffer. */
struct progress {
    struct queue *queue; /* NULL for nothing */
    uint64_t serial;
};

struct recording {
    struct script *script;
    LIST(struct block *) blocks;
    struct recording *next; /* among the free ones */

    struct recording_facts {
        uint32_t references;
        uint32_t stamp_bits; /* 0 where its queue family cannot have queries */
        uint32_t dispatches;
        uint32_t stamps;
        uint32_t spans;
        uint32_t step_queries;   /* those that only step by step timing needs */
        uint32_t unseen;         /* secondary command buffers that were recorded before the session */
        uint64_t first_dispatch; /* a hash */
        uint64_t hash;           /* of its commands, roughly */
        bool shared;             /* for simultaneous use: two executions would share its queries, so it has none */
        bool secondary;
        bool broken;  /* memory ran out, or it is too long */
        bool untimed; /* a span lacks a query */
        bool partial; /* a group lacks one */
        bool stepwise;
        bool ahead;                /* its thread still had a run open when the sampler was asked */
        struct progress submitted; /* its latest submit */
    } facts;

    /* While it is being recorded. */
    struct recording_state {
        bool chosen; /* the sampler has been asked */
        bool in_span;
        bool after_stamp;       /* the span goes on, and its last command has a stamp in the last block */
        bool after_barrier;     /* a barrier has come since the last command */
        bool mid_op;            /* the last command's op goes on in the next, so a barrier does not end its group */
        uint32_t left;          /* the queries of the last block that are reserved, and not yet written */
        struct block *block;    /* the last one, unless that is a secondary command buffer's */
        uint32_t stray_queries; /* those between stamps, which are not sampled */
    } state;
};

/* These two need the device's lock. The first returns NULL without memory. */
struct recording *recording_create(struct device *device, uint32_t stamp_bits, bool shared, bool secondary);
void recording_release(struct device *device, struct recording *recording);
void recordings_clear(struct device *device);

/* The rest are called before the command that they stand for is passed on, and without the lock. */

/* Returns what a command's `label` takes. `outer` is the label that it lies within. */
uint32_t recording_add_label(struct recording *recording, uint32_t outer, const char *name);

bool recording_grow_words(struct recording *recording);

/* Gives a dispatch the first `count` of the words as its push constants. */
static inline void recording_keep_words(struct recording *recording, struct command *command,
                                        const uint32_t words[MAX_PUSH_WORDS], uint8_t count)
{
    enum { AT_ONCE = 16 }; /* a copy of a fixed size needs no call */
    struct script *script = recording->script;
    if (!count || (script->words.count + MAX_PUSH_WORDS > script->words.capacity && !recording_grow_words(recording)))
        return;
    uint32_t *kept = script->words.items + script->words.count;
    command->first_word = (uint32_t)script->words.count;
    command->word_count = count;
    script->words.count += count;
    for (uint32_t i = 0; i < count; i += AT_ONCE)
        __builtin_memcpy(kept + i, words + i, AT_ONCE * sizeof *words);
}

static inline const uint32_t *command_words(const struct recording *recording, const struct command *command)
{
    return command->word_count ? recording->script->words.items + command->first_word : NULL;
}

bool recording_grow(struct recording *recording);

/* Where the caller writes a command's kind, label and size, and a dispatch's kernel, words and whether it stamps.
 * NULL where there is no room. */
static inline struct command *recording_next(struct recording *recording)
{
    struct script *script = recording->script;
    bool has_room = script->commands.count < script->commands.capacity && !recording->facts.broken;
    return has_room || recording_grow(recording) ? &script->commands.items[script->commands.count] : NULL;
}

/* Adds the command that was written there. Returns the address of its stamp, or 0. */
VkDeviceAddress recording_add(struct device *device, struct recording *recording, VkCommandBuffer buffer);

/* Makes the command that was written there the last. `op_continues` is its kernel's, or NULL. */
static inline void recording_commit(struct recording *recording, const struct command *command,
                                    op_continues_test *op_continues)
{
    recording->script->commands.count++;
    recording->facts.dispatches += !is_transfer(command->kind);
    recording->state.after_barrier = false;
    recording->state.mid_op = op_continues && op_continues(command_words(recording, command), command->word_count);
}

static inline bool recording_begins_group(const struct recording *recording)
{
    return recording->state.after_barrier && !recording->state.mid_op;
}

/* The last block has room for it. Returns its address. */
static inline VkDeviceAddress recording_take_stamp(struct recording *recording, struct command *command)
{
    struct block *block = recording->state.block;
    recording->facts.stamps++;
    command->start = (uint32_t)(recording->blocks.count - 1) * BLOCK_TICKS + BLOCK_QUERIES + block->stamps_used;
    return block->address + sizeof *block->stamps * block->stamps_used++;
}

/* Whether a dispatch that stamps needs no more than those two, as most do. */
static inline bool recording_is_steady(const struct recording *recording)
{
    const struct block *block = recording->state.block;
    return recording->state.after_stamp && block->stamps_used < BLOCK_STAMPS &&
           recording->script->commands.count < min_u64(recording->script->commands.capacity, RUN_MAX_COMMANDS);
}

void recording_end_group(struct device *device, struct recording *recording, VkCommandBuffer buffer);

static inline void recording_add_barrier(struct device *device, struct recording *recording, VkCommandBuffer buffer)
{
    /* A stamp may yet make the query needless. */
    if (!device->patches && recording->facts.stepwise && recording->state.in_span && !recording->state.mid_op)
        recording_end_group(device, recording, buffer);
    recording->state.after_barrier = true;
}

void recording_end_span(struct device *device, struct recording *recording, VkCommandBuffer buffer);
/* Its commands get `label` where they have none. */
void recording_add_secondary(struct device *device, struct recording *recording, const struct recording *secondary,
                             uint32_t label);

struct dispatch recording_dispatch(const struct recording *recording, size_t index);

#endif
