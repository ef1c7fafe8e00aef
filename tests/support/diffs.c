#include "tests/support/diffs.h"

#include <math.h>
#include <string.h>

double number_of(const json_t *object, const char *key)
{
    ck_assert_msg(json_is_number(json_object_get(object, key)), "'%s' is not a number", key);
    return json_number_value(json_object_get(object, key));
}

json_t *row_at(const json_t *phase, size_t index)
{
    return json_array_get(json_object_get(phase, "rows"), index);
}

json_t *row_of(const json_t *phase, const char *key, const char *value)
{
    json_t *row = json_find(json_object_get(phase, "rows"), key, value);
    ck_assert_msg(row, "no row has the %s '%s'", key, value);
    return row;
}

size_t count_rows(const json_t *phase, const char *verdict)
{
    size_t count = 0;
    for (size_t i = 0; row_at(phase, i); i++)
        count += strcmp(text_of(row_at(phase, i), "verdict"), verdict) == 0;
    return count;
}

size_t count_flagged(const json_t *phase)
{
    return count_rows(phase, "slower") + count_rows(phase, "faster");
}

void assert_warns(const json_t *diff, const char *part)
{
    const json_t *warnings = json_object_get(diff, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        if (strstr(json_string_value(json_array_get(warnings, i)), part))
            return;
    ck_abort_msg("no warning has '%s'", part);
}

json_t *checked_diff(const char *before, const char *after, const char *phase_name, const char *options)
{
    json_t *phase = phase_of(analyze("diff %s %s %s", before, after, options), phase_name);
    const char *inputs[] = {before, after};
    const char *keys[] = {"before_ns", "after_ns", "change_ns"};
    for (size_t key = 0; key < 3; key++) {
        double sum = 0;
        for (size_t i = 0; row_at(phase, i); i++)
            sum += number_of(row_at(phase, i), keys[key]);
        ck_assert_double_eq_tol(sum, number_of(phase, keys[key]), 0.01);
        if (key < 2) {
            const json_t *summary = phase_of(analyze("%s", inputs[key]), phase_name);
            ck_assert_double_eq_tol(sum, number_of(summary, "span_ns") / number_of(summary, "runs"), 1e-4 * sum);
        }
    }
    return phase;
}

int gate(const char *arguments)
{
    return shell("infer-analyze diff --fail-above %s", arguments)->status;
}

void assert_verdict(const char *inputs, const char *verdict, double share, int status)
{
    const json_t *phase = json_array_get(json_object_get(analyze("diff %s", inputs), "phases"), 0);
    ck_assert_str_eq(text_of(phase, "verdict"), verdict);
    if (isnan(share))
        ck_assert(json_is_null(json_object_get(phase, "significant_share")));
    else
        ck_assert_double_eq_tol(number_of(phase, "significant_share"), share, 0.001 + 0.04 * fabs(share));
    ck_assert_int_eq(shell("infer-analyze diff --fail-above 5 %s", inputs)->status, status);
}

void write_log(const char *name, const char *rows, int total_us)
{
    FILE *file = fopen(name, "we");
    ck_assert(file);
    for (int block = 0; block < 10; block++)
        fprintf(file, "----------------\nVulkan Timings:\nCPY: 1 x 4 us = 4 us\n%sTotal time: %d us.\n", rows,
                4 + total_us);
    fclose(file);
}

void write_unfused_log(void)
{
    write_log("off.log",
              "ADD: 8 x 6 us = 48 us\n"
              "MUL_MAT_VEC f32 m=256 n=1 k=256: 4 x 20 us = 80 us\n"
              "MUL_MAT_VEC f32 m=1024 n=1 k=256: 4 x 12 us = 48 us\n"
              "MUL_MAT_VEC f32 m=256 n=1 k=1024: 4 x 60 us = 240 us\n",
              416);
}
