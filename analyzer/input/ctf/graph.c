/* A babeltrace2 graph: a source for each trace, a muxer, and a sink that adds records. The join needs no order, but
 * with the muxer little has to wait, which keeps memory flat. */
#include "analyzer/base/message.h"
#include "analyzer/input/ctf/decoder.h"

/* CTF 2 needs version 1 of babeltrace2's message protocol, in which a trace has this in place of a UUID. */
enum { CTF2_PROTOCOL = 1 };
/* NOLINTNEXTLINE(readability-redundant-declaration): version 2.0 lacks it */
__attribute__((weak)) const char *bt_trace_get_uid(const bt_trace *trace);

struct graph {
    uint64_t protocol;
    uint64_t nameless; /* the id of a trace with no UUID, which is alone in its graph */
    bt_graph *graph;
    const bt_component_filter *muxer;
    uint64_t connected; /* of the muxer's ports */
    GHashTable *event_classes;
    GHashTable *packets; /* the id of each stream's latest packet, by the stream's address */
};

static const bt_component_class_source *source_class;
static const bt_component_class_filter *muxer_class;

bool ctf_reads_version_2(void)
{
    return bt_trace_get_uid && bt_get_maximal_mip_version() >= CTF2_PROTOCOL;
}

static bool load_plugin(const char *name, const bt_plugin **plugin)
{
    if (*plugin ||
        bt_plugin_find(name, BT_TRUE, BT_FALSE, BT_TRUE, BT_TRUE, BT_FALSE, plugin) == BT_PLUGIN_FIND_STATUS_OK)
        return true;
    bt_current_thread_clear_error();
    return FAILED("babeltrace2's plugin '%s' is missing: install babeltrace2, or set BABELTRACE_PLUGIN_PATH", name);
}

/* They are loaded once, and stay. */
bool graph_load_plugins(void)
{
    static const bt_plugin *ctf, *utils;
    if (!load_plugin("ctf", &ctf) || !load_plugin("utils", &utils))
        return false;
    source_class = bt_plugin_borrow_source_component_class_by_name_const(ctf, "fs");
    muxer_class = bt_plugin_borrow_filter_component_class_by_name_const(utils, "muxer");
    return (source_class && muxer_class) || FAILED("babeltrace2's plugins lack source.ctf.fs or filter.utils.muxer");
}

static bt_value *params_for(const char *folder)
{
    bt_value *params = bt_value_map_create();
    bt_value *inputs;
    need_memory(params && !bt_value_map_insert_empty_array_entry(params, "inputs", &inputs) &&
                !bt_value_array_append_string_element(inputs, folder));
    return params;
}

static bool add_source(struct graph *graph, const char *folder)
{
    const bt_component_source *source;
    if (bt_graph_add_source_component(graph->graph, source_class, folder, params_for(folder), BT_LOGGING_LEVEL_NONE,
                                      &source))
        return false;
    for (uint64_t i = 0; i < bt_component_source_get_output_port_count(source); i++)
        if (bt_graph_connect_ports(
                graph->graph, bt_component_source_borrow_output_port_by_index_const(source, i),
                bt_component_filter_borrow_input_port_by_index_const(graph->muxer, graph->connected++), NULL))
            return false;
    return true;
}

/* 0 where it has no UUID. */
static uint64_t id_of_trace(const struct graph *graph, const bt_trace *trace)
{
    if (graph->protocol < CTF2_PROTOCOL) {
        bt_uuid uuid = bt_trace_get_uuid(trace);
        return uuid ? trace_id(uuid) : 0;
    }
    const char *text = bt_trace_get_uid(trace);
    unsigned char uuid[UUID_SIZE];
    return text && uuid_parse(text, uuid) ? trace_id(uuid) : 0;
}

static void begin_packet(struct graph *graph, const bt_message *message)
{
    const bt_stream *stream = bt_packet_borrow_stream_const(bt_message_packet_beginning_borrow_packet_const(message));
    const bt_stream_class *class = bt_stream_borrow_class_const(stream);
    uint64_t id = id_of_trace(graph, bt_stream_borrow_trace_const(stream));
    const uint64_t *previous = g_hash_table_lookup(graph->packets, stream);
    uint64_t begin = previous ? *previous : 0; /* without a time, its place in the stream tells it from the others */
    if (bt_stream_class_packets_have_beginning_default_clock_snapshot(class))
        begin = bt_clock_snapshot_get_value(bt_message_packet_beginning_borrow_default_clock_snapshot_const(message));
    id =
        packet_id(stream_id(id ? id : graph->nameless, bt_stream_class_get_id(class), bt_stream_get_id(stream)), begin);
    g_hash_table_insert(graph->packets, (void *)stream, g_memdup2(&id, sizeof id));
}

static uint64_t packet_of(const struct graph *graph, const bt_stream *stream)
{
    const uint64_t *packet = g_hash_table_lookup(graph->packets, stream);
    return packet ? *packet : 0;
}

static void send_event(struct graph *graph, const bt_message *message)
{
    const bt_event *event = bt_message_event_borrow_event_const(message);
    struct record *record = fields_read_event(graph->event_classes, event);
    record->packet = packet_of(graph, bt_event_borrow_stream_const(event));
    if (!bt_message_event_borrow_stream_class_default_clock_class_const(message))
        return;
    const bt_clock_snapshot *clock = bt_message_event_borrow_default_clock_snapshot_const(message);
    int64_t ns = 0;
    if (bt_clock_snapshot_get_ns_from_origin(clock, &ns))
        bt_current_thread_clear_error();
    record->time_ns = (uint64_t)ns;
    record->clock = bt_clock_snapshot_get_value(clock);
}

/* Where a discard has no count, there was at least one. */
static void send_message(struct graph *graph, const bt_message *message)
{
    bt_message_type type = bt_message_get_type(message);
    uint64_t count;
    if (type == BT_MESSAGE_TYPE_EVENT)
        send_event(graph, message);
    else if (type == BT_MESSAGE_TYPE_PACKET_BEGINNING)
        begin_packet(graph, message);
    else if (type == BT_MESSAGE_TYPE_PACKET_END)
        record_add(SENT_PACKET_END)->packet =
            packet_of(graph, bt_packet_borrow_stream_const(bt_message_packet_end_borrow_packet_const(message)));
    else if (type == BT_MESSAGE_TYPE_DISCARDED_EVENTS)
        record_add(SENT_DISCARDS)->lost.events = bt_message_discarded_events_get_count(message, &count) ? count : 1;
    else if (type == BT_MESSAGE_TYPE_DISCARDED_PACKETS)
        record_add(SENT_DISCARDS)->lost.packets = bt_message_discarded_packets_get_count(message, &count) ? count : 1;
}

static bt_graph_simple_sink_component_consume_func_status consume(bt_message_iterator *iterator, void *argument)
{
    bt_message_array_const messages;
    uint64_t count;
    bt_message_iterator_next_status status = bt_message_iterator_next(iterator, &messages, &count);
    for (uint64_t i = 0; status == BT_MESSAGE_ITERATOR_NEXT_STATUS_OK && i < count; i++) {
        send_message(argument, messages[i]);
        bt_message_put_ref(messages[i]);
    }
    if (status == BT_MESSAGE_ITERATOR_NEXT_STATUS_END)
        return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_END;
    return status < 0 ? BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_ERROR
                      : BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_OK;
}

static bool run(struct graph *graph, const struct staging *staging)
{
    graph->graph = bt_graph_create(graph->protocol);
    if (!graph->graph ||
        bt_graph_add_filter_component(graph->graph, muxer_class, "muxer", NULL, BT_LOGGING_LEVEL_NONE, &graph->muxer))
        return false;
    for (size_t i = 0; i < staging->traces; i++)
        if (!add_source(graph, staging_folder(staging, i)))
            return false;
    const bt_component_sink *sink;
    return !bt_graph_add_simple_sink_component(graph->graph, "sink", NULL, consume, NULL, graph, &sink) &&
           !bt_graph_connect_ports(graph->graph, bt_component_filter_borrow_output_port_by_index_const(graph->muxer, 0),
                                   bt_component_sink_borrow_input_port_by_index_const(sink, 0), NULL) &&
           bt_graph_run(graph->graph) == BT_GRAPH_RUN_STATUS_OK;
}

static const bt_value *entry_of(const bt_value *map, const char *key)
{
    return map ? bt_value_map_borrow_entry_value_const(map, key) : NULL;
}

/* A trace that cannot say is passed over: decoding it will tell what is wrong. */
static void send_times(const char *folder)
{
    bt_query_executor *query = bt_query_executor_create(
        bt_component_class_source_as_component_class_const(source_class), "babeltrace.trace-infos", params_for(folder));
    const bt_value *traces;
    if (!query || bt_query_executor_query(query, &traces) || !bt_value_array_get_length(traces)) {
        bt_current_thread_clear_error();
        return;
    }
    const bt_value *streams = entry_of(bt_value_array_borrow_element_by_index_const(traces, 0), "stream-infos");
    for (uint64_t i = 0; streams && i < bt_value_array_get_length(streams); i++) {
        const bt_value *range = entry_of(bt_value_array_borrow_element_by_index_const(streams, i), "range-ns");
        if (!range)
            continue;
        struct record *record = record_add(SENT_TIMES);
        record->times.begin_ns = (uint64_t)bt_value_integer_signed_get(entry_of(range, "begin"));
        record->times.end_ns = (uint64_t)bt_value_integer_signed_get(entry_of(range, "end"));
    }
}

/* The first cause is the deepest. */
static const char *take_error(void)
{
    const bt_error *error = bt_current_thread_take_error();
    return error && bt_error_get_cause_count(error)
               ? bt_error_cause_get_message(bt_error_borrow_cause_by_index(error, 0))
               : "no reason given";
}

const char *graph_run(const struct staging *staging, enum decode_job job)
{
    struct graph graph = {staging->has_ctf2 ? CTF2_PROTOCOL : 0, staging->latest_id,
                          .event_classes = g_hash_table_new(NULL, NULL),
                          .packets = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    for (size_t i = 0; job == DECODE_TIMES && i < staging->traces; i++)
        send_times(staging_folder(staging, i));
    return job == DECODE_TIMES || run(&graph, staging) ? NULL : take_error();
}
