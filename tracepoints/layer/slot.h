/* The slot is the 8 bytes of push constants where a patched shader looks for the address of its stamp. They follow the
 * shader's own: at the end of 256 bytes, they cost each dispatch of an H200 three times as much.
 *
 * Pipeline layouts are widened to hold it, all to one range. One pipeline's slot may cover values that the program has
 * pushed for another, so the layer keeps a copy, and puts them back ahead of a dispatch that can read them. */
#ifndef TRACEPOINTS_LAYER_SLOT_H
#define TRACEPOINTS_LAYER_SLOT_H

#include "tracepoints/layer/device.h"

enum { PUSH_WORDS = MAX_PUSH_BYTES / sizeof(uint32_t), NO_SLOT = MAX_PUSH_BYTES };

/* The push constants of one command buffer. */
struct push_state {
    /* A bit for each word. Zeroed, nothing is known. */
    struct push_masks {
        uint64_t pushed;  /* by the program */
        uint64_t covered; /* by the layer since */
        uint64_t zeroed;  /* those of them that hold 0 */
        uint64_t owned;   /* those with an owner */
    } masks;
    uint32_t values[PUSH_WORDS];
    /* Once the program has a layout that could not be widened. A draw may then read the words, and has no hook, so they
     * come back straight after each dispatch. */
    struct push_owner {
        VkPipelineLayout layout;
        VkShaderStageFlags stages;
    } owners[PUSH_WORDS];
};

/* Once the device is made. On failure, nothing is patched. */
void slot_set_up(struct device *device);
void slot_tear_down(struct device *device);

/* For the maps from layouts and pipelines to their slots. */
void *slot_as_value(uint32_t offset);
/* NO_SLOT for one that is not there. */
uint32_t slot_find(struct device *device, const struct map *map, const void *handle);

static inline uint64_t words_below(uint32_t offset)
{
    return offset < MAX_PUSH_BYTES ? (UINT64_C(1) << offset / sizeof(uint32_t)) - 1 : UINT64_MAX;
}

/* For a push of the program's that ends within MAX_PUSH_BYTES. */
static inline void slot_note_push(struct push_state *state, uint32_t offset, uint32_t size, const void *values)
{
    uint64_t words = words_below(offset + size) & ~words_below(offset);
    state->masks.pushed |= words;
    state->masks.covered &= ~words;
    state->masks.zeroed &= ~words;
    memcpy((char *)state->values + offset, values, size);
}

/* For any push, on a device with `foreign_layouts`. It comes ahead of the program's own call. */
void slot_note_owned_push(const struct device *device, VkCommandBuffer buffer, struct push_state *state,
                          const VkPushConstantsInfo *push);

/* Puts back those of the words that are the program's, and covered. */
void slot_restore(const struct device *device, VkCommandBuffer buffer, struct push_state *state, uint64_t words);

static inline void slot_before_dispatch(const struct device *device, VkCommandBuffer buffer, struct push_state *state,
                                        uint32_t offset, VkDeviceAddress address)
{
    struct push_masks *masks = &state->masks;
    if (masks->covered & masks->pushed & words_below(offset))
        slot_restore(device, buffer, state, words_below(offset));
    uint64_t slot = offset == NO_SLOT ? 0 : UINT64_C(3) << offset / sizeof(uint32_t);
    if (!slot || (!address && !(slot & ~masks->zeroed)))
        return;
    masks->covered |= slot;
    masks->zeroed = address ? masks->zeroed & ~slot : masks->zeroed | slot;
    device->next.CmdPushConstants(buffer, device->slot_layout, VK_SHADER_STAGE_COMPUTE_BIT, offset, sizeof address,
                                  &address);
}

static inline void slot_after_dispatch(const struct device *device, VkCommandBuffer buffer, struct push_state *state)
{
    if (state->masks.covered & state->masks.owned)
        slot_restore(device, buffer, state, state->masks.owned);
}

#endif
