"""A reduction's accumulator, which has one running value in each vector lane."""

from collections.abc import Sequence

from minigraph.executor.llvm.vectors import Vectors
from minigraph.executor.loops.formulas import Code, Reduction


class Accumulator:
    def __init__(self, vectors: Vectors, reduction: Reduction) -> None:
        self.vectors, self.reduction = vectors, reduction
        self.types = [vectors.type_of(code.instructions[-1].dtype) for code in reduction.identity]

    def _run(self, codes: Sequence[Code], operands: Sequence[str]) -> list[str]:
        return [self.vectors.run(code, operands, ()) for code in codes]

    def start(self) -> list[str]:
        return self._run(self.reduction.identity, ())

    def add(self, state: Sequence[str], value: str, left: str | None) -> list[str]:
        """Accumulate a vector, of which only the first `left` lanes count, if that is given."""
        function, lifted = self.vectors.function, self._run(self.reduction.lift, [value])
        if left is not None:
            with function.seldom(self.vectors.is_partial(left)) as branch:
                live = self.vectors.first_lanes(left)
                # A constant part of the state is the identity's own.
                masked = [
                    part
                    if part == nothing
                    else function.value(f"select {live}, {t} {part}, {t} {nothing}")
                    for t, part, nothing in zip(self.types, lifted, self.start(), strict=True)
                ]
            lifted = [
                a if a == b else branch.merge(t, a, b)
                for t, a, b in zip(self.types, masked, lifted, strict=True)
            ]
        return self.merge(state, lifted)

    def merge(self, state: Sequence[str], other: Sequence[str]) -> list[str]:
        return self._run(self.reduction.merge, [*state, *other])

    def across_lanes(self, state: Sequence[str]) -> list[str]:
        """A horizontal reduction, whose result is in the first lane."""
        lanes = half = self.vectors.lanes
        while half := half // 2:
            order = [lane + half if lane < half else "poison" for lane in range(lanes)]
            upper = [
                self.vectors.shuffle(t, s, order) for t, s in zip(self.types, state, strict=True)
            ]
            state = self.merge(state, upper)
        return list(state)

    def result(self, state: Sequence[str], count: str, finished: bool) -> str:
        total = self.vectors.run(self.reduction.total, state, ())
        return self.vectors.run(self.reduction.finish, [total, count], ()) if finished else total
