/* infer-analyze export --format perfetto, on real traces and on staged ones whose every stamp is known. */
#include "tests/programs/stage.h"
#include "tests/support/backends.h"
#include "tracepoints/base/support.h"

#include <stdlib.h>

#define EXPORT "infer-analyze export --format perfetto "

struct event {
    const json_t *json;
    const json_t *arguments;
    const char *category;
    const char *track;
    long long pid;
    long long tid;
    long long start; /* ns */
    long long end;
};

static json_t *root;
static LIST(struct event) events; /* all but the metadata, by track and then by time, the outer first */

static long long nanoseconds(const json_t *event, const char *key)
{
    return (long long)(json_number_value(json_object_get(event, key)) * 1000 + 0.5);
}

static const char *name_of(const char *kind, const char *key, long long id)
{
    const json_t *all = json_object_get(root, "traceEvents");
    for (size_t i = 0; i < json_array_size(all); i++) {
        const json_t *event = json_array_get(all, i);
        if (strcmp(text_of(event, "name"), kind) == 0 && integer_of(event, key) == id)
            return text_of(json_object_get(event, "args"), "name");
    }
    ck_abort_msg("%s %lld has no name", key, id);
}

static int compare_events(const void *a, const void *b)
{
    const struct event *left = a;
    const struct event *right = b;
    long long order = left->tid != right->tid       ? left->tid - right->tid
                      : left->start != right->start ? left->start - right->start
                                                    : right->end - left->end;
    return (order > 0) - (order < 0);
}

/* Perfetto drops a slice that overlaps another of its track without lying inside it. */
static void assert_nesting(void)
{
    const struct event *end = events.items + events.count;
    for (const struct event *outer = events.items; outer < end; outer++)
        for (const struct event *inner = outer + 1;
             inner < end && inner->tid == outer->tid && inner->start < outer->end; inner++)
            ck_assert_msg(inner->start == inner->end ||
                              (inner->end <= outer->end && strcmp(inner->category, "segment") == 0),
                          "two slices overlap on '%s'", inner->track);
}

static void forget(void)
{
    json_decref(root);
    free(events.items);
    memset(&events, 0, sizeof events);
    root = NULL;
}

static void export(const char *arguments)
{
    forget();
    json_error_t error;
    root = json_loads(shell_ok(EXPORT "%s", arguments), 0, &error);
    ck_assert_msg(root, "the timeline is not JSON: %s", error.text);
    const json_t *all = json_object_get(root, "traceEvents");
    for (size_t i = 0; i < json_array_size(all); i++) {
        const json_t *json = json_array_get(all, i);
        if (strcmp(text_of(json, "ph"), "M") == 0)
            continue;
        struct event *event = LIST_ADD(events);
        ck_assert(event);
        *event = (struct event){json,
                                json_object_get(json, "args"),
                                text_of(json, "cat"),
                                name_of("thread_name", "tid", integer_of(json, "tid")),
                                integer_of(json, "pid"),
                                integer_of(json, "tid"),
                                nanoseconds(json, "ts"),
                                nanoseconds(json, "ts") + nanoseconds(json, "dur")};
    }
    ck_assert(events.items);
    qsort(events.items, events.count, sizeof *events.items, compare_events);
    assert_nesting();
}

/* `track` is a part of the track's name. */
static const struct event *find(const char *category, const char *track, size_t place)
{
    for (const struct event *event = events.items; event < events.items + events.count; event++)
        if (strcmp(event->category, category) == 0 && strstr(event->track, track) && !place--)
            return event;
    return NULL;
}

static const struct event *get(const char *category, const char *track, size_t place)
{
    const struct event *event = find(category, track, place);
    ck_assert_msg(event, "there is no %s %zu on '%s'", category, place, track);
    return event;
}

static size_t count(const char *category, const char *track)
{
    size_t found = 0;
    while (find(category, track, found))
        found++;
    return found;
}

static bool lies_in(const struct event *inner, const char *category)
{
    for (const struct event *outer = events.items; outer < events.items + events.count; outer++)
        if (strcmp(outer->category, category) == 0 && outer->start <= inner->start && inner->end <= outer->end)
            return true;
    return false;
}

static const struct {
    const char *command;
    bool cpu, device;
} workloads[] = {
    {"workload cpu 2", .cpu = true},
    {"workload split 1", .cpu = true, .device = true},
    {"INFER_TIMING=query INFER_TRACE_BUDGET=100 workload vulkan 1", .device = true},
};

START_TEST(real_steps_lie_in_their_runs_and_add_up_to_the_summary)
{
    shell_ok("infer-analyze record -o trace -- env %s label=first decode=3 label=second decode=2",
             workloads[_i].command);
    export("trace");
    ck_assert_uint_eq(count("run", "host runs"), 5);
    ck_assert((count("step", "CPU steps") > 0) == workloads[_i].cpu);
    ck_assert((count("step", "GPU steps") > 0) == workloads[_i].device);
    ck_assert((count("segment", "") > 0) == (workloads[_i].cpu && workloads[_i].device));
    long long charged = 0;
    for (size_t i = 0; find("step", "", i); i++) {
        const struct event *step = get("step", "", i);
        charged += integer_of(step->arguments, "charged_ns");
        ck_assert(lies_in(step, "run"));
    }
    ck_assert_int_eq(charged, integer_of(phase_of(analyze("trace"), "decode"), "compute_ns"));
    ck_assert_str_eq(text_of(get("label", "labels", 0)->json, "name"), "first");
    ck_assert_int_eq(get("label", "labels", 0)->end, get("run", "", 2)->end);
    ck_assert_int_eq(get("label", "labels", 1)->start, get("run", "", 3)->start);
    ck_assert(count("stall", "host stalls") > 0 && get("stall", "", 0)->end <= get("run", "", 0)->start);
    export("trace --label second");
    ck_assert_uint_eq(count("run", ""), 2);
}
END_TEST

START_TEST(a_segment_is_centered_and_keeps_every_nanosecond)
{
    stage("context=7 group=2 plan=4 runs=2 clock=3 runs=1 clock=0 runs=1");
    export("trace");
    const long long wall = 2LL * GROUP_NS + SLACK_NS;
    ck_assert_int_eq(get("run", "", 0)->start, 0);
    ck_assert_int_eq(get("run", "", 1)->start, wall + GAP_NS);
    ck_assert_int_eq(get("submit", "", 0)->start, SLACK_NS / 2);
    ck_assert_int_eq(get("submit", "", 0)->end, wall - SLACK_NS / 2);
    ck_assert_int_eq(integer_of(get("submit", "", 0)->arguments, "uncertainty_ns"), SLACK_NS / 2);
    ck_assert_int_eq(get("step", "lane 2", 1)->start, SLACK_NS / 2 + GROUP_NS + 1);
    ck_assert_int_eq(get("step", "lane 2", 1)->end, SLACK_NS / 2 + GROUP_NS + 1 + STEP_NS);
    /* With queries, a step begins when the group before it was over. */
    ck_assert_int_eq(get("step", "lane 2", 5)->start, get("step", "lane 2", 4)->end);
    ck_assert_int_eq(get("step", "lane 2", 5)->end - get("step", "lane 2", 5)->start, GROUP_NS);
    /* With timing off, only the host's part is known. */
    ck_assert(count("run", "") == 4 && count("submit", "") == 3 && count("step", "") == 12);

    const char *zero = text_of(json_object_get(root, "otherData"), "zero");
    ck_assert_uint_eq(json_array_size(json_object_get(analyze("runs trace --since %s", zero), "runs")), 4);
    ck_assert_int_eq(shell("infer-analyze runs trace --until %s", zero)->status, 1);
}
END_TEST

START_TEST(a_step_with_no_end_stamp_ends_by_the_next_barrier)
{
    stage("context=7 group=2 plan=4 stagger=800 runs=1");
    export("trace");
    const long long first = get("submit", "", 0)->start;
    ck_assert_uint_eq(count("step", "lane 2"), 0);
    ck_assert_int_eq(get("step", "", 0)->end, first + integer_of(get("step", "", 0)->arguments, "charged_ns"));
    ck_assert_int_eq(get("step", "", 1)->start, first + 800);
    ck_assert_int_eq(get("step", "", 1)->end, first + GROUP_NS);
    ck_assert_int_eq(get("step", "", 3)->end, get("submit", "", 0)->end);
}
END_TEST

START_TEST(what_overlaps_takes_other_tracks)
{
    stage("context=7 group=20 plan=20 runs=1 back=2500 runs=1 stall=1000 stall=900000000");
    export("trace");
    ck_assert(count("run", "") == 2 && count("run", "set 2") == 1);
    ck_assert(count("step", "") == 40 && count("step", "lane 16") == 2);
    ck_assert_int_eq(integer_of(get("step", "", 1)->arguments, "duration_ns"), STEP_NS); /* it found no lane */
    ck_assert_int_eq(get("stall", "lane 2", 0)->start, 0);
    ck_assert_int_eq(get("stall", "lane 2", 0)->end, 900000000);
}
END_TEST

START_TEST(processes_stay_apart_and_trouble_is_marked)
{
    setenv("STAGE_NAME", "a\"b\\c\n\xff é", true);
    stage("context=7 plan=1 runs=1 context=7 runs=1 lose=2 runs=1 context=8 runs=1 error begin");
    unsetenv("STAGE_NAME");
    ck_assert(strstr(shell(EXPORT "trace")->err, "2 runs missing"));
    export("trace");
    const struct event *runs[] = {get("run", "a10000", 0), get("run", "420000", 0), get("run", "e30000", 0)};
    ck_assert(runs[0]->pid == runs[1]->pid && runs[0]->tid != runs[1]->tid && runs[1]->pid != runs[2]->pid);
    ASSERT_HAS(name_of("process_name", "pid", runs[2]->pid), ", pid 8");
    ck_assert_str_eq(text_of(get("error", "e30000", 0)->arguments, "message"), "a\"b\\c?? é");
    ck_assert_str_eq(text_of(get("error", "e30000", 1)->json, "name"), "run did not finish");
    ck_assert(get("error", "", 0)->start >= runs[0]->start);
    ck_assert(json_is_false(json_object_get(json_object_get(root, "otherData"), "complete")));
}
END_TEST

static void assert_refused(const char *command, const char *why)
{
    const struct shell_result *result = shell("%s", command);
    ck_assert_int_eq(result->status, 1);
    ck_assert_str_eq(result->out, "");
    ASSERT_HAS(result->err, why);
}

START_TEST(what_cannot_be_drawn_is_refused_with_no_output)
{
    stage("context=7 plan=4000 runs=1001");
    assert_refused(EXPORT "trace", "--since");
    assert_refused(EXPORT FIXTURE " --label none", "no run is in the selection");
    assert_refused(EXPORT FIXTURE " >/dev/full", "cannot write");
    assert_refused("printf 'Vulkan Timings:\\nADD: 2 x 3 us = 6 us\\nTotal time: 6 us.\\n' | " EXPORT "-", "no clock");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("timeline");
    TCase *tcase = add_daemon_case(suite, "timeline");
    tcase_add_checked_fixture(tcase, NULL, forget);
    int runnable = vulkan_or_skip("timelines on Vulkan") ? LENGTH_OF(workloads) : 1;
    tcase_add_loop_test(tcase, real_steps_lie_in_their_runs_and_add_up_to_the_summary, 0, runnable);
    tcase_add_test(tcase, a_segment_is_centered_and_keeps_every_nanosecond);
    tcase_add_test(tcase, a_step_with_no_end_stamp_ends_by_the_next_barrier);
    tcase_add_test(tcase, what_overlaps_takes_other_tracks);
    tcase_add_test(tcase, processes_stay_apart_and_trouble_is_marked);
    tcase_add_test(tcase, what_cannot_be_drawn_is_refused_with_no_output);
    return suite;
}
