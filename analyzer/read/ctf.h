/* The reader of LTTng's traces. */
#ifndef ANALYZER_READ_CTF_H
#define ANALYZER_READ_CTF_H

#include "analyzer/analysis.h"

/* NULL follows the last input. False after saying why. */
bool ctf_read(char *const *inputs, struct analysis *analysis);

#endif
