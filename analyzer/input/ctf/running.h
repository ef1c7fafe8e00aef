/* Whether a trace's session is still recording into it. */
#ifndef ANALYZER_INPUT_CTF_RUNNING_H
#define ANALYZER_INPUT_CTF_RUNNING_H

#include "analyzer/input/ctf/survey.h"

/* A file whose newest events the session still holds, or NULL. */
const struct stream_file *running_stream(const struct trace *trace);

#endif
