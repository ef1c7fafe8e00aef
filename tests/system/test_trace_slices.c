/* Parts of real traces: cut by LTTng, or chosen on the command line. */
#include "tests/support/backends.h"
#include "tests/support/trace_rig.h"
#include "tracepoints/base/support.h"

#include <arpa/inet.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define ROOMY "--subbuf-size=1M --num-subbuf=16"

static const json_t *first_context(const json_t *summary)
{
    return json_array_get(json_object_get(summary, "contexts"), 0);
}

/* Every run of the slice is there with its names, shapes and fusions. */
static void assert_stands_alone(const json_t *summary)
{
    ck_assert_int_eq(integer_of(json_object_get(summary, "loss"), "undefined_runs"), 0);
    ck_assert_str_eq(text_of(first_context(summary), "model"), "toy");
    const json_t *output = op_of(phase_of(summary, "decode"), "role", "output");
    ck_assert_str_eq(text_of(output, "shape"), "m=50 n=1 k=64");
    ck_assert_int_eq(integer_of(output, "count"), decode_runs(summary));
    const json_t *fusion = json_find(json_object_get(summary, "fusions"), "pattern", "RMS_NORM_MUL");
    ck_assert_int_eq(integer_of(json_object_get(fusion, "declined"), "is_output"), decode_runs(summary));
    assert_adds_up(summary);
}

/* The session starts late. Each chunk begins in the middle of one plan's runs, and has that plan evicted. */
START_TEST(each_chunk_of_a_mebibyte_stands_alone_despite_hops_and_evictions)
{
    enum { CHUNKS = 3, RUNS = 1800 };
    struct paused workload =
        session_begin("", ROOMY,
                      "WORKLOAD_PLANS=1 exec workload cpu 3 decode=50 pause $(for i in 1 2 3; do "
                      "echo hop=20 layers=1 hop=780 layers=2 hop=500 layers=3 hop=500 pause; done)");
    for (int chunk = 0; chunk < CHUNKS; chunk++) {
        paused_resume(&workload);
        shell_ok("lttng rotate $SESSION");
    }
    session_destroy();
    paused_finish(&workload);
    for (int chunk = 0; chunk < CHUNKS; chunk++) {
        long bytes = strtol(shell_ok("cat $(find trace/archives/*-%d -name 'main_*[0-9]') | wc -c", chunk), NULL, 10);
        ck_assert_int_le(bytes, 1 << 20);
        const json_t *summary = analyze("trace/archives/*-%d", chunk);
        assert_complete(summary);
        assert_stands_alone(summary);
        ck_assert_int_eq(decode_runs(summary), RUNS);
    }
    ck_assert_int_eq(decode_runs(analyze("trace trace/archives/*-1")), (long long)CHUNKS * RUNS);
}
END_TEST

/* The two CPUs' buffers hold 1 MiB between them, and wrap at different runs. */
START_TEST(wrapped_snapshots_of_a_hopping_thread_stand_alone_and_overlap_once)
{
    struct paused workload = session_begin("--snapshot", "--subbuf-size=64k --num-subbuf=8",
                                           "WORKLOAD_PLANS=1 exec workload cpu 3 pause hop=2500 layers=2 hop=300 "
                                           "layers=3 hop=300 pause hop=100 pause");
    paused_resume(&workload);
    shell_ok("lttng snapshot record -s $SESSION -n first");
    paused_resume(&workload);
    shell_ok("lttng snapshot record -s $SESSION -n second");
    session_destroy();
    paused_finish(&workload);
    const json_t *first = analyze("trace/first-*");
    assert_stands_alone(first);
    assert_stands_alone(analyze("trace/second-*"));
    ck_assert(decode_runs(first) > 400 && decode_runs(first) < 3100);
    const json_t *both = analyze("trace");
    ck_assert_int_eq(decode_runs(both), decode_runs(first) + 100);
    assert_json_equal(json_object_get(both, "phases"),
                      json_object_get(analyze("trace trace/second-* ./trace/"), "phases"));
}
END_TEST

/* The first CPU's buffer keeps runs from long before the oldest that the second still has. */
START_TEST(a_snapshot_or_a_ring_of_files_is_complete_where_it_has_wrapped)
{
    const char *channel = _i ? "--subbuf-size=256k --num-subbuf=32 --tracefile-size=256k --tracefile-count=4"
                             : "--subbuf-size=256k --num-subbuf=4";
    struct paused workload = session_begin(_i ? "" : "--snapshot", channel,
                                           "exec workload cpu 1 cpu=0 pause decode=50 cpu=1 decode=9000 pause");
    paused_resume(&workload);
    if (!_i)
        shell_ok("lttng snapshot record -s $SESSION");
    session_end(&workload);
    const json_t *summary = analyze("trace");
    ck_assert(json_is_true(json_object_get(summary, "complete")));
    ck_assert(decode_runs(summary) > 1000 && decode_runs(summary) < 9000);
    const char *warning = json_string_value(item_of(summary, "warnings", 0));
    ASSERT_HAS(warning, "wrapped at different times");
    const json_t *covered = analyze("trace %.29s", strstr(warning, "--since @"));
    assert_complete(covered);
    ck_assert(decode_runs(covered) >= decode_runs(summary) - 51 && decode_runs(covered) <= decode_runs(summary) - 50);
}
END_TEST

static size_t unfinished_in(const json_t *summary)
{
    return json_array_size(json_object_get(summary, "unfinished_runs"));
}

START_TEST(a_snapshot_lists_a_killed_programs_run_and_not_a_live_ones)
{
    struct paused workload = session_begin("--snapshot", "", "exec workload cpu 1 pause decode=5 hold");
    paused_resume(&workload);
    shell_ok("sleep 1.1 && lttng snapshot record -s $SESSION -n live");
    const json_t *live = analyze("trace/live-*");
    ck_assert_uint_eq(unfinished_in(live), 0);
    ck_assert_uint_eq(json_array_size(json_object_get(live, "warnings")), 1);
    ASSERT_HAS(json_string_value(item_of(live, "warnings", 0)), "had been running for");
    kill(workload.pid, SIGKILL);
    shell_ok("lttng snapshot record -s $SESSION -n killed");
    ck_assert_int_eq(integer_of(item_of(analyze("trace/killed-*"), "unfinished_runs", 0), "run"), 5);
    paused_finish(&workload);
    session_destroy();
}
END_TEST

START_TEST(snapshots_of_a_busy_hopping_program_are_complete)
{
    struct paused workload = session_begin("--snapshot", "--subbuf-size=256k --num-subbuf=4",
                                           "exec workload cpu 8 pause decode=1 pause hop=100000000");
    paused_resume(&workload);
    fputs("\n", workload.to);
    fflush(workload.to);
    for (int i = 0; i < 3; i++) {
        shell_ok("sleep 0.1 && lttng snapshot record -s $SESSION -n n%d", i);
        const json_t *summary = analyze("trace/n%d-*", i);
        ck_assert_msg(json_is_true(json_object_get(summary, "complete")), "%s",
                      json_string_value(item_of(summary, "warnings", 0)));
        ck_assert_uint_eq(unfinished_in(summary), 0);
    }
    session_destroy();
    kill(workload.pid, SIGKILL);
    paused_finish(&workload);
}
END_TEST

/* A snapshot leaves out a packet in which an event is being written. Cutting the first CPU's last one off looks the
 * same. */
START_TEST(a_snapshot_covers_no_time_past_a_withheld_packet)
{
    struct paused workload = session_begin("--snapshot", "--subbuf-size=256k --num-subbuf=8",
                                           "exec workload cpu 1 cpu=0 pause decode=1500 cpu=1 decode=5 pause");
    paused_resume(&workload);
    shell_ok("lttng snapshot record -s $SESSION");
    session_end(&workload);
    shell_ok("stream=$(find trace -type f -size +256k); magic=$(printf '\\301\\037\\374\\301');"
             "truncate -s $(LC_ALL=C grep -abo $magic $stream | tail -1 | cut -d: -f1) $stream");
    const json_t *summary = analyze("trace");
    ck_assert_int_lt(decode_runs(summary), 1505);
    ck_assert_int_eq(integer_of(json_object_get(summary, "loss"), "runs"), 0);
}
END_TEST

START_TEST(two_sessions_of_one_program_count_its_runs_and_stalls_once)
{
    struct paused workload = session_begin("", "", "exec workload cpu 1 pause decode=4");
    session_add(&workload, "twin", ALWAYS_ON);
    paused_finish(&workload);
    shell_ok("lttng destroy $SESSION-twin && lttng destroy $SESSION");
    const json_t *one = analyze("trace");
    const json_t *both = analyze("trace twin");
    ck_assert_uint_gt(json_array_size(json_object_get(one, "stalls")), 0);
    assert_json_equal(json_object_get(one, "stalls"), json_object_get(both, "stalls"));
    assert_json_equal(json_object_get(one, "phases"), json_object_get(both, "phases"));
}
END_TEST

/* For the metadata of CTF 1.8 and of CTF 2. */
#define RENAME_HOST "sed -Ei 's/(hostname( =|\":) \")./\\1~/' $(find far -name metadata)"
#define TURN_CLOCK_BACK "sed -Ei 's/(offset =|\"seconds\":) 1[0-9]/\\1 15/' $(find far -name metadata)"

START_TEST(processes_contexts_and_hosts_are_merged_or_chosen)
{
    shell_ok(
        "infer-analyze record -o near sh -c 'workload cpu 1 decode=1 context=big decode=2; workload cpu 1 decode=4'"
        "&& infer-analyze record -o far workload cpu 1 decode=8 &&" RENAME_HOST);
    const json_t *all = analyze("near far");
    ck_assert_int_eq(decode_runs(all), 15);
    ck_assert_uint_eq(json_array_size(json_object_get(all, "contexts")), 4);
    ASSERT_HAS(shell_ok("infer-analyze near"), "sum different devices or models");
    const json_t *big = json_find(json_object_get(all, "contexts"), "model", "big");
    ASSERT_HAS(shell_ok("infer-analyze near --all"), text_of(big, "id"));
    ck_assert_int_eq(decode_runs(analyze("near far --context %s", text_of(big, "id"))), 2);
    ck_assert_int_eq(decode_runs(analyze("near far --context %.6s", text_of(big, "id"))), 2);
    ck_assert_int_eq(shell("infer-analyze near far --model toy --model big")->status, 2);
    ck_assert_int_eq(decode_runs(analyze("near far --pid %lld", integer_of(big, "pid"))), 3);
    ck_assert_int_eq(decode_runs(analyze("near far --model toy --host '%s'", text_of(big, "host"))), 5);
    const json_t *far = analyze(". --host '~*' --program workload");
    assert_complete(far);
    ck_assert_int_eq(decode_runs(far), 8);
    ck_assert_uint_eq(json_array_size(json_object_get(far, "contexts")), 1);
    ASSERT_HAS(shell_ok("infer-analyze near --program other"), "no run is in the selection");
}
END_TEST

/* The far host's clock is put years back, by one digit of its offset. */
START_TEST(a_skewed_clock_changes_no_figure)
{
    shell_ok("infer-analyze record -o near workload cpu 1 decode=2 && infer-analyze record -o far workload cpu 1 "
             "decode=3 &&" RENAME_HOST);
    const json_t *before = phase_of(analyze("near far"), "decode");
    shell_ok(TURN_CLOCK_BACK);
    const json_t *summary = analyze(".");
    assert_complete(summary);
    assert_json_equal(phase_of(summary, "decode"), before);
    ck_assert_int_eq(decode_runs(analyze("near far --since -1h")), 2);
}
END_TEST

START_TEST(devices_are_told_apart)
{
    shell_ok("infer-analyze record -o trace sh -c 'workload cpu 0 decode=1; workload vulkan 0 decode=2'");
    const json_t *vulkan = json_find(json_object_get(analyze("trace"), "contexts"), "backend", "vulkan");
    ck_assert_int_eq(decode_runs(analyze("trace --device '%s'", text_of(vulkan, "device"))), 2);
}
END_TEST

/* The second chunk's runs come ahead of the context's description. */
START_TEST(a_choice_waits_for_the_contexts_description)
{
    struct paused workload = session_begin("", "", "exec workload cpu 2 pause decode=1 pause decode=900");
    paused_resume(&workload);
    shell_ok("lttng rotate $SESSION");
    session_end(&workload);
    ck_assert_int_eq(decode_runs(analyze("trace/archives/*-1 --model toy")), 900);
    ck_assert_uint_eq(json_array_size(json_object_get(analyze("trace/archives/*-1 --model other"), "phases")), 0);
}
END_TEST

/* With a margin on both sides, for the error in LTTng's idea of the time of day. */
static struct timespec quiet_moment(void)
{
    const struct timespec margin = {.tv_nsec = 50L * 1000 * 1000};
    struct timespec now;
    nanosleep(&margin, NULL);
    clock_gettime(CLOCK_REALTIME, &now);
    nanosleep(&margin, NULL);
    return now;
}

START_TEST(since_and_until_cut_runs_and_loss)
{
    struct paused workload = session_begin("", "",
                                           "exec workload cpu 1 pause decode=1 pause decode=16 pause decode=1 pause "
                                           "decode=4 pause decode=8");
    paused_resume(&workload);
    shell_ok("lttng stop $SESSION");
    paused_resume(&workload);
    shell_ok("lttng start $SESSION");
    paused_resume(&workload);
    struct timespec first = quiet_moment();
    paused_resume(&workload);
    struct timespec second = quiet_moment();
    session_end(&workload);
    const json_t *middle = analyze("trace --since @%ld.%09ld --until @%ld.%09ld", first.tv_sec, first.tv_nsec,
                                   second.tv_sec, second.tv_nsec);
    assert_complete(middle);
    ck_assert_int_eq(decode_runs(middle), 4);
    ck_assert_uint_eq(json_array_size(json_object_get(middle, "stalls")), 0);
    setenv("TZ", "WEST+7", true);
    const json_t *early =
        analyze("trace --until \"$(date -d @%ld.%09ld '+%%F %%T.%%N')\"", first.tv_sec, first.tv_nsec);
    ck_assert_int_eq(decode_runs(early), 2);
    ck_assert_int_eq(integer_of(json_object_get(early, "loss"), "runs"), 16);
    ck_assert_int_eq(decode_runs(analyze("trace --since $(TZ=EAST-2 date -d @%ld.%09ld +%%FT%%T.%%N%%:z)",
                                         second.tv_sec, second.tv_nsec)),
                     8);
    ck_assert_int_eq(decode_runs(analyze("trace --since \"$(date -ud @%ld.%09ld '+%%F %%T.%%N UTC')\"", second.tv_sec,
                                         second.tv_nsec)),
                     8);
    ck_assert_int_eq(decode_runs(analyze("trace --since -1h --until +1d")), 14);
    ASSERT_HAS(shell_ok("infer-analyze trace --since +1h"), "no run is in the selection");
    ASSERT_HAS(shell_ok("infer-analyze trace --until -60m"), "no run is in the selection");
}
END_TEST

START_TEST(a_bad_time_is_a_usage_error)
{
    const char *const times[] = {"yesterday", "2030-02-30", "+5x", "@1.2.3", "+99999999999d", "2030-01-01T10"};
    for (size_t i = 0; i < LENGTH_OF(times); i++) {
        const struct shell_result *result = shell("infer-analyze trace --since %s", times[i]);
        ck_assert_int_eq(result->status, 2);
        ASSERT_HAS(result->err, "--since takes");
    }
}
END_TEST

/* The first label is set before the session exists. */
START_TEST(labels_choose_runs_and_stay_text)
{
    session_trace(ALWAYS_ON, "exec workload cpu 1 label=request-1 pause decode=1 label=request-2 layers=2 decode=2 "
                             "label= decode=4 \"label=$(printf '\\033[2J\\377')\" decode=8 label=request-1 decode=16");
    const json_t *second = analyze("trace --label request-2");
    assert_complete(second);
    ck_assert_int_eq(decode_runs(second), 2);
    ck_assert_int_eq(integer_of(json_find(json_object_get(second, "stalls"), "kind", "plan"), "count"), 1);
    ck_assert_int_eq(decode_runs(analyze("trace --label request-1")), 17);
    ck_assert_int_eq(decode_runs(analyze("trace --label 'request-*'")), 19);
    ck_assert_int_eq(decode_runs(analyze("trace --label '*'")), 27);
    ck_assert_int_eq(decode_runs(analyze("trace --label ''")), 4);
    ck_assert_str_eq(shell_ok("babeltrace2 trace | grep -ac infer:label"), "4\n");
    const json_t *listed = analyze("runs trace");
    ck_assert_str_eq(text_of(item_of(listed, "runs", 2), "label"), "request-2");
    ck_assert(json_is_null(json_object_get(item_of(listed, "runs", 3), "label")));
    ck_assert_str_eq(text_of(item_of(listed, "runs", 7), "label"), "?[2J?");
    ck_assert_str_eq(shell_ok("infer-analyze runs trace | grep -c ' request-1 '"), "17\n");
    ASSERT_HAS(shell_ok("infer-analyze runs trace --run 2"), "label: request-2");
    ck_assert(!strstr(shell_ok("infer-analyze runs trace --label ''"), "label"));
    ck_assert(!strpbrk(shell_ok("infer-analyze trace && infer-analyze runs trace"), "\033\377"));
}
END_TEST

START_TEST(the_longest_label_fits_the_smallest_buffers)
{
    struct paused workload =
        session_begin("", "--subbuf-size=4k --num-subbuf=256", "exec workload cpu 40 pause label=%0127d decode=2", 0);
    session_end(&workload);
    ck_assert_int_eq(decode_runs(analyze("trace --label %0127d", 0)), 2);
    ASSERT_HAS(shell("workload cpu 1 label=%0128d", 0)->err, "a label has at most 127 bytes");
}
END_TEST

START_TEST(a_running_session_is_read_as_far_as_it_is_written)
{
    struct paused workload = session_begin("", "", "exec workload cpu 1 pause decode=2 pause decode=3 pause");
    paused_resume(&workload);
    const struct shell_result *early = shell("infer-analyze trace");
    ck_assert_int_eq(early->status, 1);
    ASSERT_HAS(early->err, "`lttng stop`");
    shell_ok("lttng stop $SESSION");
    assert_complete(analyze("trace"));
    shell_ok("lttng start $SESSION");
    paused_resume(&workload);
    const json_t *summary = analyze("trace");
    ck_assert_int_eq(decode_runs(summary), 2);
    assert_incomplete(summary, "/main_", "still being written");
    session_destroy();
    paused_finish(&workload);
    assert_complete(analyze("trace"));
}
END_TEST

/* They stay bound, and so are nobody else's, until the relay has them too. */
static int reserve_port(int *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert(fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
              bind(fd, (struct sockaddr *)&address, size) == 0 &&
              getsockname(fd, (struct sockaddr *)&address, &size) == 0);
    *port = ntohs(address.sin_port);
    return fd;
}

START_TEST(the_relays_folder_is_read)
{
    int ports[3];
    int fds[3];
    for (size_t i = 0; i < LENGTH_OF(ports); i++)
        fds[i] = reserve_port(&ports[i]);
    struct paused relay = paused_start(
        "lttng-relayd -o \"$PWD/fleet\" -C tcp://127.0.0.1:%d -D tcp://127.0.0.1:%d -L tcp://127.0.0.1:%d >&2 & "
        "until [ $(grep -cE '0100007F:(%04X|%04X) 0+:0000 0A' /proc/net/tcp) = 2 ]; do kill -0 $! || exit; sleep 0.05; "
        "done; echo; read line; kill $!; wait",
        ports[0], ports[1], ports[2], ports[0], ports[1]);
    for (int runs = 3; runs <= 4; runs++) {
        struct paused workload = paused_start("exec workload cpu 1 pause decode=%d", runs);
        shell_ok(
            "lttng create $SESSION --set-url=net://127.0.0.1:%d:%d/%d && lttng enable-channel -u -s $SESSION main &&"
            "lttng track -u -s $SESSION --vpid=%s",
            ports[0], ports[1], runs, workload.line);
        session_start(ALWAYS_ON);
        paused_finish(&workload);
        session_destroy();
    }
    paused_finish(&relay);
    for (size_t i = 0; i < LENGTH_OF(fds); i++)
        close(fds[i]);
    const json_t *summary = analyze("fleet");
    assert_complete(summary);
    assert_stands_alone(summary);
    ck_assert_int_eq(decode_runs(summary), 7);
    ck_assert_uint_eq(json_array_size(json_object_get(summary, "contexts")), 2);
}
END_TEST

START_TEST(progress_shows_on_a_terminal_only)
{
    shell_ok("infer-analyze record -o trace workload cpu 2 decode=10000");
    ck_assert_str_eq(shell("infer-analyze .")->err, "");
    ASSERT_HAS(shell_ok("script -qec 'infer-analyze . >/dev/null' /dev/null"), " MB: 100%");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("trace slices");
    TCase *tcase = add_daemon_case(suite, "slices");
    tcase_add_test(tcase, each_chunk_of_a_mebibyte_stands_alone_despite_hops_and_evictions);
    tcase_add_test(tcase, wrapped_snapshots_of_a_hopping_thread_stand_alone_and_overlap_once);
    if (sysconf(_SC_NPROCESSORS_ONLN) > 1) {
        tcase_add_loop_test(tcase, a_snapshot_or_a_ring_of_files_is_complete_where_it_has_wrapped, 0, 2);
        tcase_add_test(tcase, a_snapshot_covers_no_time_past_a_withheld_packet);
    } else {
        report_skip("a snapshot whose buffers begin or end at different times", "it needs two CPUs");
    }
    tcase_add_test(tcase, a_snapshot_lists_a_killed_programs_run_and_not_a_live_ones);
    tcase_add_test(tcase, snapshots_of_a_busy_hopping_program_are_complete);
    tcase_add_test(tcase, two_sessions_of_one_program_count_its_runs_and_stalls_once);
    tcase_add_test(tcase, processes_contexts_and_hosts_are_merged_or_chosen);
    tcase_add_test(tcase, a_skewed_clock_changes_no_figure);
    if (vulkan_or_skip("telling devices apart"))
        tcase_add_test(tcase, devices_are_told_apart);
    tcase_add_test(tcase, a_choice_waits_for_the_contexts_description);
    tcase_add_test(tcase, since_and_until_cut_runs_and_loss);
    tcase_add_test(tcase, a_bad_time_is_a_usage_error);
    tcase_add_test(tcase, labels_choose_runs_and_stay_text);
    tcase_add_test(tcase, the_longest_label_fits_the_smallest_buffers);
    tcase_add_test(tcase, a_running_session_is_read_as_far_as_it_is_written);
    tcase_add_test(tcase, the_relays_folder_is_read);
    tcase_add_test(tcase, progress_shows_on_a_terminal_only);
    return suite;
}
