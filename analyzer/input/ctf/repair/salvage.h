/* Finds what babeltrace2 cannot decode, by trying it on ever smaller parts. */
#ifndef ANALYZER_INPUT_CTF_REPAIR_SALVAGE_H
#define ANALYZER_INPUT_CTF_REPAIR_SALVAGE_H

#include "analyzer/input/ctf/decoder.h"

/* Marks the file's bad packets, and warns of them. Both return false after saying why reading cannot go on. */
bool salvage_file(struct decoder *decoder, const struct trace *trace, struct stream_file *file,
                  struct diagnostics *diagnostics);

/* Where the metadata itself is at fault, it warns, and sets `unreadable`. */
bool salvage_metadata(struct decoder *decoder, struct trace *trace, struct diagnostics *diagnostics);

#endif
