/* Prints a profile's tables, for both infer-analyze and INFER_PERF_LOGGER. */
#ifndef TRACEPOINTS_TABLE_SUMMARY_H
#define TRACEPOINTS_TABLE_SUMMARY_H

#include "tracepoints/profile/choice.h"
#include "tracepoints/table/columns.h"
#include "tracepoints/table/units.h"

/* What row_columns reads. Only pages need the texts. */
struct row_record {
    struct row_figures figures;
    const char *title;
    const char *type_and_shape;
};

/* The traits of a table of rows are 1 << its grouping, and ROWS_ALL_TIMED unless timing was sampled. */
enum { ROWS_BY_ANY = (1 << GROUPING_COUNT) - 1, ROWS_ALL_TIMED = 1 << GROUPING_COUNT };

extern const struct column row_columns[];
extern const struct column compiled_columns[];

/* A phase's heading and totals, and then its rows. The second returns the marks that it showed. */
void summary_print_totals(struct page *page, const struct phase_table *table, bool with_checks);
unsigned summary_print_rows(struct page *page, const struct phase_table *table);
void summary_print_legend(struct page *page, unsigned marks);
/* Every row of each phase that has runs, and then the legend. */
void summary_print_phases(struct page *page, struct profile *profile, enum grouping by);

void summary_print_fusions(struct page *page, const struct profile *profile);

/* A row as tables name it, such as "MUL_MAT_ADD q6_K ffn_down m=4096 n=1 k=14336 (MUL_MAT+ADD)". */
void summary_name_row(char text[PAGE_LINE_MAX], const struct row *row, enum grouping by);

#endif
