/* Each returns false after saying why it failed. */
#ifndef ANALYZER_COMMANDS_H
#define ANALYZER_COMMANDS_H

#include "analyzer/options.h"

/* Also runs and export, which differ only in what they print. */
bool command_summary(const struct options *options);
bool command_record(const struct options *options);
bool command_snapshot(const struct options *options);
bool command_top(const struct options *options);
bool command_doctor(const struct options *options);

#endif
