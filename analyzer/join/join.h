/* Joins events into runs by their ids, whatever their order, and gives each run once to every subscriber. */
#ifndef ANALYZER_JOIN_JOIN_H
#define ANALYZER_JOIN_JOIN_H

#include "analyzer/join/subscriber.h"

struct join;

/* Both must outlive it. */
struct join *join_create(const struct selection *selection, struct diagnostics *diagnostics);
void join_free(struct join *join);

void join_subscribe(struct join *join, struct subscriber subscriber);
/* What an input feeds. */
struct sink join_sink(struct join *join);

/* Ends every context: counts the runs that were still waiting, and the loss. False after saying why. */
bool join_finish(struct join *join);

#endif
