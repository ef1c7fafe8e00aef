/* Keeps a Vulkan run's commands for a batch that cannot be written yet, as when it waits for a second GPU. */
#include "tracepoints/layer/batch/batch.h"

#include <stdlib.h>

/* The commands inside one label share its pointer, and so do their copies. */
static bool begins_label(const struct piece *commands, size_t index)
{
    return !index || commands->dispatches[index].label != commands->dispatches[index - 1].label;
}

static bool copy_commands(struct work *work)
{
    struct piece *commands = &work->commands;
    size_t words = 0;
    size_t letters = 0;
    for (size_t i = 0; i < commands->count; i++) {
        words += commands->dispatches[i].word_count;
        letters += begins_label(commands, i) ? strlen(commands->dispatches[i].label) + 1 : 0;
    }
    size_t command_bytes = commands->count * (sizeof(struct dispatch) + sizeof(struct stamps));
    struct dispatch *dispatches = work->copy = malloc(command_bytes + words * sizeof(uint32_t) + letters + 1);
    if (!dispatches)
        return false;
    struct stamps *stamps = (struct stamps *)(dispatches + commands->count);
    uint32_t *word = (uint32_t *)(stamps + commands->count);
    char *letter = (char *)(word + words);
    for (size_t i = 0; i < commands->count; i++) {
        const struct dispatch *from = &commands->dispatches[i];
        stamps[i] = commands->stamps[i];
        dispatches[i] = *from;
        dispatches[i].words = word;
        if (from->word_count)
            word = mempcpy(word, from->words, from->word_count * sizeof *word);
        dispatches[i].label = begins_label(commands, i) ? letter : dispatches[i - 1].label;
        if (begins_label(commands, i))
            letter = stpcpy(letter, from->label) + 1;
    }
    commands->dispatches = dispatches;
    commands->stamps = stamps;
    return true;
}

void batch_add_work(struct batch *batch, const struct piece *commands, bool must_wait)
{
    struct work kept = {*commands, NULL};
    if ((!must_wait || copy_commands(&kept)) && LIST_APPEND(batch->works, kept))
        return;
    free(kept.copy);
    batch_write_error(batch, (struct error_event){.status = "memory", .message = NOT_RECORDED});
}
