/* Prints requests, in each format. */
#ifndef ANALYZER_OUTPUT_REQUESTS_H
#define ANALYZER_OUTPUT_REQUESTS_H

#include "analyzer/output/json.h"

/* Of a struct request. */
extern const struct column request_columns[];

struct requests_view {
    const struct request_list *list;
    const struct summary *summary;
    const struct diagnostics *diagnostics;
};

/* What `infer-analyze requests` prints. They take a struct requests_view. */
extern const struct printers requests_printers;

/* Such as "9 requests, 1 cancelled". The caller frees it. */
char *requests_count_text(const struct request_summary *summary);

/* The summary's part. They print nothing where there was no request. */
void requests_print_headline(struct page *page, const struct request_summary *summary);
void requests_print_totals(struct page *page, const struct request_summary *summary);
void requests_print_slowest(struct page *page, const struct request_summary *summary);
/* An object for each set of settings that had a request. */
json_t *request_summaries_to_json(const struct summary *summary);

#endif
