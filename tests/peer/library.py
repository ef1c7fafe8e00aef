"""The calls of libinfer that no program exposes."""

import ctypes
import json
from ctypes import byref, c_char_p, c_size_t, c_void_p
from pathlib import Path
from typing import Any


class Message(ctypes.Structure):
    _fields_ = (("role", c_char_p), ("content", c_char_p), ("fields", c_char_p))


class ChatOptions(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("variables", c_char_p))


class InferError(Exception):
    pass


class Library:
    def __init__(self, programs: Path) -> None:
        self.c = ctypes.CDLL(str(programs / "../lib/libinfer.so"))
        self.c.infer_last_error.restype = c_char_p
        self.c.infer_tokenizer_is_end.restype = ctypes.c_bool

    def check(self, status: int) -> None:
        if status:
            raise InferError(self.c.infer_last_error().decode(errors="replace"))

    def tokenizer(self, model: Path) -> c_void_p:
        handle = c_void_p()
        self.check(self.c.infer_tokenizer_load(bytes(model), byref(handle)))
        return handle

    def ends(self, model: Path) -> list[int]:
        tokenizer, count = self.tokenizer(model), 0
        while self.c.infer_tokenizer_decode(tokenizer, count, byref(c_void_p()), byref(c_size_t())) == 0:
            count += 1
        ends = [token for token in range(count) if self.c.infer_tokenizer_is_end(tokenizer, token)]
        self.c.infer_tokenizer_free(tokenizer)
        return ends

    def chat_template(self, tokenizer: c_void_p, source: str) -> c_void_p:
        handle = c_void_p()
        self.check(self.c.infer_chat_template_create(tokenizer, source.encode(), byref(handle)))
        return handle

    def chat(
        self, call: str, template: c_void_p, messages: list[dict[str, Any]], variables: object, unit: int
    ) -> bytes:
        """What infer_chat_render() or infer_chat_encode() returns, in items of `unit` bytes."""
        items = (Message * len(messages))()
        for item, message in zip(items, messages, strict=True):
            fields = dict(message)
            item.role = fields.pop("role").encode()
            item.content = fields.pop("content").encode() if isinstance(fields.get("content"), str) else None
            item.fields = json.dumps(fields).encode()
        options = ChatOptions(ctypes.sizeof(ChatOptions), json.dumps(variables).encode())
        result, count = c_void_p(), c_size_t()
        self.check(self.c[call](template, items, c_size_t(len(items)), byref(options), byref(result), byref(count)))
        data = ctypes.string_at(result, count.value * unit)
        ctypes.CDLL(None).free(result)
        return data
