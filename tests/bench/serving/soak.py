"""Send infer-serve many requests, a fifth of them cut off or malformed, and check its memory, plans, pages and trace.

It serves a tiny model on the CPU, with too few pages. A session daemon must be up.
"""

import argparse
import json
import random
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from client import HOST, REPLY_LIMIT_S, Json, Server, always_on_session, events, lttng, serving

CLIENTS, PARTS, SETTLE_S = 16, 10, 30
MOST_GROWTH = 1.1  # of the resident memory, from the end of the second part on
TEMPLATE = "{% for m in messages %}{{ m.role }}: {{ m.content }}</s>{% endfor %}assistant:"
STEMS = ["", "the same old story " * 3, "another one, with \u20ac and \U0001f600 " * 2]
OPTIONS: list[Json] = [
    {"temperature": 0},
    {"top_p": 0.9, "min_p": 0.01},
    {"top_k": 40, "repetition_penalty": 1.2},
    {"presence_penalty": 1, "frequency_penalty": 0.5},
    {"logit_bias": {"260": 3}, "stop": ["ee", "t"]},
    {"n": 3},
    {"cache_prompt": False},
    {"ignore_eos": True},
]
WRONG: list[object] = [None, -1, 1e99, "", "\0", [], [[]], [-1], {}, {"type": 1}, True, "x" * 2000]


def make_request(rng: random.Random) -> tuple[str, Json]:
    text = rng.choice(STEMS) + "".join(rng.choices("eta ", k=rng.randint(1, 60)))
    body: Json = {"max_tokens": rng.randint(1, 60), "stream": rng.random() < 0.5}
    body["stream_options"] = {"include_usage": True}
    for options in rng.sample(OPTIONS, 2):
        body |= options
    if rng.random() < 0.5:
        return "/v1/completions", body | {"prompt": text, "logprobs": rng.choice([None, None, 2])}
    messages = [{"role": "user", "content": rng.choice([text, [{"type": "text", "text": text}]])}]
    return "/v1/chat/completions", body | {"messages": messages, "logprobs": rng.random() < 0.3}


def send_whole(server: Server, path: str, body: Json, name: str) -> Json:
    with closing(server.connect()) as connection:
        connection.request("POST", path, json.dumps(body), {"X-Request-Id": name})
        reply = connection.getresponse()
        if reply.status != 200:
            raise SystemExit(f"{name} got {reply.status}: {reply.read()!r}")
        usage: Json = (list(events(reply))[-1] if body["stream"] else json.load(reply))["usage"]
        return usage


def send_broken(server: Server, rng: random.Random, path: str, body: Json) -> None:
    fault = rng.choice(["value", "byte", "head", "cut", "gone", "gone later"])
    if fault == "value":
        body[rng.choice(sorted(body))] = rng.choice(WRONG)
    if fault.startswith("gone"):
        body |= {"max_tokens": 500, "ignore_eos": True, "stream": fault == "gone later"}
    text = json.dumps(body).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: {HOST}\r\nConnection: close\r\nContent-Length: {len(text)}\r\n\r\n".encode()
    data = bytearray(head + text)
    if fault in ("byte", "head"):
        data[rng.randrange(len(head), len(data)) if fault == "byte" else rng.randrange(len(head))] = rng.randrange(256)
    with socket.create_connection((HOST, server.port), REPLY_LIMIT_S) as connection:
        connection.sendall(data[: rng.randrange(len(data))] if fault == "cut" else data)
        if fault in ("head", "gone"):
            time.sleep(rng.random() / 200)
        elif fault != "cut":
            with connection.makefile("rb") as reply:
                if (status := reply.readline().split()[1]) not in (b"200", b"400"):
                    raise SystemExit(f"{data!r} got {status!r}")


def send(server: Server, number: int) -> tuple[str, Json | None]:
    rng, name = random.Random(number), f"soak-{number}"
    path, body = make_request(rng)
    if number % 5:
        return name, send_whole(server, path, body, name)
    send_broken(server, rng, path, body)
    return name, None


def settle(server: Server) -> Json:
    """The server's state once it is idle, or has had time to be."""
    deadline = time.monotonic() + SETTLE_S
    while (health := server.call("/health")[1])["running"] + health["waiting"] and time.monotonic() < deadline:
        time.sleep(0.05)
    status = dict(line.split(":", 1) for line in Path(f"/proc/{server.pid}/status").read_text().splitlines())
    return health | {"resident_kib": int(status["RssAnon"].split()[0])}


def analyze(folder: Path, *words: str | Path) -> Json:
    report: Json = json.loads(subprocess.check_output([folder / "infer-analyze", *words, "--format", "json"]))
    return report


def agrees(usage: Json, choices: list[Json]) -> bool:
    first = min(choices, key=lambda choice: choice["request"], default=None)
    return first is not None and usage == {
        "prompt_tokens": first["prompt_tokens"],
        "completion_tokens": (generated := sum(choice["generated_tokens"] for choice in choices)),
        "total_tokens": first["prompt_tokens"] + generated,
        "prompt_tokens_details": {"cached_tokens": first["cached_tokens"]},
        "completion_tokens_details": {"reasoning_tokens": 0},
    }


def check_trace(folder: Path, trace: Path, usages: dict[str, Json]) -> dict[str, bool]:
    requests = analyze(folder, "requests", trace)["requests"]
    by_id: dict[str, list[Json]] = {}
    for request in requests:
        by_id.setdefault(request["id"], []).append(request)
    agreeing = sum(agrees(usage, by_id.get(name, [])) for name, usage in usages.items())
    cancelled = sum(request["reason"] == "cancelled" for request in requests)
    shared = sum(request["device_ns"] or 0 for request in requests)
    spans = sum(phase["span_ns"] for phase in analyze(folder, trace)["phases"])
    return {
        f"the trace agrees with {agreeing} of {len(usages)} replies": agreeing == len(usages),
        f"{cancelled} of its {len(requests)} requests were cancelled": cancelled > 0,
        f"requests have {shared} ns of the runs' {spans}": abs(shared - spans) <= len(requests),
    }


def check_states(states: list[Json], sanitized: bool) -> dict[str, bool]:
    first, last, resident = states[0], states[-1], [state["resident_kib"] for state in states[2:]]
    checks = {
        f"{first['plans']} plans at the start, and {last['plans']} at the end": first["plans"] == last["plans"],
        f"no page is held after {last['preemptions']} preemptions": last["preemptions"] > 0
        and not any(state["cache_tokens_used"] for state in states),
    }
    if not sanitized:
        checks[f"resident KiB: {resident}"] = max(resident) <= MOST_GROWTH * resident[0]
    return checks


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--bin", type=Path, required=True, help="the folder of the programs")
    options.add_argument("--requests", type=int, default=10000)
    options.add_argument("--sanitized", action="store_true", help="do not judge memory, which a sanitizer holds back")
    args = options.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        model, template, trace = (Path(scratch, name) for name in ("model.gguf", "template", "trace"))
        subprocess.run([args.bin / "infer-mkmodel", "micro", model], check=True)
        template.write_text(TEMPLATE)
        command = [str(args.bin / "infer-serve"), "-m", str(model), "--chat-template", str(template)]
        command += ["--backend", "cpu", "-t", "1", "-c", "416", "-b", "64", "--parallel", "8"]
        usages: dict[str, Json] = {}
        with serving(command) as server, always_on_session(server, trace) as session:
            lttng("start", session)
            states = [settle(server)]
            for part in range(PARTS):
                numbers = range(part * args.requests // PARTS, (part + 1) * args.requests // PARTS)
                with ThreadPoolExecutor(CLIENTS) as pool:
                    replies = pool.map(partial(send, server), numbers)
                    usages |= {name: usage for name, usage in replies if usage}
                states.append(settle(server))
        checks = check_states(states, args.sanitized) | check_trace(args.bin, trace, usages)
    for words, passed in checks.items():
        print("ok  " if passed else "FAIL", words)
    raise SystemExit(not all(checks.values()))


if __name__ == "__main__":
    main()
