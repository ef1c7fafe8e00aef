/* The Vulkan program that the layer's tests trace. It obeys its arguments in order, and prints a hash of its results.
 *
 * Its unit of work is a `triple` of 4x2 workgroups; and then, with no barrier between them, two `plain` ones of 3.
 * The actions that take a number of runs are in the table below. The others are:
 *
 *   host-reset, ggml   first of all: enable that feature; take ggml's name
 *   older              likewise: ask for Vulkan 1.1
 *   unknown-link       likewise: chain a structure that the layer does not know
 *   losing             likewise: lose the device at the third wait
 *   pause              print the pid, and wait for a line or the end of stdin
 *   label=TEXT         begin a queue label; `label=` ends it
 *   name=TEXT          give `triple` that name
 *   unload             close ggml's backend, which leaves its instance behind
 *   keep               record the command buffers that `kept` and `kept-secondary` use
 *   hang               submit work that waits for the host, and pause before letting it go
 *   stick              submit work that never starts
 *   exit               leave without destroying anything
 */
#include "tests/programs/layer/fake_llama.h"
#include "tests/programs/layer/gpu.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { THREADS = 3, CHAIN = 100, ONCE = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT };

static struct gpu_options options;
static VkCommandBuffer kept;
static VkCommandBuffer kept_inner;
static uint32_t other_hashes;

static void record_triple(const struct lane *lane, VkCommandBuffer buffer, uint32_t term)
{
    lane_bind(lane, buffer, lane->gpu->triple, 0, term);
    vkCmdDispatch(buffer, 4, 2, 1);
    lane_barrier(buffer);
}

static void record_pair(const struct lane *lane, VkCommandBuffer buffer)
{
    for (uint32_t i = 0; i < 2; i++) {
        lane_bind(lane, buffer, lane->gpu->plain, 24 * i, 7);
        vkCmdDispatch(buffer, 3, 1, 1);
    }
    lane_barrier(buffer);
}

static VkCommandBuffer record_unit(const struct lane *lane, VkCommandBuffer buffer, VkCommandBufferUsageFlags flags,
                                   uint32_t term)
{
    lane_begin(buffer, flags);
    record_triple(lane, buffer, term);
    record_pair(lane, buffer);
    MUST(vkEndCommandBuffer(buffer));
    return buffer;
}

static VkCommandBuffer primary(const struct lane *lane)
{
    return lane_allocate(lane, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
}

static void repeat(const struct lane *lane, VkCommandBuffer buffer, uint32_t runs)
{
    for (uint32_t i = 0; i < runs; i++) {
        lane_submit(lane, buffer, lane->fence);
        lane_wait(lane);
    }
}

/* Each run has a command buffer of its own, and other push constants. */
static void fresh(const struct lane *lane, uint32_t runs)
{
    for (uint32_t i = 0; i < runs; i++) {
        VkCommandBuffer buffer = record_unit(lane, primary(lane), ONCE, i);
        repeat(lane, buffer, 1);
        vkFreeCommandBuffers(lane->gpu->device, lane->pool, 1, &buffer);
    }
}

static void reused(const struct lane *lane, uint32_t runs)
{
    repeat(lane, record_unit(lane, primary(lane), 0, 1), runs);
}

static void repeat_kept(const struct lane *lane, uint32_t runs)
{
    repeat(lane, kept, runs);
}

/* What was recorded first is never submitted. */
static void reset(const struct lane *lane, uint32_t runs)
{
    VkCommandBuffer buffer = primary(lane);
    for (uint32_t i = 0; i < runs; i++) {
        lane_begin(buffer, 0);
        record_triple(lane, buffer, 99);
        if (i % 2)
            MUST(vkResetCommandBuffer(buffer, 0));
        else
            MUST(vkResetCommandPool(lane->gpu->device, lane->pool, 0));
        repeat(lane, record_unit(lane, buffer, ONCE, i), 1);
    }
}

static VkCommandBuffer record_inner(const struct lane *lane)
{
    VkCommandBuffer inner = lane_allocate(lane, VK_COMMAND_BUFFER_LEVEL_SECONDARY);
    lane_begin(inner, 0);
    record_pair(lane, inner);
    MUST(vkEndCommandBuffer(inner));
    return inner;
}

/* One secondary command buffer serves each run's primary, before or after the primary's own dispatch. */
static void execute(const struct lane *lane, VkCommandBuffer inner, VkCommandBufferUsageFlags flags, uint32_t runs)
{
    for (uint32_t i = 0; i < runs; i++) {
        VkCommandBuffer buffer = primary(lane);
        lane_begin(buffer, flags);
        if (i % 2)
            record_triple(lane, buffer, i);
        vkCmdExecuteCommands(buffer, 1, &inner);
        if (i % 2 == 0)
            record_triple(lane, buffer, i);
        MUST(vkEndCommandBuffer(buffer));
        repeat(lane, buffer, 1);
    }
}

static void secondary(const struct lane *lane, uint32_t runs)
{
    execute(lane, record_inner(lane), ONCE, runs);
}

static void kept_secondary(const struct lane *lane, uint32_t runs)
{
    execute(lane, kept_inner, ONCE, runs);
}

/* Only the primary is for simultaneous use. That is allowed, but the validation layer warns of it. */
static void lone_secondary(const struct lane *lane, uint32_t runs)
{
    execute(lane, record_inner(lane), VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT, runs);
}

/* It waits in a way that neither the layer nor the validation layer follows. */
static void unseen(const struct lane *lane, uint32_t runs)
{
    VkDevice device = lane->gpu->device;
    VkEvent event;
    MUST(vkCreateEvent(device, &(VkEventCreateInfo){.sType = VK_STRUCTURE_TYPE_EVENT_CREATE_INFO}, NULL, &event));
    VkCommandBuffer buffer = primary(lane);
    lane_begin(buffer, 0);
    record_triple(lane, buffer, 1);
    record_pair(lane, buffer);
    vkCmdSetEvent(buffer, event, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT);
    MUST(vkEndCommandBuffer(buffer));
    for (uint32_t i = 0; i < runs; i++) {
        lane_submit(lane, buffer, VK_NULL_HANDLE);
        while (vkGetEventStatus(device, event) == VK_EVENT_RESET)
            usleep(50);
        MUST(vkResetEvent(device, event));
    }
    MUST(vkDeviceWaitIdle(device));
    vkDestroyEvent(device, event, NULL);
}

static void record_halves(const struct lane *lane, const VkCommandBuffer buffers[2])
{
    lane_begin(buffers[0], 0);
    record_triple(lane, buffers[0], 1);
    MUST(vkEndCommandBuffer(buffers[0]));
    lane_begin(buffers[1], 0);
    record_pair(lane, buffers[1]);
    MUST(vkEndCommandBuffer(buffers[1]));
}

/* Two submits, and the fence is polled. */
static void split(const struct lane *lane, uint32_t runs)
{
    const VkCommandBuffer buffers[] = {primary(lane), primary(lane)};
    for (uint32_t i = 0; i < runs; i++) {
        record_halves(lane, buffers);
        lane_submit(lane, buffers[0], VK_NULL_HANDLE);
        lane_submit(lane, buffers[1], lane->fence);
        while (vkGetFenceStatus(lane->gpu->device, lane->fence) == VK_NOT_READY)
            usleep(50);
        MUST(vkResetFences(lane->gpu->device, 1, &lane->fence));
    }
}

/* As ggml does: a label that is never ended, and a wait in the middle. */
static void graphs(const struct lane *lane, uint32_t runs)
{
    const VkDebugUtilsLabelEXT label = {VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT,
                                        .pLabelName = "ggml_backend_vk_graph_compute"};
    const VkCommandBuffer buffers[] = {primary(lane), primary(lane)};
    VkCommandBuffer next = primary(lane);
    for (uint32_t i = 0; i < runs; i++) {
        lane->gpu->begin_queue_label(lane->gpu->queue, &label);
        record_halves(lane, buffers);
        lane_submit(lane, buffers[0], lane->fence);
        /* However slow this machine, the graph is seen to go on. */
        lane_begin(next, 0);
        lane_wait(lane);
        MUST(vkEndCommandBuffer(next));
        repeat(lane, buffers[1], 1);
    }
}

static VkSemaphore make_timeline(const struct lane *lane)
{
    const VkSemaphoreTypeCreateInfo type = {VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, NULL,
                                            VK_SEMAPHORE_TYPE_TIMELINE, 0};
    VkSemaphore semaphore;
    MUST(vkCreateSemaphore(lane->gpu->device,
                           &(VkSemaphoreCreateInfo){VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type, 0}, NULL,
                           &semaphore));
    return semaphore;
}

/* It waits for `value` - 1, and signals `value`. */
static void submit_on_timeline(VkQueue queue, VkCommandBuffer buffer, VkSemaphore semaphore, uint64_t value)
{
    const VkSemaphoreSubmitInfo wait = {VK_STRUCTURE_TYPE_SEMAPHORE_SUBMIT_INFO, NULL, semaphore, value - 1,
                                        VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT,    0};
    VkSemaphoreSubmitInfo signal = wait;
    signal.value = value;
    const VkCommandBufferSubmitInfo work = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO, .commandBuffer = buffer};
    const VkSubmitInfo2 info = {VK_STRUCTURE_TYPE_SUBMIT_INFO_2, NULL, 0, 1, &wait, 1, &work, 1, &signal};
    MUST(vkQueueSubmit2(queue, 1, &info, VK_NULL_HANDLE));
}

static void wait_on_timeline(const struct lane *lane, VkSemaphore semaphore, uint64_t value)
{
    const VkSemaphoreWaitInfo info = {VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, NULL, 0, 1, &semaphore, &value};
    MUST(vkWaitSemaphores(lane->gpu->device, &info, UINT64_MAX));
}

/* With vkQueueSubmit2, and always one run in flight while the next is recorded. */
static void pipelined(const struct lane *lane, uint32_t runs)
{
    VkSemaphore semaphore = make_timeline(lane);
    for (uint32_t i = 0; i < runs; i++) {
        VkCommandBuffer buffer = record_unit(lane, primary(lane), ONCE, i);
        wait_on_timeline(lane, semaphore, i ? i - 1 : 0);
        submit_on_timeline(lane->gpu->queue, buffer, semaphore, i + 1);
    }
    MUST(vkQueueWaitIdle(lane->gpu->queue));
    vkDestroySemaphore(lane->gpu->device, semaphore, NULL);
}

/* The second queue does the first half, and nobody but the first queue waits for it. */
static void queues(const struct lane *lane, uint32_t runs)
{
    VkSemaphore semaphore = make_timeline(lane);
    for (uint64_t i = 0; i < runs; i++) {
        const VkCommandBuffer buffers[] = {primary(lane), primary(lane)};
        record_halves(lane, buffers);
        submit_on_timeline(lane->gpu->second_queue, buffers[0], semaphore, 2 * i + 1);
        submit_on_timeline(lane->gpu->queue, buffers[1], semaphore, 2 * i + 2);
        wait_on_timeline(lane, semaphore, 2 * i + 2);
    }
    MUST(vkDeviceWaitIdle(lane->gpu->device));
    vkDestroySemaphore(lane->gpu->device, semaphore, NULL);
}

static void simultaneous(const struct lane *lane, uint32_t runs)
{
    VkCommandBuffer buffer = record_unit(lane, primary(lane), VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT, 1);
    for (uint32_t i = 0; i < runs; i++)
        lane_submit(lane, buffer, VK_NULL_HANDLE);
    MUST(vkDeviceWaitIdle(lane->gpu->device));
}

static void record_copy(const struct lane *lane, VkCommandBuffer buffer)
{
    vkCmdCopyBuffer(buffer, lane->buffer, lane->buffer, 1, &(VkBufferCopy){0, 2048, 1000});
    lane_barrier(buffer);
}

/* An indirect dispatch under two labels, and a copy. */
static void indirect(const struct lane *lane, uint32_t runs)
{
    VkCommandBuffer buffer = primary(lane);
    lane_begin(buffer, 0);
    for (int i = 0; i < 2; i++)
        lane->gpu->begin_label(buffer, &(VkDebugUtilsLabelEXT){VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT,
                                                               .pLabelName = i ? "inner" : "outer"});
    lane_bind(lane, buffer, lane->gpu->triple, 0, 1);
    vkCmdDispatchIndirect(buffer, lane->buffer, INDIRECT_OFFSET);
    lane->gpu->end_label(buffer);
    lane->gpu->end_label(buffer);
    lane_barrier(buffer);
    record_copy(lane, buffer);
    MUST(vkEndCommandBuffer(buffer));
    repeat(lane, buffer, runs);
}

static const struct lane *prompt_lane;

static void evaluate_prompt(void)
{
    usleep(100000);
    graphs(prompt_lane, 2);
}

/* As llama.cpp with some layers on the CPU: each batch of 5 tokens takes 0.1 s on the host, and then two graphs. */
static void prompts(const struct lane *lane, uint32_t runs)
{
    prompt_lane = lane;
    for (uint32_t i = 0; i < runs; i++)
        llama_decode(&(struct fake_context){"toy", .inside = evaluate_prompt}, (struct fake_batch){.count = 5});
}

static void *ggml_backend;

/* llama.cpp too loads its backends from beside the program. */
static struct ggml_globals *load_ggml_backend(void)
{
    char program[PATH_MAX];
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/libggml-vulkan-fake.so", dirname(realpath("/proc/self/exe", program)));
    ggml_backend = dlopen(path, RTLD_NOW);
    return dlsym(ggml_backend, "ggml_globals");
}

static void print_markers(void)
{
    const struct gpu *gpu = prompt_lane->gpu;
    printf("%d", options.globals->markers);
    VkPipeline pipeline = gpu_make_pipeline(gpu, gpu->layout, &(struct pipeline_options){0});
    printf("%d", options.globals->markers);
    gpu_name_triple(gpu, "triple");
    printf("%d", options.globals->markers);
    vkDestroyPipeline(gpu->device, pipeline, NULL);
}

/* Prints whether ggml's markers are on: in a batch, with a new pipeline, after a name, and after the batch. */
static void markers(const struct lane *lane, uint32_t runs)
{
    prompt_lane = lane;
    gpu_name_triple(lane->gpu, "triple"); /* ggml would have named `plain` too */
    for (uint32_t i = 0; i < runs; i++) {
        llama_decode(&(struct fake_context){"toy", .inside = print_markers}, (struct fake_batch){.count = 1});
        printf("%d ", options.globals->markers);
    }
}

/* A dispatch under the three labels that newer builds of ggml give it. */
static void labelled(const struct lane *lane, uint32_t runs)
{
    static const char *const labels[] = {"submit 7", "SSM_SCAN mamba_out-3", "triple (4,2,1)"};
    VkCommandBuffer buffer = primary(lane);
    lane_begin(buffer, 0);
    for (size_t i = 0; i < sizeof labels / sizeof *labels; i++)
        lane->gpu->begin_label(
            buffer, &(VkDebugUtilsLabelEXT){VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT, .pLabelName = labels[i]});
    record_triple(lane, buffer, 1);
    for (size_t i = 0; i < sizeof labels / sizeof *labels; i++)
        lane->gpu->end_label(buffer);
    MUST(vkEndCommandBuffer(buffer));
    repeat(lane, buffer, runs);
}

static void copies(const struct lane *lane, uint32_t runs)
{
    VkCommandBuffer buffer = primary(lane);
    lane_begin(buffer, 0);
    record_copy(lane, buffer);
    MUST(vkEndCommandBuffer(buffer));
    repeat(lane, buffer, runs);
}

/* A hundred `triple` ones in a row, which take several blocks of queries. */
static void chain(const struct lane *lane, uint32_t runs)
{
    VkCommandBuffer buffer = primary(lane);
    for (uint32_t i = 0; i < runs; i++) {
        lane_begin(buffer, ONCE);
        for (uint32_t j = 0; j < CHAIN; j++)
            record_triple(lane, buffer, j);
        MUST(vkEndCommandBuffer(buffer));
        repeat(lane, buffer, 1);
    }
}

struct worker {
    struct lane lane;
    uint32_t runs;
    pthread_t thread;
};

static void *work(void *argument)
{
    struct worker *worker = argument;
    split(&worker->lane, worker->runs);
    return NULL;
}

/* Three threads share the queue, and each does `split`. */
static void threads(const struct lane *lane, uint32_t runs)
{
    struct worker workers[THREADS];
    for (struct worker *worker = workers; worker < workers + THREADS; worker++) {
        worker->runs = runs;
        lane_open(&worker->lane, lane->gpu);
        pthread_create(&worker->thread, NULL, work, worker);
    }
    for (struct worker *worker = workers; worker < workers + THREADS; worker++) {
        pthread_join(worker->thread, NULL);
        other_hashes += lane_close(&worker->lane);
    }
}

static void *wait_for(void *lane)
{
    lane_wait(lane);
    return NULL;
}

/* Another thread waits for each unit, once the next has been submitted. */
static void watched(const struct lane *lane, uint32_t units)
{
    struct lane lanes[] = {*lane, *lane};
    MUST(vkCreateFence(lane->gpu->device, &(VkFenceCreateInfo){.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, NULL,
                       &lanes[1].fence));
    for (uint32_t i = 0; i <= units; i++) {
        pthread_t thread;
        if (i < units)
            lane_submit(lane, record_unit(lane, primary(lane), ONCE, i), lanes[i % 2].fence);
        if (i && pthread_create(&thread, NULL, wait_for, &lanes[(i - 1) % 2]) == 0)
            pthread_join(thread, NULL);
    }
    vkDestroyFence(lane->gpu->device, lanes[1].fence, NULL);
}

/* Gives `triple` so many names, one after another. */
static void names(const struct lane *lane, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        char name[16];
        snprintf(name, sizeof name, "%u", i);
        gpu_name_triple(lane->gpu, name);
    }
}

/* A second instance and device take turns with the first. */
static void devices(const struct lane *lane, uint32_t runs)
{
    struct gpu gpu;
    struct lane second;
    gpu_open(&gpu, &options);
    lane_open(&second, &gpu);
    for (uint32_t i = 0; i < runs; i++) {
        fresh(lane, 1);
        fresh(&second, 1);
    }
    other_hashes += lane_close(&second);
    gpu_close(&gpu);
}

static void pause_for_line(void)
{
    printf("%d\n", (int)getpid());
    fflush(stdout);
    for (int c = 0; c != '\n' && c != EOF;)
        c = getchar();
}

static void hang(const struct lane *lane)
{
    VkSemaphore semaphore = make_timeline(lane);
    submit_on_timeline(lane->gpu->queue, record_unit(lane, primary(lane), ONCE, 1), semaphore, 2);
    pause_for_line();
    MUST(vkSignalSemaphore(lane->gpu->device,
                           &(VkSemaphoreSignalInfo){VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, NULL, semaphore, 1}));
    wait_on_timeline(lane, semaphore, 2);
    MUST(vkQueueWaitIdle(lane->gpu->queue));
    vkDestroySemaphore(lane->gpu->device, semaphore, NULL);
}

static void keep(const struct lane *lane)
{
    kept = record_unit(lane, primary(lane), 0, 1);
    kept_inner = record_inner(lane);
}

static bool obey(const struct lane *lane, const char *action)
{
    static const struct {
        const char *name;
        void (*run)(const struct lane *, uint32_t runs);
    } actions[] = {
        {"fresh=", fresh},
        {"reused=", reused},
        {"kept=", repeat_kept},
        {"reset=", reset},
        {"secondary=", secondary},
        {"split=", split},
        {"graphs=", graphs},
        {"pipelined=", pipelined},
        {"simultaneous=", simultaneous},
        {"indirect=", indirect},
        {"copies=", copies},
        {"chain=", chain},
        {"threads=", threads},
        {"devices=", devices},
        {"queues=", queues},
        {"kept-secondary=", kept_secondary},
        {"lone-secondary=", lone_secondary},
        {"unseen=", unseen},
        {"watched=", watched},
        {"names=", names},
        {"labelled=", labelled},
        {"prompts=", prompts},
        {"markers=", markers},
        {"hard=", hard_to_patch},
        {"inline=", inline_and_cached},
    };
    for (size_t i = 0; i < sizeof actions / sizeof *actions; i++) {
        if (strncmp(action, actions[i].name, strlen(actions[i].name)) == 0) {
            actions[i].run(lane, (uint32_t)strtoul(action + strlen(actions[i].name), NULL, 10));
            return true;
        }
    }
    const struct gpu *gpu = lane->gpu;
    if (strcmp(action, "pause") == 0)
        pause_for_line();
    else if (strcmp(action, "keep") == 0)
        keep(lane);
    else if (strcmp(action, "stick") == 0)
        submit_on_timeline(gpu->queue, kept, make_timeline(lane), 2);
    else if (strcmp(action, "hang") == 0)
        hang(lane);
    else if (strcmp(action, "unload") == 0)
        dlclose(ggml_backend);
    else if (strcmp(action, "exit") == 0)
        exit(0);
    else if (strncmp(action, "name=", strlen("name=")) == 0)
        gpu_name_triple(gpu, action + strlen("name="));
    else if (strcmp(action, "label=") == 0)
        gpu->end_queue_label(gpu->queue);
    else if (strncmp(action, "label=", strlen("label=")) == 0)
        gpu->begin_queue_label(gpu->queue, &(VkDebugUtilsLabelEXT){VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT,
                                                                   .pLabelName = action + strlen("label=")});
    else
        return false;
    return true;
}

static bool *option_named(const char *name)
{
    if (strcmp(name, "host-reset") == 0)
        return &options.host_reset;
    if (strcmp(name, "ggml") == 0)
        return &options.as_ggml;
    if (strcmp(name, "older") == 0)
        return &options.older;
    if (strcmp(name, "unknown-link") == 0)
        return &options.unknown_link;
    return strcmp(name, "losing") == 0 ? &options.losing : NULL;
}

int main(int argc, char **argv)
{
    static struct gpu gpu;
    static struct lane lane;
    int next = 1;
    for (; next < argc && option_named(argv[next]); next++)
        *option_named(argv[next]) = true;
    options.globals = options.as_ggml ? load_ggml_backend() : NULL;
    gpu_open(&gpu, &options);
    lane_open(&lane, &gpu);
    for (; next < argc; next++) {
        if (!obey(&lane, argv[next])) {
            fprintf(stderr, "compute: unknown action '%s'\n", argv[next]);
            return 2;
        }
    }
    printf("%08x\n", lane_close(&lane) + other_hashes);
    gpu_close(&gpu);
    return 0;
}
