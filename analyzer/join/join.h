/* Joins events into runs by their ids, whatever their order, and gives each run once to every subscriber.
 * A join may live for ever: feed it a chunk, flush it, and feed it the next. */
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

/* NULL for one that it does not know, or no longer. It holds until the next flush. */
const struct context_summary *join_context(const struct join *join, uint64_t id);

/* Call it after each chunk, with the time from 1970. It gives out the runs that were held back, counts the loss that is
 * certain by now, and forgets the contexts that have ended and the plans that nobody uses. A rotation does not cut all
 * buffers at once, so what is absent has until the next flush to come. False after saying why. */
bool join_flush(struct join *join, uint64_t now_ns);

/* Ends every context: counts the runs that were still waiting, and the loss. False after saying why. */
bool join_finish(struct join *join);

#endif
