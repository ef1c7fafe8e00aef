/* A model of one layer in three splits, as llama.cpp would give it to ggml: the embeddings, attention, and the experts
 * with the output. Its first argument has a letter for the backend of each split:
 *
 *   c the CPU    b BLAS    g CUDA, which takes 20 ms after its call    v and w two Vulkan devices
 *
 * The others are actions:
 *
 *   decode=N      that many batches of one token; scheduled=N and bare=N go to the scheduler, or straight to the CPU
 *   kv=N          a new graph, with that KV length
 *   threads=N     changes that setting
 *   plain         a new context, without flash attention
 *   slow=TENSOR   the next time, it takes 50 ms on the CPU; abort=TENSOR fails there, and crash=TENSOR ends the process
 *   fork          the child does the rest, and then the parent
 *   pause         print the pid, and wait for a line or the end of stdin
 */
#include "tests/programs/layer/fake_ggml.h"
#include "tests/programs/layer/fake_llama.h"
#include "tests/programs/layer/gpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WIDTH = 64, VOCABULARY = 512, CONTEXT = 1024, EXPERTS = 8, USED = 2, PADDING_NODES = 40 };
enum { CUDA_US = 20000, RECORDING_US = 2000, SLOW_US = 50000 };

#define SIZES(a, b, c) ((int64_t[]){a, b, c, 1})
#define FROM(...) ((struct fake_tensor *[4]){__VA_ARGS__})

static struct fake_split splits[FAKE_SPLITS];
static struct fake_pool *pool;
static bool flash = true;
static const char *trouble = "";

static bool work(const char *name)
{
    const char *action = trouble;
    if (!*action || strcmp(strchr(action, '=') + 1, name) != 0)
        return true;
    trouble = "";
    if (*action == 'c')
        _exit(3);
    usleep(SLOW_US);
    return *action == 's';
}

static int compute_on_cpu(struct fake_backend *backend, struct fake_graph *graph)
{
    (void)backend;
    return ggml_graph_compute(graph, &(struct fake_plan){work});
}

static int queue_unseen(struct fake_backend *backend, struct fake_graph *graph)
{
    backend->user = graph;
    return 0;
}

static void wait_for_cuda(struct fake_backend *backend)
{
    if (backend->user)
        usleep(CUDA_US);
    backend->user = NULL;
}

struct vulkan {
    struct gpu gpu;
    struct lane lane;
    bool is_open, is_busy;
};

static void wait_for_vulkan(struct fake_backend *backend)
{
    struct vulkan *vulkan = backend->user;
    if (vulkan->is_busy)
        lane_wait(&vulkan->lane);
    vulkan->is_busy = false;
}

/* A dispatch for each op, under the label that newer builds give it. */
static int queue_on_vulkan(struct fake_backend *backend, struct fake_graph *graph)
{
    struct vulkan *vulkan = backend->user;
    VkDebugUtilsLabelEXT label = {VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT,
                                  .pLabelName = "ggml_backend_vk_graph_compute"};
    vulkan->gpu.begin_queue_label(vulkan->gpu.queue, &label);
    VkCommandBuffer buffer = lane_allocate(&vulkan->lane, VK_COMMAND_BUFFER_LEVEL_PRIMARY);
    lane_begin(buffer, VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
    for (int i = 0; i < graph->count; i++) {
        const struct fake_tensor *node = graph->nodes[i];
        bool fuses = strcmp(ggml_op_desc(node), "RMS_NORM") == 0;
        char text[128];
        snprintf(text, sizeof text, "%s%s %s", ggml_op_desc(node), fuses ? "+MUL" : "", ggml_get_name(node));
        i += fuses;
        if (!fake_is_computed(node))
            continue;
        label.pLabelName = text;
        vulkan->gpu.begin_label(buffer, &label);
        lane_bind(&vulkan->lane, buffer, vulkan->gpu.triple, 0, 1);
        vkCmdDispatch(buffer, 1, 1, 1);
        vulkan->gpu.end_label(buffer);
        lane_barrier(buffer);
    }
    usleep(RECORDING_US);
    MUST(vkEndCommandBuffer(buffer));
    lane_submit(&vulkan->lane, buffer, vulkan->lane.fence);
    vulkan->is_busy = true;
    return 0;
}

static struct vulkan vulkans[2];

static struct fake_backend *open_backend(char letter)
{
    static const char letters[] = "cbgvw";
    static struct fake_backend backends[] = {
        {"CPU", FAKE_CPU, .compute = compute_on_cpu},
        {"BLAS", FAKE_ACCELERATOR, .compute = queue_unseen},
        {"CUDA0", FAKE_GPU, queue_unseen, .wait = wait_for_cuda},
        {"Vulkan0", FAKE_GPU, queue_on_vulkan, wait_for_vulkan, &vulkans[0]},
        {"Vulkan1", FAKE_GPU, queue_on_vulkan, wait_for_vulkan, &vulkans[1]},
    };
    struct fake_backend *backend = &backends[strchr(letters, letter) - letters];
    struct vulkan *vulkan = backend->user;
    if (vulkan && !vulkan->is_open) {
        gpu_open(&vulkan->gpu, &(struct gpu_options){.as_ggml = true});
        lane_open(&vulkan->lane, &vulkan->gpu);
        vulkan->is_open = true;
    }
    return backend;
}

static struct fake_tensor *leaf(const char *name, int type, const int64_t *sizes)
{
    return fake_tensor(pool, "NONE", name, type, sizes, NULL);
}

static struct fake_tensor *node(struct fake_split *split, const char *op, const char *name, const int64_t *sizes,
                                struct fake_tensor *const *sources)
{
    int type = strncmp(name, "cache", strlen("cache")) == 0 ? FAKE_F16 : FAKE_F32;
    return split->graph.nodes[split->graph.count++] = fake_tensor(pool, op, name, type, sizes, sources);
}

/* Begins a split, with a copy of its input if that lies in other memory. */
static struct fake_tensor *enter(struct fake_split *split, struct fake_tensor *input)
{
    bool shares = split->backend == split[-1].backend ||
                  (split->backend->type != FAKE_GPU && split[-1].backend->type != FAKE_GPU);
    char name[64];
    snprintf(name, sizeof name, "%s#%s#0", split->backend->name, ggml_get_name(input));
    split->copy = shares ? NULL : leaf(name, FAKE_F32, SIZES(WIDTH, 1, 1));
    return shares ? input : split->copy;
}

static struct fake_tensor *attend(struct fake_split *split, struct fake_tensor *x, int64_t kv)
{
    const int64_t *row = SIZES(WIDTH, 1, 1);
    x = node(split, "RMS_NORM", "norm-0", row, FROM(x));
    x = node(split, "MUL", "attn_norm-0", row, FROM(x, leaf("blk.0.attn_norm.weight", FAKE_F32, row)));
    x = node(split, "MUL_MAT", "Qcur-0", row, FROM(leaf("blk.0.attn_q.weight", FAKE_F16, SIZES(WIDTH, WIDTH, 1)), x));
    struct fake_tensor *cache = leaf("cache_k_l0", FAKE_F16, SIZES(WIDTH, CONTEXT, 1));
    node(split, "SET_ROWS", "cache_k_l0 (view)", SIZES(WIDTH, CONTEXT, 1),
         FROM(x, leaf("places", FAKE_I32, SIZES(1, 1, 1)), cache));
    struct fake_tensor *keys = node(split, "VIEW", "cache_k_l0 (view)", SIZES(WIDTH, kv, 1), FROM(cache));
    struct fake_tensor *mask = leaf("mask", FAKE_F16, SIZES(kv, 1, 1));
    if (flash)
        return node(split, "FLASH_ATTN_EXT", "attention-0", row, FROM(x, keys, keys, mask));
    x = node(split, "MUL_MAT", "kq-0", SIZES(kv, 1, 1), FROM(keys, x));
    x = node(split, "SOFT_MAX", "kq_soft_max-0", SIZES(kv, 1, 1), FROM(x, mask));
    struct fake_tensor *values = node(split, "VIEW", "cache_k_l0 (view)", SIZES(kv, WIDTH, 1), FROM(cache));
    return node(split, "MUL_MAT", "kqv-0", row, FROM(values, x));
}

/* The new graph lies where the old one did, as in llama.cpp. */
static void build(int64_t kv)
{
    ggml_free(pool);
    pool = ggml_init((struct fake_pool_options){0});
    for (int i = 0; i < FAKE_SPLITS; i++)
        splits[i].graph.count = 0;
    const int64_t *row = SIZES(WIDTH, 1, 1);
    struct fake_tensor *table = leaf("token_embd.weight", FAKE_F16, SIZES(WIDTH, VOCABULARY, 1));
    struct fake_tensor *x =
        node(splits, "GET_ROWS", "embd", row, FROM(table, leaf("tokens", FAKE_I32, SIZES(1, 1, 1))));
    x = attend(splits + 1, enter(splits + 1, x), kv);
    for (int i = 0; splits[1].backend->wait == wait_for_cuda && i < PADDING_NODES; i++)
        x = node(splits + 1, "ADD", "sum-0", row, FROM(x, x));
    x = enter(splits + 2, x);
    struct fake_tensor *experts = leaf("blk.0.ffn_down_exps.weight", FAKE_F16, SIZES(WIDTH, WIDTH, EXPERTS));
    node(splits + 2, "MUL_MAT_ID", "ffn_moe_down-0", SIZES(WIDTH, USED, 1),
         FROM(experts, x, leaf("chosen", FAKE_I32, SIZES(USED, 1, 1))));
    node(splits + 2, "ADD", "empty", SIZES(WIDTH, 0, 1), FROM(x, x));
    fake_skip(node(splits + 2, "ADD", "skipped", row, FROM(x, x)));
    node(splits + 2, "MUL_MAT", "result_output", SIZES(VOCABULARY, 1, 1),
         FROM(leaf("output.weight", FAKE_F16, SIZES(WIDTH, VOCABULARY, 1)), x));
    ggml_backend_sched_split_graph(splits, NULL);
}

static struct fake_context context;

static void schedule(void)
{
    context.result = ggml_backend_sched_graph_compute_async(splits, NULL);
}

static void compute_bare(void)
{
    struct fake_graph whole = {0};
    for (int i = 0; i < FAKE_SPLITS; i++)
        for (int at = 0; at < splits[i].graph.count; at++)
            whole.nodes[whole.count++] = splits[i].graph.nodes[at];
    compute_on_cpu(NULL, &whole);
}

static void act(const char *action)
{
    int number = strchr(action, '=') ? (int)strtol(strchr(action, '=') + 1, NULL, 10) : 0;
    if (strcmp(action, "pause") == 0) {
        printf("%d\n", (int)getpid());
        fflush(stdout);
        for (int c = 0; c != '\n' && c != EOF;)
            c = getchar();
    } else if (strcmp(action, "fork") == 0) {
        if (fork() > 0)
            wait(NULL);
    } else if (strcmp(action, "plain") == 0) {
        llama_free(&context);
        flash = false;
        build(256);
    } else if (*action == 'k') {
        build(number);
    } else if (*action == 't') {
        context.threads = number;
    } else if (!number && strchr(action, '=')) {
        trouble = action;
    }
    for (int i = 0; i < number && strchr("dsb", *action); i++) {
        if (*action == 'd')
            llama_decode(&context, (struct fake_batch){.count = 1});
        else
            (*action == 's' ? schedule : compute_bare)();
        ggml_backend_synchronize(splits[FAKE_SPLITS - 1].backend);
    }
}

int main(int argc, char **argv)
{
    if (argc < 2 || strlen(argv[1]) != FAKE_SPLITS)
        return 2;
    context = (struct fake_context){"toy", schedule, .threads = 4};
    for (int i = 0; i < FAKE_SPLITS; i++)
        splits[i].backend = open_backend(argv[1][i]);
    build(256);
    for (int i = 2; i < argc; i++)
        act(argv[i]);
    for (struct vulkan *vulkan = vulkans; vulkan < vulkans + 2 && vulkan->is_open; vulkan++) {
        lane_close(&vulkan->lane);
        gpu_close(&vulkan->gpu);
    }
    ggml_free(pool);
    return 0;
}
