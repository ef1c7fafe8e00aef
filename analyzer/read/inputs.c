#include "analyzer/read/inputs.h"

#include "analyzer/message.h"
#include "analyzer/read/ctf.h"

bool inputs_read(char *const *inputs, struct analysis *analysis)
{
    return ctf_read(inputs, analysis);
}

bool log_phases_check(const char *text)
{
    return FAILED("--log-phases %s: logs cannot be read yet", text);
}
