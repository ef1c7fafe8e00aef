/* Whether a trace's session is still recording into it. */
#ifndef ANALYZER_READ_RUNNING_H
#define ANALYZER_READ_RUNNING_H

#include "analyzer/read/survey.h"

/* A file whose newest events the session still holds, or NULL. */
const struct stream_file *running_stream(const struct trace *trace);

#endif
