/* A babeltrace2 graph: a source for each trace, a muxer, and a sink that sends records. The join needs no
 * order, but with the muxer little has to wait, which keeps memory flat. */
#ifndef ANALYZER_INPUT_CTF_GRAPH_H
#define ANALYZER_INPUT_CTF_GRAPH_H

#include "analyzer/input/ctf/records.h"
#include "analyzer/input/ctf/repair/staging.h"

#include <babeltrace2/babeltrace.h>

/* Zeroed, it can be cleared. */
struct graph_classes {
    const bt_plugin *ctf;
    const bt_plugin *utils;
    const bt_component_class_source *source;
    const bt_component_class_filter *muxer;
};

/* It is the library on this host that decides, not the one of the build. */
bool graph_reads_ctf2(void);

/* False after saying why. */
bool graph_classes_load(struct graph_classes *classes);
void graph_classes_clear(struct graph_classes *classes);

enum decode_job { DECODE_EVENTS, DECODE_TIMES };

/* The last record is SENT_ALL or SENT_FAILURE. It frees nothing: its process ends next. */
void graph_send(const struct graph_classes *classes, const struct staging *staging, enum decode_job job,
                struct record_queue *queue);

#endif
