/* A card's state: from sysfs and NVML, through a recording, to the figures. */
#include "analyzer/analysis/runs/runs.h"
#include "analyzer/input/sensors/sensors.h"
#include "analyzer/join/join.h"
#include "tests/support/script.h"
#include "tests/support/trace_rig.h"

#define WITH_NVML "LD_LIBRARY_PATH=$(dirname \"$(command -v stage)\")/nvml "

static void make_card(int number, const char *driver, const char *files)
{
    shell_ok("n=%d; card=class/drm/card$n; device=bus/pci/devices/0000:0$n:00.0; mkdir -p $card $card-DP-1 $device; "
             "ln -s ../../../$device $card/device; ln -s ../../../$device $card-DP-1/device; ln -s ../../drivers/%s "
             "$device/driver; "
             "for f in %s; do mkdir -p $(dirname $card/$f); echo ${f#*=} >$card/${f%%=*}; done",
             number, driver, files);
}

START_TEST(sysfs_gives_each_drivers_sensors)
{
    make_card(0, "amdgpu",
              "device/hwmon/hwmon3/freq1_input=2304000000 device/hwmon/hwmon3/freq2_input=1249000000 "
              "device/hwmon/hwmon3/power1_average=junk device/hwmon/hwmon3/power1_input=303000000 "
              "device/hwmon/hwmon3/temp1_input=61000 device/hwmon/hwmon3/temp2_input=85000 "
              "device/mem_info_vram_used=5 device/mem_info_vram_total=25753026560");
    make_card(1, "i915",
              "gt_act_freq_mhz=2400 gt/gt0/throttle_reason_pl1=0 gt/gt0/throttle_reason_pl4=1 "
              "gt/gt0/throttle_reason_thermal=1 device/hwmon/hwmon0/energy1_input=7000000");
    make_card(2, "xe",
              "device/tile0/gt0/freq0/act_freq=2850 device/tile0/gt0/freq0/throttle/reason_pl2=0 "
              "device/hwmon/hwmon12/energy2_input=9000 device/hwmon/hwmon12/temp2_input=50000");
    make_card(3, "amdgpu", "device/power/runtime_status=suspended");
    make_card(4, "ast", "device/hwmon/hwmon1/temp1_input=1000");
    g_autoptr(GArray) cards = g_array_new(false, false, sizeof(struct card));
    sysfs_find(".", cards);
    ck_assert_uint_eq(cards->len, 4);
    static const char *const expected[] = {"0000:00:00.0 amdgpu 2304 1249 303000 -1 61 5 25753026560 ",
                                           "0000:01:00.0 i915 2400 -1 -1 7000 -1 -1 -1 power,thermal",
                                           "0000:02:00.0 xe 2850 -1 -1 9 50 -1 -1 "};
    struct gpu_state_event s;
    for (size_t i = 0; i < LENGTH_OF(expected); i++) {
        ck_assert(sensors_read(".", &g_array_index(cards, struct card, i), &s));
        g_autofree char *got = g_strdup_printf(
            "%s %s %.0f %.0f %.0f %.0f %.0f %.0f %.0f %s", s.bus, s.device, (double)(int64_t)s.core_mhz,
            (double)(int64_t)s.memory_mhz, (double)(int64_t)s.milliwatts, (double)(int64_t)s.millijoules,
            (double)(int64_t)s.celsius, (double)(int64_t)s.memory_used, (double)(int64_t)s.memory_total, s.throttled);
        ck_assert_str_eq(got, expected[i]);
    }
    ck_assert(!sensors_read(".", &g_array_index(cards, struct card, 3), &s));
}
END_TEST

/* The card draws 100 W when idle, and 400 W in a run. The runs begin in its second second. */
static struct {
    struct sink sink;
    const char *bus;
    double duty;
    uint64_t next_ns;
    uint64_t end_ns;
    double millijoules;
} rig;

static void send_event(enum event_type type, union event event)
{
    if (!rig.sink.event(rig.sink.user, type, &event, &(struct origin){"host", .time_ns = rig.end_ns}))
        ck_abort();
}

static void read_card(void)
{
    struct gpu_state_event state = {9,
                                    "0000:01:00.0",
                                    "paper",
                                    rig.next_ns += SECOND_NS,
                                    1500,
                                    3000,
                                    FIGURE_UNKNOWN,
                                    (uint64_t)rig.millijoules,
                                    .throttled = ""};
    state.throttled = state.time_ns >= 4 * SECOND_NS ? "thermal" : "";
    send_event(EVENT_GPU_STATE, (union event){.gpu_state = state});
    state = (struct gpu_state_event){9, "0000:02:00.0", "other", rig.next_ns, 1, 1, 1, 1, .throttled = "power"};
    send_event(EVENT_GPU_STATE, (union event){.gpu_state = state});
    rig.millijoules += 100e3;
}

static void send_context(const struct context_event *event)
{
    union event copy = {.context = *event};
    copy.context.bus = rig.bus;
    send_event(EVENT_CONTEXT, copy);
    read_card();
    read_card();
}

static void send_plan(const struct plan_event *event)
{
    send_event(EVENT_PLAN, (union event){.plan = *event});
}

static void send_run(const struct run_timings_event *event)
{
    union event copy = {.run_timings = *event};
    uint64_t wall_ns = (uint32_t)event->chunk.words[1];
    copy.run_timings.start_ns = 2 * SECOND_NS + (uint64_t)((double)event->start_ns / rig.duty);
    rig.end_ns = copy.run_timings.start_ns + wall_ns;
    if (rig.end_ns > rig.next_ns + SECOND_NS)
        read_card();
    rig.millijoules += 300e-6 * (double)wall_ns;
    send_event(EVENT_RUN_TIMINGS, copy);
}

static void send_end(const struct context_end_event *event)
{
    read_card();
    send_event(EVENT_CONTEXT_END, (union event){.context_end = *event});
}

START_TEST(runs_are_charged_their_own_cards_energy)
{
    static const char *const buses[] = {"0000:01:00.0", "0000:01:00.0", "", "0000:03:00.0", "0000:01:00.0"};
    /* The last leaves out the runs of half a second. */
    struct selection selection = {.since = {_i == 4 ? MOMENT_ABSOLUTE : MOMENT_NONE, 5 * SECOND_NS / 2}};
    struct diagnostics diagnostics = {0};
    struct summary summary;
    struct run_analysis runs;
    struct join *join = join_create(&selection, &diagnostics);
    join_subscribe(join, summary_start(&summary, 0));
    join_subscribe(join, run_analysis_start(&runs, (struct run_choice){0}));
    rig = (__typeof__(rig)){join_sink(join), buses[_i], .duty = _i == 1 ? 0.4 : 1};
    double token_ns =
        script_play("runs=700 all=10 spike=690", &(struct script_writer){send_context, send_plan, send_run, send_end});
    ck_assert(join_finish(join));
    run_analysis_finish(&runs, &summary, &selection, &diagnostics);
    struct gpu_figures gpu = gpu_figures(&summary.gpu[PHASE_DECODE]);
    if (_i == 3) {
        ck_assert(isnan(gpu.watts) && isnan(gpu.core_mhz) && !strstr(runs.slowest.runs->why, "throttled"));
    } else {
        ck_assert_double_eq_tol(gpu.joules_per_token, 400 * token_ns / 1e9, 4 * token_ns / 1e9);
        ck_assert_double_eq_tol(gpu.core_mhz, 1500, 1);
        ck_assert(gpu.throttled_share > 0.5 && gpu.throttled_share < 0.9);
        ASSERT_HAS(runs.slowest.runs->why, "the card was throttled for thermal, at 1500 MHz");
    }
    join_free(join);
    run_analysis_clear(&runs);
    summary_clear(&summary);
    diagnostics_clear(&diagnostics);
}
END_TEST

/* The program runs until the trace on disk is seen to have readings, however slow this host is. */
START_TEST(record_takes_the_readings)
{
    const struct shell_result *result =
        shell("export NVML_REASONS=0x43 NVML_NAME=$(infer-analyze record --format json -- workload cpu 1 decode=1 | "
              "sed -nE 's/.*\"device\": \"(.*)\",/\\1/p'); " WITH_NVML "infer-analyze record -o trace -- sh -c '"
              "until [ $(grep -rhao thermal trace | wc -l) -gt 3 ]; do sleep 0.5; done | paced 1 100 >/dev/null'");
    ck_assert_msg(!result->status && !strstr(result->err, "left"), "%s", result->err);
    ASSERT_HAS(result->out, " J a token at 250 W, 1410 MHz, throttled for thermal in 100% of the time");
    ASSERT_HAS(shell_ok("babeltrace2 trace | grep gpu_state"), "bus = \"0000:ab:00.0\"");
    json_t *summary = analyze("trace");
    assert_complete(summary);
    ck_assert_uint_eq(json_array_size(json_object_get(summary, "contexts")), 1);
    const json_t *gpu = json_object_get(phase_of(summary, "decode"), "gpu");
    ck_assert_double_eq_tol(json_real_value(json_object_get(gpu, "memory_mhz")), 2619, 1);
    ASSERT_HAS(shell_ok("infer-analyze runs trace --format csv"), ",1410,\"thermal\"");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("sensors");
    TCase *tcase = add_folder_case(suite, "sensors");
    tcase_add_test(tcase, sysfs_gives_each_drivers_sensors);
    tcase_add_loop_test(tcase, runs_are_charged_their_own_cards_energy, 0, 5);
    tcase_add_test(tcase, record_takes_the_readings);
    return suite;
}
