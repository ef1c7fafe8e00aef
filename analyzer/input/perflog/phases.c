/* Reads the value of --log-phases, such as "1=warmup,2-3=prefill,4-=decode". */
#include "analyzer/input/perflog/parse.h"
#include "analyzer/input/perflog/perflog.h"

struct range {
    uint64_t first, last;
    enum phase phase;
};

/* "2=prefill", "2-3=prefill" or "4-=decode", and the comma after it. */
static bool scan_range(const char **at, struct range *range)
{
    if (!scan_form(at, "#", &range->first) || !range->first)
        return false;
    if (!scan_form(at, "-#", &range->last))
        range->last = scan_text(at, "-") ? UINT64_MAX : range->first;
    if (range->last < range->first || !scan_text(at, "="))
        return false;
    for (range->phase = 0; range->phase < PHASE_COUNT; range->phase++)
        if (scan_text(at, phase_names[range->phase]))
            return !**at || (scan_text(at, ",") && **at);
    return false;
}

bool phases_given(const char *text, uint64_t block, enum phase *phase)
{
    bool given = false;
    for (struct range range; scan_range(&text, &range);) {
        if (block >= range.first && block <= range.last) {
            *phase = range.phase;
            given = true;
        }
    }
    return given;
}

uint64_t phases_reach(const char *text)
{
    uint64_t reach = 0;
    for (struct range range; *text; reach = max_u64(reach, range.first))
        if (!scan_range(&text, &range))
            return 0;
    return reach;
}
