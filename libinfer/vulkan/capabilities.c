/* Asks a device what it has, decides which fast kernels to use, and keeps the reason for each answer. */
#include "base/util.h"
#include "vulkan/pipeline.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ENABLED = 8, PREFERRED_LANES = 32, FEWEST_LANES = 8, GUESSED_CORES = 32, MAX_MATRIX_SHAPES = 128 };

/* What the device offers, and then what we enable of it. */
struct survey {
    struct vulkan_device *device;
    VkExtensionProperties *offered;
    uint32_t offered_count;
    const char *enabled[MAX_ENABLED];
    uint32_t enabled_count;
    VkPhysicalDeviceVulkan11Properties properties11;
    VkPhysicalDeviceVulkan12Properties properties12;
    VkPhysicalDeviceVulkan12Features offered12;
    bool has_fragment_shape;

    VkPhysicalDeviceFeatures2 features;
    VkPhysicalDeviceVulkan11Features features11;
    VkPhysicalDeviceVulkan12Features features12;
    VkPhysicalDeviceSubgroupSizeControlFeatures size_control;
    VkPhysicalDeviceShaderIntegerDotProductFeatures integer_dot;
    VkPhysicalDeviceShaderClockFeaturesKHR clock;
    VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR statistics;
#ifdef VK_KHR_cooperative_matrix
    VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices;
#endif
};

void capability_set(struct vulkan_device *device, enum capability capability, bool in_use, const char *format, ...)
{
    struct device_feature *feature = &device->base.features[capability];
    feature->in_use = in_use;
    va_list args;
    va_start(args, format);
    vsnprintf(feature->detail, sizeof feature->detail, format, args);
    va_end(args);
}

static bool offers(const struct survey *survey, const char *extension)
{
    for (uint32_t i = 0; i < survey->offered_count; i++)
        if (strcmp(survey->offered[i].extensionName, extension) == 0)
            return true;
    return false;
}

static void query_features(const struct survey *survey, void *features)
{
    VkPhysicalDeviceFeatures2 head = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, .pNext = features};
    vkGetPhysicalDeviceFeatures2(survey->device->physical, &head);
}

static void query_properties(const struct survey *survey, void *properties)
{
    VkPhysicalDeviceProperties2 head = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = properties};
    vkGetPhysicalDeviceProperties2(survey->device->physical, &head);
}

static void enable(struct survey *survey, const char *extension, void *features)
{
    if (extension)
        survey->enabled[survey->enabled_count++] = extension;
    ((VkBaseOutStructure *)features)->pNext = survey->features.pNext;
    survey->features.pNext = features;
}

/* Each of these returns why the capability cannot be used, or enables it and returns NULL. */

static const char *try_subgroups(struct survey *survey)
{
    struct vulkan_device *device = survey->device;
    VkSubgroupFeatureFlags needed =
        VK_SUBGROUP_FEATURE_ARITHMETIC_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT | VK_SUBGROUP_FEATURE_VOTE_BIT;
    if ((survey->properties11.subgroupSupportedOperations & needed) != needed)
        return "the device has no subgroup arithmetic, shuffles or votes";
    if (!offers(survey, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME))
        return "the driver lacks " VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME;
    VkPhysicalDeviceSubgroupSizeControlProperties sizes = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES};
    survey->size_control.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES;
    query_properties(survey, &sizes);
    query_features(survey, &survey->size_control);
    uint32_t lanes = MIN(MAX(PREFERRED_LANES, sizes.minSubgroupSize), sizes.maxSubgroupSize);
    bool can_ask =
        survey->size_control.subgroupSizeControl && sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT;
    if (!survey->size_control.computeFullSubgroups || (!can_ask && sizes.minSubgroupSize != sizes.maxSubgroupSize))
        return "the driver cannot promise full subgroups of one size";
    if (lanes < 4 || lanes > 64)
        return "the kernels need subgroups of 4 to 64";
    device->lanes = lanes;
    device->narrow_lanes = MIN(MAX(FEWEST_LANES, sizes.minSubgroupSize), lanes);
    device->request_lanes = sizes.minSubgroupSize != sizes.maxSubgroupSize;
    if (device->request_lanes) {
        uint32_t *threads = &device->properties.limits.maxComputeWorkGroupInvocations;
        *threads = (uint32_t)MIN(*threads, (uint64_t)device->narrow_lanes * sizes.maxComputeWorkgroupSubgroups);
    }
    enable(survey, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME, &survey->size_control);
    capability_set(device, CAN_SUBGROUPS, true, "mat-vec, norms and attention reduce in subgroups of %u",
                   device->narrow_lanes);
    return NULL;
}

static const char *try_integer_dot(struct survey *survey)
{
    if (!offers(survey, VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME))
        return "the driver lacks " VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME;
    VkPhysicalDeviceShaderIntegerDotProductProperties speeds = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES};
    survey->integer_dot.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES;
    query_properties(survey, &speeds);
    query_features(survey, &survey->integer_dot);
    /* On a software driver speed is moot, and it lets the kernel be tested. */
    bool fast = survey->device->base.software || speeds.integerDotProduct4x8BitPackedSignedAccelerated;
    if (!survey->integer_dot.shaderIntegerDotProduct || !fast)
        return "the device does not accelerate signed 8-bit dot products";
    if (survey->device->narrow_lanes < FEWEST_LANES)
        return "it needs subgroups of 8 or more";
    enable(survey, VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME, &survey->integer_dot);
    capability_set(survey->device, CAN_INTEGER_DOT, true, "quantised mat-vec, with 16-bit activations");
    return NULL;
}

#ifdef VK_KHR_cooperative_matrix
/* The largest that the kernels can use, or zeros. */
static struct matrix_shape find_matrix_shape(struct survey *survey)
{
    const struct vulkan_device *device = survey->device;
    PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR list =
        (PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR)vkGetInstanceProcAddr(
            device->instance.handle, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
    VkCooperativeMatrixPropertiesKHR shapes[MAX_MATRIX_SHAPES];
    uint32_t count = MAX_MATRIX_SHAPES;
    for (uint32_t i = 0; i < count; i++)
        shapes[i] = (VkCooperativeMatrixPropertiesKHR){.sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR};
    struct matrix_shape best = {0};
    if (!list || list(device->physical, &count, shapes) < 0)
        return best;
    uint32_t lanes = device->narrow_lanes;
    for (const VkCooperativeMatrixPropertiesKHR *s = shapes; s < shapes + count; s++) {
        uint32_t m = s->MSize, n = s->NSize, k = s->KSize;
        if (s->AType != VK_COMPONENT_TYPE_FLOAT16_KHR || s->BType != VK_COMPONENT_TYPE_FLOAT16_KHR ||
            s->CType != VK_COMPONENT_TYPE_FLOAT32_KHR || s->ResultType != VK_COMPONENT_TYPE_FLOAT32_KHR ||
            s->scope != VK_SCOPE_SUBGROUP_KHR || s->saturatingAccumulation)
            continue;
        survey->has_fragment_shape |= m == 16 && n == 8 && k == 16;
        bool sized = (m == 8 || m == 16) && (n == 8 || n == 16) && (k == n || k == 16);
        /* The kernels give each row of a matrix at least one lane, and each lane at least four sums. */
        if (sized && lanes >= m && 4 * lanes <= m * MIN(m, n) && m * n * k > best.m * best.n * best.k)
            best = (struct matrix_shape){m, n, k};
    }
    return best;
}

static const char *try_matrices(struct survey *survey)
{
    struct vulkan_device *device = survey->device;
    if (!offers(survey, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME))
        return "the driver lacks " VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME;
    survey->matrices.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR;
    query_features(survey, &survey->matrices);
    /* Once the memory model is on, the other kernels' atomics need its device scope. */
    if (!survey->matrices.cooperativeMatrix || !survey->offered12.shaderFloat16 ||
        !survey->offered12.vulkanMemoryModel || !survey->offered12.vulkanMemoryModelDeviceScope)
        return "the device lacks cooperativeMatrix, shaderFloat16 or vulkanMemoryModelDeviceScope";
    if (!survey->properties12.shaderRoundingModeRTEFloat16)
        return "the device cannot be told to round halves to the nearest";
    device->matrix = find_matrix_shape(survey);
    if (!device->matrix.m)
        return "the device has no matrices of F16 with F32 sums whose sides are 8 or 16";
    survey->matrices.cooperativeMatrixRobustBufferAccess = VK_FALSE;
    survey->features12.shaderFloat16 = survey->features12.vulkanMemoryModel = VK_TRUE;
    survey->features12.vulkanMemoryModelDeviceScope = VK_TRUE;
    enable(survey, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME, &survey->matrices);
    capability_set(device, CAN_MATRICES, true, "matmul and attention for many tokens, on %ux%ux%u matrices",
                   device->matrix.m, device->matrix.n, device->matrix.k);
    return NULL;
}
#else
static const char *try_matrices(struct survey *survey)
{
    (void)survey;
    return "this build's Vulkan headers are too old: run `make setup`, and build again";
}
#endif

static const char *try_fragments(struct survey *survey)
{
    struct vulkan_device *device = survey->device;
    if (device->base.software) {
        if (!getenv("INFER_VULKAN_EMULATE") || !survey->offered12.shaderFloat16)
            return "a software driver can only emulate them, for tests";
        survey->features12.shaderFloat16 = VK_TRUE;
    } else if (!device_can(device, CAN_MATRICES) || !survey->has_fragment_shape ||
               device->narrow_lanes != FRAGMENT_LANES ||
               device->properties.limits.maxComputeSharedMemorySize < FRAGMENT_SHARED_BYTES) {
        return "it needs cooperative matrices of 16x8x16, subgroups of 32 and 48 KiB of shared memory";
    }
    capability_set(device, CAN_FRAGMENTS, true, "matmul and attention build their matrices in registers");
    return NULL;
}

static const char *try_clock(struct survey *survey)
{
    if (!offers(survey, VK_KHR_SHADER_CLOCK_EXTENSION_NAME))
        return "the driver lacks " VK_KHR_SHADER_CLOCK_EXTENSION_NAME;
    survey->clock.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CLOCK_FEATURES_KHR;
    query_features(survey, &survey->clock);
    if (!survey->clock.shaderDeviceClock)
        return "the device lacks shaderDeviceClock";
    if (!survey->device->timestamp_bits)
        return "the queue has no timestamps to measure the clock against";
    enable(survey, VK_KHR_SHADER_CLOCK_EXTENSION_NAME, &survey->clock);
    capability_set(survey->device, CAN_CLOCK, true, "not yet measured");
    return NULL;
}

static const struct {
    const char *name;
    const char *(*attempt)(struct survey *survey);
    const char *sample; /* a shader that the build has only if its compiler could make it */
    bool needs_subgroups;
} capabilities[CAPABILITY_COUNT] = {
    [CAN_SUBGROUPS] = {"subgroups", try_subgroups, "matvec.subgroup", false},
    [CAN_INTEGER_DOT] = {"integer_dot", try_integer_dot, "matvec.integer", true},
    [CAN_MATRICES] = {"cooperative_matrix", try_matrices, "matmul_matrix.matrix", true},
    [CAN_CLOCK] = {"device_clock", try_clock, "mark.plain.clock", false},
    [CAN_FRAGMENTS] = {"matrix_fragments", try_fragments, "matmul_fragments.matrix", false},
};

static unsigned disabled_by_environment(void)
{
    const char *text = getenv("INFER_VULKAN_DISABLE");
    unsigned disabled = 0;
    while (text && *(text += strspn(text, ", "))) {
        size_t length = strcspn(text, ", ");
        int c = 0;
        while (c < CAPABILITY_COUNT &&
               (strlen(capabilities[c].name) != length || strncmp(capabilities[c].name, text, length) != 0))
            c++;
        if (c == CAPABILITY_COUNT)
            log_message(INFER_LOG_WARNING, "INFER_VULKAN_DISABLE names '%.*s', which --list-devices does not",
                        (int)MIN(length, INFER_MAX_NAME), text);
        disabled |= 1U << c;
        text += length;
    }
    return disabled;
}

static void decide_capabilities(struct survey *survey)
{
    struct vulkan_device *device = survey->device;
    unsigned disabled = disabled_by_environment();
    device->lanes = device->narrow_lanes = PREFERRED_LANES;
    device->base.feature_count = CAPABILITY_COUNT;
    for (enum capability c = 0; c < CAPABILITY_COUNT; c++) {
        const char *why_not;
        device->base.features[c].name = capabilities[c].name;
        if (disabled >> c & 1)
            why_not = "INFER_VULKAN_DISABLE turns it off";
        else if (!find_shader(capabilities[c].sample))
            why_not = "this build's glslc is too old: run `make setup`, and build again";
        else if (capabilities[c].needs_subgroups && !device_can(device, CAN_SUBGROUPS))
            why_not = "it needs subgroups";
        else
            why_not = capabilities[c].attempt(survey);
        if (why_not)
            capability_set(device, c, false, "%s", why_not);
    }
}

static infer_status require_basics(struct survey *survey)
{
    const struct vulkan_device *device = survey->device;
    if (device->properties.apiVersion < VK_API_VERSION_1_2)
        return FAIL(INFER_ERROR_UNSUPPORTED, "%s does not have Vulkan 1.2", device->base.name);
    VkPhysicalDeviceFeatures core;
    VkPhysicalDeviceVulkan11Features offered11 = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
    survey->offered12.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES;
    vkGetPhysicalDeviceFeatures(device->physical, &core);
    query_features(survey, &offered11);
    query_features(survey, &survey->offered12);
    const struct {
        bool present;
        const char *name;
    } needs[] = {
        {core.shaderInt64, "shaderInt64"},
        {offered11.storageBuffer16BitAccess, "storageBuffer16BitAccess"},
        {survey->offered12.bufferDeviceAddress, "bufferDeviceAddress"},
        {device->properties.limits.maxComputeWorkGroupInvocations >= 256, "workgroups of 256"},
        {device->properties.limits.maxComputeSharedMemorySize >= 32768, "32 KiB of shared memory"},
    };
    for (size_t i = 0; i < COUNT_OF(needs); i++)
        if (!needs[i].present)
            return FAIL(INFER_ERROR_UNSUPPORTED, "%s lacks %s", device->base.name, needs[i].name);

    survey->features = (VkPhysicalDeviceFeatures2){.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                                   .features.shaderInt64 = VK_TRUE};
    survey->features11 =
        (VkPhysicalDeviceVulkan11Features){.sType = offered11.sType, .storageBuffer16BitAccess = VK_TRUE};
    survey->features12 = (VkPhysicalDeviceVulkan12Features){
        .sType = survey->offered12.sType, .bufferDeviceAddress = VK_TRUE, .hostQueryReset = VK_TRUE};
    enable(survey, NULL, &survey->features11);
    enable(survey, NULL, &survey->features12);
    return INFER_OK;
}

/* Kernels split their work to fill the device, and core Vulkan does not say how large it is. */
static uint32_t count_cores(const struct survey *survey)
{
    if (offers(survey, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) {
        VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia = {
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
        query_properties(survey, &nvidia);
        return nvidia.shaderSMCount;
    }
    if (offers(survey, VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) {
        VkPhysicalDeviceShaderCoreProperties2AMD amd = {
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD};
        query_properties(survey, &amd);
        return amd.activeComputeUnitCount;
    }
    return 0;
}

static void describe(struct survey *survey)
{
    struct vulkan_device *device = survey->device;
    survey->properties12.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES;
    survey->properties11.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES;
    query_properties(survey, &survey->properties12);
    query_properties(survey, &survey->properties11);
    snprintf(device->base.driver, sizeof device->base.driver, "%.64s %.180s", survey->properties12.driverName,
             survey->properties12.driverInfo);
    device->largest_allocation = survey->properties11.maxMemoryAllocationSize;
    if (offers(survey, VK_KHR_MAINTENANCE_4_EXTENSION_NAME)) {
        VkPhysicalDeviceMaintenance4Properties buffers = {
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES};
        query_properties(survey, &buffers);
        device->largest_allocation = MIN(device->largest_allocation, buffers.maxBufferSize);
    }
    if (offers(survey, VK_EXT_PCI_BUS_INFO_EXTENSION_NAME)) {
        VkPhysicalDevicePCIBusInfoPropertiesEXT bus = {
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT};
        query_properties(survey, &bus);
        snprintf(device->base.bus, sizeof device->base.bus, "%04x:%02x:%02x.%x", bus.pciDomain, bus.pciBus,
                 bus.pciDevice, bus.pciFunction);
    }
    uint32_t cores = count_cores(survey);
    device->cores = cores ? cores : GUESSED_CORES;
}

static void ask_for_statistics(struct survey *survey)
{
    if (!offers(survey, VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME))
        return;
    survey->statistics.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR;
    query_features(survey, &survey->statistics);
    survey->device->has_statistics = survey->statistics.pipelineExecutableInfo;
    enable(survey, VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME, &survey->statistics);
}

static infer_status survey_and_create(struct survey *survey)
{
    struct vulkan_device *device = survey->device;
    TRY(require_basics(survey));
    TRY(VK(vkEnumerateDeviceExtensionProperties, device->physical, NULL, &survey->offered_count, survey->offered));
    describe(survey);
    decide_capabilities(survey);
    ask_for_statistics(survey);

    VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                     .queueFamilyIndex = device->queue_family,
                                     .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                               .pNext = &survey->features,
                               .queueCreateInfoCount = 1,
                               .pQueueCreateInfos = &queue,
                               .enabledExtensionCount = survey->enabled_count,
                               .ppEnabledExtensionNames = survey->enabled};
    VkDevice handle;
    TRY(VK(vkCreateDevice, device->physical, &info, NULL, &handle));
    device->handle = handle;
    return INFER_OK;
}

infer_status capabilities_create_device(struct vulkan_device *device)
{
    uint32_t count;
    TRY(VK(vkEnumerateDeviceExtensionProperties, device->physical, NULL, &count, NULL));
    VkExtensionProperties *offered = calloc(count + 1, sizeof *offered);
    struct survey survey = {.device = device, .offered = offered, .offered_count = count};
    infer_status status = offered ? survey_and_create(&survey) : FAIL_NO_MEMORY();
    free(offered);
    return status;
}
