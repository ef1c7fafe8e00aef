/* Reads the value of --log-phases, such as "1=warmup,2-3=prefill,4-=decode". */
#ifndef ANALYZER_INPUT_PERFLOG_PHASES_H
#define ANALYZER_INPUT_PERFLOG_PHASES_H

#include "tracepoints/profile/profile.h"

/* Whether it names that block; if so, it sets `phase`. */
bool phases_given(const char *text, uint64_t block, enum phase *phase);
/* The highest block at which one of its ranges starts; 0 where the text is no such value. */
uint64_t phases_reach(const char *text);

#endif
