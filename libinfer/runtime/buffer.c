/* The public face of buffers: checks, lifetime, and the stalls that they cause. */
#include "base/util.h"
#include "graph/code_books.h"
#include "trace/tracer.h"

#include <stdio.h>
#include <stdlib.h>

static _Atomic uint64_t next_id = 1;

static size_t buffer_bytes(const infer_buffer *buffer)
{
    const int64_t *ne = buffer->shape.ne;
    return infer_type_bytes(buffer->type, ne[0] * ne[1] * ne[2] * ne[3]);
}

static void report(const infer_buffer *buffer, enum stall_kind kind, uint64_t start, size_t bytes)
{
    if (buffer->backend != INFER_BACKEND_CPU)
        tracer_stall(NULL, &(struct stall){kind, buffer->name, start, now_ns(), bytes});
}

static void destroy(infer_buffer *buffer)
{
    if (!buffer->read_only && buffer->memory.size)
        buffer->device->ops->release(buffer->device, &buffer->memory);
    infer_device_close(buffer->device);
    free(buffer);
}

static infer_status describe(infer_device *device, const char *name, infer_type type, infer_shape shape,
                             infer_buffer **buffer)
{
    if (!device || !buffer)
        return FAIL(INFER_ERROR_ARGUMENT, "a buffer needs a device, and a place for its handle");
    *buffer = NULL;
    name = name ? name : "";
    infer_status status = shape_check(type, &shape);
    if (status != INFER_OK)
        return FAIL(status, "buffer '%s': %s", name, infer_last_error());
    for (int dim = 0; dim < INFER_MAX_DIMS; dim++)
        if (shape.length[dim] != INFER_LENGTH_FIXED)
            return FAIL(INFER_ERROR_ARGUMENT, "buffer '%s' must have a fixed shape; a view of it may follow a length",
                        name);
    infer_buffer *created = malloc(sizeof *created);
    if (!created)
        return FAIL_NO_MEMORY();
    *created = (infer_buffer){.references = 1,
                              .destroy = destroy,
                              .id = next_id++,
                              .device = device,
                              .backend = device->backend,
                              .type = type,
                              .shape = shape};
    snprintf(created->name, sizeof created->name, "%s", name);
    atomic_fetch_add(&device->references, 1);
    *buffer = created;
    return INFER_OK;
}

infer_status infer_buffer_create(infer_device *device, const char *name, infer_type type, infer_shape shape,
                                 infer_buffer **buffer)
{
    uint64_t start = now_ns();
    TRY(describe(device, name, type, shape, buffer));
    struct memory memory = {0};
    size_t size = buffer_bytes(*buffer);
    if (device->backend != INFER_BACKEND_CPU)
        size = round_up(size, CODE_BOOK_ALIGNMENT) + code_book_of(type).size;
    infer_status status = device->ops->allocate(device, MEMORY_BUFFER, size, &memory);
    if (status != INFER_OK) {
        error_set("no room for buffer '%s': %s", (*buffer)->name, infer_last_error());
        destroy(*buffer);
        *buffer = NULL;
        return status;
    }
    (*buffer)->memory = memory;
    report(*buffer, STALL_ALLOCATION, start, memory.size);
    return INFER_OK;
}

infer_status infer_buffer_wrap(infer_device *device, const char *name, infer_type type, infer_shape shape,
                               const void *data, infer_buffer **buffer)
{
    if (device && device->backend != INFER_BACKEND_CPU)
        return FAIL(INFER_ERROR_UNSUPPORTED, "only a CPU device can wrap the caller's memory");
    if (!data || (uintptr_t)data % 4)
        return FAIL(INFER_ERROR_ARGUMENT, "the memory to wrap is %s", data ? "not aligned to 4 bytes" : "NULL");
    TRY(describe(device, name, type, shape, buffer));
    (*buffer)->read_only = true;
    (*buffer)->memory = (struct memory){.host = (void *)data, .size = buffer_bytes(*buffer)};
    return INFER_OK;
}

static infer_status check_range(const infer_buffer *buffer, size_t offset, const void *data, size_t size)
{
    if (!buffer || (!data && size))
        return FAIL(INFER_ERROR_ARGUMENT, "the %s is NULL", buffer ? "data" : "buffer");
    size_t total = buffer_bytes(buffer);
    if (offset > total || size > total - offset)
        return FAIL(INFER_ERROR_ARGUMENT, "%zu bytes at offset %zu do not fit in buffer '%s', which has %zu", size,
                    offset, buffer->name, total);
    const struct type_info *type = type_info(buffer->type);
    if (offset % type->block_bytes || size % type->block_bytes)
        return FAIL(INFER_ERROR_ARGUMENT, "%zu bytes at offset %zu of buffer '%s' are not whole %u-byte blocks of %s",
                    size, offset, buffer->name, type->block_bytes, type->name);
    return INFER_OK;
}

infer_status infer_buffer_write(infer_buffer *buffer, size_t offset, const void *data, size_t size)
{
    uint64_t start = now_ns();
    TRY(check_range(buffer, offset, data, size));
    if (buffer->read_only)
        return FAIL(INFER_ERROR_ARGUMENT, "buffer '%s' is read-only", buffer->name);
    if (size)
        TRY(buffer->device->ops->write(buffer, offset, data, size));
    report(buffer, STALL_TRANSFER, start, size);
    return INFER_OK;
}

infer_status infer_buffer_read(const infer_buffer *buffer, size_t offset, void *data, size_t size)
{
    uint64_t start = now_ns();
    TRY(check_range(buffer, offset, data, size));
    if (size)
        TRY(buffer->device->ops->read(buffer, offset, data, size));
    report(buffer, STALL_TRANSFER, start, size);
    return INFER_OK;
}

void infer_buffer_free(infer_buffer *buffer)
{
    if (buffer)
        buffer_release(buffer);
}
