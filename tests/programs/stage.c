/* Traces made-up runs, whose every stamp is known. It prints its pid, waits for a line or the end of stdin, and then
 * obeys its arguments in order. Every name in the trace is $STAGE_NAME, or else "name".
 *
 *   context=PID  go on in a new context       runs=N    so many decodes           stall=NS  one that ends now
 *   plan=N       of N steps                   slow=NS   one that waits so long    error     one outside any run
 *   group=N      later plans overlap N steps  back=NS   begin the next earlier    begin     one that never ends
 *   clock=N      an enum clock_kind           lose=N    skip so many runs         label=TEXT
 *   apart=N      in later plans, step N has no layer                                  tokens=N  of later runs
 *   stagger=NS   in later runs, a group's steps begin so far apart, and have no end stamps
 *   request=P,G  one arrives, with P prompt tokens. It is in the next G runs, and each gives it a token
 *   settings=TEXT  of later contexts                                              pause     until the next line
 *   kernel=N,TEXT  the steps' kernel was compiled with N spills, and those constants
 */
#include "tests/programs/stage.h"
#include "tracepoints/attribution/desc_check.h"
#include "tracepoints/emit/provider/provider.h"
#include "tracepoints/schema/codec.h"
#include "tracepoints/schema/shares.h"
#include "tracepoints/schema/stamps.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { FIRST_STAMP = 500, STEPS_PER_LAYER = 4, OPEN_REQUESTS = 64 };

static const char *name;
static struct run_event run = {.phase = "decode", .tokens = 1, .kv = 1, .outputs = 1, .label = ""};
static uint64_t start_ns;
static uint32_t steps;
static uint32_t group = 1;
static uint32_t apart = UINT32_MAX;
static uint64_t stagger_ns;
static enum clock_kind clock_kind = CLOCK_KIND_DEVICE;
static const char *settings = "";
static struct open_request {
    struct request_event event;
    uint32_t wanted; /* tokens; 0 in a free slot */
} requests[OPEN_REQUESTS];
static uint64_t request_count;

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void *must(void *pointer)
{
    if (!pointer)
        abort();
    return pointer;
}

static uint32_t add_node(struct plan_desc *desc, struct desc_node node)
{
    node.name = node.variant = name;
    node.type = (struct desc_type){name, 1, 4};
    node.size[0] = node.size[1] = 8;
    node.size[2] = node.size[3] = 1;
    node.sources[2] = node.sources[3] = NO_NODE;
    *(struct desc_node *)must(LIST_ADD(desc->nodes)) = node;
    return (uint32_t)desc->nodes.count - 1;
}

static void define_plan(uint64_t count)
{
    struct plan_desc desc = {0};
    steps = (uint32_t)count;
    uint32_t input = add_node(&desc, (struct desc_node){"INPUT", .kind = NODE_BUFFER, .sources = {NO_NODE, NO_NODE}});
    for (uint32_t i = 0; i < steps; i++) {
        int32_t layer = i == apart ? -1 : (int32_t)(i / STEPS_PER_LAYER);
        uint32_t member = add_node(&desc, (struct desc_node){"MUL_MAT", .layer = layer, .sources = {input, input}});
        struct desc_step step = {DESC_COMPUTE, name, name, 1, i % group, 1, .member_count = 1, .input_count = 1};
        if (!desc_add_step(&desc, step, &member, &input))
            abort();
    }
    *(uint32_t *)must(LIST_ADD(desc.submits)) = steps;
    *(struct desc_segment *)must(LIST_ADD(desc.segments)) = (struct desc_segment){name, 1};
    *(struct desc_decision *)must(LIST_ADD(desc.decisions)) = (struct desc_decision){name, name, 1, 1};
    uint32_t size = 0;
    uint64_t *words = must(desc_check(&desc) ? NULL : desc_encode(&desc, &size));
    run.plan = desc.id;
    infer_trace_plan(&(struct plan_event){run.context, run.plan, {size, 0, size, words}});
    free(words);
    desc_clear(&desc);
}

static void trace_request(struct open_request *request, const char *state, uint64_t time_ns)
{
    request->event.state = state;
    request->event.time_ns = time_ns;
    infer_trace_request(&request->event);
}

static void add_request(const char *tokens)
{
    char *rest;
    struct open_request *request = &requests[request_count % OPEN_REQUESTS];
    request->event = (struct request_event){run.context,
                                            request_count++,
                                            .id = name,
                                            .arrived_ns = start_ns - GAP_NS,
                                            .admitted_ns = FIGURE_UNKNOWN,
                                            .prompt_tokens = (uint32_t)strtoul(tokens, &rest, 10),
                                            .reason = ""};
    request->wanted = (uint32_t)strtoul(rest + 1, NULL, 10);
    trace_request(request, "arrived", request->event.arrived_ns);
}

static void trace_shares(void)
{
    uint64_t words[OPEN_REQUESTS * SHARE_WORDS];
    uint32_t count = 0;
    for (struct open_request *request = requests; request < requests + OPEN_REQUESTS; request++) {
        struct request_event *event = &request->event;
        if (!request->wanted)
            continue;
        struct share share = {event->request, event->prompt_tokens + event->generated_tokens - 1, 1, true};
        if (!event->generated_tokens) {
            share = (struct share){event->request, 0, event->prompt_tokens, true};
            event->admitted_ns = start_ns;
            trace_request(request, "admitted", start_ns);
        }
        share_pack(share, words + count);
        count += SHARE_WORDS;
    }
    if (count)
        infer_trace_run_requests(&(struct run_requests_event){run.context, run.run, {count, 0, count, words}});
}

static void give_tokens(uint64_t time_ns)
{
    for (struct open_request *request = requests; request < requests + OPEN_REQUESTS; request++) {
        if (request->wanted && ++request->event.generated_tokens == request->wanted) {
            request->wanted = 0;
            request->event.reason = "length";
            trace_request(request, "ended", time_ns);
        }
    }
}

static void trace_runs(uint64_t count, uint64_t wait_ns)
{
    uint64_t span = (uint64_t)(steps + group - 1) / group * GROUP_NS;
    uint64_t wall = span + SLACK_NS + wait_ns;
    uint64_t *words = must(calloc(steps + 3, sizeof *words));
    words[0] = clock_kind | HEADER_STEPWISE;
    words[1] = stamps_pack(0, wall, 0);
    words[2] = stamps_pack(FIRST_STAMP, FIRST_STAMP + span, 0);
    for (uint32_t i = 0; i < steps; i++) {
        uint64_t start = FIRST_STAMP + i / group * GROUP_NS + i % group * (stagger_ns ? stagger_ns : 1);
        uint64_t end = stagger_ns ? FIGURE_UNKNOWN : start + STEP_NS;
        words[3 + i] = stamps_pack(clock_kind == CLOCK_KIND_QUERY ? FIGURE_UNKNOWN : start, end, 0);
    }
    uint32_t size = clock_kind == CLOCK_KIND_NONE ? 2 : steps + 3;
    for (; count; count--, run.run++, start_ns += wall + GAP_NS) {
        trace_shares();
        infer_trace_run_timings(&(struct run_timings_event){run, start_ns, GAP_NS, .chunk = {size, 0, size, words}});
        give_tokens(start_ns + wall);
    }
    free(words);
}

static void start_context(uint64_t pid)
{
    run.context += UINT64_C(0xa1) << 56 | 1;
    run.run = 0;
    infer_trace_context(&(struct context_event){run.context, TRACE_SCHEMA, 0, (int32_t)pid, name, name, name, name,
                                                name, name, name, name, name, name, 1, settings, ""});
}

static bool is(const char *action, const char *word)
{
    return strncmp(action, word, strlen(word)) == 0;
}

static void obey(const char *action)
{
    const char *value = strchr(action, '=') ? strchr(action, '=') + 1 : "";
    uint64_t number = strtoull(value, NULL, 10);
    uint64_t now = now_ns();
    if (is(action, "context="))
        start_context(number);
    else if (is(action, "plan="))
        define_plan(number);
    else if (is(action, "group="))
        group = (uint32_t)number;
    else if (is(action, "apart="))
        apart = (uint32_t)number;
    else if (is(action, "stagger="))
        stagger_ns = number;
    else if (is(action, "tokens="))
        run.tokens = (uint32_t)number;
    else if (is(action, "clock="))
        clock_kind = (enum clock_kind)number;
    else if (is(action, "runs="))
        trace_runs(number, 0);
    else if (is(action, "slow="))
        trace_runs(1, number);
    else if (is(action, "back="))
        start_ns -= number;
    else if (is(action, "lose="))
        run.run += number;
    else if (is(action, "label="))
        run.label = value;
    else if (is(action, "request="))
        add_request(value);
    else if (is(action, "settings="))
        settings = value;
    else if (is(action, "kernel="))
        infer_trace_kernel(
            &(struct kernel_event){run.context, name, 64, number, 1024, FIGURE_UNKNOWN, strchr(value, ',') + 1});
    else if (is(action, "stall="))
        infer_trace_stall(&(struct stall_event){run.context, name, name, now - number, number, 0});
    else if (is(action, "error"))
        infer_trace_error(&(struct error_event){run.context, FIGURE_UNKNOWN, name, name});
    else if (is(action, "begin"))
        infer_trace_run_begin(&run);
    else if (is(action, "pause"))
        getchar();
    else
        abort();
}

int main(int argc, char **argv)
{
    name = getenv("STAGE_NAME") ? getenv("STAGE_NAME") : "name";
    printf("%d\n", getpid());
    fflush(stdout);
    getchar();
    start_ns = now_ns();
    for (int i = 1; i < argc; i++)
        obey(argv[i]);
    return EXIT_SUCCESS;
}
