"""Convert a Hugging Face Llama checkpoint with BF16 weights and SmolLM's tokenizer to an F32 GGUF file."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Weights = NDArray[np.float32]


def read_tensors(path: Path) -> Iterator[tuple[str, Weights]]:
    """Read a safetensors file. numpy has no BF16, which is the upper half of an F32."""
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    table = json.loads(data[8:start])
    table.pop("__metadata__", None)
    for name, entry in table.items():
        if entry["dtype"] != "BF16":
            raise SystemExit(f"{name} is {entry['dtype']}, and only BF16 is converted")
        first, end = entry["data_offsets"]
        halves = np.frombuffer(data, "<u2", (end - first) // 2, start + first)
        yield name, (halves.astype("<u4") << 16).view(np.float32).reshape(entry["shape"])


def pair_neighbours(weights: Weights, heads: int) -> Weights:
    """Transformers turns the two halves of a head against each other, and GGUF's llama turns neighbours."""
    halves = weights.reshape(heads, 2, -1, weights.shape[1])
    return np.stack([halves[:, 0], halves[:, 1]], axis=2).reshape(weights.shape)


def add_config(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def add_tokenizer(writer: gguf.GGUFWriter, tokenizer: dict[str, Any]) -> None:
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    control = {added["content"] for added in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if t in control else gguf.TokenType.NORMAL for t in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_add_bos_token(False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path, help="holds the JSON files and model.safetensors")
    parser.add_argument("output", type=Path)
    parser.add_argument("--name", required=True, help="the model's name")
    args = parser.parse_args()

    config = json.loads((args.checkpoint / "config.json").read_bytes())
    writer = gguf.GGUFWriter(args.output, "llama")
    writer.add_name(args.name)
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    add_config(writer, config)
    add_tokenizer(writer, json.loads((args.checkpoint / "tokenizer.json").read_bytes()))
    writer.add_chat_template(json.loads((args.checkpoint / "tokenizer_config.json").read_bytes())["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    turned = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, weights in read_tensors(args.checkpoint / "model.safetensors"):
        heads = turned.get(name.split(".")[-2])
        new_name = names.get_name(name, try_suffixes=(".weight",))
        if new_name is None:
            raise SystemExit(f"{name} has no name in GGUF")
        writer.add_tensor(new_name, pair_neighbours(weights, heads) if heads else weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
