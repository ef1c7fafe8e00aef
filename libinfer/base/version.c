#include "version.h"

#include <infer/core.h>

const char *infer_version(void)
{
    return INFER_VERSION;
}
