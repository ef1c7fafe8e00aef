"""Hold a conversation with infer-serve through OpenAI's own client, and compare its prompts with llama-server's."""

import argparse
from collections.abc import Iterator

import openai
from client import HOST, Server, serving
from openai.types.chat import ChatCompletionMessageParam

QUESTIONS = [
    ("What is the capital of France?", "Paris"),
    ("And what is the capital of Japan?", "Tokyo"),
    ("Repeat this exactly: caf\u00e9 \u6771\u4eac \U0001f600\n\n  12345", ""),
]
Checks = Iterator[tuple[bool, str]]


def peer_ids(peer: Server, messages: list[ChatCompletionMessageParam]) -> list[int]:
    prompt = peer.call("/apply-template", {"messages": messages})[1]["prompt"]
    ids: list[int] = peer.call("/tokenize", {"content": prompt, "add_special": True})[1]["tokens"]
    return ids


def converse(client: openai.OpenAI, model: str, ours: Server, peer: Server) -> Checks:
    messages: list[ChatCompletionMessageParam] = []
    for question, word in QUESTIONS:
        messages.append({"role": "user", "content": [{"type": "text", "text": question}]})
        ids = peer_ids(peer, messages)
        yield ours.call("/tokenize", {"messages": messages})[1]["tokens"] == ids, f"the same {len(ids)} prompt ids"

        whole = client.chat.completions.create(model=model, messages=messages, temperature=0, max_completion_tokens=24)
        text = whole.choices[0].message.content or ""
        yield word in text and whole.usage is not None and whole.usage.prompt_tokens == len(ids), f"whole: {text!r}"

        with client.chat.completions.stream(
            model=model,
            messages=messages,
            temperature=0,
            max_completion_tokens=24,
            logprobs=True,
            top_logprobs=2,
            stream_options={"include_usage": True},
        ) as stream:
            streamed = stream.until_done().current_completion_snapshot
        choice, details = streamed.choices[0], streamed.usage and streamed.usage.prompt_tokens_details
        cached = details.cached_tokens if details else None
        yield choice.message.content == text and cached == (len(ids) - 1) // 32 * 32, f"streamed, {cached} cached"
        entries = (choice.logprobs.content if choice.logprobs else None) or []
        spelled = bytes(byte for entry in entries for byte in entry.bytes or [])
        yield spelled.decode(errors="replace") == text, "the bytes of its logprobs spell it"
        messages.append({"role": "assistant", "content": text})


def complete(client: openai.OpenAI, model: str) -> Checks:
    choice = client.completions.create(model=model, prompt="1, 2, 3,", temperature=0, stop=" 6", logprobs=2).choices[0]
    yield choice.text == " 4, 5," and choice.finish_reason == "stop", f"up to a stop string: {choice.text!r}"
    chunks = client.completions.create(model=model, prompt="1, 2, 3,", temperature=0, stop=" 6", stream=True)
    yield "".join(chunk.choices[0].text for chunk in chunks) == choice.text, "the same, streamed"
    try:
        client.chat.completions.create(
            model=model, messages=[{"role": "user", "content": "Hi"}], response_format={"type": "json_object"}
        )
        yield False, "JSON mode was not refused"
    except openai.BadRequestError as error:
        yield error.param == "response_format", f"refused: {error.body}"


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("model", help="SmolLM2-135M-Instruct")
    options.add_argument("--server", required=True, help="infer-serve")
    options.add_argument("peer", nargs="+", help="the command of llama-server")
    args = options.parse_args()
    failed = False
    common = ["-m", args.model, "-c", "1024"]
    with serving([args.server, *common]) as ours, serving([*args.peer, *common, "--jinja", "--no-warmup"]) as peer:
        # A proxy that the environment names must not get requests for loopback.
        http = openai.DefaultHttpxClient(trust_env=False)
        client = openai.OpenAI(base_url=f"http://{HOST}:{ours.port}/v1", api_key="none", http_client=http)
        model = client.models.list().data[0].id
        for checks in converse(client, model, ours, peer), complete(client, model):
            for passed, words in checks:
                print("ok  " if passed else "FAIL", words, flush=True)
                failed |= not passed
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
