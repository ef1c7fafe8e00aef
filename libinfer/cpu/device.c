/* The CPU as a device: host memory, and the choice of instruction set. */
#include "cpu/cpu.h"

#include "base/util.h"
#include "cpu/executor.h"
#include "cpu/pool.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void destroy(infer_device *device)
{
    free(device);
}

/* calloc() zeroes large blocks lazily, so the unused part of a KV cache takes no memory. */
static infer_status allocate(infer_device *device, enum memory_use use, size_t size, struct memory *memory)
{
    (void)use;
    char *block = calloc(1, size + ARENA_ALIGNMENT);
    if (!block)
        return FAIL(INFER_ERROR_MEMORY, "out of host memory: %.1f MiB more are needed, with %.1f MiB in use",
                    (double)size / 0x1p20, (double)atomic_load(&device->memory_used) / 0x1p20);
    size_t padding = ARENA_ALIGNMENT - (uintptr_t)block % ARENA_ALIGNMENT;
    *memory = (struct memory){.host = block + padding, .size = size, .handle = block};
    atomic_fetch_add(&device->memory_used, size);
    return INFER_OK;
}

static void release(infer_device *device, struct memory *memory)
{
    if (memory->handle)
        atomic_fetch_sub(&device->memory_used, memory->size);
    free(memory->handle);
    *memory = (struct memory){0};
}

static infer_status write_buffer(infer_buffer *buffer, size_t offset, const void *data, size_t size)
{
    memcpy((char *)buffer->memory.host + offset, data, size);
    return INFER_OK;
}

static infer_status read_buffer(const infer_buffer *buffer, size_t offset, void *data, size_t size)
{
    memcpy(data, (const char *)buffer->memory.host + offset, size);
    return INFER_OK;
}

static void read_processor_name(char name[DEVICE_TEXT_MAX])
{
    snprintf(name, DEVICE_TEXT_MAX, "CPU");
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file)
        return;
    char line[DEVICE_TEXT_MAX];
    while (fgets(line, sizeof line, file))
        if (sscanf(line, "model name : %200[^\n]", name) == 1)
            break;
    fclose(file);
}

static bool avx2_is_disabled(void)
{
    const char *setting = getenv("INFER_CPU_DISABLE");
    return setting && strcmp(setting, "avx2") == 0;
}

const struct vector_ops *vector_in_use(void)
{
    const struct vector_ops *avx2 = avx2_is_disabled() ? NULL : vector_avx2();
    return avx2 ? avx2 : &vector_portable;
}

static void choose_vector_ops(struct cpu_device *cpu)
{
    const char *setting = getenv("INFER_CPU_DISABLE");
    bool disabled = avx2_is_disabled();
    if (setting && *setting && !disabled)
        log_message(INFER_LOG_WARNING, "INFER_CPU_DISABLE=%s is ignored: the only feature is avx2", setting);
    cpu->vector = vector_in_use();

    struct device_feature *feature = &cpu->base.features[cpu->base.feature_count++];
    const char *why_not = disabled ? "turned off by INFER_CPU_DISABLE" : "the processor lacks AVX2, FMA or F16C";
    feature->name = "avx2";
    feature->in_use = cpu->vector != &vector_portable;
    snprintf(feature->detail, sizeof feature->detail, "%s",
             feature->in_use ? "dot products and weight decoding use AVX2, FMA and F16C" : why_not);
}

infer_status cpu_device_open(infer_device **device)
{
    static const struct device_ops ops = {
        .destroy = destroy,
        .allocate = allocate,
        .release = release,
        .write = write_buffer,
        .read = read_buffer,
        .create_executor = cpu_executor_create,
    };
    struct cpu_device *cpu = calloc(1, sizeof *cpu);
    if (!cpu)
        return FAIL_NO_MEMORY();
    cpu->base.ops = &ops;
    cpu->base.backend = INFER_BACKEND_CPU;
    cpu->base.index = -1;
    cpu->base.memory_total = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    read_processor_name(cpu->base.name);
    snprintf(cpu->base.driver, sizeof cpu->base.driver, "libinfer %s, usable cores: %u", infer_version(),
             usable_cores());
    choose_vector_ops(cpu);
    *device = &cpu->base;
    return INFER_OK;
}
