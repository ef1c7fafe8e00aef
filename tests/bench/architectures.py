"""The shapes of well-known models, and the keys and tensors that a file of each architecture has."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

Value = str | int | float | list[str] | list[int] | list[float] | list[bool]
# A name, its dimensions, and "f32" or a role that the file's type gives a type to: "base", "fine" or "mixed".
Tensor = tuple[str, tuple[int, ...], str]


@dataclass(frozen=True)
class Shape:
    architecture: str
    width: int
    layers: int
    heads: int
    kv_heads: int
    head: int
    hidden: int
    vocabulary: int
    tied: bool = False
    experts: int = 0
    used: int = 0
    period: int = 1  # each so many layers, one has full attention, and the others slide or are recurrent
    sizes: dict[str, int] = field(default_factory=dict)  # further keys

    def is_full(self, layer: int) -> bool:
        return (layer + 1) % self.period == 0


GEMMA3 = {"attention.sliding_window": 1024}
GEMMA4 = GEMMA3 | {
    "attention.key_length_swa": 256,
    "attention.value_length_swa": 256,
    "rope.dimension_count_swa": 256,
    "embedding_length_per_layer_input": 0,
    "expert_feed_forward_length": 704,
}
GPT_OSS = {"attention.sliding_window": 128, "rope.scaling.original_context_length": 4096}
QWEN35 = {
    "rope.dimension_count": 64,
    "expert_shared_feed_forward_length": 512,
    "ssm.conv_kernel": 4,
    "ssm.state_size": 128,
    "ssm.group_count": 16,
    "ssm.time_step_rank": 32,
    "ssm.inner_size": 4096,
}
GLM = {
    "attention.q_lora_rank": 768,
    "attention.kv_lora_rank": 512,
    "attention.value_length": 512,
    "attention.key_length_mla": 256,
    "attention.value_length_mla": 256,
    "rope.dimension_count": 64,
    "leading_dense_block_count": 1,
    "expert_feed_forward_length": 1536,
    "expert_shared_count": 1,
    "expert_gating_func": 2,
}
SHAPES = {
    "llama-3.2-1b": Shape("llama", 2048, 16, 32, 8, 64, 8192, 128256, tied=True),
    "phi-3-mini": Shape("phi3", 3072, 32, 32, 32, 96, 8192, 32064),
    "llama-3-8b": Shape("llama", 4096, 32, 32, 8, 128, 14336, 128256),
    "qwen3-30b-a3b": Shape("qwen3moe", 2048, 48, 32, 4, 128, 768, 151936, experts=128, used=8),
    "gemma-3-4b": Shape("gemma3", 2560, 34, 8, 4, 256, 10240, 262144, True, 0, 0, 6, GEMMA3),
    "gemma-4-26b-a4b": Shape("gemma4", 2816, 30, 16, 8, 512, 2112, 262144, True, 128, 8, 6, GEMMA4),
    "gpt-oss-20b": Shape("gpt-oss", 2880, 24, 64, 8, 64, 2880, 201088, False, 32, 4, 2, GPT_OSS),
    "qwen3.5-35b-a3b": Shape("qwen35moe", 2048, 40, 16, 2, 256, 512, 248320, False, 256, 8, 4, QWEN35),
    "glm-4.7-flash": Shape("deepseek2", 2048, 47, 20, 1, 576, 10240, 154880, False, 64, 4, 1, GLM),
}
GEMMA4_FULL_KV_HEADS = 2


def own_keys(s: Shape) -> dict[str, Value]:
    slides = [not s.is_full(layer) for layer in range(s.layers)]
    keys: dict[str, dict[str, Value]] = {
        "gemma3": {"attention.sliding_window_pattern": s.period, "rope.scaling.factor": 8.0},
        "gemma4": {
            "attention.sliding_window_pattern": slides,
            "attention.head_count_kv": [s.kv_heads if slide else GEMMA4_FULL_KV_HEADS for slide in slides],
            "final_logit_softcapping": 30.0,
        },
        "gpt-oss": {"rope.scaling.type": "yarn", "rope.scaling.factor": 32.0},
        "qwen35moe": {"full_attention_interval": s.period, "rope.dimension_sections": [11, 11, 10, 0]},
        "deepseek2": {"expert_weights_scale": 1.8, "expert_weights_norm": True},
    }
    return {**s.sizes, **keys.get(s.architecture, {})}


def matrix(name: str, *dims: int, kind: str = "base") -> Tensor:
    return f"{name}.weight", dims, kind


def norms(size: int, *names: str) -> list[Tensor]:
    return [matrix(name, size, kind="f32") for name in names]


def attention(s: Shape, q: int, kv: int, gated: bool = False) -> list[Tensor]:
    return [
        matrix("attn_output", q, s.width),
        matrix("attn_q", s.width, 2 * q if gated else q),
        matrix("attn_k", s.width, kv),
        matrix("attn_v", s.width, kv, kind="mixed"),
    ]


def feed_forward(s: Shape, suffix: str, size: int, *count: int) -> list[Tensor]:
    inward = [matrix(f"ffn_{part}{suffix}", s.width, size, *count) for part in ("gate", "up")]
    return [*inward, matrix(f"ffn_down{suffix}", size, s.width, *count, kind="mixed")]


def experts(s: Shape, size: int) -> list[Tensor]:
    return [matrix("ffn_gate_inp", s.width, s.experts, kind="f32"), *feed_forward(s, "_exps", size, s.experts)]


def llama(s: Shape, _: int) -> Iterator[Tensor]:
    yield from norms(s.width, "attn_norm", "ffn_norm") + attention(s, s.heads * s.head, s.kv_heads * s.head)
    if s.architecture != "llama":
        yield from norms(s.head, "attn_q_norm", "attn_k_norm")
    if s.architecture == "gemma3":
        yield from norms(s.width, "post_attention_norm", "post_ffw_norm")
    yield from experts(s, s.hidden) if s.experts else feed_forward(s, "", s.hidden)


def phi3(s: Shape, _: int) -> Iterator[Tensor]:
    q, kv = s.heads * s.head, s.kv_heads * s.head
    yield from norms(s.width, "attn_norm", "ffn_norm")
    yield from [matrix("attn_output", q, s.width), matrix("attn_qkv", s.width, q + 2 * kv)]
    yield from [matrix("ffn_up", s.width, 2 * s.hidden), matrix("ffn_down", s.hidden, s.width, kind="mixed")]


def gemma4(s: Shape, layer: int) -> Iterator[Tensor]:
    head, size = s.head, s.sizes["expert_feed_forward_length"]
    if s.is_full(layer):  # the matrix of its keys serves for its values too
        yield from attention(s, s.heads * head, GEMMA4_FULL_KV_HEADS * head)[:-1]
    else:
        head = s.sizes["attention.key_length_swa"]
        yield from attention(s, s.heads * head, s.kv_heads * head)
    yield from norms(head, "attn_q_norm", "attn_k_norm") + norms(1, "layer_output_scale")
    yield from norms(s.width, "attn_norm", "post_attention_norm", "ffn_norm", "pre_ffw_norm_2")
    yield from norms(s.width, "post_ffw_norm", "post_ffw_norm_1", "post_ffw_norm_2") + feed_forward(s, "", s.hidden)
    router, *_, down = experts(s, size)
    yield from [router, matrix("ffn_gate_up_exps", s.width, 2 * size, s.experts), down]
    yield from [("ffn_gate_inp.scale", (s.width,), "f32"), ("ffn_down_exps.scale", (s.experts,), "f32")]


def gpt_oss(s: Shape, _: int) -> Iterator[Tensor]:
    yield from norms(s.width, "attn_norm", "post_attention_norm") + norms(s.heads, "attn_sinks")
    for name, dims, kind in attention(s, s.heads * s.head, s.kv_heads * s.head) + experts(s, s.hidden):
        yield from [(name, dims, kind), (name.replace(".weight", ".bias"), dims[1:], "f32")]


def qwen35moe(s: Shape, layer: int) -> Iterator[Tensor]:
    state, heads, inner = (s.sizes[f"ssm.{key}"] for key in ("state_size", "time_step_rank", "inner_size"))
    channels = 2 * s.sizes["ssm.group_count"] * state + inner
    if s.is_full(layer):
        yield from attention(s, s.heads * s.head, s.kv_heads * s.head, gated=True)
        yield from norms(s.head, "attn_q_norm", "attn_k_norm")
    else:
        yield from [matrix("attn_qkv", s.width, channels, kind="mixed"), matrix("attn_gate", s.width, inner)]
        yield from [matrix("ssm_alpha", s.width, heads), matrix("ssm_beta", s.width, heads)]
        yield from [("ssm_dt.bias", (heads,), "f32"), ("ssm_a", (heads,), "f32"), *norms(state, "ssm_norm")]
        yield matrix("ssm_conv1d", s.sizes["ssm.conv_kernel"], channels, kind="f32")
        yield matrix("ssm_out", inner, s.width)
    yield from norms(s.width, "attn_norm", "post_attention_norm") + experts(s, s.hidden)
    yield matrix("ffn_gate_inp_shexp", s.width, 1, kind="f32")
    yield from feed_forward(s, "_shexp", s.sizes["expert_shared_feed_forward_length"])


def deepseek2(s: Shape, layer: int) -> Iterator[Tensor]:
    q_rank, kv_rank = s.sizes["attention.q_lora_rank"], s.sizes["attention.kv_lora_rank"]
    key, value = s.sizes["attention.key_length_mla"], s.sizes["attention.value_length_mla"]
    yield from norms(s.width, "attn_norm", "ffn_norm")
    yield from norms(q_rank, "attn_q_a_norm") + norms(kv_rank, "attn_kv_a_norm")
    yield from [matrix("attn_q_a", s.width, q_rank), matrix("attn_q_b", q_rank, s.heads * key)]
    yield from [matrix("attn_kv_a_mqa", s.width, s.head), matrix("attn_output", s.heads * value, s.width)]
    yield matrix("attn_k_b", key - s.sizes["rope.dimension_count"], kv_rank, s.heads)
    yield matrix("attn_v_b", kv_rank, value, s.heads)
    if layer < s.sizes["leading_dense_block_count"]:
        yield from feed_forward(s, "", s.hidden)
    else:
        size = s.sizes["expert_feed_forward_length"]
        yield from [("exp_probs_b.bias", (s.experts,), "f32"), *experts(s, size), *feed_forward(s, "_shexp", size)]


LAYERS: dict[str, Callable[[Shape, int], Iterator[Tensor]]] = {
    "llama": llama,
    "qwen3moe": llama,
    "gemma3": llama,
    "phi3": phi3,
    "gemma4": gemma4,
    "gpt-oss": gpt_oss,
    "qwen35moe": qwen35moe,
    "deepseek2": deepseek2,
}


def model_tensors(s: Shape) -> Iterator[Tensor]:
    """A "mixed" matrix is fine in even layers, and base in odd ones."""
    yield matrix("token_embd", s.width, s.vocabulary, kind="fine" if s.tied else "base")
    yield from norms(s.width, "output_norm")
    if not s.tied:
        yield matrix("output", s.width, s.vocabulary, kind="fine")
    if s.architecture == "gemma4":
        yield from norms(s.head // 2, "rope_freqs")
    for layer in range(s.layers):
        for name, dims, kind in LAYERS[s.architecture](s, layer):
            yield f"blk.{layer}.{name}", dims, kind.replace("mixed", "base" if layer % 2 else "fine")
