"""Count the host's instructions for each dispatch of llama-bench, with callgrind. No kernel is executed."""

import argparse
import re
import tempfile
from collections import Counter
from pathlib import Path

from llama import analyze, layer_environment, parser, run, test_layers

MODES = ["plain", "markers", "no session", "always-on"]
TOKENS = 32
COLUMNS = {"layer": "libVkLayer_infer|libinfer-trace|liblttng", "shim": "llama-shim", "driver": "libvulkan"}


def read_counts(path: Path) -> Counter[str]:
    """Each library's own instructions. The line after a call has the callee's, which are counted there."""
    counts: Counter[str] = Counter()
    column, after_call = "", False
    for line in path.read_text(errors="replace").splitlines():
        if line.startswith("ob="):
            column = next((name for name, pattern in COLUMNS.items() if re.search(pattern, line)), "rest")
        elif line[:1].isdigit() and not after_call:
            counts[column] += int(line.split()[1])
        after_call = line.startswith("calls=")
    return counts


def count(args: argparse.Namespace, model: Path, mode: str, folder: Path) -> Counter[str]:
    """What is done within a decode, and by the layer's thread, in the second repetition."""
    command: list[object] = [
        "valgrind",
        "--tool=callgrind",
        "--trace-children=yes",
        "--compress-strings=no",
        "--compress-pos=no",
    ]
    command += [f"--callgrind-out-file={folder}/{mode}", "--zero-before=llama_memory_clear"]
    command += [f"--toggle-collect={name}" for name in ("llama_context::process_ubatch*", "report_loop")]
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
    return read_counts(folder / mode)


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
        print(f"{model.name}: instructions for each of a token's {dispatches:.0f} dispatches")
        print(" " * 10, *(f"{name:>7}" for name in [*COLUMNS, "rest", "all"]))
        for mode, counts in added.items():
            row = [*(counts[name] for name in [*COLUMNS, "rest"]), counts.total()]
            print(f"{mode:10}", *(f"{each / TOKENS / dispatches:7.0f}" for each in row))


if __name__ == "__main__":
    main()
