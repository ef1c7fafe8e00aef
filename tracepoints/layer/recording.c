/* Keeps a command buffer's commands, with their labels and push constants. */
#include "tracepoints/layer/runs.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_FREE_RECORDINGS = 1024, LABEL_MAX_BYTES = 200, MAX_TEXT_BYTES = 1 << 26 };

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

/* A free one was last used many runs ago, and has left the caches. It is fetched long before it is needed. */
static struct recording *take_recording(struct device *device)
{
    struct recording *recording = device->free_recordings;
    if (!recording)
        return calloc(1, sizeof *recording);
    device->free_recordings = recording->next;
    device->free_recording_count--;
    prefetch(recording->next, sizeof *recording);
    prefetch(recording->blocks.items, 1);
    return recording;
}

struct recording *recording_create(struct device *device, uint32_t stamp_bits, bool shared, bool secondary)
{
    struct script *script = scripts_take(&device->scripts);
    struct recording *recording = script ? take_recording(device) : NULL;
    if (!recording) {
        if (script)
            scripts_release(&device->scripts, script);
        return NULL;
    }
    recording->script = script;
    recording->blocks.count = 0;
    recording->facts =
        (struct recording_facts){.references = 1, .stamp_bits = stamp_bits, .shared = shared, .secondary = secondary};
    recording->state = (struct recording_state){0};
    return recording;
}

static void free_recording(struct recording *recording)
{
    free(recording->blocks.items);
    free(recording);
}

void recording_release(struct device *device, struct recording *recording)
{
    if (--recording->facts.references)
        return;
    for (size_t i = 0; i < recording->blocks.count; i++)
        blocks_release(device, recording->blocks.items[i]);
    scripts_release(&device->scripts, recording->script);
    if (device->free_recording_count == MAX_FREE_RECORDINGS) {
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
    scripts_clear(&device->scripts);
}

static const char *label_text(const struct recording *recording, uint32_t label)
{
    return label ? recording->script->texts.items + label - 1 : "";
}

uint32_t recording_add_label(struct recording *recording, uint32_t outer, const char *name)
{
    char text[LABEL_MAX_BYTES];
    if (outer)
        snprintf(text, sizeof text, "%s/%s", label_text(recording, outer), name);
    else /* ggml has one for each op, so this must be quick */
        memccpy(text, name, '\0', sizeof text);
    text[sizeof text - 1] = '\0';
    recording->facts.broken |= recording->script->texts.count > MAX_TEXT_BYTES;
    uint32_t start = APPEND(recording, script->texts, text, strlen(text) + 1);
    return recording->facts.broken ? 0 : start + 1;
}

bool recording_grow_words(struct recording *recording)
{
    struct script *script = recording->script;
    recording->facts.broken |= !list_grow(&script->words.items, &script->words.capacity,
                                          script->words.count + MAX_PUSH_WORDS, sizeof *script->words.items);
    return !recording->facts.broken;
}

bool recording_grow(struct recording *recording)
{
    struct script *script = recording->script;
    if (!recording->facts.broken)
        recording->facts.broken = !list_grow(&script->commands.items, &script->commands.capacity,
                                             script->commands.count + 1, sizeof *script->commands.items);
    return !recording->facts.broken;
}

static uint32_t moved(uint32_t tick, uint32_t first_block)
{
    return tick == NO_TICK ? tick : tick + first_block * BLOCK_TICKS;
}

void recording_add_secondary(struct device *device, struct recording *recording, const struct recording *secondary,
                             uint32_t label)
{
    struct recording_facts *facts = &recording->facts;
    facts->broken |= secondary->facts.broken ||
                     recording->script->commands.count + secondary->script->commands.count > RUN_MAX_COMMANDS;
    uint32_t first_word =
        APPEND(recording, script->words, secondary->script->words.items, secondary->script->words.count);
    uint32_t first_text =
        APPEND(recording, script->texts, secondary->script->texts.items, secondary->script->texts.count);
    uint32_t first =
        APPEND(recording, script->commands, secondary->script->commands.items, secondary->script->commands.count);
    uint32_t first_block = APPEND(recording, blocks, secondary->blocks.items, secondary->blocks.count);
    if (facts->broken)
        return;
    pthread_mutex_lock(&device->lock);
    for (size_t i = 0; i < secondary->blocks.count; i++)
        secondary->blocks.items[i]->references++;
    pthread_mutex_unlock(&device->lock);
    for (size_t i = 0; i < secondary->script->commands.count; i++) {
        struct command *command = &recording->script->commands.items[first + i];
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
    const struct command *command = &recording->script->commands.items[index];
    struct dispatch dispatch = {
        .kind = command->kind,
        .kernel = command->kernel,
        .words = command_words(recording, command),
        .word_count = command->word_count,
        .label = label_text(recording, command->label),
        .overlaps = command->overlaps,
        .opens = command->opens,
    };
    if (is_transfer(command->kind))
        dispatch.bytes = (uint64_t)command->size[1] << 32 | command->size[0];
    else
        memcpy(dispatch.groups, command->size, sizeof dispatch.groups);
    return dispatch;
}
