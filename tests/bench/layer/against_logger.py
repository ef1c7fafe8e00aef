"""Check the layer against llama.cpp itself: the same text, and the FLOPs and times of its own perf logger."""

import argparse
import re
import statistics
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from llama import Json, Verdicts, analyze, parser, record, run, test_layers

FLOPS_TOLERANCE, TIME_TOLERANCE, KNOWN_SHARE = 0.001, 0.15, 0.95
LARGE_SHARE = 0.05  # of a graph's time

ENTRY = re.compile(r"(.*): \d+ x \S+ us = (\S+) us(?: \((\S+) GFLOPS/s\))?$")
THEIRS = re.compile(r"MUL_MAT(?:_ID)?(?:_VEC)? (\w+) m=(\d+) n=(\d+) k=(\d+)( n_expert=\d+)?(?: batch=(\d+))?")
QUERIES = re.compile(r" q\(\d+,(\d+),")


@dataclass
class Entry:
    """A line of the logger's. Its matmuls are named as the layer's rows are."""

    matmuls: list[str]
    overlaps: bool
    us: float
    flops: float


@dataclass
class Logs:
    """The graphs of one size, from the logger's two modes."""

    plain: list[list[Entry]]
    concurrent: list[list[Entry]]


def name_of(match: re.Match[str]) -> str:
    kind, m, n, k, experts, batch = match.groups()
    return f"{kind} m={m} n={batch or 1} k={k} experts={n}" if experts else f"{kind} m={m} n={n} k={k}"


def read_log(log: str) -> dict[int, list[list[Entry]]]:
    """Each graph's entries, by its tokens, without the warm-up."""
    graphs = defaultdict(list)
    for block in log.split("Vulkan Timings:")[1:]:
        entries = []
        for found in filter(None, map(ENTRY.match, block.splitlines())):
            names, us, rate = found[1], float(found[2]), float(found[3] or 0)
            entries.append(Entry([name_of(m) for m in THEIRS.finditer(names)], ", " in names, us, us * rate * 1e3))
        if tokens := QUERIES.search(block):
            graphs[int(tokens[1])].append(entries)
    return {tokens: each[1:] for tokens, each in graphs.items()}


def families(graph: list[Entry]) -> list[set[str]]:
    """The logger gives one time for matmuls that overlap, so those that ever share a line are compared together."""
    found: list[set[str]] = []
    for entry in graph:
        joined = set(entry.matmuls).union(*(family for family in found if family & set(entry.matmuls)))
        found = [family for family in found if not family & joined] + ([joined] if joined else [])
    return found


def median_us(graphs: list[list[Entry]], family: set[str] | None = None) -> float:
    return statistics.median(sum(e.us for e in graph if not family or family & set(e.matmuls)) for graph in graphs)


def our_name(row: Json) -> str:
    return f"{row['type']} {(row['shape'] or '').split('/')[0]}" if row["name"].startswith("MUL_MAT") else ""


def our_phases(build: Path, trace: Path) -> dict[int, Json]:
    """llama-bench runs one size after another, so each is a slice of time."""
    starts: dict[int, str] = {}
    for each in sorted(analyze(build, "runs", trace)["runs"], key=lambda each: each["run"]):
        starts.setdefault(each["tokens"], each["started"])
    times = list(starts.values())
    phases = {}
    for i, tokens in enumerate(starts):
        part = ["--since", times[i], *(["--until", times[i + 1]] if i + 1 < len(times) else [])]
        timed = ["--phase", "prefill", "--phase", "decode"]
        (phases[tokens],) = analyze(build, trace, "--by", "node", *timed, *part)["phases"]
    return phases


def compare_flops(verdicts: Verdicts, title: str, phase: Json, plain: list[list[Entry]]) -> None:
    rows, runs = phase["ops"], phase["runs"]
    verdicts.tell(runs == phase["timed_runs"] == len(plain), f"{title}: {runs} runs, {len(plain)} in the log")
    ours = sum(row["flops"] for row in rows if our_name(row)) / runs
    theirs = sum(entry.flops for entry in plain[-1] if entry.matmuls)
    error = ours / theirs - 1
    verdicts.tell(abs(error) <= FLOPS_TOLERANCE, f"{title}: matmuls have {ours / 1e9:.3f} GFLOP, {error:+.3%}")
    known = sum(row["total_ns"] for row in rows if row["flops"] is not None) / (phase["span_ns"] - phase["idle_ns"])
    verdicts.tell(known >= KNOWN_SHARE, f"{title}: {known:.2%} of the GPU's time has a known op")


def compare_times(verdicts: Verdicts, title: str, phase: Json, free: Logs, held: Logs) -> None:
    """The logger bills a wait for the host to the op before it, so it is a fair judge only with the queue held."""
    together = free.concurrent[-1]
    overlapping = [f for f in families(together) if any(e.overlaps and f & set(e.matmuls) for e in together)]
    alone = [family for family in families(free.plain[-1]) if not any(family & other for other in overlapping)]
    for family, mode in [(f, "concurrent") for f in overlapping] + [(f, "plain") for f in alone]:
        graphs = getattr(free, mode)
        if median_us(graphs, family) < LARGE_SHARE * median_us(graphs):
            continue
        us = sum(row["p50_ns"] * row["count"] for row in phase["ops"] if our_name(row) in family) / phase["runs"] / 1e3
        errors = [us / median_us(getattr(logs, mode), family) - 1 for logs in (free, held)]
        text = f"{us:.0f} us, {errors[0]:+.1%} on the {mode} logger's, {errors[1]:+.1%} with its queue held"
        verdicts.tell(abs(errors[1]) <= TIME_TOLERANCE, f"{title}: {text}: {', '.join(sorted(family))}")


def take_logs(command: list[object], env: dict[str, str]) -> dict[int, Logs]:
    env = env | {"GGML_VK_PERF_LOGGER": "1"}
    plain = read_log(run(command, env).stderr)
    concurrent = read_log(run(command, env | {"GGML_VK_PERF_LOGGER_CONCURRENT": "1"}).stderr)
    return {tokens: Logs(plain[tokens], concurrent[tokens]) for tokens in plain}


def check_text(verdicts: Verdicts, args: argparse.Namespace, model: Path) -> None:
    command = [args.llama / "llama-completion", "-m", model, "-fa", "on", "-c", 512, "-no-cnv", "--no-display-prompt"]
    command += ["-p", "The capital of France is", "-n", args.generated, "--ignore-eos", "--seed", 1, "-fit", "off"]
    plain = run(command).stdout
    traced, summary = record(args.build, command, budget="100")
    runs = sum(phase["runs"] for phase in summary["phases"])
    same = plain == traced and len(plain.strip()) >= args.generated / 2 and runs >= args.generated
    verdicts.tell(same, f"{model.name}: the same text of {len(plain)} characters with the layer, over {runs} runs")


def check_figures(verdicts: Verdicts, args: argparse.Namespace, model: Path, folder: Path) -> None:
    command = [args.llama / "llama-bench", "-m", model, "-fa", 1, "-p", args.prompts, "-n", 8, "-r", args.repetitions]
    free = take_logs(command, {})
    held = take_logs(command, test_layers(args.build, "holding"))
    record(args.build, command, folder / model.stem, budget="100")
    phases = our_phases(args.build, folder / model.stem)
    for tokens in [1, *map(int, args.prompts.split(","))]:
        title = f"{model.name} n={tokens}"
        compare_flops(verdicts, title, phases[tokens], free[tokens].plain)
        compare_times(verdicts, title, phases[tokens], free[tokens], held[tokens])


def main() -> None:
    options = parser(__doc__)
    # The longest comes first: an idle GPU's clock would still be rising during a short one.
    options.add_argument("--prompts", default="512,2,6", help="their tokens; none may be 1, or over 512")
    options.add_argument("--generated", type=int, default=64, help="the text's tokens")
    options.add_argument("--repetitions", type=int, default=10)
    options.add_argument("--only-text", action="store_true", help="leave the logger out")
    options.add_argument("--keep", type=Path, help="a folder for the traces")
    args = options.parse_args()
    verdicts = Verdicts()
    with tempfile.TemporaryDirectory() as scratch:
        for model in args.models:
            if not args.only_text:
                check_figures(verdicts, args, model, args.keep or Path(scratch))
            check_text(verdicts, args, model)
    verdicts.exit()


if __name__ == "__main__":
    main()
