#include "analyzer/output/warnings.h"

#include "analyzer/base/message.h"

void warnings_print(const struct diagnostics *diagnostics, struct page *page)
{
    if (diagnostics->warnings.count)
        page_heading(page,
                     diagnostics_are_complete(diagnostics) ? "warnings" : "warnings: these figures are incomplete");
    for (size_t i = 0; i < diagnostics->warnings.count && page_has_room(page, i, diagnostics->warnings.count); i++)
        page_line(page, "%s", diagnostics->warnings.items[i]);
}

void warnings_say(const struct diagnostics *diagnostics)
{
    for (size_t i = 0; i < diagnostics->warnings.count; i++)
        say("warning: %s", diagnostics->warnings.items[i]);
}
