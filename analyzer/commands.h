/* Each returns false after saying why it failed. */
#ifndef ANALYZER_COMMANDS_H
#define ANALYZER_COMMANDS_H

#include "analyzer/options.h"

bool command_summary(const struct options *options);
bool command_record(const struct options *options);

#endif
