/* The tables of a profile, as both infer-analyze and INFER_PERF_LOGGER print them. */
#ifndef TRACEPOINTS_TABLE_SUMMARY_H
#define TRACEPOINTS_TABLE_SUMMARY_H

#include "tracepoints/profile/choice.h"
#include "tracepoints/table/page.h"

/* Returns the marks that its table shows. */
unsigned summary_print_phase(struct page *page, struct profile *profile, enum phase which, enum grouping by,
                             const struct row_choice *choice);
void summary_print_legend(struct page *page, unsigned marks);
/* Every row of each phase that has runs, and then the legend. */
void summary_print_phases(struct page *page, struct profile *profile, enum grouping by);

void summary_print_fusions(struct page *page, const struct profile *profile);

/* Short enough to return by value, so that it can stand in a list of arguments. */
struct short_text {
    char text[32];
};

/* Such as "1 run" or "2 runs". */
struct short_text count_text(uint64_t count, const char *noun);

/* With its unit, such as "3.14 ms". */
struct short_text duration_text(uint64_t ns);

/* How many to print, to keep three digits or more. */
int decimals_for(double value);

/* A row as tables name it, such as "MUL_MAT_ADD q6_K ffn_down m=4096 n=1 k=14336 (MUL_MAT+ADD)". */
void summary_name_row(char text[PAGE_LINE_MAX], const struct row *row, enum grouping by);

#endif
