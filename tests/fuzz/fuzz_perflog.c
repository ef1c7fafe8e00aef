/* Reads the input as a log of llama.cpp, and checks that the rows add up to the runs' time. */
#include "analyzer/base/message.h"
#include "analyzer/input/perflog/perflog.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

void say(const char *format, ...)
{
    (void)format;
}

static bool adds_up(const struct phase_profile *phase)
{
    uint64_t ns = phase->unattributed_ns;
    for (size_t i = 0; i < phase->rows[BY_SHAPE].count; i++)
        ns = figure_add(ns, phase->rows[BY_SHAPE].items[i]->charged.ns);
    return ns == phase->span_ns && phase->spans.count == phase->runs;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct analysis analysis;
    FILE *file = fmemopen((void *)data, size, "r");
    if (!file || !analysis_init(&analysis, SUMMED_GROUPINGS, ALL_PHASES))
        abort();
    bool ok = perflog_read(file, "input", &analysis);
    for (enum phase phase = 0; ok && phase < PHASE_COUNT; phase++)
        if (!adds_up(&analysis.profile->phases[phase]))
            abort();
    analysis_clear(&analysis);
    fclose(file);
    return 0;
}
