#include "tests/support/compare.h"

#include <check.h>
#include <math.h>

enum { WORST_FACTOR = 10 };

void assert_close(const char *what, const float *got, const float *expected, size_t count, size_t row_length,
                  double tolerance)
{
    ck_assert_msg(count > 0, "%s: there is nothing to compare", what);
    double error_squares = 0;
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(got[i]) || !isfinite(expected[i]))
            ck_abort_msg("%s: element %zu of row %zu is %g, and should be %g", what, i % row_length, i / row_length,
                         got[i], expected[i]);
        double error = (double)got[i] - expected[i];
        error_squares += error * error;
        squares += (double)expected[i] * expected[i];
    }

    double typical = sqrt(squares / (double)count);
    double worst_error = 0;
    size_t worst = 0;
    size_t wrong = 0;
    for (size_t i = 0; i < count; i++) {
        if (got[i] == expected[i])
            continue;
        double error = fabs((double)got[i] - expected[i]) / fmax(typical, fabsf(expected[i]));
        wrong += error > WORST_FACTOR * tolerance;
        if (error > worst_error) {
            worst_error = error;
            worst = i;
        }
    }
    ck_assert_msg(!wrong && error_squares <= tolerance * tolerance * squares,
                  "%s: relative L2 error %.3g (limit %.3g), %zu of %zu elements wrong; the worst is element %zu of "
                  "row %zu: %.9g, which should be %.9g",
                  what, sqrt(error_squares / squares), tolerance, wrong, count, worst % row_length, worst / row_length,
                  got[worst], expected[worst]);
}
