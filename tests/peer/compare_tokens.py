"""Compare token ids, and the ids that end a turn, with llama.cpp's, for trained tokenizers and every kind we have."""

import argparse
import json
import random
import re
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import gguf
from files import rewrite, run
from library import Library

PRETOKENIZERS = [
    *["gpt-2", "phi-2", "mpt", "olmo", "smollm", "starcoder", "refact", "command-r", "llama-bpe", "llama3"],
    *["llama-v3", "falcon3", "dbrx", "smaug-bpe", "qwen2", "deepseek-r1-qwen", "tekken", "gpt-4o", "default"],
    *["mellum", "pixtral", "glm4", "chatglm-bpe", "megrez", "qwen35", "seed-coder", "falcon", "deepseek-coder"],
    "deepseek-llm",
]
TRAINED = [
    *["command-r", "deepseek-coder", "deepseek-llm", "falcon", "gemma-4", "gpt-2", "llama-bpe", "llama-spm", "mpt"],
    *["phi-3", "qwen2", "qwen35", "refact", "starcoder"],
]
# Whether one of these ends a turn may depend on the others.
ENDS = {
    "chat": "<eos> <EOT> _<EOT> [EOT] [EOS] <|end_of_text|> <|end|> <|eot_id|> <|eom_id|> <|im_end|> <end_of_turn> "
    "<end_of_utterance> <turn|> <\uff5cend\u2581of\u2581sentence\uff5c> <|fim_pad|> <|repo_name|> <|file_sep|>",
    "gpt-oss": "<|end|> <|return|> <|call|> <fim-pad> <fim-repo>",
    "Solar Open": "<|end|> <|calls|> <|flush|> <fim_pad> <reponame>",
    "Gemma 4": "<|tool_response> <PAD> <REPO>",
}
FRAGMENTS = [
    *["the", "The", "THE", "camelCase", "'s", "'S", "'re", "'LL", "'d", "'", "7", "42", "12345", "\u00bd", "\u0663"],
    *[" ", " ", " ", "  ", "\t", "\n", "\n\n", "\r\n", "\u00a0", "\u3000", "\u0085", "\u180e", "\u200d"],
    *[".", "...", "/", "$", "+", "(", "_", "\u20ac", "\u00e9", "\u00c9", "e\u0301", "\u017f", "\u0416\u0443\u043a"],
    *["\u4e2d\u6587", "\U0001f999", "<s>", "</s>", "<|endoftext|>", "<|im_start|>", "<think>", "<|im_"],
    *[
        "`",
        "~",
        "{",
        "};",
        "x=",
        "->",
        "    ",
        "\u2003",
        "\uff01",
        "\u3002",
        "\u201c",
        "\uff21",
        "\u3042\u30ab",
        "\ud55c",
    ],
    *["\u0915\u093f", "\u0561", "\u10d0", "\U0001d400", "\u2764\ufe0f", "\u2581", "\uf900"],
]
TEXT = "".join(random.Random(1).choices(FRAGMENTS, k=20000))


def learn_pairs(alphabet: list[str], count: int) -> list[tuple[str, str]]:
    """The commonest pairs of bytes, then of the results. They ignore word boundaries, so a wrong one shows."""
    symbols = [alphabet[byte] for byte in TEXT[:6000].encode()]
    pairs: list[tuple[str, str]] = []
    while len(pairs) < count:
        pair = Counter(pairwise(symbols)).most_common(1)[0][0]
        pairs.append(pair)
        symbols = f" {' '.join(symbols)} ".replace(f" {pair[0]} {pair[1]} ", f" {pair[0]}{pair[1]} ").split(" ")[1:-1]
    return list(dict.fromkeys(pairs))


def vocabularies(folder: Path, programs: Path, samples: Path) -> Iterator[tuple[str, Path]]:
    yield "SmolLM2", folder / "smollm2-f32.gguf"
    for name in TRAINED:
        yield f"trained {name}", samples / f"ggml-vocab-{name}.gguf"
    yield "SentencePiece", folder / "tiny-f32.gguf"
    yield "SentencePiece of Phi-3", folder / "tiny-phi3-f32.gguf"

    base, target = folder / "micro.gguf", folder / "vocabulary.gguf"
    run(programs / "infer-mkmodel", "micro-qwen3moe", base)
    tokens = gguf.GGUFReader(base).fields["tokenizer.ggml.tokens"].contents()[:260]
    pairs = learn_pairs(tokens[4:], 800)
    # No merge leads to the second token, so only a pre-tokenizer that takes whole words finds it.
    tokens = list(dict.fromkeys([*tokens, "<think>", "\u0120THEthe", *map("".join, pairs)]))
    types = [3] * 4 + [1] * 256 + [4] + [1] * (len(tokens) - 261)
    keys: dict[str, object] = {}
    for name in PRETOKENIZERS:
        keys = {"pre": name, "tokens": tokens, "token_type": types, "merges": [" ".join(pair) for pair in pairs]}
        rewrite(base, target, {f"tokenizer.ggml.{key}": value for key, value in keys.items()})
        yield f"BPE {name}", target
    types[2] = 1  # as in Qwen2 and Gemma 4, where </s> is an ordinary token
    for name, ends in ENDS.items():
        keys |= {"tokens": tokens + ends.split(), "token_type": types + [1] * len(ends.split()), "eos_token_id": 3}
        rewrite(base, target, {f"tokenizer.ggml.{key}": value for key, value in keys.items()})
        yield f"ends of {name}", target


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="as make_cases.py left it")
    parser.add_argument("--bin", type=Path, required=True, help="the folder of infer-run")
    parser.add_argument("--peer", type=Path, required=True, help="the folder of llama.cpp's programs")
    parser.add_argument("--samples", type=Path, required=True, help="llama.cpp's folder models/")
    parser.add_argument("--only", default="", metavar="REGEX", help="take the vocabularies whose names match")
    args = parser.parse_args()
    library = Library(args.bin)

    text = args.folder / "text.txt"
    text.write_bytes(TEXT.encode())
    failed = False
    for name, model in vocabularies(args.folder, args.bin, args.samples):
        if not re.search(args.only, name):
            continue
        ours, theirs = library.ends(model), [int(word) for word in run(args.folder / "reference", model).split()]
        print(f"{name:44} {len(theirs):6} ends", "equal" if ours == theirs else f"DIFFER: {ours}, not {theirs}")
        failed |= ours != theirs
        for flags in ([], ["--no-parse-special"]):
            common = ["-m", model, "-f", text, *flags]
            ours = [int(word) for word in run(args.bin / "infer-run", "--tokenize", *common).split()]
            theirs = json.loads(run(args.peer / "llama-tokenize", "--ids", "--no-bos", "--no-escape", *common))
            same = next((i for i, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b), len(theirs))
            verdict = f"DIFFER from token {same}: {ours[same : same + 4]}, not {theirs[same : same + 4]}"
            print(f"{' '.join([name, *flags]):44} {len(theirs):6} ids", "equal" if ours == theirs else verdict)
            failed |= ours != theirs
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
