"""What always-on tracing costs infer-serve under load.py's load. A session daemon must be up.

One server answers the same requests again and again, with the session started and stopped in the order ABBA.
"""

import json
import statistics
import tempfile
from pathlib import Path

from client import always_on_session, lttng, serving
from load import make_bodies, measure, parser, warm_up


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--pairs", type=int, default=6)
    options.add_argument("--keep", type=Path, help="a folder for the trace")
    args = options.parse_args()
    bodies = [body | {"cache_prompt": False} for body in make_bodies(args, 0, args.requests, args.tokens)]
    costs = []
    with (
        serving(args.command) as server,
        tempfile.TemporaryDirectory() as scratch,
        always_on_session(server, args.keep or Path(scratch)) as session,
    ):
        warm_up(server, args)
        for pair in range(args.pairs):
            seconds = {}
            for traced in (False, True) if pair % 2 else (True, False):
                if traced:
                    lttng("start", session)
                seconds[traced] = measure(server, args.clients, bodies)["seconds"]
                if traced:
                    lttng("stop", session)
            costs.append(round(100 * (seconds[True] / seconds[False] - 1), 2))
            print(json.dumps({"traced_s": seconds[True], "untraced_s": seconds[False]}), flush=True)
    print(json.dumps({"cost_percent": round(statistics.median(costs), 2), "least": min(costs), "most": max(costs)}))


if __name__ == "__main__":
    main()
