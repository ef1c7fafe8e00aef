"""Compare our prompts with jinja2's on real chat templates, and a trained model's prompt ids with llama-server's."""

import argparse
import ast
import json
import re
import socket
import subprocess
import sys
import tempfile
import time
from array import array
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

import gguf
import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment
from library import InferError, Library

Messages = list[dict[str, Any]]


def turns(*texts: str) -> Messages:
    return [{"role": "assistant" if i % 2 else "user", "content": text} for i, text in enumerate(texts)]


SYSTEM = [{"role": "system", "content": "Be brief."}]
AWKWARD = ' \u3000It\'s "caf\u00e9" \\ {{ 1 }} {% if %} <b>&\n\n\u4e2d\u6587 \U0001f999 1234\t\n'
NUMBER = {"type": "number", "description": "East"}
PROPERTIES = {
    "city": {"type": "string", "description": "Where, e.g. 'Z\u00fcrich'"},
    "days": {"type": "integer", "description": "How many", "default": 3, "minimum": -1.5},
    "unit": {"type": "string", "description": "Of heat", "enum": ["C", "F"], "nullable": True},
    "tags": {"type": "array", "description": "Any", "items": {"type": "string"}},
    "area": {"type": "object", "description": "A box", "properties": {"x": NUMBER}, "additionalProperties": NUMBER},
}
PARAMETERS = {"type": "object", "properties": PROPERTIES, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "description": "A forecast", "parameters": PARAMETERS}}]
ARGUMENTS = {"city": "Oslo", "days": 2, "tags": ["a", None, False], "area": {"x": 1e-7}}
CALL = {"id": "call12345", "type": "function", "function": {"name": "weather", "arguments": ARGUMENTS}}
TOOL_USE: Messages = [
    *turns("Rain?"),
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "name": "weather", "tool_call_id": "call12345", "content": '{"rain": true}'},
]
REASONED = {"role": "assistant", "content": "Four.", "reasoning_content": "2+2", "thinking": "2+2"}
PLAIN: dict[str, Messages] = {
    "one message": turns("Hello"),
    "a system message": SYSTEM + turns("Hello", "Hi!", "What is 2+2?"),
    "awkward text": turns(AWKWARD, AWKWARD, AWKWARD),
}
CONVERSATIONS: dict[str, Messages] = PLAIN | {
    "nothing": [],
    "empty text": turns("", "", ""),
    "the assistant last": SYSTEM + turns("Hello", "Hi!"),
    "the user twice": turns("Hello") * 2,
    "thoughts in the text": turns("Sum? /no_think", "<think>\n2+2\n</think>\n\nFour.", "Sure?"),
    "thoughts apart": [*turns("Sum?"), REASONED, *turns("Sure?"), REASONED],
    "parts": [{"role": "user", "content": [{"type": "text", "text": "One"}, {"type": "text", "text": " two"}]}],
    "a tool's answer": TOOL_USE,
    "after a tool": [*SYSTEM, *TOOL_USE, {"role": "assistant", "content": "Yes."}, *turns("Thanks")],
    "many turns": turns(*map(str, range(101))),
}
VARIABLES: list[dict[str, Any]] = [
    {},
    {"add_generation_prompt": False},
    {"enable_thinking": False, "thinking": False},
    {"enable_thinking": True, "thinking": True, "reasoning_effort": "high"},
    {"tools": TOOLS},
]
DEFAULTS = {"add_generation_prompt": True, "tools": None, "documents": None, "bos_token": "<s>", "eos_token": "</s>"}
# Given tools, jinja2 trips these up: it escapes HTML beside `|safe` in one, and cannot serialise a `map` in the other.
NO_TOOLS = ["meetkai-functionary-medium-v3.1", "llama-cpp-deepseek-r1"]


def raise_exception(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def tojson(value: object, ensure_ascii: bool = False, **options: Any) -> str:  # noqa: ANN401
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def compile_as_transformers(source: str) -> jinja2.Template:
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = tojson
    environment.globals |= {"raise_exception": raise_exception, "strftime_now": lambda f: datetime.now().strftime(f)}
    # Its tag `generation` writes what it encloses.
    source = re.sub(r"({%-?\s*)generation\b", r"\1filter string", source)
    return environment.from_string(re.sub(r"({%-?\s*)endgeneration\b", r"\1endfilter", source))


def template_of(model: Path) -> str:
    return str(gguf.GGUFReader(model).fields["tokenizer.chat_template"].contents())


def real_templates(samples: Path) -> Iterator[tuple[str, str]]:
    for path in sorted((samples / "templates").glob("*.jinja")):
        yield path.stem, path.read_text()
    # Those of older models, such as Llama 2's, Mistral's and Phi-3's, are string literals in a test of llama.cpp.
    pattern = r'\.name= \*/ "([^"]*)".*?\.template_str=? \*/ (?:U8C\()?("(?:[^"\\]|\\.)*")'
    for name, literal in re.findall(pattern, (samples / "test-chat-template.cpp").read_text(), re.DOTALL):
        yield name, ast.literal_eval(literal)


def compare_template(library: Library, vocabulary: Path, name: str, source: str) -> Counter[str]:
    """Both give the same text, or both fail."""
    theirs, ours = compile_as_transformers(source), library.chat_template(library.tokenizer(vocabulary), source)
    verdicts: Counter[str] = Counter()
    for title, messages in CONVERSATIONS.items():
        for variables in VARIABLES:
            if "tools" in variables and name in NO_TOOLS:
                verdicts["skipped"] += 1
                continue
            expected = got = None
            try:
                expected = theirs.render(DEFAULTS | variables, messages=messages)
            except (jinja2.TemplateError, TypeError, ValueError) as error:
                why = repr(error)
            try:
                got = library.chat("infer_chat_render", ours, messages, variables, 1).decode()
            except InferError as error:
                why = str(error)
            verdict = "DIFFER" if got != expected else "refused by both" if got is None else "equal"
            if verdict == "DIFFER" and not verdicts[verdict]:
                if got is not None and expected is not None:
                    same = next((i for i, (a, b) in enumerate(zip(got, expected, strict=False)) if a != b), 0)
                    why = f"{got[same : same + 60]!r}, not {expected[same : same + 60]!r}"
                print(f"{name}: {title}, with {list(variables)}: {why}")
            verdicts[verdict] += 1
    if not verdicts["equal"]:
        print(f"{name}: neither takes any of the conversations: {why}")
    return verdicts


def check_unit_cases() -> bool:
    """The outputs that test_model_chat expects are jinja2's."""
    variables, *cases, _ = (Path(__file__).parent / "../data/chat-templates.txt").read_text().split("\n====\n")
    wrong = 0
    for source, output in (case.split("\n----\n") for case in cases):
        if compile_as_transformers(source).render(DEFAULTS | json.loads(variables), messages=turns("Hello")) != output:
            print("jinja2 writes something else for", source)
            wrong += 1
    print(f"chat-templates.txt: {len(cases) - wrong} of {len(cases)} outputs are jinja2's")
    return not wrong


def ask_server(address: Path, path: str, body: object) -> Any:  # noqa: ANN401
    data = json.dumps(body).encode()
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(str(address))
        server.sendall(f"POST {path} HTTP/1.0\r\nContent-Length: {len(data)}\r\n\r\n".encode() + data)
        return json.loads(server.makefile("rb").read().partition(b"\r\n\r\n")[2])


def compare_ids(library: Library, model: Path, peer: Path) -> bool:
    template, equal = library.chat_template(library.tokenizer(model), template_of(model)), True
    with tempfile.TemporaryDirectory() as scratch:
        address = Path(scratch, "server.sock")
        command: list[str | Path] = [peer / "llama-server", "-m", model, "--host", address, "--jinja", "--no-warmup"]
        with subprocess.Popen([*command, "-c", "512", "-t", "1", "--device", "none", "--log-disable"]) as server:
            try:
                while not address.exists() or "tokens" not in ask_server(address, "/tokenize", {"content": ""}):
                    if server.poll() is not None:
                        raise SystemExit("llama-server did not start")
                    time.sleep(0.2)
                for title, messages in PLAIN.items():
                    prompt = ask_server(address, "/apply-template", {"messages": messages})["prompt"]
                    theirs = ask_server(address, "/tokenize", {"content": prompt, "add_special": True})["tokens"]
                    ours = array("i", library.chat("infer_chat_encode", template, messages, {}, 4)).tolist()
                    print(f"{model.name}, {title}: {len(theirs)} ids", "equal" if ours == theirs else "DIFFER")
                    equal &= ours == theirs
            finally:
                server.terminate()
    return equal


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="as make_cases.py left it")
    parser.add_argument("--bin", type=Path, required=True, help="the folder of infer-run")
    parser.add_argument("--peer", type=Path, required=True, help="the folder of llama.cpp's programs")
    parser.add_argument("--samples", type=Path, required=True, help="llama.cpp's folder models/")
    args = parser.parse_args()

    library, total = Library(args.bin), Counter[str]()
    templates = list(real_templates(args.samples))
    for name, source in templates:
        total += compare_template(library, args.folder / "tiny-f32.gguf", name, source)
    print(f"{len(templates)} templates:", ", ".join(f"{count} {verdict}" for verdict, count in total.items()))
    ids_equal = compare_ids(library, args.folder / "smollm2-f32.gguf", args.peer)
    return int(not check_unit_cases() or not ids_equal or total["DIFFER"] > 0 or not total["equal"])


if __name__ == "__main__":
    sys.exit(main())
