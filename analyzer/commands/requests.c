/* infer-analyze requests: lists a server's requests. */
#include "analyzer/output/requests.h"
#include "analyzer/commands/commands.h"

static int run(struct options *options)
{
    struct summary summary;
    struct request_list list;
    struct diagnostics diagnostics = {0};
    const struct subscriber subscribers[] = {summary_start(&summary, 0), request_list_start(&list)};
    summary.splits = true;
    bool ok = command_read(options, subscribers, LENGTH_OF(subscribers), &summary, &diagnostics);
    if (ok && !list.requests.count) {
        diagnostics_say(&diagnostics);
        ok = selection_is_narrow(&options->selection)
                 ? FAILED("no request is in the selection")
                 : FAILED("there is no request to list: they are traced in infer-serve, and in llama-server under "
                          "`infer-analyze record --layer`");
    }
    if (ok) {
        summary_name_parts(&summary);
        request_list_order(&list, &options->rows);
        format_print(options->format, &requests_printers, &(struct requests_view){&list, &summary, &diagnostics},
                     stdout);
    }
    free(list.requests.items);
    summary_clear(&summary);
    diagnostics_clear(&diagnostics);
    return exit_status(ok);
}

const struct command requests_command = {
    .name = "requests",
    .line = "list a server's requests, and why the slow ones were slow",
    .usage = "[OPTION]... INPUT...",
    .help = "List each request with its tokens, its time to the first token, the gaps between its tokens, its share\n"
            "of the device's time, and what held it up. --label matches a request's id.\n"
            "Example: infer-analyze requests trace/ --sort excess --top 10\n",
    .options = {format_option, order_options, selection_options},
    .formats = TABLE_FORMATS,
    .sort_keys = 1 << SORT_TOTAL | 1 << SORT_TIME | 1 << SORT_EXCESS | 1 << SORT_GAP | 1 << SORT_TOKENS,
    .run = run,
};
