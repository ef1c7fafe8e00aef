/* The slot is the last 8 bytes of the push constants, where a patched shader looks for the address of its stamp.
 *
 * Pipeline layouts are widened to hold it, all to one range. Values then stay valid from one pipeline to the next, and
 * with nobody listening a command buffer costs one push, of 0. */
#ifndef TRACEPOINTS_LAYER_SLOT_H
#define TRACEPOINTS_LAYER_SLOT_H

#include "tracepoints/layer/device.h"

/* What is known of it in one command buffer. Zeroed, nothing is. */
struct slot {
    bool filled; /* by the layer, with 0 or the address of a stamp */
    /* Where the program has pushed values of its own there. They come back after each patched dispatch. */
    struct displaced_word {
        VkPipelineLayout layout; /* NULL for none */
        VkShaderStageFlags stages;
        uint32_t value;
    } words[2];
};

/* Once the device is made. On failure, nothing is patched. */
void slot_set_up(struct device *device);
void slot_tear_down(struct device *device);

static inline bool slot_is_taken(const struct slot *slot)
{
    return slot->words[0].layout || slot->words[1].layout;
}

static inline void slot_fill(const struct device *device, VkCommandBuffer buffer, struct slot *slot,
                             VkDeviceAddress address)
{
    device->next.CmdPushConstants(buffer, device->slot_layout, VK_SHADER_STAGE_COMPUTE_BIT, device->slot_offset,
                                  sizeof address, &address);
    slot->filled = true;
}

void slot_restore(const struct device *device, VkCommandBuffer buffer, struct slot *slot);

/* For a push of the program's that reaches the slot, or is for other stages. */
void slot_note_push(struct device *device, struct slot *slot, VkPushConstantsInfo push);

#endif
