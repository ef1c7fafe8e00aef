/* Reads the input as a log of llama.cpp, and checks that each block's rows add up to its time. */
#include "analyzer/input/perflog/perflog.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool take_event(void *user, enum event_type type, const union event *event, const struct origin *origin)
{
    (void)user, (void)event, (void)origin;
    return type == EVENT_CONTEXT;
}

static bool check_block(void *user, const struct logged_block *block)
{
    (void)user;
    uint64_t ns = block->unattributed_ns;
    for (size_t i = 0; i < block->rows.count; i++)
        ns += block->rows.items[i].sum.ns;
    if (ns != block->time_ns || !block->runs)
        abort();
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct diagnostics diagnostics = {0};
    struct reader reader = {{.event = take_event, .block = check_block}, .diagnostics = &diagnostics};
    FILE *file = fmemopen((void *)data, size, "r");
    if (!file)
        abort();
    perflog_read(file, "input", 1, &reader);
    diagnostics_clear(&diagnostics);
    fclose(file);
    return 0;
}
