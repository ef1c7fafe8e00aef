#include "tests/support/backends.h"

#include "base/util.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* The portable kernels differ in how they sum, not in how they read each type. */
enum { PORTABLE_SAMPLE = 2 };

/* The kernels that a Vulkan device is opened with. */
enum kernels { KERNELS_USUAL, KERNELS_PORTABLE, KERNELS_EMULATED, KERNELS_COUNT };

static infer_device *shared_devices[KERNELS_COUNT];
static atomic_uint validation_messages;
static uint64_t seeds_taken;
static infer_backend current_backend;
static infer_device *current_device;

/* Asks in a child, because a driver's threads would not survive the fork that starts each test. */
static bool probe_vulkan(void)
{
#ifdef __SANITIZE_THREAD__
    return infer_device_count() > 0; /* no test forks */
#else
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        unsetenv("INFER_VULKAN_VALIDATE");
        _exit(infer_device_count() > 0 ? EXIT_SUCCESS : ENOTSUP);
    }
    int status = 0;
    waitpid(child, &status, 0);
    return !WIFEXITED(status) || WEXITSTATUS(status) != ENOTSUP; /* a crash is for the tests to show */
#endif
}

bool vulkan_or_skip(const char *test)
{
    static int present = -1;
    if (present < 0)
        present = getenv("INFER_TEST_NEED_VULKAN") || probe_vulkan();
    if (!present)
        report_skip(test, "no Vulkan device");
    return present;
}

static void watch_log(void *user, infer_log_level level, const char *message)
{
    (void)user;
    static const char prefix[] = "vulkan validation:";
    if (strncmp(message, prefix, sizeof prefix - 1) == 0)
        validation_messages++;
    if (level == INFER_LOG_WARNING)
        fprintf(stderr, "warning: %s\n", message);
}

static infer_device *open_new_device(infer_backend backend)
{
    /* Under TSan the layer's locks would order our threads and hide their races, and pass for deadlocks themselves. */
#ifndef __SANITIZE_THREAD__
    setenv("INFER_VULKAN_VALIDATE", "1", false);
#endif
    infer_set_log(watch_log, NULL);
    infer_device_options options = INFER_DEVICE_OPTIONS_INIT;
    options.backend = backend;
    infer_device *device = NULL;
    ASSERT_OK(infer_device_open(&options, &device));
    return device;
}

/* The variable gets its old value back, since tests/run.sh may have set it for the whole suite. */
static infer_device *open_with(infer_backend backend, const char *variable, const char *value)
{
    const char *set = getenv(variable);
    char *old = set ? strdup(set) : NULL;
    setenv(variable, value, true);
    infer_device *device = open_new_device(backend);
    if (old)
        setenv(variable, old, true);
    else
        unsetenv(variable);
    free(old);
    return device;
}

/* The validation layer tells of leaked objects as a device closes, and watch_log() prints what it says. */
static bool close_shared_devices(void)
{
    for (enum kernels kernels = 0; kernels < KERNELS_COUNT; kernels++) {
        infer_device_close(shared_devices[kernels]);
        shared_devices[kernels] = NULL;
    }
    return validation_messages == 0;
}

static infer_device *open_vulkan(enum kernels kernels)
{
    infer_device *device = shared_devices[kernels];
    if (device)
        return device;
    if (kernels == KERNELS_PORTABLE)
        device = open_with(INFER_BACKEND_VULKAN, "INFER_VULKAN_DISABLE",
                           "subgroups,integer_dot,cooperative_matrix,device_clock");
    else if (kernels == KERNELS_EMULATED)
        device = open_with(INFER_BACKEND_VULKAN, "INFER_VULKAN_EMULATE", "1");
    else
        device = open_new_device(INFER_BACKEND_VULKAN);
    if (tests_share_a_process()) {
        shared_devices[kernels] = device;
        after_all_tests(close_shared_devices);
    }
    return device;
}

infer_device *open_device(infer_backend backend)
{
    return backend == INFER_BACKEND_VULKAN ? open_vulkan(KERNELS_USUAL) : open_new_device(backend);
}

void close_device(infer_device *device)
{
    bool shared = false;
    for (enum kernels kernels = 0; kernels < KERNELS_COUNT; kernels++)
        shared |= device == shared_devices[kernels];
    if (!shared)
        infer_device_close(device);
    unsigned count = atomic_exchange(&validation_messages, 0);
    ck_assert_msg(count == 0, "the Vulkan validation layer sent %u messages", count);
}

static void start(infer_backend backend, infer_device *device)
{
    current_backend = backend;
    current_device = device;
    seeds_taken = 0;
}

static void start_cpu(void)
{
    start(INFER_BACKEND_CPU, open_device(INFER_BACKEND_CPU));
}

static void start_cpu_portable(void)
{
    start(INFER_BACKEND_CPU, open_with(INFER_BACKEND_CPU, "INFER_CPU_DISABLE", "avx2"));
}

static void start_vulkan(void)
{
    start(INFER_BACKEND_VULKAN, open_vulkan(KERNELS_USUAL));
}

static void start_vulkan_portable(void)
{
    start(INFER_BACKEND_VULKAN, open_vulkan(KERNELS_PORTABLE));
}

static void start_vulkan_emulating(void)
{
    start(INFER_BACKEND_VULKAN, open_vulkan(KERNELS_EMULATED));
}

static void stop(void)
{
    close_device(current_device);
    current_device = NULL;
}

/* Check keeps the pointer that it is given. */
static const char *lasting_name(const char *backend, const char *name)
{
    static char names[256][64];
    static size_t used;
    if (used == COUNT_OF(names))
        abort();
    snprintf(names[used], sizeof names[used], "%s.%s", backend, name);
    return names[used++];
}

void add_sample(TCase *tcase, const char *name, const TTest *test, int count, int usual)
{
    const char *setting = getenv("INFER_TEST_SAMPLE");
    int sample = setting ? (int)strtol(setting, NULL, 10) : usual;
    sample = sample > 0 ? MIN(sample, count) : count;
    if (sample < count)
        report_skip(name, "some of its variants; INFER_TEST_SAMPLE=0 runs them all");
    for (int i = 0; i < sample; i++) {
        int variant = (2 * i + 1) * count / (2 * sample);
        tcase_add_loop_test(tcase, test, variant, variant + 1);
    }
}

void add_sample_on_each_backend(Suite *suite, const char *name, const TTest *test, int count, int usual)
{
    static const struct {
        const char *name;
        void (*start)(void);
        bool needs_vulkan;
    } backends[] = {
        {"cpu", start_cpu, false},
        {"cpu-portable", start_cpu_portable, false},
        {"vulkan", start_vulkan, true},
        {"vulkan-portable", start_vulkan_portable, true},
    };
    for (size_t i = 0; i < COUNT_OF(backends); i++) {
        const char *case_name = lasting_name(backends[i].name, name);
        if (backends[i].needs_vulkan && !vulkan_or_skip(case_name))
            continue;
        char tags[128];
        snprintf(tags, sizeof tags, "%s %s", backends[i].name, name);
        TCase *tcase = add_case(suite, case_name);
        tcase_set_tags(tcase, tags);
        tcase_add_checked_fixture(tcase, backends[i].start, stop);
        if (backends[i].needs_vulkan)
            add_sample(tcase, case_name, test, count, backends[i].start == start_vulkan ? usual : PORTABLE_SAMPLE);
        else
            tcase_add_loop_test(tcase, test, 0, count);
    }
}

void add_on_each_backend(Suite *suite, const char *name, const TTest *test, int count)
{
    add_sample_on_each_backend(suite, name, test, count, count);
}

void add_on_fragments(Suite *suite, const char *name, const TTest *test, int count, int usual)
{
    const char *case_name = lasting_name("vulkan-fragments", name);
    if (!vulkan_or_skip(case_name))
        return;
    TCase *tcase = add_case(suite, case_name);
    tcase_set_tags(tcase, "vulkan-fragments");
    tcase_add_checked_fixture(tcase, start_vulkan_emulating, stop);
    add_sample(tcase, case_name, test, count, usual);
}

infer_backend test_backend(void)
{
    return current_backend;
}

infer_device *test_device(void)
{
    return current_device;
}

uint64_t test_seed(void)
{
    return ++seeds_taken;
}
