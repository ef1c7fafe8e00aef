"""Compare the requests that the shim infers with llama-server's own figures, under load from several clients."""

import argparse
import json
import re
import shlex
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

from llama import Json, Verdicts, analyze, parser
from server import LOCAL, REQUEST_LIMIT_S, START_LIMIT_S

CLIENTS, SLOTS, CANCEL_EVERY, CACHE_EVERY = 8, 4, 10, 3
SHARE, SLACK_MS = 0.05, 2


def ask(url: str, number: int) -> Json:
    """Every prompt has a length of its own, by which its request is found in the trace."""
    cancels = number % CANCEL_EVERY == CANCEL_EVERY - 1
    body = {"prompt": "a " * (20 + number), "cache_prompt": number % CACHE_EVERY == 0, "stream": True}
    body |= {"n_predict": 1000 if cancels else 1 + number % 32, "ignore_eos": True, "grammar": "root ::= [a-z]{1000}"}
    sent = time.time()
    request = urllib.request.Request(f"{url}/completion", json.dumps(body).encode())
    last: Json = {}
    with LOCAL.open(request, timeout=REQUEST_LIMIT_S) as reply:
        for line in reply:
            last = json.loads(line[len("data: ") :]) if line.startswith(b"data: ") else last
            if cancels and last.get("tokens_predicted", 0) >= 3:
                break
    return last | {"sent": sent, "cancelled": cancels}


def is_idle(url: str) -> bool:
    try:
        return not any(slot["is_processing"] for slot in json.load(LOCAL.open(f"{url}/slots", timeout=5)))
    except OSError:
        return False


def serve(args: argparse.Namespace, model: Path, folder: Path) -> list[Json]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    server = [args.llama / "llama-server", "-m", model.resolve(), "--host", "127.0.0.1", "--port", port, "-np", SLOTS]
    server += ["-c", SLOTS * 2048, "-b", 128, "-fit", "off", "--cache-ram", 0, *shlex.split(args.options)]
    record = [args.build / "bin/infer-analyze", "record", "--layer", "-o", folder / "trace", "--"]
    with (folder / "log").open("w") as log:
        process = subprocess.Popen([str(word) for word in record + server], stdout=log, stderr=log)

    def wait_until_idle() -> None:
        deadline = time.monotonic() + START_LIMIT_S
        while not is_idle(url):
            if process.poll() is not None or time.monotonic() > deadline:
                raise SystemExit(f"the server does not answer:\n{(folder / 'log').read_text(errors='replace')[-2000:]}")
            time.sleep(0.1)

    try:
        wait_until_idle()
        with ThreadPoolExecutor(CLIENTS) as pool:
            replies = list(pool.map(lambda number: ask(url, number), range(args.requests)))
        wait_until_idle()
        return replies
    finally:
        process.terminate()
        process.wait()


def compare_times(verdicts: Verdicts, name: str, pairs: list[tuple[float, float]]) -> None:
    errors = sorted(abs(ours - theirs) for ours, theirs in pairs)
    close = sum(abs(ours - theirs) <= max(SHARE * theirs, SLACK_MS) for ours, theirs in pairs)
    text = f"{close} of {len(pairs)} agree; the difference is {errors[len(errors) // 2]:.3f} ms at the median"
    verdicts.tell(close == len(pairs), f"{name}: {text}, and {errors[-1]:.3f} at most")


def check(verdicts: Verdicts, build: Path, replies: list[Json], folder: Path) -> None:
    listed = analyze(build, "requests", folder / "trace")
    requests = listed["requests"]
    verdicts.tell(listed["complete"] and len(requests) == len(replies), f"{len(requests)} requests of {len(replies)}")
    by_length = {request["prompt_tokens"]: request for request in requests}
    pairs = [(by_length[reply["tokens_evaluated"]], reply) for reply in replies]
    whole = [(request, reply["timings"]) for request, reply in pairs if not reply["cancelled"]]

    same = all((request["reason"] == "cancelled") == reply["cancelled"] for request, reply in pairs)
    verdicts.tell(same, f"{len(pairs) - len(whole)} were cancelled")
    counts = [
        (request["cached_tokens"], request["prompt_tokens"] - request["cached_tokens"], request["generated_tokens"])
        == (timings["cache_n"], timings["prompt_n"], timings["predicted_n"])
        for request, timings in whole
    ]
    cached = sum(timings["cache_n"] > 0 for _, timings in whole)
    verdicts.tell(all(counts) and cached > 0, f"{sum(counts)} of {len(whole)} have its counts; {cached} were cached")
    # For a cancelled request, only the log has a count: the tokens in its slot, which lack the last of the answer.
    logged = re.findall(r"stop processing: n_tokens = (\d+)", (folder / "log").read_text(errors="replace"))
    ours = Counter(request["prompt_tokens"] + request["generated_tokens"] - 1 for request in requests)
    verdicts.tell(ours == Counter(map(int, logged)), f"the log has the same lengths for {len(logged)} requests")

    firsts = [((r["first_token_ns"] - (r["queue_ns"] or 0)) / 1e6, t["prompt_ms"]) for r, t in whole]
    compare_times(verdicts, "from admission to the first token", firsts)
    rests = [((r["duration_ns"] - r["first_token_ns"]) / 1e6, t["predicted_ms"]) for r, t in whole]
    compare_times(verdicts, "from the first token to the last", rests)
    late = sorted(datetime.fromisoformat(r["started"]).timestamp() - reply["sent"] for r, reply in pairs)
    queued = sum(request["queue_ns"] is not None for request in requests)
    text = f"{queued} have an arrival, {1e3 * late[len(late) // 2]:.1f} ms after they were sent at the median"
    verdicts.tell(queued == len(requests) and late[0] > -SLACK_MS / 1e3, text)

    spans = sum(
        phase["span_ns"] for phase in analyze(build, folder / "trace", "--since", requests[0]["started"])["phases"]
    )
    shares = sum(request["device_ns"] for request in requests)
    verdicts.tell(shares == spans, f"their shares are {shares} ns of the runs' {spans}")


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--requests", type=int, default=200)
    options.add_argument("--options", default="-ngl 0 -dev none -t 1", help="for llama-server")
    options.add_argument("--keep", type=Path, help="a folder for the trace and the log")
    args = options.parse_args()
    verdicts = Verdicts()
    for model in args.models:
        with tempfile.TemporaryDirectory() as scratch:
            folder = (args.keep or Path(scratch)) / model.stem
            folder.mkdir(parents=True)
            check(verdicts, args.build, serve(args, model, folder), folder)
    verdicts.exit()


if __name__ == "__main__":
    main()
