/* Devices unlike the one at hand, mocked by standing between libinfer and the Vulkan loader: one with the smallest
 * limits that libinfer accepts, and an integrated GPU with two heaps. Also the pipeline cache on disk. */
#include "base/util.h"
#include "tests/support/scene.h"
#include "tests/support/vulkan_loader.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum mock { REAL, SMALLEST, TOO_SMALL, TWO_HEAPS, MANY_THREADS };

/* The specification's least, but for the two that libinfer asks to have doubled. */
enum { THREADS = 256, SHARED_BYTES = 32768, GROUPS = 65535, BUFFER_BYTES = 1 << 30 };
enum { MIB = 1 << 20, HEAP_MIB = 40 };

static enum mock mock;
static uint64_t heap_bytes[2];
static size_t cache_bytes_given;

static void clear_mock(void)
{
    mock = REAL;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
void vkGetPhysicalDeviceProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties *properties)
{
    NEXT(vkGetPhysicalDeviceProperties)(device, properties);
    if (mock == REAL)
        return;
    /* A software driver gets smaller workgroups, which would pass any test. */
    properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
    if (mock == SMALLEST) /* either limit holds a line of threads back */
        properties->limits.maxComputeWorkGroupSize[0] = THREADS;
    else if (mock != MANY_THREADS)
        properties->limits.maxComputeWorkGroupInvocations = THREADS;
    properties->limits.maxComputeSharedMemorySize = mock == TOO_SMALL ? SHARED_BYTES / 2 : SHARED_BYTES;
    properties->limits.maxComputeWorkGroupCount[0] = GROUPS;
}

void vkGetPhysicalDeviceProperties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2 *properties)
{
    NEXT(vkGetPhysicalDeviceProperties2)(device, properties);
    VkPhysicalDeviceMaintenance4Properties *buffers = properties->pNext;
    if (mock == SMALLEST && buffers && buffers->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES)
        buffers->maxBufferSize = BUFFER_BYTES;
}

/* The mock's two types, each with a heap, both stand for the driver's first that has all their properties. */
static const VkMemoryPropertyFlags mappable =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
static uint32_t real_type;

void vkGetPhysicalDeviceMemoryProperties(VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties *memory)
{
    NEXT(vkGetPhysicalDeviceMemoryProperties)(device, memory);
    if (mock != TWO_HEAPS)
        return;
    for (real_type = 0; (memory->memoryTypes[real_type].propertyFlags & mappable) != mappable;)
        real_type++;
    *memory = (VkPhysicalDeviceMemoryProperties){
        2,
        {{VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0}, {mappable, 1}},
        2,
        {{(uint64_t)HEAP_MIB * MIB, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}, {(uint64_t)HEAP_MIB * MIB, 0}}};
}

void vkGetBufferMemoryRequirements(VkDevice device, VkBuffer buffer, VkMemoryRequirements *needs)
{
    NEXT(vkGetBufferMemoryRequirements)(device, buffer, needs);
    needs->memoryTypeBits = mock == TWO_HEAPS ? 3 : needs->memoryTypeBits;
}

VkResult vkAllocateMemory(VkDevice device, const VkMemoryAllocateInfo *asked, const VkAllocationCallbacks *heap,
                          VkDeviceMemory *memory)
{
    VkMemoryAllocateInfo info = *asked;
    if (mock == TWO_HEAPS) {
        heap_bytes[info.memoryTypeIndex] += info.allocationSize;
        info.memoryTypeIndex = real_type;
    }
    return NEXT(vkAllocateMemory)(device, &info, heap, memory);
}

/* The validation layer holds shared memory to the real limit, which on lavapipe is the mock's. */
VkResult vkCreateComputePipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                  const VkComputePipelineCreateInfo *info, const VkAllocationCallbacks *heap,
                                  VkPipeline *pipelines)
{
    ck_assert(mock == REAL || mock == MANY_THREADS ||
              *(const uint32_t *)info->stage.pSpecializationInfo->pData <= THREADS);
    return NEXT(vkCreateComputePipelines)(device, cache, count, info, heap, pipelines);
}

VkResult vkCreatePipelineCache(VkDevice device, const VkPipelineCacheCreateInfo *info,
                               const VkAllocationCallbacks *heap, VkPipelineCache *cache)
{
    cache_bytes_given = info->initialDataSize;
    return NEXT(vkCreatePipelineCache)(device, info, heap, cache);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

/* The kernels that want the most shared memory and threads. */
static struct scene *run_largest_kernels(infer_device *device)
{
    struct scene *scene = scene_create(device, "on", 1, 2);
    infer_tensor *weights = scene_buffer(scene, INFER_TYPE_Q4_0, DIMS(14336, 8));
    scene_output(scene, infer_mul_mat(weights, scene_input(scene, DIMS(14336), 1)));
    scene_output(scene, infer_rms_norm(scene_input(scene, DIMS(4096), 1), 1e-5F));
    infer_tensor *cache = scene_buffer(scene, INFER_TYPE_F16, DIMS(256, 70));
    scene_output(scene, infer_flash_attn(scene_input(scene, DIMS(256, 2, 8), 1), cache, cache, NULL, NULL));
    scene_run(scene);
    return scene;
}

START_TEST(smallest_limits)
{
    mock = SMALLEST;
    infer_device *vulkan = open_device(INFER_BACKEND_VULKAN);
    infer_device *cpu = open_device(INFER_BACKEND_CPU);
    struct scene *ours = run_largest_kernels(vulkan);
    struct scene *reference = run_largest_kernels(cpu);
    assert_same_outputs("the largest kernels", ours, reference, TOLERANCE_F32);
    scene_free(ours);
    scene_free(reference);

    infer_buffer *buffer;
    ck_assert_int_eq(
        infer_buffer_create(vulkan, "large", INFER_TYPE_F32, INFER_SHAPE(1024, BUFFER_BYTES / 4096 + 1), &buffer),
        INFER_ERROR_MEMORY);
    ck_assert_ptr_nonnull(strstr(infer_last_error(), "allows 1024.0 MiB"));
    close_device(cpu);
    close_device(vulkan);
}

/* Each subgroup has its own sums in shared memory, which the validation layer counts. Here they have four lanes. */
START_TEST(many_narrow_subgroups)
{
    mock = MANY_THREADS;
    setenv("LP_NATIVE_VECTOR_WIDTH", "128", true);
    infer_device *device = open_device(INFER_BACKEND_VULKAN);
    unsetenv("LP_NATIVE_VECTOR_WIDTH");
    struct scene *scene = scene_create(device, "on", 1, 1);
    infer_tensor *weights = scene_buffer(scene, INFER_TYPE_Q4_0, DIMS(16384, 4));
    scene_output(scene, infer_mul_mat(weights, scene_input(scene, DIMS(16384), 1)));
    scene_run(scene);
    scene_free(scene);
    close_device(device);
}

START_TEST(below_the_limits)
{
    mock = TOO_SMALL;
    infer_device_options options = INFER_DEVICE_OPTIONS_INIT;
    options.backend = INFER_BACKEND_VULKAN;
    infer_device *device;
    ck_assert_int_eq(infer_device_open(&options, &device), INFER_ERROR_UNSUPPORTED);
    ck_assert_ptr_nonnull(strstr(infer_last_error(), "lacks 32 KiB of shared memory"));
}

START_TEST(both_heaps)
{
    enum { PIECE_MIB = 16, PIECES = 2 * (HEAP_MIB / PIECE_MIB) };
    mock = TWO_HEAPS;
    infer_device *device = open_device(INFER_BACKEND_VULKAN);
    infer_device_info info = INFER_DEVICE_INFO_INIT;
    ASSERT_OK(infer_device_get_info(device, &info));
    ck_assert_uint_eq(info.memory_total, 2 * (uint64_t)HEAP_MIB * MIB);
    heap_bytes[0] = heap_bytes[1] = 0;
    infer_buffer *buffers[PIECES + 1];
    for (int i = 0; i <= PIECES; i++) {
        ck_assert_int_eq(
            infer_buffer_create(device, "large", INFER_TYPE_F32, INFER_SHAPE(MIB / 4, PIECE_MIB), &buffers[i]),
            i < PIECES ? INFER_OK : INFER_ERROR_MEMORY);
        ck_assert_uint_eq(heap_bytes[0] / MIB / PIECE_MIB, MIN(i + 1, PIECES / 2)); /* the device's own comes first */
    }
    ck_assert_uint_eq(heap_bytes[1] / MIB / PIECE_MIB, PIECES / 2);
    for (int i = 0; i < PIECES; i++)
        infer_buffer_free(buffers[i]);
    close_device(device);
}

/* Returns the bytes that the driver got from the disk. */
static size_t start_and_run(void)
{
    cache_bytes_given = 0;
    infer_device *device = open_device(INFER_BACKEND_VULKAN);
    size_t given = cache_bytes_given;
    struct scene *scene = scene_create(device, "on", 1, 1);
    scene_output(scene, infer_scale(scene_input(scene, DIMS(8), 1), 2));
    scene_run(scene);
    scene_free(scene);
    close_device(device);
    return given;
}

START_TEST(cache_on_disk)
{
    char folder[] = "/tmp/infer-cache-XXXXXX";
    char path[sizeof folder + 16];
    ck_assert_ptr_nonnull(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/new", folder);
    setenv("INFER_CACHE_DIR", path, true);
    ck_assert_uint_eq(start_and_run(), 0);
    ck_assert_uint_gt(start_and_run(), 0);

    glob_t files;
    snprintf(path, sizeof path, "%s/new/*", folder);
    ck_assert_int_eq(glob(path, 0, NULL, &files), 0);
    ck_assert_uint_eq(files.gl_pathc, 1);
    FILE *file = fopen(files.gl_pathv[0], "r+");
    ck_assert(file && fputs("damage", file) >= 0 && fclose(file) == 0);
    ck_assert_uint_eq(start_and_run(), 0);
    ck_assert_uint_gt(start_and_run(), 0);

    /* Neither a folder that cannot be made nor none at all stops a run. */
    setenv("INFER_CACHE_DIR", files.gl_pathv[0], true);
    ck_assert_uint_eq(start_and_run(), 0);
    setenv("INFER_CACHE_DIR", "", true);
    ck_assert_uint_eq(start_and_run(), 0);
    unsetenv("INFER_CACHE_DIR");

    snprintf(path, sizeof path, "%s/new", folder);
    ck_assert(unlink(files.gl_pathv[0]) == 0 && rmdir(path) == 0 && rmdir(folder) == 0);
    globfree(&files);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("Vulkan limits");
    if (vulkan_or_skip("vulkan_limits")) {
        TCase *tcase = add_case(suite, "vulkan_limits");
        tcase_add_checked_fixture(tcase, clear_mock, NULL);
        tcase_add_test(tcase, smallest_limits);
        tcase_add_test(tcase, many_narrow_subgroups);
        tcase_add_test(tcase, below_the_limits);
        tcase_add_test(tcase, both_heaps);
        tcase_add_test(tcase, cache_on_disk);
    }
    return suite;
}
