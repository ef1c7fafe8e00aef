#include "tracepoints/emit/budget.h"

#include <locale.h>
#include <stdlib.h>

bool budget_parse(const char *text, double *percent)
{
    /* The program's locale may write 0.5 with a comma. */
    locale_t plain = newlocale(LC_NUMERIC_MASK, "C", NULL);
    char *end;
    double value = plain ? strtod_l(text, &end, plain) : strtod(text, &end);
    if (plain)
        freelocale(plain);
    bool valid = value > 0 && value <= 100 && (!end[0] || (end[0] == '%' && !end[1]));
    if (valid)
        *percent = value;
    return valid;
}
