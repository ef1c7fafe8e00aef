/* The reader of LTTng's traces. */
#ifndef ANALYZER_INPUT_CTF_CTF_H
#define ANALYZER_INPUT_CTF_CTF_H

#include "analyzer/input/reader.h"

/* NULL follows the last input. False after saying why. */
bool ctf_read(char *const *inputs, struct reader *reader);

/* It is the babeltrace2 on this host that decides, not the one of the build. */
bool ctf_reads_version_2(void);

#endif
