/* Opening a backend in a test, and running the same tests on each. */
#ifndef TESTS_SUPPORT_BACKENDS_H
#define TESTS_SUPPORT_BACKENDS_H

#include "tests/support/main.h"

#include <infer/context.h>

#define ASSERT_OK(call)                                                                                                \
    do {                                                                                                               \
        if ((call) != INFER_OK)                                                                                        \
            ck_abort_msg("%s: %s", #call, infer_last_error());                                                         \
    } while (0)

/* Whether there is a Vulkan device; if not, reports `test` as skipped. Call it from test_suite().
 * With INFER_TEST_NEED_VULKAN set it is always true, so that the test fails instead. */
bool vulkan_or_skip(const char *test);

/* Vulkan opens under the validation layer, unless INFER_VULKAN_VALIDATE=0 or the build has TSan, and close_device()
 * fails the test if the layer said anything. Free buffers and contexts first, so that their end is checked too.
 * In a suite_in_one_process(), every test gets the same Vulkan device, which really closes after the last. */
infer_device *open_device(infer_backend backend);
void close_device(infer_device *device);

/* Adds the cases cpu.NAME and vulkan.NAME, and the same for cpu-portable and vulkan-portable, which have every
 * fast path off. Each is tagged with both halves of its name. `_i` in the test runs from 0 to below `count`. */
void add_on_each_backend(Suite *suite, const char *name, const TTest *test, int count);
/* The same, with only `usual` of the variants on Vulkan; see add_sample(). */
void add_sample_on_each_backend(Suite *suite, const char *name, const TTest *test, int count, int usual);
/* A sample, with the kernels for NVIDIA's matrices, which a software driver then emulates. */
void add_on_fragments(Suite *suite, const char *name, const TTest *test, int count, int usual);

/* Lavapipe compiles kernels slowly. This adds `usual` of a loop test's variants, evenly spread, or as many as
 * INFER_TEST_SAMPLE asks for, and reports the rest as skipped. */
void add_sample(TCase *tcase, const char *name, const TTest *test, int count, int usual);

/* Inside such a test: its backend, and a device that is open for as long as it runs. */
infer_backend test_backend(void);
infer_device *test_device(void);
/* 1, 2 and so on, whatever tests have run before this one. */
uint64_t test_seed(void);

#endif
