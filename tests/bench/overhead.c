/* What tracing costs on the GPU, and whether the two timing methods agree. overhead.sh runs it in a session that has
 * every event. All settings take short turns in one process, on the same weights. */
#include "tracepoints/emit/provider/provider.h"

#include <infer/infer.h>

#include <dlfcn.h>
#include <math.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { PROMPT = 512, GENERATED = 128, PROMPTS = 3, MAX_ROUNDS = 2000, MINOR_EVERY = 6, LONG_STEP_NS = 50000 };

/* The listeners that a setting has. */
enum { NO_SESSION = 0, ALWAYS_ON = ~LISTENER_DETAIL, DETAIL = ~0 };

enum test { TG, PP, TEST_COUNT };

/* A turn has so many runs that count, after so many that do not. */
static const struct {
    int warm_ups, runs;
} lengths[TEST_COUNT] = {[TG] = {6, 16}, [PP] = {1, 2}};

/* The first is the baseline. The second repeats it, to show what the method makes of no difference. */
static struct setting {
    const char *name;
    infer_timing timing;
    float budget;
    int listeners;
    bool minor;                /* it has a turn only in some rounds */
    double losses[MAX_ROUNDS]; /* against the baseline of the same round */
} settings[] = {
    {.name = "`INFER_TIMING=off`", .timing = INFER_TIMING_OFF, .listeners = NO_SESSION},
    {.name = "`INFER_TIMING=off` again", .timing = INFER_TIMING_OFF, .listeners = NO_SESSION},
    {.name = "no session", .timing = INFER_TIMING_CLOCK, .listeners = NO_SESSION},
    {.name = "always on", .timing = INFER_TIMING_CLOCK, .listeners = ALWAYS_ON},
    {.name = "detail", .timing = INFER_TIMING_CLOCK, .listeners = DETAIL, .minor = true},
    {.name = "always on, queries", .timing = INFER_TIMING_QUERY, .budget = 1, .listeners = ALWAYS_ON, .minor = true},
    {.name = "always on, queries in every run",
     .timing = INFER_TIMING_QUERY,
     .budget = 100,
     .listeners = ALWAYS_ON,
     .minor = true},
};

#define SETTING_COUNT (sizeof settings / sizeof *settings)

static infer_token tokens[PROMPT];
static unsigned (*real_listeners)(void);
static _Atomic unsigned visible_listeners;

/* Starting and stopping a session takes longer than a host keeps one speed. So the session stays, and this stands in
 * for the provider's function, to hide from libinfer what a setting should not have. */
__attribute__((visibility("default"))) unsigned infer_trace_listeners(void)
{
    return real_listeners() & visible_listeners;
}

static void must(infer_status status)
{
    if (status != INFER_OK) {
        fprintf(stderr, "bench-overhead: %s\n", infer_last_error());
        exit(EXIT_FAILURE);
    }
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double run_test(infer_sequence *sequence, enum test test, infer_phase phase, int runs)
{
    double start = now();
    for (int i = 0; i < runs; i++) {
        if (test == PP || i == 0)
            must(infer_sequence_truncate(sequence, 0));
        must(infer_sequence_eval(sequence, test == PP ? tokens : &tokens[i], test == PP ? PROMPT : 1, phase,
                                 INFER_LOGITS_LAST, NULL));
    }
    return now() - start;
}

static infer_sequence *open_sequence(infer_model *model, infer_timing timing, float budget, bool statistics)
{
    infer_context_options context = {
        .size = sizeof context, .timing = timing, .trace_budget = budget, .statistics = statistics};
    infer_sequence *sequence;
    infer_sequence_options options = INFER_SEQUENCE_OPTIONS_INIT;
    options.capacity = options.batch = PROMPT;
    options.context = &context;
    must(infer_sequence_create(model, &options, &sequence));
    return sequence;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, int count)
{
    qsort(values, (size_t)count, sizeof *values, ascending);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* A new context gets the memory that the last one left. Contexts that live side by side differ by 1% for where theirs
 * lies. */
static double take_turn(infer_model *model, const struct setting *setting, enum test test)
{
    visible_listeners = (unsigned)setting->listeners;
    infer_sequence *sequence = open_sequence(model, setting->timing, setting->budget, false);
    run_test(sequence, test, INFER_PHASE_WARMUP, lengths[test].warm_ups);
    double seconds =
        run_test(sequence, test, test == TG ? INFER_PHASE_DECODE : INFER_PHASE_PREFILL, lengths[test].runs);
    infer_sequence_free(sequence);
    return seconds;
}

/* The order is shuffled, since a turn feels the one before it. Returns the baseline's time. */
static double play_round(infer_model *model, enum test test, int round)
{
    static unsigned short random[3] = {1};
    size_t order[SETTING_COUNT] = {0};
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        size_t other = (size_t)nrand48(random) % (i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    double seconds[SETTING_COUNT] = {0};
    for (size_t turn = 0; turn < SETTING_COUNT; turn++)
        if (!settings[order[turn]].minor || round % MINOR_EVERY == 0)
            seconds[order[turn]] = take_turn(model, &settings[order[turn]], test);
    for (size_t s = 0; s < SETTING_COUNT; s++)
        if (seconds[s] > 0)
            settings[s].losses[settings[s].minor ? round / MINOR_EVERY : round] = 100 * (1 - seconds[0] / seconds[s]);
    return seconds[0];
}

/* The interval is the sign test's, at about 95%. */
static void print_loss(struct setting *setting, int rounds)
{
    int count = setting->minor ? (rounds - 1) / MINOR_EVERY + 1 : rounds;
    int outside = (int)fmax(floor((count - 1.96 * sqrt(count) - 1) / 2), 0);
    double loss = median(setting->losses, count);
    printf("| %s | %.2f%% (%.2f to %.2f) |\n", setting->name, loss, setting->losses[outside],
           setting->losses[count - 1 - outside]);
}

/* Plays rounds for so long. */
static void measure_overhead(infer_model *model, enum test test, double seconds)
{
    static double baselines[MAX_ROUNDS];
    int rounds = 0;
    play_round(model, test, 0); /* it compiles the kernels, and is played again */
    for (double end = now() + seconds; !rounds || (rounds < MAX_ROUNDS && now() < end); rounds++)
        baselines[rounds] = play_round(model, test, rounds);

    printf("| %s, %d rounds | loss against %s at %.0f tokens/s |\n| --- | --- |\n", test == TG ? "decode" : "pp512",
           rounds, settings[0].name, (test == TG ? 1 : PROMPT) * lengths[test].runs / median(baselines, rounds));
    for (size_t s = 1; s < SETTING_COUNT; s++)
        print_loss(&settings[s], rounds);
    printf("\n");
    fflush(stdout);
}

static infer_stats_row row_of(infer_context *context, infer_phase phase, size_t index)
{
    infer_stats_row row = INFER_STATS_ROW_INIT;
    must(infer_stats_get_row(context, phase, INFER_STATS_BY_NODE, index, &row));
    return row;
}

/* Step by step. Steps that overlap are left out: they have no time of their own. */
static void compare_methods(infer_model *model)
{
    infer_sequence *sequences[2] = {open_sequence(model, INFER_TIMING_CLOCK, 0, true),
                                    open_sequence(model, INFER_TIMING_QUERY, 100, true)};
    infer_sequence_info infos[2] = {INFER_SEQUENCE_INFO_INIT, INFER_SEQUENCE_INFO_INIT};
    for (int turn = 0; turn < 6; turn++) {
        run_test(sequences[turn % 2], PP, INFER_PHASE_PREFILL, PROMPTS);
        run_test(sequences[turn % 2], TG, INFER_PHASE_DECODE, GENERATED);
        must(infer_sequence_get_info(sequences[turn % 2], &infos[turn % 2]));
    }
    int steps = 0;
    double worst = 0;
    for (infer_phase phase = INFER_PHASE_PREFILL; phase <= INFER_PHASE_DECODE; phase++) {
        size_t count;
        must(infer_stats_count_rows(infos[0].context, phase, INFER_STATS_BY_NODE, &count));
        for (size_t i = 0; i < count; i++) {
            infer_stats_row clock = row_of(infos[0].context, phase, i);
            if (clock.p50_ns > LONG_STEP_NS && !clock.approximate) {
                worst = fmax(worst, fabs((double)row_of(infos[1].context, phase, i).p50_ns / (double)clock.p50_ns - 1));
                steps++;
            }
        }
    }
    printf("Clock and queries: the medians of %d steps over 50 us differ by %.1f%% at most.\n", steps, 100 * worst);
    infer_sequence_free(sequences[0]);
    infer_sequence_free(sequences[1]);
}

/* The CPU that takes the GPU's interrupts loses tens of microseconds a token. A thread that stays put gives every
 * setting the same one. */
static void stay_on_this_cpu(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one) != 0)
        perror("bench-overhead: cannot stay on one CPU");
}

int main(int argc, char **argv)
{
    double seconds = argc == 3 ? strtod(argv[2], NULL) : 0;
    *(void **)&real_listeners = dlsym(RTLD_NEXT, "infer_trace_listeners");
    if (!(seconds > 0) || !real_listeners || !(real_listeners() & LISTENER_DETAIL)) {
        fputs("usage, in a session with every event: bench-overhead MODEL SECONDS\n", stderr);
        return 2;
    }
    infer_device *device;
    infer_model *model;
    infer_model_info info = INFER_MODEL_INFO_INIT;
    must(
        infer_device_open(&(infer_device_options){sizeof(infer_device_options), INFER_BACKEND_VULKAN, -1, 0}, &device));
    must(infer_model_load(device, argv[1], NULL, &model));
    must(infer_model_get_info(model, &info));
    for (uint32_t i = 0; i < PROMPT; i++)
        tokens[i] = (infer_token)(i * 7919 % info.vocabulary);
    printf("%s\n\n", info.name);
    stay_on_this_cpu();
    /* The tests are kept apart, since a prompt heats the GPU and slows what follows. */
    measure_overhead(model, TG, seconds * 3 / 4);
    measure_overhead(model, PP, seconds / 4);
    visible_listeners = NO_SESSION;
    compare_methods(model);
    infer_model_free(model);
    infer_device_close(device);
    return EXIT_SUCCESS;
}
