#include "analyzer/commands.h"
#include "analyzer/message.h"

bool command_fusions(const struct options *options)
{
    (void)options;
    return FAILED("command_fusions is not built yet");
}
