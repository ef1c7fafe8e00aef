/* Every test that runs a model on Vulkan, with its twin on the CPU; they are in model_runs/.
 * They need much the same pipelines, and as one suite they compile each only once. */
#include "tests/support/main.h"
#include "tests/unit/model_runs/cases.h"

Suite *test_suite(void)
{
    Suite *suite = suite_in_one_process("model runs");
    add_sequence_cases(suite);
    add_batch_cases(suite);
    add_fusion_cases(suite);
    add_reference_cases(suite);
    return suite;
}
