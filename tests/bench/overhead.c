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

enum { PROMPT = 512, GENERATED = 128, PROMPTS = 3, MAX_ROUNDS = 999, LONG_STEP_NS = 50000 };

/* The listeners that a setting has. */
enum { NO_SESSION = 0, ALWAYS_ON = ~LISTENER_DETAIL, DETAIL = ~0 };

enum test { TG, PP, TEST_COUNT };

/* In a round each setting has so many turns, of so many runs that count. They follow runs that do not. */
static const struct {
    int turns, warm_ups, runs;
} lengths[TEST_COUNT] = {[TG] = {8, 3, GENERATED / 8}, [PP] = {3, 0, 1}};

/* The first is the baseline. The second repeats it, to show what the method makes of no difference. */
static struct setting {
    const char *name;
    infer_timing timing;
    float budget;
    int listeners;
    infer_sequence *sequence;
    double seconds[GENERATED]; /* of each run in this round */
    double losses[MAX_ROUNDS];
} settings[] = {
    {.name = "`INFER_TIMING=off`", .timing = INFER_TIMING_OFF, .listeners = NO_SESSION},
    {.name = "`INFER_TIMING=off` again", .timing = INFER_TIMING_OFF, .listeners = NO_SESSION},
    {.name = "no session", .timing = INFER_TIMING_CLOCK, .listeners = NO_SESSION},
    {.name = "always on", .timing = INFER_TIMING_CLOCK, .listeners = ALWAYS_ON},
    {.name = "detail", .timing = INFER_TIMING_CLOCK, .listeners = DETAIL},
    {.name = "always on, queries", .timing = INFER_TIMING_QUERY, .budget = 1, .listeners = ALWAYS_ON},
    {.name = "always on, queries in every run", .timing = INFER_TIMING_QUERY, .budget = 100, .listeners = ALWAYS_ON},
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

/* Decodes go on from `position`. `seconds`, which may be NULL, gets the time of each run. */
static void run_test(infer_sequence *sequence, enum test test, infer_phase phase, int position, int runs,
                     double *seconds)
{
    for (int i = 0; i < runs; i++) {
        double start = now();
        must(infer_sequence_truncate(sequence, test == PP ? 0 : (uint32_t)(position + i)));
        must(infer_sequence_eval(sequence, test == PP ? tokens : &tokens[position + i], test == PP ? PROMPT : 1, phase,
                                 INFER_LOGITS_LAST, NULL));
        if (seconds)
            seconds[i] = now() - start;
    }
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

/* Each call gives another order, since a setting feels the one before it. */
static struct setting **shuffled(void)
{
    static unsigned short random[3] = {1};
    static struct setting *order[SETTING_COUNT];
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        size_t other = (size_t)nrand48(random) % (i + 1);
        order[i] = order[other];
        order[other] = &settings[i];
    }
    return order;
}

static void take_turn(struct setting *setting, enum test test, int turn)
{
    int first = turn * lengths[test].runs;
    visible_listeners = (unsigned)setting->listeners;
    run_test(setting->sequence, test, INFER_PHASE_WARMUP, first, lengths[test].warm_ups, NULL);
    run_test(setting->sequence, test, test == TG ? INFER_PHASE_DECODE : INFER_PHASE_PREFILL, first, lengths[test].runs,
             &setting->seconds[first]);
    /* Reading statistics makes a context write what it still owes, which its own thread would do in another's turn. */
    infer_sequence_info info = INFER_SEQUENCE_INFO_INIT;
    must(infer_sequence_get_info(setting->sequence, &info));
    (void)infer_stats_reset(info.context);
}

/* A turn's time is the sum of its runs, so what only some of them pay counts too. */
static double turn_seconds(const struct setting *setting, enum test test, int turn)
{
    double sum = 0;
    for (int i = 0; i < lengths[test].runs; i++)
        sum += setting->seconds[turn * lengths[test].runs + i];
    return sum;
}

/* Every round has new contexts, so that where their memory lies favours no setting. Its loss is the median of its
 * turns, each set against the baseline's. Returns the baseline's median run. */
static double play_round(infer_model *model, enum test test, int round)
{
    struct setting **order = shuffled();
    for (size_t s = 0; s < SETTING_COUNT; s++) {
        visible_listeners = (unsigned)order[s]->listeners;
        order[s]->sequence = open_sequence(model, order[s]->timing, order[s]->budget, false);
        run_test(order[s]->sequence, test, INFER_PHASE_WARMUP, 0, 1, NULL);
    }
    for (int turn = 0; turn < lengths[test].turns; turn++) {
        order = shuffled();
        for (size_t s = 0; s < SETTING_COUNT; s++)
            take_turn(order[s], test, turn);
    }
    for (struct setting *setting = settings; setting < settings + SETTING_COUNT; setting++) {
        double losses[GENERATED];
        for (int turn = 0; turn < lengths[test].turns; turn++)
            losses[turn] = 100 * (1 - turn_seconds(settings, test, turn) / turn_seconds(setting, test, turn));
        setting->losses[round] = median(losses, lengths[test].turns);
        infer_sequence_free(setting->sequence);
    }
    return median(settings[0].seconds, lengths[test].turns * lengths[test].runs);
}

/* Plays rounds for so long. The interval is the sign test's over them, at about 95%. */
static void measure_overhead(infer_model *model, enum test test, double seconds)
{
    double baselines[MAX_ROUNDS];
    int rounds = 0;
    play_round(model, test, 0); /* it compiles the kernels, and is played again */
    for (double end = now() + seconds; !rounds || (rounds < MAX_ROUNDS && now() < end); rounds++)
        baselines[rounds] = play_round(model, test, rounds);

    printf("| %s, %d rounds | loss against %s at %.0f tokens/s |\n| --- | --- |\n", test == TG ? "tg128" : "pp512",
           rounds, settings[0].name, (test == TG ? 1 : PROMPT) / median(baselines, rounds));
    int outside = (int)fmax(floor((rounds - 1.96 * sqrt(rounds) - 1) / 2), 0);
    for (struct setting *setting = settings + 1; setting < settings + SETTING_COUNT; setting++) {
        double loss = median(setting->losses, rounds);
        printf("| %s | %.2f%% (%.2f to %.2f) |\n", setting->name, loss, setting->losses[outside],
               setting->losses[rounds - 1 - outside]);
    }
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
        run_test(sequences[turn % 2], PP, INFER_PHASE_PREFILL, 0, PROMPTS, NULL);
        run_test(sequences[turn % 2], TG, INFER_PHASE_DECODE, 0, GENERATED, NULL);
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
