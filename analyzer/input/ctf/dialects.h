/* The two languages of metadata: CTF 1.8's declarations, and CTF 2's fragments of JSON. */
#ifndef ANALYZER_INPUT_CTF_DIALECTS_H
#define ANALYZER_INPUT_CTF_DIALECTS_H

#include "analyzer/input/ctf/metadata.h"

enum { FRAGMENT_MARK = 0x1e }; /* before each one */

enum text_state { TEXT_USELESS, TEXT_CUT, TEXT_WHOLE };

/* Each cuts the text off after its last whole part, and fills in the rest of the metadata from what is left. */
enum text_state tsdl_read(struct metadata *metadata);
enum text_state fragments_read(struct metadata *metadata);

#endif
