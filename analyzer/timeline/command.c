#include "analyzer/commands.h"
#include "analyzer/message.h"

bool command_perfetto(const struct options *options)
{
    (void)options;
    return FAILED("command_perfetto is not built yet");
}
