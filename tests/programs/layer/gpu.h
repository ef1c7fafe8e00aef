/* The least that a Vulkan compute program needs. Any failure, or word from the validation layer, ends the program.
 * A layer that the environment names comes above those that the program does. */
#ifndef TESTS_PROGRAMS_LAYER_GPU_H
#define TESTS_PROGRAMS_LAYER_GPU_H

#include <pthread.h>
#include <stdbool.h>
#include <vulkan/vulkan.h>

#define MUST(call) must(call, #call)

enum { NUMBERS = 256, INDIRECT_OFFSET = NUMBERS * 4 };

struct gpu_options {
    bool host_reset;
    bool as_ggml;
    bool losing;                  /* put the layer of losing.c beneath */
    bool older;                   /* ask for Vulkan 1.1, and chain no features */
    bool unknown_link;            /* begin the chain of features with a structure that the layer does not know */
    struct ggml_globals *globals; /* to fill in, or NULL */
};

struct gpu {
    VkInstance instance;
    VkDebugUtilsMessengerEXT messenger;
    VkDevice device;
    VkQueue queue;
    VkQueue second_queue; /* the same, where the device has only one */
    pthread_mutex_t queue_lock;
    VkDescriptorSetLayout set_layout;
    uint32_t push_bytes; /* the most that the device takes, up to 256 */
    VkPipelineLayout layout;
    VkPipeline triple; /* named so, with the constant 3 */
    VkPipeline plain;  /* with no name, and the constant 5 */
    PFN_vkCmdBeginDebugUtilsLabelEXT begin_label;
    PFN_vkCmdEndDebugUtilsLabelEXT end_label;
    PFN_vkQueueBeginDebugUtilsLabelEXT begin_queue_label;
    PFN_vkQueueEndDebugUtilsLabelEXT end_queue_label;
};

/* What one thread works with. After the numbers come the workgroup counts 2, 1, 1, and then room for a copy. */
struct lane {
    struct gpu *gpu;
    VkBuffer buffer;
    VkDeviceMemory memory;
    uint32_t *numbers;
    VkDescriptorPool descriptors;
    VkDescriptorSet set;
    VkCommandPool pool;
    VkFence fence;
};

enum shader { SHADER_USUAL, SHADER_FULL, SHADER_BARE };

struct pipeline_options {
    enum shader shader;
    uint32_t factor;
    const char *name; /* or NULL */
    bool inline_code;
    VkPipelineCreateFlags flags;
    VkPipelineCache cache;
};

/* As ggml has them. gpu_open() leaves out the last function if $OTHER_GGML is set. */
struct ggml_globals {
    VkInstance instance;
    bool markers;
    bool other_flag; /* padding, in the builds that are known */
    PFN_vkVoidFunction functions[6];
};

void must(VkResult result, const char *call);

void gpu_open(struct gpu *gpu, const struct gpu_options *options);
void gpu_close(struct gpu *gpu);
/* With the set of `gpu`, and push constants unless `bytes` is 0. */
VkPipelineLayout gpu_make_layout(const struct gpu *gpu, VkShaderStageFlags stages, uint32_t bytes);
VkPipeline gpu_make_pipeline(const struct gpu *gpu, VkPipelineLayout layout, const struct pipeline_options *options);
void gpu_name_triple(const struct gpu *gpu, const char *text);

void lane_open(struct lane *lane, struct gpu *gpu);
/* Returns a hash of its numbers. */
uint32_t lane_close(struct lane *lane);

VkCommandBuffer lane_allocate(const struct lane *lane, VkCommandBufferLevel level);
void lane_begin(VkCommandBuffer buffer, VkCommandBufferUsageFlags flags);
void lane_bind(const struct lane *lane, VkCommandBuffer buffer, VkPipeline pipeline, uint32_t first, uint32_t term);
void lane_barrier(VkCommandBuffer buffer);
void lane_submit(const struct lane *lane, VkCommandBuffer buffer, VkFence fence);
/* For the lane's fence, which it resets. */
void lane_wait(const struct lane *lane);

/* hard_to_patch.c */
void hard_to_patch(const struct lane *lane, uint32_t runs);
void inline_and_cached(const struct lane *lane, uint32_t runs);

#endif
