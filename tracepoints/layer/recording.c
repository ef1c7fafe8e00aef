/* Keeps a command buffer's commands, and puts stamps and queries among them. */
#include "tracepoints/layer/runs.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_FREE_RECORDINGS = 256, REUSED_MAX_COMMANDS = 4096, LABEL_MAX_BYTES = 200, MAX_TEXT_BYTES = 1 << 26 };

/* Returns where the new items start. */
#define APPEND(recording, list, source, length)                                                                        \
    append(recording, &(recording)->list.items, &(recording)->list.count, &(recording)->list.capacity,                 \
           sizeof *(recording)->list.items, source, length)

static inline uint32_t append(struct recording *recording, void *items, size_t *count, size_t *capacity, size_t size,
                              const void *source, size_t length)
{
    size_t start = *count;
    if (start + length > *capacity && !list_grow(items, capacity, start + length, size))
        recording->facts.broken = true;
    if (recording->facts.broken || !length)
        return 0;
    char *memory;
    memcpy(&memory, items, sizeof memory);
    memcpy(memory + start * size, source, length * size);
    *count += length;
    return (uint32_t)start;
}

struct recording *recording_create(struct device *device, uint32_t stamp_bits, bool shared, bool secondary)
{
    struct recording *recording = device->free_recordings;
    if (recording) {
        device->free_recordings = recording->next;
        device->free_recording_count--;
    } else if (!(recording = calloc(1, sizeof *recording))) {
        return NULL;
    }
    recording->commands.count = recording->words.count = recording->texts.count = recording->blocks.count = 0;
    recording->facts =
        (struct recording_facts){.references = 1, .stamp_bits = stamp_bits, .shared = shared, .secondary = secondary};
    recording->state = (struct recording_state){0};
    return recording;
}

static void free_recording(struct recording *recording)
{
    free(recording->commands.items);
    free(recording->words.items);
    free(recording->texts.items);
    free(recording->blocks.items);
    free(recording);
}

void recording_release(struct device *device, struct recording *recording)
{
    if (--recording->facts.references)
        return;
    for (size_t i = 0; i < recording->blocks.count; i++)
        blocks_release(device, recording->blocks.items[i]);
    if (device->free_recording_count == MAX_FREE_RECORDINGS || recording->commands.capacity > REUSED_MAX_COMMANDS) {
        free_recording(recording);
        return;
    }
    recording->next = device->free_recordings;
    device->free_recordings = recording;
    device->free_recording_count++;
}

void recordings_clear(struct device *device)
{
    for (struct recording *recording; (recording = device->free_recordings);) {
        device->free_recordings = recording->next;
        free_recording(recording);
    }
}

static const char *label_text(const struct recording *recording, uint32_t label)
{
    return label ? recording->texts.items + label - 1 : "";
}

uint32_t recording_add_label(struct recording *recording, uint32_t outer, const char *name)
{
    char text[LABEL_MAX_BYTES];
    if (outer)
        snprintf(text, sizeof text, "%s/%s", label_text(recording, outer), name);
    else /* ggml has one for each op, so this must be quick */
        memccpy(text, name, '\0', sizeof text);
    text[sizeof text - 1] = '\0';
    recording->facts.broken |= recording->texts.count > MAX_TEXT_BYTES;
    uint32_t start = APPEND(recording, texts, text, strlen(text) + 1);
    return recording->facts.broken ? 0 : start + 1;
}

static bool add_block(struct device *device, struct recording *recording)
{
    pthread_mutex_lock(&device->lock);
    struct block *block = blocks_take(device);
    if (block)
        APPEND(recording, blocks, &block, 1);
    if (block && recording->facts.broken)
        blocks_release(device, block);
    pthread_mutex_unlock(&device->lock);
    recording->state.block = recording->facts.broken ? NULL : block;
    recording->state.left = 0;
    return recording->state.block;
}

/* A reset by a command costs the device more than the queries do. Where the host can, it resets at each submit.
 * But a secondary may be submitted within a primary that the layer does not follow. */
static bool reserve_queries(struct device *device, struct recording *recording, VkCommandBuffer buffer)
{
    const struct block *block = recording->state.block;
    if ((!block || block->queries_used == BLOCK_QUERIES) && !add_block(device, recording))
        return false;
    block = recording->state.block;
    uint32_t free = BLOCK_QUERIES - block->queries_used;
    recording->state.left = recording->facts.stepwise && !recording->facts.stamps ? free : (uint32_t)min_u64(free, 2);
    if (!device->host_reset || recording->facts.secondary)
        device->next.CmdResetQueryPool(buffer, block->pool, block->first + block->queries_used, recording->state.left);
    return true;
}

static bool can_be_timed(const struct recording *recording)
{
    return !recording->facts.untimed && recording->facts.stamp_bits && !recording->facts.shared;
}

static uint32_t tick_in_last_block(const struct recording *recording, uint32_t place)
{
    return (uint32_t)(recording->blocks.count - 1) * BLOCK_TICKS + place;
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
    if (!block->stamps)
        return 0;
    recording->facts.stamps++;
    command->start = tick_in_last_block(recording, BLOCK_QUERIES + block->stamps_used);
    return block->address + sizeof *block->stamps * block->stamps_used++;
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
    return tick_in_last_block(recording, block->queries_used++);
}

static struct command *last_command(const struct recording *recording)
{
    return &recording->commands.items[recording->commands.count - 1];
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
    recording->state.in_span = false;
}

void recording_set_words(struct recording *recording, const void *words, uint32_t count)
{
    if (!recording->state.words_used)
        recording->words.count -= recording->state.word_count;
    recording->state.first_word = APPEND(recording, words, words, count);
    recording->state.word_count = recording->facts.broken ? 0 : (uint8_t)count;
    recording->state.words_used = false;
}

bool recording_grow(struct recording *recording)
{
    if (!recording->facts.broken)
        recording->facts.broken = !list_grow(&recording->commands.items, &recording->commands.capacity,
                                             recording->commands.count + 1, sizeof *recording->commands.items);
    return !recording->facts.broken;
}

static const uint32_t *words_of(const struct recording *recording, const struct command *command)
{
    return command->word_count ? recording->words.items + command->first_word : NULL;
}

/* The first push constants of ggml's kernels are sizes. */
static uint64_t hash_command(const struct command *command, const uint32_t *words)
{
    uint64_t hash = hash_mix((uintptr_t)command->kernel + command->bytes, command->groups[0]);
    hash = hash_mix(hash, (uint64_t)command->groups[1] << 32 | command->groups[2]);
    return command->word_count < 2 ? hash : hash_mix(hash, (uint64_t)words[0] << 32 | words[1]);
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
    struct command *command = &recording->commands.items[recording->commands.count];
    bool dispatches = !is_transfer(command->kind);
    if (dispatches) {
        command->first_word = recording->state.first_word;
        command->word_count = recording->state.word_count;
        recording->state.words_used = true;
        recording->facts.dispatches++;
    }
    const uint32_t *words = words_of(recording, command);
    uint64_t hash = hash_command(command, words);
    if (dispatches && !recording->state.chosen)
        choose(device, recording, hash);
    command->start = command->end = NO_TICK;
    VkDeviceAddress stamp = command->stamps ? reserve_stamp(device, recording, command) : 0;
    command->stamps = stamp;
    if (!recording->state.in_span) {
        command->opens = true;
        if (!stamp)
            command->start = write_query(device, recording, buffer);
        recording->facts.spans++;
    } else if (!recording->state.after_barrier || !recording->state.chosen) {
        /* The copies ahead of the first dispatch are one group, as nothing was chosen when their barriers came. */
        command->overlaps = true;
    } else if (!stamp) {
        start_by_query(device, recording, buffer);
    }
    recording->facts.broken |= ++recording->commands.count > RUN_MAX_COMMANDS;
    recording->facts.hash = hash_mix(recording->facts.hash + command->overlaps, hash);
    recording->state.in_span = !recording->facts.broken;
    recording->state.after_barrier = false;
    recording->state.mid_op =
        dispatches && command->kernel->op_continues && command->kernel->op_continues(words, command->word_count);
    return stamp;
}

static uint32_t moved(uint32_t tick, uint32_t first_block)
{
    return tick == NO_TICK ? tick : tick + first_block * BLOCK_TICKS;
}

void recording_add_secondary(struct device *device, struct recording *recording, const struct recording *secondary,
                             uint32_t label)
{
    struct recording_facts *facts = &recording->facts;
    facts->broken |=
        secondary->facts.broken || recording->commands.count + secondary->commands.count > RUN_MAX_COMMANDS;
    recording_set_words(recording, NULL, 0);
    uint32_t first_word = APPEND(recording, words, secondary->words.items, secondary->words.count);
    uint32_t first_text = APPEND(recording, texts, secondary->texts.items, secondary->texts.count);
    uint32_t first = APPEND(recording, commands, secondary->commands.items, secondary->commands.count);
    uint32_t first_block = APPEND(recording, blocks, secondary->blocks.items, secondary->blocks.count);
    if (facts->broken)
        return;
    pthread_mutex_lock(&device->lock);
    for (size_t i = 0; i < secondary->blocks.count; i++)
        secondary->blocks.items[i]->references++;
    pthread_mutex_unlock(&device->lock);
    for (size_t i = 0; i < secondary->commands.count; i++) {
        struct command *command = &recording->commands.items[first + i];
        command->label = command->label ? command->label + first_text : label;
        command->first_word += first_word;
        command->start = moved(command->start, first_block);
        command->end = moved(command->end, first_block);
    }
    if (secondary->blocks.count) {
        recording->state.block = NULL;
        recording->state.left = 0;
    }
    if (!facts->dispatches && secondary->facts.dispatches) {
        facts->first_dispatch = secondary->facts.first_dispatch;
        facts->stepwise = secondary->facts.stepwise;
        facts->ahead = secondary->facts.ahead;
        recording->state.chosen = true;
    }
    facts->dispatches += secondary->facts.dispatches;
    facts->stamps += secondary->facts.stamps;
    facts->spans += secondary->facts.spans;
    facts->step_queries += secondary->facts.step_queries;
    facts->unseen += secondary->facts.unseen;
    facts->hash = hash_mix(facts->hash, secondary->facts.hash);
    facts->untimed |= secondary->facts.untimed;
    facts->partial |= secondary->facts.partial;
}

struct dispatch recording_dispatch(const struct recording *recording, size_t index)
{
    const struct command *command = &recording->commands.items[index];
    return (struct dispatch){
        .kind = command->kind,
        .kernel = command->kernel,
        .groups = {command->groups[0], command->groups[1], command->groups[2]},
        .bytes = command->bytes,
        .words = words_of(recording, command),
        .word_count = command->word_count,
        .label = label_text(recording, command->label),
        .overlaps = command->overlaps,
        .opens = command->opens,
    };
}
