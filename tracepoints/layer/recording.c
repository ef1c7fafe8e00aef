/* Keeps a command buffer's commands, and writes queries among them. */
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
        recording->is.broken = true;
    if (recording->is.broken || !length)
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
    recording->is =
        (struct recording_facts){.references = 1, .stamp_bits = stamp_bits, .shared = shared, .secondary = secondary};
    recording->at = (struct recording_state){0};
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
    if (--recording->is.references)
        return;
    for (size_t i = 0; i < recording->blocks.count; i++)
        queries_release(device, recording->blocks.items[i]);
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
    recording->is.broken |= recording->texts.count > MAX_TEXT_BYTES;
    uint32_t start = APPEND(recording, texts, text, strlen(text) + 1);
    return recording->is.broken ? 0 : start + 1;
}

/* A reset by a command costs the device more than the queries do. Where the host can, it resets at each submit.
 * But a secondary may be submitted within a primary that the layer does not follow. */
static bool reserve_queries(struct device *device, struct recording *recording, VkCommandBuffer buffer)
{
    size_t count = recording->blocks.count;
    struct query_block *block = count && !recording->at.borrowed_block ? recording->blocks.items[count - 1] : NULL;
    if (!block || block->used == BLOCK_QUERIES) {
        pthread_mutex_lock(&device->lock);
        block = queries_take(device);
        if (block)
            APPEND(recording, blocks, &block, 1);
        if (block && recording->is.broken)
            queries_release(device, block);
        pthread_mutex_unlock(&device->lock);
        if (!block || recording->is.broken)
            return false;
        recording->at.borrowed_block = false;
    }
    recording->at.left = recording->is.stepwise ? BLOCK_QUERIES - block->used : 2;
    if (!device->host_reset || recording->is.secondary)
        device->next.CmdResetQueryPool(buffer, block->pool, block->first + block->used, recording->at.left);
    return true;
}

/* The stamp is of when all that came before has finished. One at the top of the pipe would bill it to what follows. */
static uint32_t write_query(struct device *device, struct recording *recording, VkCommandBuffer buffer)
{
    if (recording->is.untimed || !recording->is.stamp_bits || recording->is.shared ||
        (!recording->at.left && !reserve_queries(device, recording, buffer))) {
        recording->is.untimed = true;
        return NO_QUERY;
    }
    size_t place = recording->blocks.count - 1;
    struct query_block *block = recording->blocks.items[place];
    device->next.CmdWriteTimestamp(buffer, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, block->pool,
                                   block->first + block->used);
    recording->at.left--;
    return (uint32_t)(place * BLOCK_QUERIES + block->used++);
}

static struct command *last_command(const struct recording *recording)
{
    return &recording->commands.items[recording->commands.count - 1];
}

void recording_end_group(struct device *device, struct recording *recording, VkCommandBuffer buffer)
{
    if (last_command(recording)->end_query != NO_QUERY)
        return;
    last_command(recording)->end_query = write_query(device, recording, buffer);
    recording->is.step_queries++;
}

void recording_end_span(struct device *device, struct recording *recording, VkCommandBuffer buffer)
{
    if (recording->at.in_span && last_command(recording)->end_query == NO_QUERY)
        last_command(recording)->end_query = write_query(device, recording, buffer);
    recording->at.in_span = false;
}

void recording_set_words(struct recording *recording, const void *words, uint32_t count)
{
    if (!recording->at.words_used)
        recording->words.count -= recording->at.word_count;
    recording->at.first_word = APPEND(recording, words, words, count);
    recording->at.word_count = recording->is.broken ? 0 : (uint8_t)count;
    recording->at.words_used = false;
}

bool recording_grow(struct recording *recording)
{
    if (!recording->is.broken)
        recording->is.broken = !list_grow(&recording->commands.items, &recording->commands.capacity,
                                          recording->commands.count + 1, sizeof *recording->commands.items);
    return !recording->is.broken;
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
    recording->is.first_dispatch = hash;
    recording->is.stepwise = runs_choose(device, recording);
    recording->at.chosen = true;
}

void recording_add(struct device *device, struct recording *recording, VkCommandBuffer buffer)
{
    struct command *command = &recording->commands.items[recording->commands.count];
    bool dispatches = !is_transfer(command->kind);
    if (dispatches) {
        command->first_word = recording->at.first_word;
        command->word_count = recording->at.word_count;
        recording->at.words_used = true;
        recording->is.dispatches++;
    }
    const uint32_t *words = words_of(recording, command);
    uint64_t hash = hash_command(command, words);
    if (dispatches && !recording->at.chosen)
        choose(device, recording, hash);
    command->start_query = command->end_query = NO_QUERY;
    if (!recording->at.in_span) {
        command->opens = true;
        command->start_query = write_query(device, recording, buffer);
        recording->is.spans++;
    } else if (!recording->at.after_barrier || !recording->at.chosen) {
        /* The copies ahead of the first dispatch are one group, as nothing was chosen when their barriers came. */
        command->overlaps = true;
    } else if (recording->is.stepwise) {
        recording_end_group(device, recording, buffer);
    } else {
        recording->is.partial = true;
    }
    recording->is.broken |= ++recording->commands.count > RUN_MAX_COMMANDS;
    recording->is.hash = hash_mix(recording->is.hash + command->overlaps, hash);
    recording->at.in_span = !recording->is.broken;
    recording->at.after_barrier = false;
    recording->at.mid_op =
        dispatches && command->kernel->op_continues && command->kernel->op_continues(words, command->word_count);
}

static uint32_t moved(uint32_t query, uint32_t first_block)
{
    return query == NO_QUERY ? query : query + first_block * BLOCK_QUERIES;
}

void recording_add_secondary(struct device *device, struct recording *recording, const struct recording *secondary,
                             uint32_t label)
{
    struct recording_facts *is = &recording->is;
    is->broken |= secondary->is.broken || recording->commands.count + secondary->commands.count > RUN_MAX_COMMANDS;
    recording_set_words(recording, NULL, 0);
    uint32_t first_word = APPEND(recording, words, secondary->words.items, secondary->words.count);
    uint32_t first_text = APPEND(recording, texts, secondary->texts.items, secondary->texts.count);
    uint32_t first = APPEND(recording, commands, secondary->commands.items, secondary->commands.count);
    uint32_t first_block = APPEND(recording, blocks, secondary->blocks.items, secondary->blocks.count);
    if (is->broken)
        return;
    pthread_mutex_lock(&device->lock);
    for (size_t i = 0; i < secondary->blocks.count; i++)
        secondary->blocks.items[i]->references++;
    pthread_mutex_unlock(&device->lock);
    for (size_t i = 0; i < secondary->commands.count; i++) {
        struct command *command = &recording->commands.items[first + i];
        command->label = command->label ? command->label + first_text : label;
        command->first_word += first_word;
        command->start_query = moved(command->start_query, first_block);
        command->end_query = moved(command->end_query, first_block);
    }
    if (secondary->blocks.count) {
        recording->at.borrowed_block = true;
        recording->at.left = 0;
    }
    if (!is->dispatches && secondary->is.dispatches) {
        is->first_dispatch = secondary->is.first_dispatch;
        is->stepwise = secondary->is.stepwise;
        is->ahead = secondary->is.ahead;
        recording->at.chosen = true;
    }
    is->dispatches += secondary->is.dispatches;
    is->spans += secondary->is.spans;
    is->step_queries += secondary->is.step_queries;
    is->unseen += secondary->is.unseen;
    is->hash = hash_mix(is->hash, secondary->is.hash);
    is->untimed |= secondary->is.untimed;
    is->partial |= secondary->is.partial;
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
