"""Instructions and memory accesses for one element, in the types that LLVM optimises best."""

from collections.abc import Callable, Sequence

from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.dtypes import DType
from minigraph.executor.llvm.function import Function
from minigraph.executor.llvm.memory import Stream
from minigraph.executor.llvm.vectors import Typed, Vectors, element_type
from minigraph.executor.loops.formulas import Instruction


class Scalars(Vectors):
    """Only a complex number is a vector, of its two parts."""

    def __init__(self, function: Function) -> None:
        super().__init__(function, 1)

    def type_of(self, dtype: DType) -> str:
        return super().type_of(dtype) if dtype.kind == "c" else element_type(dtype)

    def _splat(self, element: str, text: str) -> str:
        return text

    def _width(self) -> str:
        return ""

    def _parts(self, each: Instruction, typed: list[Typed]) -> str:
        emit = self.function.value
        if each.name != "complex":
            return emit(f"extractelement {' '.join(typed[0])}, i32 {int(each.name == 'imag')}")
        pair, type_ = "poison", self.type_of(each.dtype)
        for position, part in enumerate(typed):
            pair = emit(f"insertelement {type_} {pair}, {' '.join(part)}, i32 {position}")
        return pair

    def _library(self, each: Instruction, typed: list[Typed]) -> str:
        emit, element = self.function.value, element_type(each.dtype)
        widen, narrow = ("fpext", "fptrunc") if element == "float" else ("bitcast", "bitcast")
        args = [("double", emit(f"{widen} {element} {value} to double")) for _, value in typed[1:]]
        answer = self.function.call("double", each.detail, *args)
        return emit(f"{narrow} double {answer} to {element}")

    def _seldom(self, dtype: DType, condition: str, usual: str, careful: Callable[[], str]) -> str:
        with self.function.seldom(condition) as branch:
            mended = careful()
        return branch.merge(self.type_of(dtype), mended, usual)


class ScalarMemory:
    """As `Memory`, for one element."""

    lanes = 1

    def __init__(self, scalars: Scalars, *, optimised: bool) -> None:
        self.vectors, self.function = scalars, scalars.function
        # Unoptimised, LLVM folds a float's load into an AVX blend, which reads 16 bytes.
        self._float_load = "load" if optimised else "load volatile"

    def load(self, stream: Stream) -> str:
        emit, dtype = self.function.value, stream.dtype
        if dtype == dt.bool_:
            return emit(f"icmp ne i8 {emit(f'load i8, ptr {stream.pointer}, align 1')}, 0")
        load = self._float_load if dtype.kind == "f" else "load"
        return emit(f"{load} {self.vectors.type_of(dtype)}, ptr {stream.pointer}, align 1")

    def store(self, stream: Stream, value: str) -> None:
        type_ = self.vectors.type_of(stream.dtype)
        if stream.dtype == dt.bool_:
            type_, value = "i8", self.function.value(f"zext i1 {value} to i8")
        self.function.do(f"store {type_} {value}, ptr {stream.pointer}, align 1")

    def offset_of(self, indirect: Sequence[str], axes: Sequence[str]) -> str:
        """The byte offset of checked indirect indices, given a size and a stride for each."""
        f, total = self.function, "0"
        for given, size, stride in zip(indirect, axes[::2], axes[1::2], strict=True):
            wrapped = f.add(given, size)
            position = f.call("i64", "llvm.umin.i64", ("i64", given), ("i64", wrapped))
            total = f.add(total, f.mul(position, stride))
        return total
