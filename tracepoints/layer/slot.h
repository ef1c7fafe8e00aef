/* The slot is the 8 bytes of push constants where a patched shader looks for the address of its stamp. They follow the
 * shader's own: at the end of 256 bytes, they cost each dispatch of an H200 three times as much.
 *
 * Pipeline layouts are widened to hold it, all to one range. The layer holds the program's pushes back, and makes one
 * for each dispatch, of its values and the slot together. ggml pushes for every dispatch, so that adds no call. */
#ifndef TRACEPOINTS_LAYER_SLOT_H
#define TRACEPOINTS_LAYER_SLOT_H

#include "tracepoints/layer/device.h"

enum { NO_SLOT = MAX_PUSH_BYTES };

/* The push constants of one command buffer. */
struct push_state {
    /* A bit for each word that the program has pushed. Words are held or owned, never some of each. */
    struct push_masks {
        uint64_t held;
        uint64_t owned;
    } masks;
    uint32_t values[MAX_PUSH_WORDS];
    /* Once the program has a layout that could not be widened. A draw may then read the words, and has no hook. So its
     * pushes are passed on at once, and what a slot covers comes back straight after the dispatch. */
    struct push_owner {
        VkPipelineLayout layout;
        VkShaderStageFlags stages;
    } owners[MAX_PUSH_WORDS];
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
static inline void slot_hold_push(struct push_state *state, uint32_t offset, uint32_t size, const void *values)
{
    state->masks.held |= words_below(offset + size) & ~words_below(offset);
    memcpy((char *)state->values + offset, values, size);
}

/* For any push, on a device with `foreign_layouts`. It comes ahead of the program's own call. */
void slot_note_owned_push(const struct device *device, VkCommandBuffer buffer, struct push_state *state,
                          const VkPushConstantsInfo *push);

static inline void slot_push(const struct device *device, VkCommandBuffer buffer, uint32_t offset, uint32_t size,
                             const void *values)
{
    device->next.CmdPushConstants(buffer, device->slot_layout, VK_SHADER_STAGE_COMPUTE_BIT, offset, size, values);
}

void slot_push_held(const struct device *device, VkCommandBuffer buffer, const struct push_state *state);

static inline void slot_before_dispatch(const struct device *device, VkCommandBuffer buffer, struct push_state *state,
                                        uint32_t offset, VkDeviceAddress address)
{
    if (offset == NO_SLOT) {
        slot_push_held(device, buffer, state);
    } else if (state->masks.owned) {
        slot_push(device, buffer, offset, sizeof address, &(VkDeviceAddress){address});
    } else {
        /* The slot may cover values that the program has pushed for another pipeline. */
        uint32_t *slot = state->values + offset / sizeof *slot;
        const uint32_t covered[] = {slot[0], slot[1]};
        __builtin_memcpy(slot, &address, sizeof address);
        slot_push(device, buffer, 0, offset + sizeof address, state->values);
        __builtin_memcpy(slot, covered, sizeof covered);
    }
}

void slot_restore(const struct device *device, VkCommandBuffer buffer, const struct push_state *state, uint32_t offset);

static inline void slot_after_dispatch(const struct device *device, VkCommandBuffer buffer,
                                       const struct push_state *state, uint32_t offset)
{
    if (state->masks.owned && offset != NO_SLOT)
        slot_restore(device, buffer, state, offset);
}

#endif
