"""Count what the host does for a token of llama-bench, with callgrind. No kernel is executed."""

import argparse
import re
import tempfile
from collections import Counter
from pathlib import Path

from llama import analyze, layer_environment, parser, run, test_layers

MODES = ["plain", "markers", "no session", "always-on"]
TOKENS = 32
OURS = "libVkLayer_infer|libinfer-|liblttng"
DRIVER = "libvulkan_|libskipping|libnvidia"
COLUMNS = ["instructions", "ours", "driver's", "cache misses", "our misses", "system calls", "driver calls"]


def read_counts(path: Path) -> Counter[str]:
    """The line after a call has the callee's events, which are counted there."""
    counts: Counter[str] = Counter()
    events: list[str] = []
    library, callee, after_call = "", "", False
    for line in path.read_text(errors="replace").splitlines():
        key, _, value = line.partition("=")
        if line.startswith("events:"):
            events = line.split()[1:]
        elif key == "ob":
            library = value
        elif key == "cob":
            callee = value
        elif key == "calls":
            if re.search(DRIVER, callee) and not re.search(DRIVER, library):
                counts["driver calls"] += int(value.split()[0])
            callee = ""
        elif line[:1].isdigit() and not after_call:
            seen = Counter(dict(zip(events, map(int, line.split()[1:]), strict=False)))
            misses = seen["ILmr"] + seen["DLmr"] + seen["DLmw"]
            counts.update({"instructions": seen["Ir"], "cache misses": misses, "system calls": seen["sysCount"]})
            if re.search(OURS, library):
                counts.update({"ours": seen["Ir"], "our misses": misses})
            elif re.search(DRIVER, library):
                counts["driver's"] += seen["Ir"]
        after_call = key == "calls"
    return counts


def count(args: argparse.Namespace, model: Path, mode: str, folder: Path) -> Counter[str]:
    """What all threads do in the second repetition. A miss is one of a cache of 512 KiB, as a core has for itself."""
    command: list[object] = ["valgrind", "--tool=callgrind", "--trace-children=yes", "--compress-strings=no"]
    command += ["--compress-pos=no", "--collect-systime=yes", "--cache-sim=yes", "--LL=524288,8,64"]
    # Without fair turns the reporter falls behind, and its work for the first repetition would be counted.
    command += ["--fair-sched=yes", f"--callgrind-out-file={folder}/{mode}", "--zero-before=llama_memory_clear"]
    command += ["--dump-before=llama_perf_context_print"]
    command += [args.llama / "llama-bench", "-m", model, "-fa", 1, "-p", 0, "-n", TOKENS, "-t", 1, "-r", 2]
    env = {"GGML_VK_VISIBLE_DEVICES": "0"}
    if mode == "markers":
        env["GGML_VK_DEBUG_MARKERS"] = "1"
    if mode == "no session":
        env |= layer_environment(args.build)
    if mode == "always-on":
        command = [args.build / "bin/infer-analyze", "record", "--layer", "-o", folder / "trace", "--", *command]
    beneath = test_layers(args.build, "skipping")
    run(command, env | {name: ":".join(filter(None, [env.get(name), beneath[name]])) for name in beneath})
    return read_counts(folder / f"{mode}.1")


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--modes", nargs="+", default=MODES, choices=MODES)
    options.add_argument("--keep", type=Path, help="a new folder for callgrind's files")
    args = options.parse_args()
    for model in args.models:
        with tempfile.TemporaryDirectory() as scratch:
            folder = args.keep or Path(scratch)
            folder.mkdir(exist_ok=True)
            added = {mode: count(args, model, mode, folder) for mode in dict.fromkeys([*args.modes, "always-on"])}
            (phase,) = analyze(args.build, folder / "trace", "--phase", "decode")["phases"]
        rows = [row for row in phase["ops"] if row["backend"] == "vulkan" and row["name"] != "UPLOAD"]
        dispatches = sum(row["dispatches"] for row in rows) / phase["runs"]
        print(f"{model.name}: for a token of {dispatches:.0f} dispatches")
        print(" " * 10, *(f"{name:>12}" for name in COLUMNS))
        for mode, counts in added.items():
            print(f"{mode:10}", *(f"{counts[name] / TOKENS:12.1f}" for name in COLUMNS), flush=True)


if __name__ == "__main__":
    main()
