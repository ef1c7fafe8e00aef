/* Runs babeltrace2 over a staging folder, in a process of its own: damaged packets can make the library abort or spin.
 */
#ifndef ANALYZER_INPUT_CTF_DECODER_H
#define ANALYZER_INPUT_CTF_DECODER_H

#include "analyzer/input/ctf/graph.h"

#include <signal.h>

/* Zeroed, it can be closed. */
struct decoder {
    struct graph_classes classes;
    bool holds_signals;
    sigset_t held;
    sigset_t old_mask;
    char problem[512]; /* why the latest run was DECODE_FAILED */
};

enum decode_result {
    DECODE_DONE,
    DECODE_FAILED,  /* the input is at fault */
    DECODE_STOPPED, /* by us, after saying why */
};

/* False, after saying why, stops the decoder. */
typedef bool record_fn(void *user, const struct record *record);

/* Until it is closed, the signals that end a program wait, so that the staging folder can be removed first. */
bool decoder_open(struct decoder *decoder);
void decoder_close(struct decoder *decoder);

enum decode_result decoder_run(struct decoder *decoder, const struct staging *staging, enum decode_job job,
                               record_fn *take, void *user);

#endif
