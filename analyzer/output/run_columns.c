/* The columns of single runs, of their parts and steps, and of a log's blocks. Every format follows from these. */
#include "analyzer/output/runs.h"

#define RUN(member) MEMBER(struct explained_run, member)
#define IN_MS .unit = 1e6, .format = "%.3f"
#define IN_US .unit = 1e3, .format = "%.2f"

const struct column run_columns[] = {
    {NULL, "context:run", RUN(name.text)},
    {"context", NULL, MEMBER_AS(struct explained_run, run.context, COLUMN_ID)},
    {"run", NULL, RUN(run.number)},
    {"started", "started, UTC", MEMBER_AS(struct explained_run, run.started_ns, COLUMN_DATE)},
    {"phase", "phase", RUN(phase)},
    {NULL, "label", RUN(run.label), .unless = RUNS_UNLABELLED},
    {"tokens", "tokens", RUN(run.tokens), .not_on_pages = RUNS_SLOWEST},
    {"kv", "KV", RUN(run.kv), .not_on_pages = RUNS_SLOWEST},
    {NULL, "gap ms", RUN(run.gap_ns), IN_MS, .unless = RUNS_SLOWEST | RUNS_UNFINISHED},
    {"time_ns", "time ms", RUN(run.time_ns), IN_MS, .unless = RUNS_UNFINISHED},
    {"median_ns", "median ms", RUN(median_ns), IN_MS, .unless = RUNS_UNFINISHED},
    {"excess_ns", NULL, RUN(excess_ns), .unless = RUNS_UNFINISHED},
    {"peers", NULL, RUN(peers), .unless = RUNS_UNFINISHED},
    {"cause", NULL, RUN(causes[0].key), .unless = RUNS_UNFINISHED},
    {"between_runs_ns", NULL, RUN(run.gap_ns), .unless = RUNS_UNFINISHED},
    {"stalls_ns", NULL, RUN(run.parts[PART_STALLS]), .unless = RUNS_UNFINISHED},
    {"host_gap_ns", NULL, RUN(run.parts[PART_GAP]), .unless = RUNS_UNFINISHED},
    {"steps_ns", NULL, RUN(run.parts[PART_STEPS]), .unless = RUNS_UNFINISHED},
    {"idle_ns", NULL, RUN(run.parts[PART_IDLE]), .unless = RUNS_UNFINISHED},
    {"submit_and_wait_ns", NULL, RUN(run.parts[PART_WAIT]), .unless = RUNS_UNFINISHED},
    {"stall_count", NULL, RUN(run.stalls), .unless = RUNS_UNFINISHED},
    {"stall_kind", NULL, RUN(run.stall_kind), .unless = RUNS_UNFINISHED},
    {"stall_what", NULL, RUN(run.stall_what), .unless = RUNS_UNFINISHED},
    {"status", NULL, RUN(status), .unless = RUNS_LISTED | RUNS_SLOWEST},
    {"message", NULL, RUN(message), .unless = RUNS_LISTED | RUNS_SLOWEST},
    {"label", NULL, RUN(run.label)},
    {"core_mhz", NULL, RUN(run.core_mhz), .unless = RUNS_UNFINISHED},
    {"throttled", NULL, RUN(run.throttled), .unless = RUNS_UNFINISHED},
    {NULL, "slowed by", RUN(slowed_by), .unless = RUNS_SLOWEST | RUNS_UNFINISHED},
    {NULL, "", RUN(why), .unless = RUNS_LISTED},
    {0},
};

const struct column part_columns[] = {
    {"cause", NULL, MEMBER(struct explained_part, key)},
    {"excess_ns", NULL, MEMBER(struct explained_part, cause_ns)},
    {NULL, "part", MEMBER(struct explained_part, words)},
    {NULL, "time ms", MEMBER(struct explained_part, time_ns), IN_MS},
    {NULL, "median ms", MEMBER(struct explained_part, median_ns), IN_MS},
    {NULL, "excess ms", MEMBER(struct explained_part, excess_ns), .unit = 1e6, .format = "%+.3f"},
    {0},
};

const struct column step_columns[] = {
    {"step", "step", MEMBER(struct explained_step, name.step)},
    {"name", NULL, MEMBER_AS(struct explained_step, name.name, COLUMN_NAME)},
    {"role", NULL, MEMBER(struct explained_step, name.role)},
    {"tensor", NULL, MEMBER(struct explained_step, name.tensor)},
    {"layer", "layer", MEMBER(struct explained_step, name.layer)},
    {NULL, "op", MEMBER(struct explained_step, title)},
    {NULL, "tensor", MEMBER(struct explained_step, result)},
    {"time_ns", "time us", MEMBER(struct explained_step, time_ns), IN_US},
    {"median_ns", "median us", MEMBER(struct explained_step, median_ns), IN_US},
    {NULL, "excess us", MEMBER(struct explained_step, excess_ns), .unit = 1e3, .format = "%+.2f"},
    {NULL, "ratio", MEMBER(struct explained_step, ratio), .format = "%.2f"},
    {0},
};

const struct column block_columns[] = {
    {"context", NULL, MEMBER_AS(struct listed_block, block.context, COLUMN_ID)},
    {NULL, "log", MEMBER(struct listed_block, block.log)},
    {"block", "block", MEMBER(struct listed_block, block.number)},
    {"line", "line", MEMBER(struct listed_block, block.line)},
    {"phase", NULL, MEMBER(struct listed_block, block.phase)},
    {"inferred", NULL, MEMBER(struct listed_block, block.inferred)},
    {NULL, "phase", MEMBER(struct listed_block, phase)},
    {"runs", "runs", MEMBER(struct listed_block, block.runs)},
    {"tokens", "tokens", MEMBER(struct listed_block, block.tokens)},
    {"time_ns", "time ms", MEMBER(struct listed_block, block.time_ns), IN_MS},
    {0},
};
