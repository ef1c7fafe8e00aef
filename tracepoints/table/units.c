#include "tracepoints/table/units.h"

#include "tracepoints/base/support.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

struct short_text count_text(uint64_t count, const char *noun)
{
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
    return result;
}

int decimals_for(double value)
{
    return value == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : value >= 0.9995 ? 2 : 3;
}

struct short_text duration_text(uint64_t ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    struct short_text result = {"unknown"};
    double value = (double)ns;
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < LENGTH_OF(units); unit++)
        value /= 1000;
    if (ns != FIGURE_UNKNOWN && value >= HOURS_FROM_SECONDS)
        snprintf(result.text, sizeof result.text, "%.*f h", decimals_for(value / 3600), value / 3600);
    else if (ns != FIGURE_UNKNOWN)
        snprintf(result.text, sizeof result.text, "%.*f %s", unit ? decimals_for(value) : 0, value, units[unit]);
    return result;
}

struct short_text clock_text(uint64_t ns)
{
    struct short_text result;
    struct tm utc;
    gmtime_r(&(time_t){(time_t)(ns / 1000000000)}, &utc);
    size_t length = strftime(result.text, sizeof result.text, "%F %T", &utc);
    snprintf(result.text + length, sizeof result.text - length, ".%03u", (unsigned)(ns / 1000000 % 1000));
    return result;
}
