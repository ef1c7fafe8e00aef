/* Hands each input to the reader for its kind. */
#ifndef ANALYZER_READ_INPUTS_H
#define ANALYZER_READ_INPUTS_H

#include "analyzer/analysis.h"

/* NULL follows the last input. False after saying why. */
bool inputs_read(char *const *inputs, struct analysis *analysis);

/* Whether the text is a value of --log-phases. False after saying why not. */
bool log_phases_check(const char *text);

#endif
