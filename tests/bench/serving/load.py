"""Start a server, keep it busy with streamed completions, and print its speed and latencies as a line of JSON.

Each client sends its next request when its previous one has ended. Prompts are random token ids, the same for every
server, and share no prefix.
"""

import argparse
import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from client import Json, Server, events, serving

FIRST_ID = 300  # past the control and byte tokens of most vocabularies


@dataclass
class Timing:
    first_token: float
    gaps: list[float]
    usage: Json


def ask(server: Server, body: Json) -> Timing:
    text, times, usage = json.dumps(body), [], None
    with closing(server.connect()) as connection:
        start = time.perf_counter()
        connection.request("POST", "/v1/completions", text, {"Content-Type": "application/json"})
        reply = connection.getresponse()
        if reply.status != 200:
            raise SystemExit(f"status {reply.status}: {reply.read()!r}")
        for event in events(reply):
            if "error" in event:
                raise SystemExit(f"a stream failed: {event}")
            if any(choice["text"] for choice in event["choices"]):
                times.append(time.perf_counter())
            usage = event.get("usage") or usage
    if not times or not usage or usage["completion_tokens"] != body["max_tokens"]:
        raise SystemExit(f"an answer is short of {body['max_tokens']} tokens: {usage}")
    return Timing(times[0] - start, [later - earlier for earlier, later in pairwise(times)], usage)


def make_bodies(args: argparse.Namespace, seed: int, count: int, tokens: int) -> list[Json]:
    rng = random.Random(seed)
    common: Json = {"max_tokens": tokens, "ignore_eos": True, "stream": True}
    common["stream_options"] = {"include_usage": True}
    # With random weights, byte tokens make text that is not UTF-8, which llama-server may answer with an error.
    common["logit_bias"] = {str(token): -100 for token in range(FIRST_ID)}
    lengths = [rng.randint(*args.prompt) for _ in range(count)]
    prompts = [rng.choices(range(FIRST_ID, args.vocabulary), k=length) for length in lengths]
    return [common | {"prompt": prompt, "seed": i} | args.extra for i, prompt in enumerate(prompts)]


def percentiles_ms(samples: list[float]) -> Json:
    ordered = sorted(samples)
    return {f"p{p}": round(1e3 * ordered[min(len(ordered) * p // 100, len(ordered) - 1)], 2) for p in (50, 99, 100)}


def measure(server: Server, clients: int, bodies: list[Json]) -> Json:
    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        timings = list(pool.map(partial(ask, server), bodies))
    seconds = time.perf_counter() - start
    return {
        "seconds": round(seconds, 3),
        "generated_per_second": round(sum(t.usage["completion_tokens"] for t in timings) / seconds, 1),
        "prompt_per_second": round(sum(t.usage["prompt_tokens"] for t in timings) / seconds, 1),
        "first_token_ms": percentiles_ms([t.first_token for t in timings]),
        "gap_ms": percentiles_ms([gap for t in timings for gap in t.gaps]),
    }


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--clients", type=int, default=32)
    options.add_argument("--requests", type=int, default=128)
    options.add_argument("--prompt", type=int, nargs=2, default=[100, 2000], metavar=("LEAST", "MOST"))
    options.add_argument("--tokens", type=int, default=256, help="of each answer")
    options.add_argument("--vocabulary", type=int, default=32000, help="prompts use ids below this")
    options.add_argument("--extra", type=json.loads, default={"temperature": 0}, help="JSON to add to each request")
    options.add_argument("command", nargs="+", help="the server's, after --")
    return options


def warm_up(server: Server, args: argparse.Namespace) -> None:
    measure(server, args.clients, make_bodies(args, -1 << 32, min(args.clients, 8), 8))


def main() -> None:
    args = parser(__doc__).parse_args()
    with serving(args.command) as server:
        warm_up(server, args)
        print(json.dumps(measure(server, args.clients, make_bodies(args, 0, args.requests, args.tokens))), flush=True)


if __name__ == "__main__":
    main()
