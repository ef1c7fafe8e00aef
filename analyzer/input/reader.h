/* What every input is given, and what it hands on: a trace's events, or a log's blocks. */
#ifndef ANALYZER_INPUT_READER_H
#define ANALYZER_INPUT_READER_H

#include "analyzer/base/diagnostics.h"
#include "analyzer/base/selection.h"
#include "tracepoints/attribution/attribution.h"

/* Where and when an event was written. The times count from 1970. */
struct origin {
    const char *host;
    uint64_t time_ns;
    uint64_t epoch_ns;     /* when the host's CLOCK_MONOTONIC was 0 */
    uint64_t trace_end_ns; /* or 0 for unknown */
    bool in_snapshot;
    bool uncovered; /* not every buffer reaches to this time, so events around this one may be absent */
};

/* What LTTng's header says of a packet. Both counters run from the start of its stream. */
struct packet_counters {
    uint64_t stream;
    uint64_t sequence;
    uint64_t discarded; /* events */
    uint64_t begin_ns;
    uint64_t end_ns;
};

enum event_type {
#define EVENT(NAME, ...) EVENT_##NAME,
#include "tracepoints/schema/event_table.h"
    EVENT_TYPES
};

union event {
#define EVENT(NAME, name, type, ...) struct type name;
#include "tracepoints/schema/event_table.h"
};

/* The sum of `count` executions. */
struct logged_row {
    const struct step_label *label;
    uint64_t count;
    struct step_figures sum;
};

/* A fusion inside a row that joins several ops. */
struct logged_fusion {
    const char *pattern;
    const char *members;
    uint64_t count;
};

/* What a log of llama.cpp has in place of single runs. */
struct logged_block {
    uint64_t context; /* a log has one for each set of settings */
    const char *settings;
    uint64_t log;
    uint64_t number;
    uint64_t line;
    uint64_t runs;
    uint64_t time_ns;      /* of them all */
    uint32_t tokens;       /* of each; 0 for unknown, or where they differ */
    uint32_t total_tokens; /* 0 for unknown, or where a token takes several blocks */
    const char *phase;     /* one of phase_names */
    bool inferred;         /* the phase is a guess from the shapes */
    bool cut;              /* some of its rows are missing */
    bool repeats_op; /* it repeats one op, as under test-backend-ops: no graph, so one run with no phase or tokens */
    uint64_t unattributed_ns;
    LIST(struct logged_row) rows;
    LIST(struct logged_fusion) fusions;
};

/* Each returns false after saying why reading cannot go on. What they are given holds only for the call. */
struct sink {
    void *user;
    bool (*event)(void *user, enum event_type type, const union event *event, const struct origin *origin);
    bool (*block)(void *user, const struct logged_block *block);
    /* A stream's packets come in order, and some more than once. */
    void (*packet)(void *user, const struct packet_counters *packet);
};

/* Whoever names two recordings has more often meant to compare them. */
#define SUM_WARNING "the figures are the sum of %u separate recordings; `infer-analyze diff BEFORE AFTER` compares two"

struct reader {
    struct sink sink;
    struct diagnostics *diagnostics;
    struct selection *selection; /* its relative times become absolute */
    const char *log_phases;      /* as the user gave them, or NULL */
    bool needs_plans;            /* the caller groups by what no log has, such as layers */
    bool may_be_empty;           /* inputs with no event are no failure: a live view reads idle seconds too */
};

#endif
