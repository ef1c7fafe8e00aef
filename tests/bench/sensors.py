"""Records a command on an NVIDIA card, and holds each infer:gpu_state against what nvidia-smi said at that time.

sensors.py BIN COMMAND...
"""

import datetime
import json
import re
import subprocess
import sys
import tempfile

FIELDS = {
    "core_mhz": ("clocks.gr", 1),
    "memory_mhz": ("clocks.mem", 1),
    "milliwatts": ("power.draw", 1000),
    "celsius": ("temperature.gpu", 1),
    "memory_used": ("memory.used", 1 << 20),
}


def main() -> None:
    query = "--query-gpu=timestamp," + ",".join(name for name, _ in FIELDS.values())
    with tempfile.TemporaryDirectory() as trace, tempfile.TemporaryFile("w+") as log:
        with subprocess.Popen(
            ["nvidia-smi", "-i0", query, "--format=csv,noheader,nounits", "-lms", "100"], stdout=log
        ) as smi:
            record = [f"{sys.argv[1]}/infer-analyze", "record", "-o", trace, "--format", "json", "--", *sys.argv[2:]]
            recorded = subprocess.run(record, stdout=subprocess.PIPE, check=False)
            smi.terminate()
        log.seek(0)
        theirs = [line.split(", ") for line in log if line.count(",") == len(FIELDS)]
        events = subprocess.check_output(["babeltrace2", "--clock-seconds", trace], text=True)
    for phase in json.loads(recorded.stdout)["phases"]:
        print(phase["phase"], phase["tokens_per_second"], "tokens/s", phase["gpu"])
    times = [datetime.datetime.strptime(row[0], "%Y/%m/%d %H:%M:%S.%f").astimezone().timestamp() for row in theirs]
    # The first reading is written late, with the second.
    readings = [line for line in events.splitlines() if "infer:gpu_state" in line][1:]
    agreeing = 0
    for line in readings:
        ours = dict(re.findall(r"(\w+) = (\d+)", line))
        written = float(line[1 : line.index("]")])
        nearest = theirs[min(range(len(times)), key=lambda i: abs(times[i] - written))]
        pairs = {
            key: (int(ours[key]) / unit, float(nearest[i + 1])) for i, (key, (_, unit)) in enumerate(FIELDS.items())
        }
        print("  ".join(f"{key} {a:.0f} / {b:.0f}" for key, (a, b) in pairs.items()))
        agreeing += all(pairs[key][0] == pairs[key][1] for key in ("core_mhz", "memory_mhz"))
    print(f"both clocks equal nvidia-smi's in {agreeing} of {len(readings)} readings")
    sys.exit(not readings or agreeing < len(readings) * 3 / 4)


if __name__ == "__main__":
    main()
