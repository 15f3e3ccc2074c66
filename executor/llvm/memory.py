"""Vector loads and stores. Nothing is assumed to be aligned."""

from minigraph.core import dtypes as dt
from minigraph.core.dtypes import DType
from minigraph.executor.llvm.vectors import Vectors
from minigraph.executor.loops.layout import Motion


class Memory:
    """Moves vectors as words: integers of an element's size, or two for a complex128."""

    def __init__(self, vectors: Vectors) -> None:
        self.vectors, self.function, self.lanes = vectors, vectors.function, vectors.lanes

    def _words(self, dtype: DType) -> tuple[str, int, str]:
        """The word's type, how many make an element, and the type of a vector of them."""
        word, count = f"i{8 * min(dtype.itemsize, 8)}", max(dtype.itemsize // 8, 1)
        return word, count, f"<{self.lanes * count} x {word}>"

    def slot(self, dtype: DType) -> str:
        return self.function.slot(self._words(dtype)[2])

    def copy_element(self, dtype: DType, source: str, target: str) -> None:
        type_ = f"i{8 * dtype.itemsize}"
        element = self.function.value(f"load {type_}, ptr {source}, align 1")
        self.function.do(f"store {type_} {element}, ptr {target}, align 1")

    def load(self, dtype: DType, motion: Motion, pointer: str, stride: str = "0") -> str:
        """The elements at `pointer` and the next steps of the innermost loop."""
        emit, (word, count, words) = self.function.value, self._words(dtype)
        if motion in ("fixed", "still"):
            one = f"<{count} x {word}>"
            element = emit(f"load {one}, ptr {pointer}, align 1")
            raw = self.vectors.shuffle(one, element, list(range(count)) * self.lanes)
        elif motion == "forward":
            raw = emit(f"load {words}, ptr {pointer}, align 1")
        elif motion == "backward":
            lowest = self.function.offset(pointer, (1 - self.lanes) * dtype.itemsize)
            order = [n * count + k for n in reversed(range(self.lanes)) for k in range(count)]
            raw = self.vectors.shuffle(words, emit(f"load {words}, ptr {lowest}, align 1"), order)
        else:
            raw = "poison"
            for position, address in enumerate(self._addresses(pointer, stride, count)):
                one = emit(f"load {word}, ptr {address}, align 1")
                raw = emit(f"insertelement {words} {raw}, {word} {one}, i32 {position}")
        if dtype == dt.bool_:
            return emit(f"icmp ne {words} {raw}, zeroinitializer")
        return emit(f"bitcast {words} {raw} to {self.vectors.type_of(dtype)}")

    def store(self, dtype: DType, motion: Motion, value: str, pointer: str, stride: str) -> None:
        emit, (word, count, words) = self.function.value, self._words(dtype)
        how = "zext" if dtype == dt.bool_ else "bitcast"
        raw = emit(f"{how} {self.vectors.type_of(dtype)} {value} to {words}")
        if motion == "forward":
            self.function.do(f"store {words} {raw}, ptr {pointer}, align 1")
            return
        assert motion == "strided", motion
        for position, address in enumerate(self._addresses(pointer, stride, count)):
            one = emit(f"extractelement {words} {raw}, i32 {position}")
            self.function.do(f"store {word} {one}, ptr {address}, align 1")

    def _addresses(self, pointer: str, stride: str, count: int) -> list[str]:
        addresses = []
        for _ in range(self.lanes):
            addresses += [self.function.offset(pointer, 8 * k) for k in range(count)]
            pointer = self.function.offset(pointer, stride)
        return addresses
