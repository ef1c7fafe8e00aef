/* Watches an endless trace for the moments that deserve a look: a run or a request that is far slower than its like,
 * and an error. */
#ifndef ANALYZER_ANALYSIS_RUNS_OUTLIERS_H
#define ANALYZER_ANALYSIS_RUNS_OUTLIERS_H

#include "analyzer/analysis/runs/runs.h"

enum incident_kind { INCIDENT_SLOW_RUN, INCIDENT_SLOW_REQUEST, INCIDENT_ERROR, INCIDENT_DEVICE_LOST, INCIDENT_KINDS };

extern const char *const incident_names[INCIDENT_KINDS];

struct incident {
    enum incident_kind kind;
    uint64_t time_ns;     /* from 1970 */
    uint64_t severity_ns; /* the time that was lost, or for an error a time that stands for it; 0 for no incident */
    uint64_t context;
    struct short_text run; /* as --run takes it; may be empty */
    char words[512];       /* plain */
};

struct outliers {
    struct run_analysis runs;
    GHashTable *first_tokens; /* the times of like requests */
    uint64_t since_ns;
    struct incident worst;
};

/* It must stay where it is. */
void outliers_start(struct outliers *outliers, struct subscriber subscribers[2]);
/* The worst since the previous call. Call it after each flush, with the time from 1970. */
struct incident outliers_take(struct outliers *outliers, uint64_t now_ns);
void outliers_clear(struct outliers *outliers);

#endif
