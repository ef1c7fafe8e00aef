/* Comparing results. */
#ifndef TESTS_SUPPORT_COMPARE_H
#define TESTS_SUPPORT_COMPARE_H

#include <stddef.h>

#define TOLERANCE_EXACT 0.0
#define TOLERANCE_F32 1e-4
#define TOLERANCE_F16 3e-3 /* where a kernel may round its operands to f16 */

/* Fails the test unless the relative L2 error is within `tolerance`, and no element is off by more than ten
 * times that, relative to itself or to the root mean square of all. What is not finite always fails.
 * The message begins with `what`, and places the worst element in rows of `row_length`. */
void assert_close(const char *what, const float *got, const float *expected, size_t count, size_t row_length,
                  double tolerance);

#endif
