"""The monitor's long checks: kills, load, and a real Prometheus. Run it where its LTTng daemon is its own."""

import argparse
import json
import os
import random
import re
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

LOCAL = urllib.request.build_opener(urllib.request.ProxyHandler({}))
EXAMPLES = Path(__file__).resolve().parents[2] / "examples/monitor"
LOAD_LAYERS, LOAD_RATE = 19, 2000
Process = subprocess.Popen[str]
failures: list[str] = []


def tell(ok: bool, text: str) -> None:
    print(f"{'ok' if ok else 'FAILED':6} {text}", flush=True)
    failures.extend([] if ok else [text])


def get(url: str, body: object = None) -> str:
    request = urllib.request.Request(
        url, json.dumps(body).encode() if body else None, {"Content-Type": "application/json"}
    )
    with LOCAL.open(request, timeout=120) as reply:
        return str(reply.read().decode())


def wait_for(what: str, condition: Callable[[], object], seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if condition():
                return
        except OSError:
            pass
        time.sleep(0.25)
    sys.exit(f"{what} did not come in {seconds:.0f} s")


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


@contextmanager
def running(*command: object, env: dict[str, str] | None = None, quiet: bool = False) -> Iterator[Process]:
    words, pipe, null = [str(word) for word in command], subprocess.PIPE, subprocess.DEVNULL
    out, err = (null, null) if quiet else (pipe, None)
    with subprocess.Popen(
        words, env=os.environ | (env or {}), stdin=pipe, stdout=out, stderr=err, text=True
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


class Rig:
    def __init__(self, build: Path, folder: Path) -> None:
        self.build, self.folder, self.address = build.resolve(), folder, free_address()
        self.analyzer, self.dir = self.build / "bin/infer-analyze", folder / "watch"
        self.command = [self.analyzer, "monitor", "--dir", self.dir, "--listen", self.address]

    def metric(self, start: str) -> float:
        lines = get(f"http://{self.address}/metrics").splitlines()
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(start))

    @contextmanager
    def monitor(self, *options: str) -> Iterator[Process]:
        with running(*self.command, *options) as process:
            wait_for("the monitor", lambda: self.metric("infer_trace_complete") >= 0)
            yield process

    @contextmanager
    def paced(self, layers: int, rate: int, model: str) -> Iterator[Callable[[str], int]]:
        """Gives a function that sends a line, and returns the runs so far."""
        with running(self.build / "tests/paced", layers, rate, env={"WORKLOAD_MODEL": model}) as process:

            def send(line: str) -> int:
                assert process.stdin and process.stdout
                print(line, file=process.stdin, flush=True)
                return int(process.stdout.readline())

            assert process.stdout
            process.stdout.readline()
            yield send

    def check_history(self, model: str, runs: int) -> None:
        summary = json.loads(subprocess.check_output([self.analyzer, self.dir, "--model", model, "--format", "json"]))
        decode = next(phase for phase in summary["phases"] if phase["phase"] == "decode")
        steps = sum(row["count"] for row in decode["ops"] if row["dispatches"]) / decode["runs"]
        text = f"the history has {decode['runs']} of {runs} runs of {steps:.0f} steps; lost {summary['loss']['runs']}"
        tell(decode["runs"] == runs and summary["complete"], text)


def kills(rig: Rig, args: argparse.Namespace) -> None:
    """A third of the kills come as it starts. The slow program hardly ever repeats its definitions."""
    chance = random.Random(args.seed)
    with ExitStack() as stack:
        with rig.monitor() as first:
            programs = {
                name: stack.enter_context(rig.paced(3, rate, name)) for name, rate in (("slow", 3), ("fast", 500))
            }
            first.kill()
        for _ in range(args.kills - 1):
            with running(*rig.command, "--interval", f"{chance.choice([1, 2, 60])}s", quiet=True) as monitor:
                time.sleep(chance.uniform(0, chance.choice([0.3, 4, 4])))
                monitor.kill()
            if monitor.returncode != -signal.SIGKILL:
                sys.exit(f"a monitor ended by itself, with {monitor.returncode}")
        with rig.monitor():
            runs = {name: send("rest") for name, send in programs.items()}
    for name, count in runs.items():
        rig.check_history(name, count)


def usage(pid: int) -> tuple[float, float]:
    """CPU seconds, with the children that have ended; and MB, with a share of what the living ones have in common."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    kib = 0
    for each in [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]:
        try:
            if "lttng" not in Path(f"/proc/{each}/comm").read_text():
                kib += sum(map(int, re.findall(r"^Pss: *(\d+)", Path(f"/proc/{each}/smaps_rollup").read_text(), re.M)))
        except OSError:
            pass
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), kib * 1024 / 1e6


def own_megabytes(pid: int) -> float:
    """Its share of the libraries is left out, since that follows what else runs."""
    return int(re.findall(r"^RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text(), re.M)[0]) * 1024 / 1e6


def load(rig: Rig, args: argparse.Namespace) -> None:
    """One stall comes at a random time."""
    stall_at = random.Random(args.seed).uniform(0.3, 0.7) * args.seconds
    sizes, own, lags = [], [], []
    with rig.monitor() as monitor, rig.paced(LOAD_LAYERS, LOAD_RATE, "busy") as send:
        start, cpu_before, stalled = time.monotonic(), usage(monitor.pid)[0], -1
        while (elapsed := time.monotonic() - start) < args.seconds:
            stalled = send("stall") + 1 if stalled < 0 and elapsed > stall_at else stalled
            sizes.append(usage(monitor.pid)[1])
            own.append(own_megabytes(monitor.pid))
            if len(sizes) % 10 == 0:
                lags.append(rig.metric("infer_monitor_lag_seconds"))
            time.sleep(0.093)
        share = (usage(monitor.pid)[0] - cpu_before) / elapsed
        runs = send("rest")
    quarters = [statistics.median(own[len(own) * i // 4 : len(own) * (i + 1) // 4]) for i in range(4)]
    tell(share < 0.1, f"{share:.1%} of a core at {runs / elapsed:.0f} runs a second, over {elapsed:.0f} s")
    shown = ", ".join(f"{size:.1f}" for size in quarters)
    tell(max(sizes) < 100 and quarters[3] < quarters[1] + 3, f"at most {max(sizes):.0f} MB; its own by quarter {shown}")
    tell(max(lags) <= 5, f"the figures were at most {max(lags):.1f} s old")
    notes = [json.loads(path.read_text()) for path in rig.dir.glob("captures/*/capture.json")]
    tell([note["run"].partition(":")[2] for note in notes] == [str(stalled)], f"captured: {[n['what'] for n in notes]}")
    rig.check_history("busy", runs)


def start_servers(rig: Rig, args: argparse.Namespace, stack: ExitStack) -> list[str]:
    model = rig.folder / "micro.gguf"
    subprocess.run([rig.build / "bin/infer-mkmodel", "micro", model], check=True, capture_output=True)
    layer = {"LD_PRELOAD": str(rig.build / "lib/infer/libinfer-llama-shim.so"), "GGML_VK_DEBUG_MARKERS": "1"}
    layer |= {"VK_ADD_LAYER_PATH": str(rig.build / "share/vulkan/explicit_layer.d")}
    layer |= {"VK_INSTANCE_LAYERS": "VK_LAYER_INFER_trace"}
    servers: list[tuple[list[object], dict[str, str]]] = [([rig.build / "bin/infer-serve", "--backend", "cpu"], {})]
    servers += [([args.llama / "llama-server", "-c", "512", "--poll", "0"], layer)] if args.llama else []
    urls = []
    for command, env in servers:
        host, port = free_address().split(":")
        stack.enter_context(
            running(*command, "-m", model, "-t", 1, "--host", host, "--port", port, env=env, quiet=True)
        )
        urls.append(f"http://{host}:{port}")
        wait_for(f"{command[0]}", lambda: get(f"{urls[-1]}/health"))
    return urls


def ask_until(done: threading.Event, urls: list[str]) -> None:
    body = {"prompt": "a b c d e f g h", "max_tokens": 8, "ignore_eos": True}
    while not done.wait(0.5):
        get(f"{urls[0]}/v1/completions", body)
        for url in urls[1:]:
            get(f"{url}/v1/completions", body | {"grammar": "root ::= [a-z]{100}"})


def prometheus(rig: Rig, args: argparse.Namespace) -> None:
    """The rules are the shipped ones, so this takes about six minutes."""
    address, done = free_address(), threading.Event()
    job = {"job_name": "infer", "static_configs": [{"targets": [rig.address]}]}
    config = {"global": {"scrape_interval": "5s", "evaluation_interval": "5s"}, "scrape_configs": [job]}
    (rig.folder / "prometheus.yml").write_text(json.dumps(config | {"rule_files": [str(EXAMPLES / "alerts.yml")]}))
    options = [f"--config.file={rig.folder}/prometheus.yml", f"--storage.tsdb.path={rig.folder}/tsdb"]

    def query(text: str) -> list[Any]:
        return list(
            json.loads(get(f"http://{address}/api/v1/query?query={urllib.parse.quote(text)}"))["data"]["result"]
        )

    with ExitStack() as stack:
        stack.enter_context(rig.monitor())
        stack.enter_context(running(args.prometheus, *options, f"--web.listen-address={address}", quiet=True))
        send = stack.enter_context(rig.paced(2, 160, "steady"))
        urls = start_servers(rig, args, stack)
        client = threading.Thread(target=ask_until, args=(done, urls))
        client.start()
        stack.callback(client.join)
        stack.callback(done.set)
        time.sleep(180)
        served = sorted(found["metric"]["program"] for found in query("infer_inter_token_latency_seconds_count > 0"))
        tell(len(served) == len(urls), f"Prometheus has the tokens of {served}")
        for panel in json.loads((EXAMPLES / "dashboard.json").read_text())["panels"]:
            texts = [re.sub(r"\$(instance|model)", ".*", target["expr"]) for target in panel["targets"]]
            found = [query(text.replace("$__rate_interval", "1m")) for text in texts]
            if "infer_gpu_" in texts[0] and not query("infer_gpu_throttled"):
                print(f"SKIP the panel '{panel['title']}': this host has no card with sensors")
            else:
                tell(
                    all(any(row["value"][1] != "NaN" for row in rows) for rows in found), f"data in '{panel['title']}'"
                )
        alert = 'ALERTS{alertname="InferDecodeSlower",model="steady"'
        tell(not query(alert + "}"), "no alert before the slowdown")
        send("slow")
        start = time.monotonic()
        wait_for("the alert", lambda: query(alert + ',alertstate="firing"}'), 300)
        tell(True, f"the alert fired {time.monotonic() - start:.0f} s after the slowdown")


def main() -> None:
    checks = {check.__name__: check for check in (kills, load, prometheus)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("--build", type=Path, required=True, help="infer's build folder")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seconds", type=int, default=3600, help="of load")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--prometheus", default="prometheus", help="its program")
    parser.add_argument("--llama", type=Path, help="the folder of llama-server, to have that serve too")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LTTNG_HOME"] = folder
        checks[args.check](Rig(args.build, Path(folder)), args)
    sys.exit(f"{len(failures)} checks failed" if failures else 0)


if __name__ == "__main__":
    main()
