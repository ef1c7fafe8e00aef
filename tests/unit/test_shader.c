/* What the patch refuses, and how drivers' statistics are read. test_patched_shaders.sh validates what it accepts. */
#include "tests/support/main.h"
#include "tracepoints/shader/patch.h"
#include "tracepoints/shader/statistics.h"

#include <stdio.h>
#include <stdlib.h>

/* It has 8 bytes of push constants. */
static uint32_t code[] =
#include "layer_usual_shader.inc"
    ;

static bool is_patched(size_t bytes, uint32_t offset)
{
    struct spirv module;
    uint32_t *patched = spirv_open(&module, code, bytes) ? spirv_patch(&module, offset, &bytes) : NULL;
    bool made = patched;
    free(patched);
    return made;
}

/* The first instruction of that kind which has `value` as that word. */
static uint32_t *find(enum spirv_op op, uint32_t index, uint32_t value)
{
    SPIRV_EACH (at, code + SPIRV_HEADER_WORDS, code + LENGTH_OF(code))
        if (spirv_op(at) == op && (!index || spirv_word(at, index) == value))
            return code + (at - code);
    abort();
}

static void assert_refused_with(uint32_t *word, uint32_t value)
{
    uint32_t before = *word;
    *word = value;
    ck_assert(!is_patched(sizeof code, 248));
    *word = before;
}

START_TEST(what_is_not_understood_is_refused)
{
    enum { FRAGMENT = 4, LINKAGE = 5, UNIFORM = 2, PUSH_CONSTANT = 9, PHYSICAL_64 = 2 };
    ck_assert(is_patched(sizeof code, 8));
    ck_assert(!is_patched(sizeof code, 4));
    for (size_t bytes = 0; bytes < sizeof code; bytes++)
        ck_assert(!is_patched(bytes, 248));
    assert_refused_with(code, __builtin_bswap32(*code));
    assert_refused_with(code + SPIRV_VERSION_WORD, 0x10700);
    assert_refused_with(code + SPIRV_BOUND_WORD, UINT32_MAX);
    assert_refused_with(find(SPV_CAPABILITY, 0, 0) + 1, LINKAGE);
    assert_refused_with(find(SPV_MEMORY_MODEL, 0, 0) + 1, PHYSICAL_64);
    assert_refused_with(find(SPV_ENTRY_POINT, 0, 0) + 1, FRAGMENT);
    assert_refused_with(find(SPV_VARIABLE, 3, UNIFORM) + 3, PUSH_CONSTANT);
    /* A buffer that has the type of the push constants would grow with them. */
    uint32_t block = find(SPV_TYPE_POINTER, 2, PUSH_CONSTANT)[3];
    assert_refused_with(find(SPV_TYPE_POINTER, 2, UNIFORM) + 3, block);
    assert_refused_with(find(SPV_LOAD, 0, 0) + 1, block);
}
END_TEST

/* Some of what each driver gives. */
static const struct {
    struct {
        const char *name;
        uint64_t value;
    } statistics[6];
    uint64_t registers, spills, shared_bytes;
} drivers[] = {
    {{{"Register Count", 128}, {"Binary Size", 9000}, {"Local Memory Size", 0x1000000020}, {"Shared Memory Size", 512}},
     128,
     8,
     512},
    {{{"SGPRs", 108}, {"VGPRs", 96}, {"Spilled SGPRs", 2}, {"Spilled VGPRs", 3}, {"LDS size", 3072}}, 96, 5, 3072},
    {{{"Spills", 414}, {"Fills", 500}, {"Max live registers", 119}, {"Workgroup memory size", 4}}, 119, 414, 4},
    {{{"Instruction Count", 7}}, FIGURE_UNKNOWN, FIGURE_UNKNOWN, FIGURE_UNKNOWN},
};
static int driver;

static VkResult give_properties(VkDevice device, const VkPipelineInfoKHR *info, uint32_t *count,
                                VkPipelineExecutablePropertiesKHR *properties)
{
    (void)device, (void)info;
    *count = 1;
    properties->subgroupSize = 32;
    return VK_SUCCESS;
}

static VkResult give_statistics(VkDevice device, const VkPipelineExecutableInfoKHR *info, uint32_t *count,
                                VkPipelineExecutableStatisticKHR *all)
{
    (void)device, (void)info;
    for (*count = 0; drivers[driver].statistics[*count].name; ++*count) {
        snprintf(all[*count].name, sizeof all->name, "%s", drivers[driver].statistics[*count].name);
        all[*count].format = VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR;
        all[*count].value.u64 = drivers[driver].statistics[*count].value;
    }
    return VK_SUCCESS;
}

START_TEST(each_drivers_names_are_read)
{
    struct kernel_event event;
    driver = _i;
    statistics_read(give_properties, give_statistics, VK_NULL_HANDLE, VK_NULL_HANDLE, &event);
    ck_assert_uint_eq(event.registers, drivers[_i].registers);
    ck_assert_uint_eq(event.spills, drivers[_i].spills);
    ck_assert_uint_eq(event.shared_bytes, drivers[_i].shared_bytes);
    ck_assert_uint_eq(event.subgroup_size, 32);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("shader");
    TCase *tcase = add_case(suite, "shader");
    tcase_add_test(tcase, what_is_not_understood_is_refused);
    tcase_add_loop_test(tcase, each_drivers_names_are_read, 0, LENGTH_OF(drivers));
    return suite;
}
