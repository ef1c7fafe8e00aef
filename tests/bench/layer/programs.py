"""Check the shim under Ollama and whisper.cpp, on the CPU."""

import argparse
import json
import os
import socket
import struct
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

from graphs import FLOPS_TOLERANCE, flops_of_token, matmul_flops, read_model
from llama import Json, Verdicts, analyze, record, run

TOKENS, START_SECONDS = 8, 120
WHISPER_VOCABULARY, WHISPER_WIDTH = 512, 64


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def wait_for(port: int) -> None:
    for _ in range(10 * START_SECONDS):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    raise SystemExit("Ollama did not start")


def generate(port: int) -> Json:
    options = {"num_predict": TOKENS, "num_thread": 1, "num_ctx": 256, "temperature": 0}
    body = {"model": "toy", "prompt": "The capital of France", "raw": True, "stream": False, "options": options}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}/api/generate", json.dumps(body).encode()) as answer:
        result: Json = json.load(answer)
    return result


def check_ollama(verdicts: Verdicts, args: argparse.Namespace, model: Path, own_engine: bool, folder: Path) -> None:
    port = free_port()
    env = {"HOME": str(folder), "OLLAMA_MODELS": str(folder / "models"), "OLLAMA_HOST": f"127.0.0.1:{port}"}
    env |= {"OLLAMA_NO_CLOUD": "1", "OLLAMA_NEW_ENGINE": str(int(own_engine))}
    (folder / "Modelfile").write_text(f"FROM {model.resolve()}\n")
    command = [
        args.build / "bin/infer-analyze",
        "record",
        "--layer",
        "-o",
        folder / "trace",
        "--",
        args.ollama,
        "serve",
    ]
    with subprocess.Popen(
        command, env=os.environ | env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as server:
        try:
            wait_for(port)
            run([args.ollama, "create", "toy", "-f", folder / "Modelfile"], env)
            answer = generate(port)
        finally:
            server.terminate()
    title = f"{model.name}, Ollama with {'its own engine' if own_engine else 'its usual runner'}"
    phases = {phase["phase"]: phase for phase in analyze(args.build, folder / "trace", "--by", "node")["phases"]}
    ours = phases["prefill"]["tokens"], phases["decode"]["tokens"] + 1
    verdicts.tell(ours == (answer["prompt_eval_count"], answer["eval_count"]), f"{title}: {ours} tokens")
    error = matmul_flops(phases["decode"]) / flops_of_token(*read_model(model)) - 1
    verdicts.tell(abs(error) <= FLOPS_TOLERANCE, f"{title}: a token's matmul FLOPs are {error:+.3%} off the model's")


def check_whisper(verdicts: Verdicts, args: argparse.Namespace, folder: Path) -> None:
    """whisper.cpp takes a file without tensors for a test, and computes with whatever its memory holds."""
    sizes = [WHISPER_VOCABULARY, 50, WHISPER_WIDTH, 2, 1, 448, WHISPER_WIDTH, 2, 1, 80, 1]
    model = folder / "whisper.bin"
    model.write_bytes(b"lmgg" + struct.pack("<13i", *sizes, 80, 201) + bytes(80 * 201 * 4) + struct.pack("<i", 0))
    _, summary = record(args.build, [args.whisper_bench, "-m", model, "-t", 1, "-ng"])
    (phase,) = summary["phases"]
    logits = [row for row in phase["ops"] if row["shape"] == f"m={WHISPER_VOCABULARY} n=1 k={WHISPER_WIDTH}"]
    counted = sum(row["count"] for row in logits)
    exact = counted >= 256 and sum(row["flops"] for row in logits) == 2 * WHISPER_VOCABULARY * WHISPER_WIDTH * counted
    verdicts.tell(exact, f"whisper.cpp: {phase['runs']} graphs, of which {counted} give one token's logits")
    unknown = sorted({row["name"] for row in phase["ops"] if row["flops"] is None})
    verdicts.tell(not unknown, f"whisper.cpp: ops of unknown work: {', '.join(unknown) or 'none'}")


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("models", nargs="+", type=Path, help="GGUF files, for Ollama")
    options.add_argument("--build", type=Path, required=True, help="infer's build folder, or its prefix")
    options.add_argument("--ollama", type=Path, required=True, help="the program")
    options.add_argument("--whisper-bench", type=Path, required=True, help="the program")
    args = options.parse_args()
    verdicts = Verdicts()
    for model in args.models:
        for own_engine in False, True:
            with tempfile.TemporaryDirectory() as folder:
                check_ollama(verdicts, args, model, own_engine, Path(folder))
    with tempfile.TemporaryDirectory() as folder:
        check_whisper(verdicts, args, Path(folder))
    verdicts.exit()


if __name__ == "__main__":
    main()
