"""The one native function that calls a step's kernels in turn, for one band after another."""

import struct
from collections.abc import Sequence

from minigraph.executor.llvm.function import BRANCH_WEIGHTS, HEADER, Function

_ENTRY = 24


def pack_stages(bands: int, stages: Sequence[tuple[int, bytes, bytes]]) -> bytes:
    """A stage is a kernel's address, its parameters, and those for the last, shorter band."""
    words, position = [bands, len(stages)], 16 + _ENTRY * len(stages)
    for address, usual, last in stages:
        words += [address, position, position + len(usual)]
        position += len(usual) + len(last)
    tables = (table for _, *both in stages for table in both)
    return b"".join([struct.pack(f"{len(words)}q", *words), *tables])


def driver_text() -> str:
    function = Function()
    bands, stages = (function.word("%parameters", offset) for offset in (0, 8))
    with function.tickets(bands) as band:
        is_last = function.value(f"icmp eq i64 {function.value(f'add i64 {band}, 1')}, {bands}")
        field = function.value(f"select i1 {is_last}, i64 16, i64 8")
        with function.loop(0, stages) as (stage, _):
            entry = function.advance(function.offset("%parameters", 16), stage, _ENTRY)
            kernel = function.value(f"load ptr, ptr {entry}, align 1")
            parameters = function.offset("%parameters", function.word(entry, field))
            function.do(f"call void {kernel}(ptr {parameters}, ptr %arrays, ptr null, i64 {band})")
    function.do("ret void")
    return "\n".join([function.text(HEADER), BRANCH_WEIGHTS])
