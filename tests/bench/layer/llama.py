"""What the layer's checks against llama.cpp share."""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def parser(description: str | None) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description)
    result.add_argument("models", nargs="+", type=Path, help="GGUF files")
    result.add_argument("--build", type=Path, required=True, help="infer's build folder, or its prefix")
    result.add_argument("--llama", type=Path, required=True, help="the folder of llama.cpp's programs")
    return result


def run(command: list[Any], env: dict[str, str] | None = None) -> subprocess.CompletedProcess[str]:
    words = [str(word) for word in command]
    done = subprocess.run(
        words, env=os.environ | (env or {}), stdin=subprocess.DEVNULL, capture_output=True, errors="backslashreplace"
    )
    if done.returncode:
        sys.exit(f"{shlex.join(words)} failed:\n{done.stderr[-2000:]}")
    return done


def analyze(build: Path, *words: object) -> Json:
    result: Json = json.loads(run([build / "bin/infer-analyze", *words, "--format", "json"]).stdout)
    return result


def record(
    build: Path, command: list[Any], trace: Path | None = None, budget: str = "", env: dict[str, str] | None = None
) -> tuple[str, Json]:
    """Returns what the command printed, and the summary."""
    with tempfile.NamedTemporaryFile("r", errors="backslashreplace") as out:
        script = f"exec {shlex.join(map(str, command))} >{out.name}"
        recorder = [build / "bin/infer-analyze", "record", "--layer", "--format", "json"]
        output = ["-o", trace] if trace else []
        done = run([*recorder, *output, "--", "sh", "-c", script], {"INFER_TRACE_BUDGET": budget} | (env or {}))
        summary = json.loads(done.stdout)
        if not summary["complete"] or not summary["phases"]:
            sys.exit(f"the trace is not whole: {summary['warnings']}")
        return out.read(), summary


def layer_environment(build: Path) -> dict[str, str]:
    """As the systemd drop-in sets it."""
    return {
        "VK_ADD_LAYER_PATH": str(build.resolve() / "share/vulkan/explicit_layer.d"),
        "VK_INSTANCE_LAYERS": "VK_LAYER_INFER_trace",
        "GGML_VK_DEBUG_MARKERS": "1",
        "LD_PRELOAD": str(build.resolve() / "lib/infer/libinfer-llama-shim.so"),
    }


def test_layers(build: Path, name: str) -> dict[str, str]:
    """For a layer of tests/programs/layer. `record` puts its own above it."""
    return {"VK_ADD_LAYER_PATH": str(build.resolve() / "tests/layers"), "VK_INSTANCE_LAYERS": f"VK_LAYER_TEST_{name}"}


class Verdicts:
    def __init__(self) -> None:
        self.failed = 0

    def tell(self, ok: bool, text: str) -> None:
        print(f"{'ok' if ok else 'FAILED':6} {text}", flush=True)
        self.failed += not ok

    def exit(self) -> None:
        sys.exit(f"{self.failed} checks failed" if self.failed else 0)
