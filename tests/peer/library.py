"""The calls of libinfer that no program exposes."""

import ctypes
from ctypes import byref, c_char_p, c_size_t, c_void_p
from pathlib import Path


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
