#include "analyzer/commands.h"
#include "analyzer/message.h"

bool command_report(const struct options *options)
{
    (void)options;
    return FAILED("command_report is not built yet");
}
