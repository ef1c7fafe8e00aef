#include "analyzer/commands.h"
#include "analyzer/message.h"

int command_diff(const struct options *options)
{
    (void)options;
    return !FAILED("command_diff is not built yet");
}
