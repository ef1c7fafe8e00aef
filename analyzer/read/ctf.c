/* A babeltrace2 graph: a source for each trace, a muxer, and our sink. The joins need no order, but
 * with the muxer little has to wait, which keeps memory flat. */
#include "analyzer/read/ctf.h"

#include "analyzer/message.h"
#include "analyzer/read/fields.h"
#include "analyzer/read/find.h"
#include "tracepoints/profile/summary.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

enum { BATCHES_BETWEEN_CHECKS = 256 };

struct ctf {
    const bt_plugin *ctf_plugin;
    const bt_plugin *utils_plugin;
    const bt_component_class_source *source_class;
    bt_graph *graph;
    const bt_component_filter *muxer;
    uint64_t connected; /* of the muxer's ports */
    struct field_reader fields;
    struct join join;
    uint64_t batches;
    bool stopped; /* by us, with a message */
};

/* The first cause is the deepest. It holds until the next call. */
static const char *take_error(void)
{
    static char text[512];
    const bt_error *error = bt_current_thread_take_error();
    bool has_cause = error && bt_error_get_cause_count(error);
    snprintf(text, sizeof text, "%s",
             has_cause ? bt_error_cause_get_message(bt_error_borrow_cause_by_index(error, 0)) : "no reason given");
    if (error)
        bt_error_release(error);
    return text;
}

static bool library_failed(void)
{
    return FAILED("babeltrace2 failed: %s", take_error());
}

static bool load_plugin(const char *name, const bt_plugin **plugin)
{
    if (bt_plugin_find(name, BT_TRUE, BT_FALSE, BT_TRUE, BT_TRUE, BT_FALSE, plugin) == BT_PLUGIN_FIND_STATUS_OK)
        return true;
    bt_current_thread_clear_error();
    return FAILED("babeltrace2's plugin '%s' is missing: install babeltrace2, or set BABELTRACE_PLUGIN_PATH", name);
}

static bool create_graph(struct ctf *ctf)
{
    if (!load_plugin("ctf", &ctf->ctf_plugin) || !load_plugin("utils", &ctf->utils_plugin))
        return false;
    ctf->source_class = bt_plugin_borrow_source_component_class_by_name_const(ctf->ctf_plugin, "fs");
    const bt_component_class_filter *muxer =
        bt_plugin_borrow_filter_component_class_by_name_const(ctf->utils_plugin, "muxer");
    if (!ctf->source_class || !muxer)
        return FAILED("babeltrace2's plugins lack source.ctf.fs or filter.utils.muxer");
    ctf->graph = bt_graph_create(0);
    return (ctf->graph &&
            !bt_graph_add_filter_component(ctf->graph, muxer, "muxer", NULL, BT_LOGGING_LEVEL_NONE, &ctf->muxer)) ||
           library_failed();
}

/* Chunks and snapshots of one trace share a UUID. One source takes them all, and drops their overlap. */
static bool add_to_group(struct ctf *ctf, bt_value *groups, const char *folder)
{
    bt_value *params = bt_value_map_create();
    bt_query_executor *query = NULL;
    const bt_value *answer = NULL;
    if (params && !bt_value_map_insert_string_entry(params, "type", "directory") &&
        !bt_value_map_insert_string_entry(params, "input", folder))
        query = bt_query_executor_create(bt_component_class_source_as_component_class_const(ctf->source_class),
                                         "babeltrace.support-info", params);
    if (!query || bt_query_executor_query(query, &answer))
        bt_current_thread_clear_error(); /* the source will say what is wrong with it */
    const bt_value *uuid =
        answer && bt_value_is_map(answer) ? bt_value_map_borrow_entry_value_const(answer, "group") : NULL;
    const char *key = uuid && bt_value_is_string(uuid) ? bt_value_string_get(uuid) : folder;
    bt_value *group = bt_value_map_borrow_entry_value(groups, key);
    bool ok = (group || !bt_value_map_insert_empty_array_entry(groups, key, &group)) &&
              !bt_value_array_append_string_element(group, folder);
    bt_value_put_ref(answer);
    bt_query_executor_put_ref(query);
    bt_value_put_ref(params);
    return ok || library_failed();
}

static bool connect_source(struct ctf *ctf, const bt_component_source *source)
{
    for (uint64_t i = 0; i < bt_component_source_get_output_port_count(source); i++)
        if (bt_graph_connect_ports(ctf->graph, bt_component_source_borrow_output_port_by_index_const(source, i),
                                   bt_component_filter_borrow_input_port_by_index_const(ctf->muxer, ctf->connected++),
                                   NULL))
            return library_failed();
    return true;
}

static bt_value_map_foreach_entry_func_status add_source(const char *key, bt_value *folders, void *argument)
{
    struct ctf *ctf = argument;
    bt_value *params = bt_value_map_create();
    const bt_component_source *source;
    bool ok = (params && !bt_value_map_insert_entry(params, "inputs", folders)) || library_failed();
    if (ok && bt_graph_add_source_component(ctf->graph, ctf->source_class, key, params, BT_LOGGING_LEVEL_NONE, &source))
        ok = FAILED("cannot read %s: it is damaged, still being written, or no CTF trace (babeltrace2 says: %s)",
                    bt_value_string_get(bt_value_array_borrow_element_by_index(folders, 0)), take_error());
    ok = ok && connect_source(ctf, source);
    bt_value_put_ref(params);
    return ok ? BT_VALUE_MAP_FOREACH_ENTRY_FUNC_STATUS_OK : BT_VALUE_MAP_FOREACH_ENTRY_FUNC_STATUS_INTERRUPT;
}

static bool add_sources(struct ctf *ctf, const struct found_traces *found)
{
    bt_value *groups = bt_value_map_create();
    bool ok = groups || library_failed();
    for (size_t i = 0; ok && i < found->folders.count; i++)
        ok = add_to_group(ctf, groups, found->folders.items[i]);
    ok = ok && bt_value_map_foreach_entry(groups, add_source, ctf) == BT_VALUE_MAP_FOREACH_ENTRY_STATUS_OK;
    bt_value_put_ref(groups);
    return ok;
}

static void note_time(struct join *join, const bt_message *message)
{
    join->time_ns = join->epoch_ns = 0;
    if (!bt_message_event_borrow_stream_class_default_clock_class_const(message))
        return;
    const bt_clock_snapshot *clock = bt_message_event_borrow_default_clock_snapshot_const(message);
    int64_t ns;
    if (bt_clock_snapshot_get_ns_from_origin(clock, &ns)) {
        bt_current_thread_clear_error();
        return;
    }
    join->time_ns = (uint64_t)ns;
    join->epoch_ns = join->time_ns - bt_clock_snapshot_get_value(clock); /* LTTng counts CLOCK_MONOTONIC's ns */
}

static bool take_message(struct ctf *ctf, const bt_message *message)
{
    struct loss *loss = &ctf->join.analysis->loss;
    uint64_t count;
    switch (bt_message_get_type(message)) {
    case BT_MESSAGE_TYPE_EVENT:
        note_time(&ctf->join, message);
        return fields_read_event(&ctf->fields, bt_message_event_borrow_event_const(message), &ctf->join);
    case BT_MESSAGE_TYPE_DISCARDED_EVENTS: /* with no count, there was at least one */
        loss->events = figure_add(loss->events, bt_message_discarded_events_get_count(message, &count) ? count : 1);
        return true;
    case BT_MESSAGE_TYPE_DISCARDED_PACKETS:
        loss->packets = figure_add(loss->packets, bt_message_discarded_packets_get_count(message, &count) ? count : 1);
        return true;
    default:
        return true;
    }
}

/* `record` holds signals back until it has cleaned up. */
static bool is_interrupted(struct ctf *ctf)
{
    sigset_t pending;
    return ++ctf->batches % BATCHES_BETWEEN_CHECKS == 0 && sigpending(&pending) == 0 &&
           (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM));
}

static bt_graph_simple_sink_component_consume_func_status consume(bt_message_iterator *iterator, void *argument)
{
    struct ctf *ctf = argument;
    bt_message_array_const messages;
    uint64_t count;
    bt_message_iterator_next_status status = bt_message_iterator_next(iterator, &messages, &count);
    if (status == BT_MESSAGE_ITERATOR_NEXT_STATUS_AGAIN)
        return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_OK;
    if (status != BT_MESSAGE_ITERATOR_NEXT_STATUS_OK)
        return status == BT_MESSAGE_ITERATOR_NEXT_STATUS_END ? BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_END
                                                             : BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_ERROR;
    bool ok = !is_interrupted(ctf) || FAILED("interrupted");
    for (uint64_t i = 0; i < count; i++) {
        ok = ok && take_message(ctf, messages[i]);
        bt_message_put_ref(messages[i]);
    }
    ctf->stopped = !ok;
    return ok ? BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_OK
              : BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_END;
}

static bool run_graph(struct ctf *ctf)
{
    const bt_component_sink *sink;
    if (bt_graph_add_simple_sink_component(ctf->graph, "sink", NULL, consume, NULL, ctf, &sink) ||
        bt_graph_connect_ports(ctf->graph, bt_component_filter_borrow_output_port_by_index_const(ctf->muxer, 0),
                               bt_component_sink_borrow_input_port_by_index_const(sink, 0), NULL))
        return library_failed();
    if (bt_graph_run(ctf->graph) == BT_GRAPH_RUN_STATUS_OK)
        return !ctf->stopped;
    if (!ctf->fields.our_events)
        return FAILED("cannot read the trace: it is damaged or still being written (babeltrace2 says: %s)",
                      take_error());
    ctf->join.analysis->damaged = true;
    return analysis_warn(ctf->join.analysis, "the trace is damaged, and was read only up to there (%s)", take_error());
}

static bool check_events(const struct field_reader *fields)
{
    if (fields->our_events)
        return true;
    if (fields->other_events)
        return FAILED("this is not a trace of infer: it has %s, such as %s, but none of infer:*; "
                      "enable those with `lttng enable-event -u 'infer:*'`",
                      count_text(fields->other_events, "event").text,
                      fields->other_name ? fields->other_name : "one with no name");
    return FAILED("the trace is empty: the session may still hold its events (`lttng stop` it first), or "
                  "`lttng enable-event -u 'infer:*'` was left out, or no model ran after `lttng start`");
}

/* Per-process buffers make a file for each process and CPU, and all are open at once. */
static void allow_many_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

bool ctf_read(char *const *inputs, struct analysis *analysis)
{
    struct found_traces found = {0};
    struct ctf ctf = {.join.analysis = analysis};
    bool ok = true;
    for (; ok && *inputs; inputs++)
        ok = find_traces(*inputs, &found, analysis);
    allow_many_files();
    ok = ok && create_graph(&ctf) && add_sources(&ctf, &found) && run_graph(&ctf) &&
         (analysis->may_be_empty || check_events(&ctf.fields)) && join_finish(&ctf.join);
    join_clear(&ctf.join);
    fields_clear(&ctf.fields);
    bt_graph_put_ref(ctf.graph);
    bt_plugin_put_ref(ctf.utils_plugin);
    bt_plugin_put_ref(ctf.ctf_plugin);
    found_traces_clear(&found);
    return ok;
}
