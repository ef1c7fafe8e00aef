/* Hands each input to the reader for its kind. */
#ifndef ANALYZER_INPUT_INPUTS_H
#define ANALYZER_INPUT_INPUTS_H

#include "analyzer/input/reader.h"

/* NULL follows the last input. False after saying why. */
bool inputs_read(char *const *inputs, struct reader *reader);

/* Whether the text is a value of --log-phases. False after saying why not. */
bool log_phases_check(const char *text);

#endif
