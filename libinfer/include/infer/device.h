/* Devices, and the buffers that stay on them from run to run: weights and caches. */
#ifndef INFER_DEVICE_H
#define INFER_DEVICE_H

#include <infer/core.h>

/* Any number of threads may share a device. */
typedef struct infer_device infer_device;
typedef struct infer_buffer infer_buffer;

typedef enum infer_backend {
    INFER_BACKEND_AUTO = 0,   /* the best GPU, or else the CPU backend */
    INFER_BACKEND_VULKAN = 1, /* accepts a software driver too */
    INFER_BACKEND_CPU = 2,
} infer_backend;

INFER_API const char *infer_backend_name(infer_backend backend);

typedef struct infer_device_options {
    size_t size;
    infer_backend backend;
    int32_t index;         /* which Vulkan device, or -1 for the best */
    uint64_t memory_limit; /* the most bytes to allocate on a Vulkan device, or 0 for no limit */
} infer_device_options;

#define INFER_DEVICE_OPTIONS_INIT                                                                                      \
    {                                                                                                                  \
        sizeof(infer_device_options), INFER_BACKEND_AUTO, -1, 0                                                        \
    }

/* The number of Vulkan devices. With none, infer_last_error() says why. */
INFER_API int32_t infer_device_count(void);

INFER_API infer_status infer_device_open(const infer_device_options *options, infer_device **device);

/* The device lives on until its buffers and contexts are freed too. */
INFER_API void infer_device_close(infer_device *device);

/* The strings live as long as the device. */
typedef struct infer_device_info {
    size_t size;
    infer_backend backend;
    int32_t index; /* among the Vulkan devices; -1 for the CPU backend */
    const char *name;
    const char *driver;
    uint64_t memory_total;
    uint64_t memory_used; /* by this handle's buffers and contexts */
    uint32_t feature_count;
    bool software; /* a Vulkan driver that runs on the CPU */
} infer_device_info;

#define INFER_DEVICE_INFO_INIT                                                                                         \
    {                                                                                                                  \
        .size = sizeof(infer_device_info)                                                                              \
    }

INFER_API infer_status infer_device_get_info(const infer_device *device, infer_device_info *info);

/* A fast kernel or timing method. Each has a portable fallback. */
typedef struct infer_feature_info {
    size_t size;
    const char *name;
    const char *detail; /* how it is used, or why it is not */
    bool in_use;
} infer_feature_info;

#define INFER_FEATURE_INFO_INIT                                                                                        \
    {                                                                                                                  \
        .size = sizeof(infer_feature_info)                                                                             \
    }

INFER_API infer_status infer_device_get_feature(const infer_device *device, uint32_t index, infer_feature_info *info);

/* The most that a device was seen to do. */
typedef struct infer_device_peaks {
    size_t size;
    double bytes_per_second;     /* read from its memory */
    double flops_per_second;     /* on cooperative matrices, where they are in use and faster */
    double f32_flops_per_second; /* without them */
    double launch_ns;            /* of an empty dispatch and its barrier */
} infer_device_peaks;

#define INFER_DEVICE_PEAKS_INIT                                                                                        \
    {                                                                                                                  \
        .size = sizeof(infer_device_peaks)                                                                             \
    }

/* For Vulkan devices. It takes about two seconds and up to 1 GiB of the device, which should be otherwise idle. */
INFER_API infer_status infer_device_measure_peaks(infer_device *device, infer_device_peaks *peaks);

/* A tensor of fixed shape, filled with zeros. The name is what traces show. */
INFER_API infer_status infer_buffer_create(infer_device *device, const char *name, infer_type type, infer_shape shape,
                                           infer_buffer **buffer);

/* A read-only buffer over the caller's memory, such as a mapped file. CPU devices only. `data`
 * must be aligned to 4 bytes and outlive every run that uses the buffer. */
INFER_API infer_status infer_buffer_wrap(infer_device *device, const char *name, infer_type type, infer_shape shape,
                                         const void *data, infer_buffer **buffer);

/* Both block, and use GGUF's byte layout. `offset` and `size` are bytes, in whole blocks of the
 * type. Do not call them while a run on another thread uses the buffer. */
INFER_API infer_status infer_buffer_write(infer_buffer *buffer, size_t offset, const void *data, size_t size);
INFER_API infer_status infer_buffer_read(const infer_buffer *buffer, size_t offset, void *data, size_t size);

/* The memory is released once no graph uses the buffer either. */
INFER_API void infer_buffer_free(infer_buffer *buffer);

#endif
