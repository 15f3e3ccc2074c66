"""The native functions that call kernels in turn: for each band, or each iteration of a loop."""

import struct
from collections.abc import Sequence

from minigraph.executor.llvm.function import BRANCH_WEIGHTS, HEADER, Function
from minigraph.executor.llvm.tickets import tickets

_ENTRY = 24
GOES_ON = 8  # the byte of a loop's control words that its test sets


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
    with tickets(function, bands) as band:
        is_last = function.value(f"icmp eq i64 {function.value(f'add i64 {band}, 1')}, {bands}")
        field = function.value(f"select i1 {is_last}, i64 16, i64 8")
        _call_stages(function, stages, field, band)
    function.do("ret void")
    return "\n".join([function.text(HEADER), BRANCH_WEIGHTS])


def loop_driver_text() -> str:
    """`%band` is the first iteration. `%counter` holds the one to stop before, then `GOES_ON`."""
    function = Function()
    stages, stop = function.word("%parameters", 8), function.word("%counter", 0)
    function.return_if(function.value(f"icmp eq i64 {stages}, 0"))
    with function.loop("%band", stop) as (iteration, _):
        _call_stages(function, stages, 8, iteration)
        leave_if_stopped(function)
    function.do("ret void")
    return "\n".join([function.text(HEADER), BRANCH_WEIGHTS])


def leave_if_stopped(function: Function) -> None:
    goes_on = function.value(f"load i8, ptr {function.offset('%counter', GOES_ON)}")
    function.return_if(function.value(f"icmp eq i8 {goes_on}, 0"))


def _call_stages(function: Function, stages: str, field: str | int, band: str) -> None:
    with function.loop(0, stages) as (stage, _):
        entry = function.advance(function.offset("%parameters", 16), stage, _ENTRY)
        kernel = function.value(f"load ptr, ptr {entry}, align 1")
        parameters = function.offset("%parameters", function.word(entry, field))
        function.do(f"call void {kernel}(ptr {parameters}, ptr %arrays, ptr null, i64 {band})")
