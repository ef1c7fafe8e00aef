#include "tests/programs/layer/gpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TYPE(name) .sType = VK_STRUCTURE_TYPE_##name
#define EXTENSION(gpu, name) ((PFN_##name)vkGetInstanceProcAddr((gpu)->instance, #name))

enum { BUFFER_BYTES = 4096 };

static const uint32_t usual_code[] =
#include "layer_usual_shader.inc"
    ;
static const uint32_t full_code[] =
#include "layer_full_shader.inc"
    ;
static const uint32_t bare_code[] =
#include "layer_bare_shader.inc"
    ;

void must(VkResult result, const char *call)
{
    if (result == VK_SUCCESS)
        return;
    fprintf(stderr, "%s gave %d\n", call, (int)result);
    _exit(1);
}

static VKAPI_ATTR VkBool32 VKAPI_CALL on_message(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                                                 VkDebugUtilsMessageTypeFlagsEXT types,
                                                 const VkDebugUtilsMessengerCallbackDataEXT *data, void *user)
{
    (void)severity, (void)types, (void)user;
    fprintf(stderr, "vulkan validation: %s\n", data->pMessage);
    _exit(1);
}

static void open_instance(struct gpu *gpu, const struct gpu_options *options)
{
    const char *extension = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
    const char *layer = options->losing ? "VK_LAYER_TEST_losing" : "VK_LAYER_KHRONOS_validation";
    const char *validate = getenv("INFER_VULKAN_VALIDATE");
    const VkApplicationInfo program = {TYPE(APPLICATION_INFO),
                                       .apiVersion = options->older ? VK_API_VERSION_1_1 : VK_API_VERSION_1_3,
                                       .pApplicationName = options->as_ggml ? "ggml-vulkan" : "compute"};
    const VkInstanceCreateInfo info = {TYPE(INSTANCE_CREATE_INFO),
                                       .pApplicationInfo = &program,
                                       .enabledLayerCount = options->losing || !validate || strcmp(validate, "0") != 0,
                                       .ppEnabledLayerNames = &layer,
                                       .enabledExtensionCount = 1,
                                       .ppEnabledExtensionNames = &extension};
    MUST(vkCreateInstance(&info, NULL, &gpu->instance));
    const VkDebugUtilsMessengerCreateInfoEXT messenger = {
        TYPE(DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT),
        .messageSeverity =
            VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
        .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
        .pfnUserCallback = on_message,
    };
    MUST(EXTENSION(gpu, vkCreateDebugUtilsMessengerEXT)(gpu->instance, &messenger, NULL, &gpu->messenger));
    gpu->begin_label = EXTENSION(gpu, vkCmdBeginDebugUtilsLabelEXT);
    gpu->end_label = EXTENSION(gpu, vkCmdEndDebugUtilsLabelEXT);
    gpu->begin_queue_label = EXTENSION(gpu, vkQueueBeginDebugUtilsLabelEXT);
    gpu->end_queue_label = EXTENSION(gpu, vkQueueEndDebugUtilsLabelEXT);
}

static VkPhysicalDevice first_device(const struct gpu *gpu)
{
    VkPhysicalDevice physical = VK_NULL_HANDLE;
    vkEnumeratePhysicalDevices(gpu->instance, &(uint32_t){1}, &physical);
    MUST(physical ? VK_SUCCESS : VK_ERROR_INCOMPATIBLE_DRIVER);
    return physical;
}

static void name_pipeline(const struct gpu *gpu, VkPipeline pipeline, const char *text)
{
    const VkDebugUtilsObjectNameInfoEXT name = {TYPE(DEBUG_UTILS_OBJECT_NAME_INFO_EXT),
                                                .objectType = VK_OBJECT_TYPE_PIPELINE,
                                                .objectHandle = (uint64_t)pipeline, .pObjectName = text};
    MUST(EXTENSION(gpu, vkSetDebugUtilsObjectNameEXT)(gpu->device, &name));
}

void gpu_name_triple(const struct gpu *gpu, const char *text)
{
    name_pipeline(gpu, gpu->triple, text);
}

VkPipelineLayout gpu_make_layout(const struct gpu *gpu, VkShaderStageFlags stages, uint32_t bytes)
{
    const VkPipelineLayoutCreateInfo info = {TYPE(PIPELINE_LAYOUT_CREATE_INFO), .setLayoutCount = 1,
                                             .pSetLayouts = &gpu->set_layout, .pushConstantRangeCount = bytes > 0,
                                             .pPushConstantRanges = &(VkPushConstantRange){stages, 0, bytes}};
    VkPipelineLayout layout;
    MUST(vkCreatePipelineLayout(gpu->device, &info, NULL, &layout));
    return layout;
}

VkPipeline gpu_make_pipeline(const struct gpu *gpu, VkPipelineLayout layout, const struct pipeline_options *options)
{
    static const VkShaderModuleCreateInfo shaders[] = {
        {TYPE(SHADER_MODULE_CREATE_INFO), .codeSize = sizeof usual_code, .pCode = usual_code},
        {TYPE(SHADER_MODULE_CREATE_INFO), .codeSize = sizeof full_code, .pCode = full_code},
        {TYPE(SHADER_MODULE_CREATE_INFO), .codeSize = sizeof bare_code, .pCode = bare_code},
    };
    static const VkSpecializationMapEntry entries[] = {{0, 0, 4}, {1, 4, 4}};
    const uint32_t values[] = {options->factor, gpu->push_bytes / 4};
    const VkSpecializationInfo constants = {options->shader == SHADER_FULL ? 2 : 1, entries, sizeof values, values};
    VkComputePipelineCreateInfo info = {TYPE(COMPUTE_PIPELINE_CREATE_INFO), .flags = options->flags, .layout = layout,
                                        .stage = {TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO),
                                                  .stage = VK_SHADER_STAGE_COMPUTE_BIT, .pName = "main",
                                                  .pSpecializationInfo = &constants}};
    if (options->inline_code)
        info.stage.pNext = &shaders[options->shader];
    else
        MUST(vkCreateShaderModule(gpu->device, &shaders[options->shader], NULL, &info.stage.module));
    VkPipeline pipeline;
    MUST(vkCreateComputePipelines(gpu->device, options->cache, 1, &info, NULL, &pipeline));
    vkDestroyShaderModule(gpu->device, info.stage.module, NULL);
    if (options->name)
        name_pipeline(gpu, pipeline, options->name);
    return pipeline;
}

static void make_pipelines(struct gpu *gpu)
{
    const VkDescriptorSetLayoutBinding binding = {0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT,
                                                  NULL};
    const VkDescriptorSetLayoutCreateInfo set = {TYPE(DESCRIPTOR_SET_LAYOUT_CREATE_INFO), .bindingCount = 1,
                                                 .pBindings = &binding};
    MUST(vkCreateDescriptorSetLayout(gpu->device, &set, NULL, &gpu->set_layout));
    VkPhysicalDeviceProperties properties;
    vkGetPhysicalDeviceProperties(first_device(gpu), &properties);
    gpu->push_bytes = properties.limits.maxPushConstantsSize < 256 ? properties.limits.maxPushConstantsSize : 256;
    gpu->layout = gpu_make_layout(gpu, VK_SHADER_STAGE_COMPUTE_BIT, 8);
    gpu->triple = gpu_make_pipeline(gpu, gpu->layout, &(struct pipeline_options){.factor = 3, .name = "triple"});
    gpu->plain = gpu_make_pipeline(gpu, gpu->layout, &(struct pipeline_options){.factor = 5});
}

/* These are in read-only memory, so a layer that wrote to them would crash. */
static const void *features_for(const struct gpu_options *options)
{
    static const VkPhysicalDeviceVulkan12Features core[] = {
        {TYPE(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES), .timelineSemaphore = true},
        {TYPE(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES), .timelineSemaphore = true, .hostQueryReset = true},
    };
    static const VkPhysicalDeviceVulkan13Features newer[] = {
        {TYPE(PHYSICAL_DEVICE_VULKAN_1_3_FEATURES), (void *)&core[0], .synchronization2 = true},
        {TYPE(PHYSICAL_DEVICE_VULKAN_1_3_FEATURES), (void *)&core[1], .synchronization2 = true},
    };
    static const VkDeviceGroupDeviceCreateInfo no_group = {TYPE(DEVICE_GROUP_DEVICE_CREATE_INFO), newer};
    if (options->unknown_link)
        return &no_group;
    return options->older ? NULL : &newer[options->host_reset];
}

void gpu_open(struct gpu *gpu, const struct gpu_options *options)
{
    open_instance(gpu, options);
    if (options->globals) {
        *options->globals = (struct ggml_globals){gpu->instance, true, getenv("GGML_HAS_TWO_FLAGS"), {0}};
        for (int i = 0; i < (getenv("GGML_LACKS_A_FUNCTION") ? 5 : 6); i++)
            options->globals->functions[i] = (PFN_vkVoidFunction)gpu->begin_label;
    }
    VkQueueFamilyProperties family;
    vkGetPhysicalDeviceQueueFamilyProperties(first_device(gpu), &(uint32_t){1}, &family);
    const VkDeviceQueueCreateInfo queue = {TYPE(DEVICE_QUEUE_CREATE_INFO), .queueCount = family.queueCount > 1 ? 2 : 1,
                                           .pQueuePriorities = (float[]){1, 1}};
    const VkDeviceCreateInfo info = {TYPE(DEVICE_CREATE_INFO), features_for(options), .queueCreateInfoCount = 1,
                                     .pQueueCreateInfos = &queue};
    MUST(vkCreateDevice(first_device(gpu), &info, NULL, &gpu->device));
    vkGetDeviceQueue(gpu->device, 0, 0, &gpu->queue);
    vkGetDeviceQueue(gpu->device, 0, queue.queueCount - 1, &gpu->second_queue);
    pthread_mutex_init(&gpu->queue_lock, NULL);
    make_pipelines(gpu);
}

void gpu_close(struct gpu *gpu)
{
    vkDestroyPipeline(gpu->device, gpu->triple, NULL);
    vkDestroyPipeline(gpu->device, gpu->plain, NULL);
    vkDestroyPipelineLayout(gpu->device, gpu->layout, NULL);
    vkDestroyDescriptorSetLayout(gpu->device, gpu->set_layout, NULL);
    vkDestroyDevice(gpu->device, NULL);
    EXTENSION(gpu, vkDestroyDebugUtilsMessengerEXT)(gpu->instance, gpu->messenger, NULL);
    vkDestroyInstance(gpu->instance, NULL);
}

static void make_buffer(struct lane *lane)
{
    const VkMemoryPropertyFlags mapped = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    VkDevice device = lane->gpu->device;
    const VkBufferCreateInfo info = {TYPE(BUFFER_CREATE_INFO), .size = BUFFER_BYTES,
                                     .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT |
                                              VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    MUST(vkCreateBuffer(device, &info, NULL, &lane->buffer));
    VkMemoryRequirements needs;
    VkPhysicalDeviceMemoryProperties memory;
    vkGetBufferMemoryRequirements(device, lane->buffer, &needs);
    vkGetPhysicalDeviceMemoryProperties(first_device(lane->gpu), &memory);
    uint32_t type = 0;
    while (!(needs.memoryTypeBits >> type & 1) || (memory.memoryTypes[type].propertyFlags & mapped) != mapped)
        type++;
    const VkMemoryAllocateInfo allocation = {TYPE(MEMORY_ALLOCATE_INFO), NULL, needs.size, type};
    MUST(vkAllocateMemory(device, &allocation, NULL, &lane->memory));
    MUST(vkBindBufferMemory(device, lane->buffer, lane->memory, 0));
    MUST(vkMapMemory(device, lane->memory, 0, BUFFER_BYTES, 0, (void **)&lane->numbers));
    for (uint32_t i = 0; i < BUFFER_BYTES / 4; i++)
        lane->numbers[i] = i;
    memcpy(lane->numbers + NUMBERS, (uint32_t[]){2, 1, 1}, sizeof(VkDispatchIndirectCommand));
}

void lane_open(struct lane *lane, struct gpu *gpu)
{
    lane->gpu = gpu;
    make_buffer(lane);
    const VkDescriptorPoolCreateInfo descriptors = {TYPE(DESCRIPTOR_POOL_CREATE_INFO), .maxSets = 1, .poolSizeCount = 1,
                                                    .pPoolSizes =
                                                        &(VkDescriptorPoolSize){VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1}};
    MUST(vkCreateDescriptorPool(gpu->device, &descriptors, NULL, &lane->descriptors));
    const VkDescriptorSetAllocateInfo set = {TYPE(DESCRIPTOR_SET_ALLOCATE_INFO), NULL, lane->descriptors, 1,
                                             &gpu->set_layout};
    MUST(vkAllocateDescriptorSets(gpu->device, &set, &lane->set));
    const VkWriteDescriptorSet write = {TYPE(WRITE_DESCRIPTOR_SET), .dstSet = lane->set, .descriptorCount = 1,
                                        .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                        .pBufferInfo = &(VkDescriptorBufferInfo){lane->buffer, 0, INDIRECT_OFFSET}};
    vkUpdateDescriptorSets(gpu->device, 1, &write, 0, NULL);
    const VkCommandPoolCreateInfo pool = {TYPE(COMMAND_POOL_CREATE_INFO),
                                          .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT};
    MUST(vkCreateCommandPool(gpu->device, &pool, NULL, &lane->pool));
    MUST(vkCreateFence(gpu->device, &(VkFenceCreateInfo){TYPE(FENCE_CREATE_INFO)}, NULL, &lane->fence));
}

uint32_t lane_close(struct lane *lane)
{
    VkDevice device = lane->gpu->device;
    uint32_t hash = 0;
    for (uint32_t i = 0; i < BUFFER_BYTES / 4; i++)
        hash = (hash ^ lane->numbers[i]) * 16777619;
    vkDestroyFence(device, lane->fence, NULL);
    vkDestroyCommandPool(device, lane->pool, NULL);
    vkDestroyDescriptorPool(device, lane->descriptors, NULL);
    vkDestroyBuffer(device, lane->buffer, NULL);
    vkFreeMemory(device, lane->memory, NULL);
    return hash;
}

VkCommandBuffer lane_allocate(const struct lane *lane, VkCommandBufferLevel level)
{
    const VkCommandBufferAllocateInfo info = {TYPE(COMMAND_BUFFER_ALLOCATE_INFO), NULL, lane->pool, level, 1};
    VkCommandBuffer buffer;
    MUST(vkAllocateCommandBuffers(lane->gpu->device, &info, &buffer));
    return buffer;
}

void lane_begin(VkCommandBuffer buffer, VkCommandBufferUsageFlags flags)
{
    const VkCommandBufferInheritanceInfo inheritance = {TYPE(COMMAND_BUFFER_INHERITANCE_INFO)};
    MUST(vkBeginCommandBuffer(buffer,
                              &(VkCommandBufferBeginInfo){TYPE(COMMAND_BUFFER_BEGIN_INFO), NULL, flags, &inheritance}));
}

void lane_bind(const struct lane *lane, VkCommandBuffer buffer, VkPipeline pipeline, uint32_t first, uint32_t term)
{
    VkPipelineLayout layout = lane->gpu->layout;
    vkCmdPushConstants(buffer, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, 8, (uint32_t[]){first, term});
    vkCmdBindPipeline(buffer, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vkCmdBindDescriptorSets(buffer, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &lane->set, 0, NULL);
}

void lane_barrier(VkCommandBuffer buffer)
{
    const VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    const VkMemoryBarrier barrier = {TYPE(MEMORY_BARRIER), NULL, VK_ACCESS_MEMORY_WRITE_BIT,
                                     VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
    vkCmdPipelineBarrier(buffer, all, all | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier, 0, NULL, 0, NULL);
}

void lane_submit(const struct lane *lane, VkCommandBuffer buffer, VkFence fence)
{
    const VkSubmitInfo info = {TYPE(SUBMIT_INFO), .commandBufferCount = 1, .pCommandBuffers = &buffer};
    pthread_mutex_lock(&lane->gpu->queue_lock);
    MUST(vkQueueSubmit(lane->gpu->queue, 1, &info, fence));
    pthread_mutex_unlock(&lane->gpu->queue_lock);
}

void lane_wait(const struct lane *lane)
{
    MUST(vkWaitForFences(lane->gpu->device, 1, &lane->fence, true, UINT64_MAX));
    MUST(vkResetFences(lane->gpu->device, 1, &lane->fence));
}
