/* Moves buffers between GGUF's layout and the device's.
 *
 * GGUF's blocks are 18, 34 or 210 bytes long, which rules out wide loads. On the device each field of
 * the blocks has a plane of its own, widest first: the same bytes, aligned, with neighbouring threads
 * reading neighbouring memory. shaders/lib/weights.glsl is the reader. */
#include "base/util.h"
#include "graph/code_books.h"
#include "vulkan/device.h"

#include <string.h>

enum { MAX_PLANES = 5, STAGING_BYTES = 8 << 20 };

struct field {
    uint8_t offset;
    uint8_t size; /* 0 ends the list */
};

static const struct field layouts[TYPE_ID_LIMIT][MAX_PLANES] = {
    [INFER_TYPE_F32] = {{0, 4}},
    [INFER_TYPE_I32] = {{0, 4}},
    [INFER_TYPE_F16] = {{0, 2}},
    [INFER_TYPE_BF16] = {{0, 2}},
    [INFER_TYPE_Q4_0] = {{2, 16}, {0, 2}},
    [INFER_TYPE_Q4_1] = {{4, 16}, {0, 4}},
    [INFER_TYPE_Q5_0] = {{6, 16}, {2, 4}, {0, 2}},
    [INFER_TYPE_Q5_1] = {{8, 16}, {4, 4}, {0, 4}},
    [INFER_TYPE_Q8_0] = {{2, 16}, {18, 16}, {0, 2}},
    [INFER_TYPE_Q2_K] = {{16, 64}, {0, 16}, {80, 4}},
    [INFER_TYPE_Q3_K] = {{32, 64}, {0, 32}, {96, 8}, {104, 4}, {108, 2}},
    [INFER_TYPE_Q4_K] = {{16, 128}, {0, 16}},
    [INFER_TYPE_Q5_K] = {{48, 128}, {16, 32}, {0, 16}},
    [INFER_TYPE_Q6_K] = {{0, 128}, {128, 64}, {192, 16}, {208, 2}},
    [INFER_TYPE_IQ4_NL] = {{2, 16}, {0, 2}},
    [INFER_TYPE_IQ4_XS] = {{8, 128}, {0, 8}},
    [INFER_TYPE_IQ2_XXS] = {{2, 64}, {0, 2}},
    [INFER_TYPE_IQ2_XS] = {{2, 64}, {66, 8}, {0, 2}},
    [INFER_TYPE_IQ2_S] = {{2, 32}, {34, 32}, {66, 8}, {74, 8}, {0, 2}},
    [INFER_TYPE_IQ3_XXS] = {{2, 64}, {66, 32}, {0, 2}},
    [INFER_TYPE_IQ3_S] = {{2, 64}, {74, 32}, {66, 8}, {106, 4}, {0, 2}},
    [INFER_TYPE_MXFP4] = {{1, 16}, {0, 1}},
};

/* Blocks that pass through the staging memory together. They lie there in planes too. */
struct batch {
    const infer_buffer *buffer;
    const struct memory *staging;
    size_t first;
    size_t count;
    bool to_device;
};

static void record_copies(VkCommandBuffer commands, void *user)
{
    const struct batch *batch = user;
    const infer_buffer *buffer = batch->buffer;
    const int64_t *ne = buffer->shape.ne;
    size_t blocks = (size_t)(ne[0] * ne[1] * ne[2] * ne[3]) / type_info(buffer->type)->block;
    VkDeviceSize staged = memory_offset(batch->staging);
    VkDeviceSize plane = memory_offset(&buffer->memory);
    for (int p = 0; p < MAX_PLANES && layouts[buffer->type][p].size; p++) {
        size_t size = layouts[buffer->type][p].size;
        VkDeviceSize stored = plane + batch->first * size;
        if (batch->to_device)
            vkCmdCopyBuffer(commands, memory_buffer(batch->staging), memory_buffer(&buffer->memory), 1,
                            &(VkBufferCopy){staged, stored, batch->count * size});
        else
            vkCmdCopyBuffer(commands, memory_buffer(&buffer->memory), memory_buffer(batch->staging), 1,
                            &(VkBufferCopy){stored, staged, batch->count * size});
        staged += batch->count * size;
        plane += blocks * size;
    }
    /* With a copy of its own behind each buffer, no kernel needs another address or shared memory for it. */
    struct code_book book = code_book_of(buffer->type);
    if (book.size && batch->to_device)
        vkCmdUpdateBuffer(commands, memory_buffer(&buffer->memory),
                          memory_offset(&buffer->memory) +
                              round_up(plane - memory_offset(&buffer->memory), CODE_BOOK_ALIGNMENT),
                          book.size, book.magnitudes);
}

static inline void copy_each(char *to, size_t to_stride, const char *from, size_t from_stride, size_t size,
                             size_t count)
{
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * to_stride, from + i * from_stride, size);
}

/* A constant size turns a call for each field into a move. */
static void copy_fields(char *to, size_t to_stride, const char *from, size_t from_stride, size_t size, size_t count)
{
    if (to_stride == from_stride)
        memcpy(to, from, size * count);
    else if (size == 1)
        copy_each(to, to_stride, from, from_stride, 1, count);
    else if (size == 2)
        copy_each(to, to_stride, from, from_stride, 2, count);
    else if (size == 4)
        copy_each(to, to_stride, from, from_stride, 4, count);
    else if (size == 16)
        copy_each(to, to_stride, from, from_stride, 16, count);
    else
        copy_each(to, to_stride, from, from_stride, size, count);
}

static void rearrange(const struct batch *batch, char *blocks)
{
    size_t block_bytes = type_info(batch->buffer->type)->block_bytes;
    char *plane = batch->staging->host;
    for (int p = 0; p < MAX_PLANES && layouts[batch->buffer->type][p].size; p++) {
        struct field field = layouts[batch->buffer->type][p];
        if (batch->to_device)
            copy_fields(plane, field.size, blocks + field.offset, block_bytes, field.size, batch->count);
        else
            copy_fields(blocks + field.offset, block_bytes, plane, field.size, field.size, batch->count);
        plane += batch->count * field.size;
    }
}

static infer_status move(const infer_buffer *buffer, size_t offset, char *data, size_t size, bool to_device)
{
    struct vulkan_device *device = vulkan_device_of(buffer->device);
    size_t block_bytes = type_info(buffer->type)->block_bytes;
    infer_status status = INFER_OK;
    pthread_mutex_lock(&device->errand_lock);
    if (!device->staging.size)
        status = memory_allocate(&device->base, MEMORY_HOST_ARENA, STAGING_BYTES, &device->staging);
    for (size_t done = 0; done < size && status == INFER_OK;) {
        struct batch batch = {buffer, &device->staging, (offset + done) / block_bytes,
                              MIN(size - done, STAGING_BYTES) / block_bytes, to_device};
        if (to_device)
            rearrange(&batch, data + done);
        status = errand_run(device, record_copies, &batch);
        if (!to_device && status == INFER_OK)
            rearrange(&batch, data + done);
        done += batch.count * block_bytes;
    }
    pthread_mutex_unlock(&device->errand_lock);
    return status;
}

infer_status planes_write(infer_buffer *buffer, size_t offset, const void *data, size_t size)
{
    return move(buffer, offset, (char *)data, size, true);
}

infer_status planes_read(const infer_buffer *buffer, size_t offset, void *data, size_t size)
{
    return move(buffer, offset, data, size, false);
}
