/* The parts of test_model_runs, each from a file here. */
#ifndef TESTS_UNIT_MODEL_RUNS_CASES_H
#define TESTS_UNIT_MODEL_RUNS_CASES_H

#include <check.h>

void add_sequence_cases(Suite *suite);
void add_batch_cases(Suite *suite);
void add_fusion_cases(Suite *suite);
void add_reference_cases(Suite *suite);

#endif
