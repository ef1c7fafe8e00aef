/* A row of the fusion catalogue. */
#ifndef PLAN_PATTERNS_H
#define PLAN_PATTERNS_H

#include "plan/builder.h"

enum { PATTERN_MAX_CHAIN = 5 };

struct pattern {
    const char *name;
    /* Completes a match that is more than a chain; false if the rest is not there. May be NULL. */
    bool (*extend)(const struct builder *builder, struct step *group);
    /* What must hold for the group to mean what the pattern's name says, on any backend. */
    enum fusion_reason (*check)(const struct step *group);
    /* The first member's op, and those of the members that follow, each a reader of the one before.
     * OP_INPUT ends the list. */
    enum op chain[PATTERN_MAX_CHAIN];
    uint32_t loops;    /* how many more links its members have than a tree of them would */
    uint32_t kept;     /* bit i: member i is written, as the last one always is */
    uint32_t reshaped; /* bit i: the others may read member i through reshapes */
    uint32_t sliced;   /* bit i: they read it through views, which `extend` has checked; those count as one link */
};

const struct pattern *pattern_of(enum fusion fusion);

/* Fills in the members of a group whose only one so far is its earliest. */
bool pattern_match(const struct builder *builder, struct step *group);

#endif
