"""Run each of the layer's checks that needs a GPU, within a time limit. The models: 1B, 8B, and one of experts."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from llama import Verdicts, parser


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--seconds", type=float, default=470, help="for all of it")
    options.add_argument("--brief", action="store_true", help="few tokens, to try this script on a software driver")
    args = options.parse_args()
    if len(args.models) != 3:
        options.error("it takes three models")
    small, dense, experts = args.models
    # The costs come last, when pipelines are compiled and the files cached. Each gets a share of the time that is left.
    few: list[object] = ["--sets", 1, "--set-seconds", 0]
    checks: list[tuple[str, list[object], float, list[object]]] = [
        ("clock", [small, dense], 0, ["--prompt", 16, "--tokens", 200, "--times", 2000, "--rounds", 1]),
        ("against_logger", [small, "--only-text"], 0, ["--generated", 8]),
        ("graphs", [small, "--placements", "cpu", "--threads", 8, "--times"], 0, ["--threads", 1]),
        ("graphs", [experts, "--placements", "experts", "--threads", 8, "--times"], 0, ["--threads", 1]),
        ("overhead", [small, dense, experts], 0.65, few),
        ("overhead", [small, "--cpus", 1], 0.45, few),
        ("overhead", [small, "--busy"], 0.9, few),
    ]
    verdicts = Verdicts()
    end = time.monotonic() + args.seconds
    for name, words, share, brief in checks:
        start = time.monotonic()
        words = [*words, *(["--seconds", int(share * (end - start))] if share else []), *(brief if args.brief else [])]
        title = " ".join(word.name if isinstance(word, Path) else str(word) for word in [name, *words])
        print(f"=== {title}", flush=True)
        script = Path(__file__).with_name(f"{name}.py")
        command = [sys.executable, "-B", script, *words, "--build", args.build, "--llama", args.llama]
        with subprocess.Popen(list(map(str, command)), start_new_session=True) as check:
            try:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    check.wait(max(end - start, 0))
            finally:
                if check.returncode is None:
                    os.killpg(check.pid, signal.SIGKILL)
        verdicts.tell(check.returncode == 0, f"{title}, in {time.monotonic() - start:.0f} s")
    verdicts.exit()


if __name__ == "__main__":
    main()
