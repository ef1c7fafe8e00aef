/* The reader of LTTng's traces. */
#ifndef ANALYZER_INPUT_CTF_CTF_H
#define ANALYZER_INPUT_CTF_CTF_H

#include "analyzer/input/reader.h"

/* NULL follows the last input. False after saying why. */
bool ctf_read(char *const *inputs, struct reader *reader);

#endif
