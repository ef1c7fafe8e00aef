/* The columns of a profile's rows. Text, Markdown, HTML, JSON and CSV all follow from this table.
 * To add one, compute its figure in profile/figures.c and give it a line here. */
#include "tracepoints/table/summary.h"

#define FIGURE(member) MEMBER(struct row_record, figures.member)
#define NAME_AS(member, type) MEMBER_AS(struct row_record, figures.label.member, type)

enum {
    SHAPES = 1 << BY_SHAPE,
    NODES = 1 << BY_NODE,
    LABELS = 1 << BY_LABEL,
    NOT_NODES = ROWS_BY_ANY & ~NODES,
    NOT_LABELS = ROWS_BY_ANY & ~LABELS,
    NOT_KERNELS = ROWS_BY_ANY & ~(1 << BY_KERNEL),
    INEXACT = MARK_APPROXIMATE | MARK_ESTIMATED,
};

/* A figure has two lines where pages and JSON have it in different places. A page by node is narrower in figures, to
 * make room for the names. */
const struct column row_columns[] = {
    {NULL, "node", FIGURE(node), .unless = NOT_NODES},
    {NULL, "layer", FIGURE(label.layer), .unless = NOT_NODES},
    {NULL, "backend", FIGURE(label.backend), .unless = NOT_NODES},
    {NULL, "", MEMBER(struct row_record, title)},
    {NULL, "tensor", FIGURE(label.tensor), .unless = NOT_NODES},
    {NULL, "type and shape", MEMBER(struct row_record, type_and_shape), .unless = NOT_NODES},
    {NULL, "total ms", FIGURE(total_ns), .unless = NOT_NODES, .unit = 1e6},
    {NULL, "runs", FIGURE(count), .unless = NOT_NODES},
    {"name", NULL, NAME_AS(name, COLUMN_NAME)},
    {"members", NULL, NAME_AS(members, COLUMN_LIST)},
    {"backend", NULL, FIGURE(label.backend)},
    {"kernel", NULL, FIGURE(label.kernel)},
    {"type", NULL, FIGURE(label.type)},
    {"role", NULL, FIGURE(label.role)},
    {"shape", NULL, FIGURE(label.shape)},
    {"tensor", NULL, FIGURE(label.tensor)},
    {"layer", NULL, FIGURE(label.layer)},
    {"node", NULL, FIGURE(node)},
    {"count", "count", FIGURE(count), .not_on_pages = NODES | LABELS},
    {"timed", "timed", FIGURE(timed), .not_on_pages = NODES | LABELS | ROWS_ALL_TIMED},
    {"dispatches", NULL, FIGURE(dispatches)},
    {"total_ns", NULL, FIGURE(total_ns)},
    {"mean_ns", "mean us", FIGURE(mean_ns), .not_on_pages = LABELS, .unit = 1e3},
    {"p50_ns", "p50 us", FIGURE(p50_ns), .not_on_pages = NODES | LABELS, .unit = 1e3},
    {"p99_ns", "p99 us", FIGURE(p99_ns), .not_on_pages = NODES | LABELS, .unit = 1e3},
    {NULL, "total ms", FIGURE(total_ns), .unless = NODES, .unit = 1e6},
    {"share", "share %", FIGURE(share), .not_on_pages = NODES, .percent = true, .format = "%.1f",
     .marks = MARK_OVERLAPPING},
    {"flops", NULL, FIGURE(flops)},
    {"bytes", NULL, FIGURE(bytes)},
    {"flops_per_second", "GFLOP/s", FIGURE(flops_per_second), .not_on_pages = NODES, .unit = 1e9, .positive = true,
     .marks = MARK_FLOPS_BOUND | INEXACT},
    {"bytes_per_second", "GB/s", FIGURE(bytes_per_second), .not_on_pages = NODES, .unit = 1e9, .positive = true,
     .marks = MARK_BYTES_BOUND | INEXACT},
    {NULL, "us/run", FIGURE(per_run_ns), .unless = SHAPES | NODES | LABELS, .unit = 1e3},
    {"overlapping", NULL, FIGURE(overlapping)},
    {"approximate", NULL, FIGURE(approximate)},
    {"estimated", NULL, FIGURE(marks), .marks = MARK_ESTIMATED},
    {"flops_bound", NULL, FIGURE(marks), .marks = MARK_FLOPS_BOUND},
    {"bytes_bound", NULL, FIGURE(marks), .marks = MARK_BYTES_BOUND},
    {"label_runs", "runs", FIGURE(runs), .unless = NOT_LABELS},
    {"label_tokens", "tokens", FIGURE(tokens), .unless = NOT_LABELS},
    {"tokens_per_second", "tokens/s", FIGURE(tokens_per_second), .unless = NOT_LABELS, .unit = 1},
    {"registers", NULL, FIGURE(compiled.registers), .unless = NOT_KERNELS},
    {"spills", NULL, FIGURE(compiled.spills), .unless = NOT_KERNELS},
    {"shared_bytes", NULL, FIGURE(compiled.shared_bytes), .unless = NOT_KERNELS},
    {"subgroup_size", NULL, FIGURE(compiled.subgroup_size), .unless = NOT_KERNELS},
    {"constants", NULL, FIGURE(compiled.constants), .unless = NOT_KERNELS},
    {0},
};

/* A page has no room for these beside the times. */
const struct column compiled_columns[] = {
    {NULL, "kernel, as compiled", MEMBER(struct kernel_event, kernel)},
    {NULL, "registers", MEMBER(struct kernel_event, registers)},
    {NULL, "spills", MEMBER(struct kernel_event, spills)},
    {NULL, "shared bytes", MEMBER(struct kernel_event, shared_bytes)},
    {NULL, "subgroup", MEMBER(struct kernel_event, subgroup_size)},
    {NULL, "constants", MEMBER(struct kernel_event, constants)},
    {0},
};
