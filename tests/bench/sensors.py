"""Records a command on an NVIDIA card, and holds each infer:gpu_state against what nvidia-smi said at that time.

sensors.py BIN COMMAND...
"""

import json
import re
import subprocess
import sys
import tempfile
import time

FIELDS = {
    "core_mhz": ("clocks.gr", 1),
    "memory_mhz": ("clocks.mem", 1),
    "milliwatts": ("power.draw", 1000),
    "celsius": ("temperature.gpu", 1),
    "memory_used": ("memory.used", 1 << 20),
}


def main() -> None:
    query = ["nvidia-smi", "-i", "0", "--format=csv,noheader,nounits"]
    query.append("--query-gpu=" + ",".join(name for name, _ in FIELDS.values()))
    theirs: list[list[str]] = []
    times: list[float] = []
    with tempfile.TemporaryDirectory() as trace:
        analyze = f"{sys.argv[1]}/infer-analyze"
        with subprocess.Popen(
            [analyze, "record", "-o", trace, "--", *sys.argv[2:]], stdout=subprocess.DEVNULL
        ) as record:
            while record.poll() is None:
                theirs.append(subprocess.check_output(query, text=True).split(","))
                times.append(time.time())
                time.sleep(0.1)
        summary = subprocess.check_output([analyze, "--format", "json", trace])
        events = subprocess.check_output(["babeltrace2", "--clock-seconds", trace], text=True)
    for phase in json.loads(summary)["phases"]:
        print(phase["phase"], phase["tokens_per_second"], "tokens/s", phase["gpu"])
    # The first reading is written late, with the second.
    readings = [line for line in events.splitlines() if "infer:gpu_state" in line][1:]
    agreeing = 0
    for line in readings:
        ours = dict(re.findall(r"(\w+) = (\d+)", line))
        written = float(line[1 : line.index("]")])
        nearest = theirs[min(range(len(times)), key=lambda i: abs(times[i] - written))]
        pairs = {key: (int(ours[key]) / unit, float(nearest[i])) for i, (key, (_, unit)) in enumerate(FIELDS.items())}
        print("  ".join(f"{key} {a:.0f} / {b:.0f}" for key, (a, b) in pairs.items()))
        agreeing += all(pairs[key][0] == pairs[key][1] for key in ("core_mhz", "memory_mhz"))
    print(f"both clocks equal nvidia-smi's in {agreeing} of {len(readings)} readings")
    sys.exit(not readings or agreeing < len(readings) * 3 / 4)


if __name__ == "__main__":
    main()
