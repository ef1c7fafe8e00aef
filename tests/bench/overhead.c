/* What tracing costs on the GPU, and whether the two timing methods agree. overhead.sh runs it, with
 * two stopped LTTng sessions. All settings take turns in one process, on the same weights. */
#include <infer/infer.h>

#include <math.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    PROMPT = 512,
    GENERATED = 128,
    PROMPTS = 3,
    WARM_UPS = 24,
    MAX_ROUNDS = 99,
    MINOR_EVERY = 3,
    LONG_STEP_NS = 50000
};
enum session { ALWAYS_ON, DETAIL, NO_SESSION };
enum test { TG, PP, TEST_COUNT };

/* The first is the baseline. The second repeats it, to show what the method makes of no difference. */
static struct setting {
    const char *name;
    infer_timing timing;
    float budget;
    enum session session;
    bool minor; /* it has a turn only in some rounds */
    double seconds[TEST_COUNT][MAX_ROUNDS];
} settings[] = {
    {.name = "`INFER_TIMING=off`", .timing = INFER_TIMING_OFF, .session = NO_SESSION},
    {.name = "`INFER_TIMING=off` again", .timing = INFER_TIMING_OFF, .session = NO_SESSION},
    {.name = "no session", .timing = INFER_TIMING_CLOCK, .session = NO_SESSION},
    {.name = "always on", .timing = INFER_TIMING_CLOCK, .session = ALWAYS_ON},
    {.name = "detail", .timing = INFER_TIMING_CLOCK, .session = DETAIL, .minor = true},
    {.name = "always on, queries", .timing = INFER_TIMING_QUERY, .budget = 1, .session = ALWAYS_ON, .minor = true},
    {.name = "always on, queries in every run",
     .timing = INFER_TIMING_QUERY,
     .budget = 100,
     .session = ALWAYS_ON,
     .minor = true},
};

#define SETTING_COUNT (sizeof settings / sizeof *settings)

static infer_token tokens[PROMPT];

static void must(infer_status status)
{
    if (status != INFER_OK) {
        fprintf(stderr, "bench-overhead: %s\n", infer_last_error());
        exit(EXIT_FAILURE);
    }
}

static void lttng(char *verb, char *session)
{
    char *command[] = {"lttng", "--quiet", verb, session, strcmp(verb, "stop") == 0 ? "--no-wait" : NULL, NULL};
    pid_t child;
    int status = 1;
    if (posix_spawnp(&child, command[0], NULL, NULL, command, environ) || waitpid(child, &status, 0) < 0 || status) {
        fprintf(stderr, "bench-overhead: lttng %s %s failed\n", verb, session);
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
    must(infer_sequence_create(
        model, &(infer_sequence_options){sizeof(infer_sequence_options), PROMPT, PROMPT, &context}, &sequence));
    return sequence;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Each round is set against its own baseline. The interval is the sign test's, at about 95%. */
static void print_loss(const struct setting *setting, enum test test, int rounds)
{
    double losses[MAX_ROUNDS];
    int count = 0;
    for (int r = 0; r < rounds; r += setting->minor ? MINOR_EVERY : 1)
        losses[count++] = 100 * (1 - settings[0].seconds[test][r] / setting->seconds[test][r]);
    qsort(losses, (size_t)count, sizeof *losses, ascending);
    int outside = (int)fmax(floor((count - 1.96 * sqrt(count) - 1) / 2), 0);
    printf(" %.2f%% (%.2f to %.2f) |", losses[count / 2], losses[outside], losses[count - 1 - outside]);
}

/* A new context gets the memory that the last one left, so that placement favours no setting. */
static double take_turn(infer_model *model, const struct setting *setting, enum test test, char **sessions)
{
    if (setting->session != NO_SESSION)
        lttng("start", sessions[setting->session]);
    infer_sequence *sequence = open_sequence(model, setting->timing, setting->budget, false);
    run_test(sequence, test, INFER_PHASE_WARMUP, test == TG ? WARM_UPS : 1);
    double seconds = test == TG ? run_test(sequence, TG, INFER_PHASE_DECODE, GENERATED)
                                : run_test(sequence, PP, INFER_PHASE_PREFILL, PROMPTS);
    infer_sequence_free(sequence);
    if (setting->session != NO_SESSION)
        lttng("stop", sessions[setting->session]);
    return seconds;
}

/* The order is shuffled, since a turn feels the one before it. */
static void play_round(infer_model *model, enum test test, char **sessions, int round)
{
    static unsigned short random[3] = {1};
    size_t order[SETTING_COUNT] = {0};
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        size_t other = (size_t)nrand48(random) % (i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    for (size_t turn = 0; turn < SETTING_COUNT; turn++) {
        struct setting *setting = &settings[order[turn]];
        if (!setting->minor || round % MINOR_EVERY == 0)
            setting->seconds[test][round] = take_turn(model, setting, test, sessions);
    }
}

/* The tests are kept apart, since a prompt heats the GPU and slows what follows. */
static void measure_overhead(infer_model *model, char **sessions, int rounds)
{
    for (enum test test = 0; test < TEST_COUNT; test++) {
        play_round(model, test, sessions, 0); /* it compiles the kernels, and is played again */
        for (int round = 0; round < rounds; round++)
            play_round(model, test, sessions, round);
    }

    printf("| loss against %s | tg128 | pp512 |\n| --- | --- | --- |\n", settings[0].name);
    for (size_t s = 1; s < SETTING_COUNT; s++) {
        printf("| %s |", settings[s].name);
        for (enum test test = 0; test < TEST_COUNT; test++)
            print_loss(&settings[s], test, rounds);
        printf("\n");
    }
    for (enum test test = 0; test < TEST_COUNT; test++)
        qsort(settings[0].seconds[test], (size_t)rounds, sizeof(double), ascending);
    printf("\nBaseline: tg128 %.0f, pp512 %.0f tokens/s.\n", GENERATED / settings[0].seconds[TG][rounds / 2],
           PROMPT * PROMPTS / settings[0].seconds[PP][rounds / 2]);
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
    long rounds = argc == 5 ? strtol(argv[2], NULL, 10) : 0;
    if (rounds < 1 || rounds > MAX_ROUNDS) {
        fputs("usage: bench-overhead MODEL ROUNDS ALWAYS-ON-SESSION DETAIL-SESSION\n", stderr);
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
    measure_overhead(model, &argv[3], (int)rounds);
    compare_methods(model);
    infer_model_free(model);
    infer_device_close(device);
    return EXIT_SUCCESS;
}
