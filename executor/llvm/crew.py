"""The native side of the crew: `lead`, which posts a job and works on it, and `serve`, a helper.

They meet on a board of 64-bit words. Its gate holds the free seats in the low half, and the number
of helpers at work in the high half. The leader never waits for a helper that has not begun.
"""

from minigraph.executor.llvm.function import BRANCH_WEIGHTS, HEADER, TUPLE_ITEMS, Function

# The board's words. Those that different threads write lie in different cache lines.
GATE, RESTS, KERNEL, PARAMETERS, OPERANDS, BOARD_TAKEN, TICKETS = 0, 1, 2, 3, 4, 16, 32
ACQUIRE, RELEASE, HELPERS = 48, 49, 64
# A helper's words, from `HELPERS` on: it sleeps on its lock.
BOARD, LOCK, ASLEEP, HELPER_WORDS = 0, 1, 2, 16

_AT_WORK = 1 << 32
_PAUSES_BEFORE_SLEEP = 12_000  # 0.1 to 0.5 ms, by processor: time for Python to start the next step


class _Writer(Function):
    def __init__(self, triple: str, board: str = "") -> None:
        super().__init__()
        self.triple, self.board = triple, board

    def at(self, word: int, base: str = "") -> str:
        return self.offset(base or self.board, 8 * word)

    def read(self, pointer: str) -> str:
        return self.value(f"load atomic i64, ptr {pointer} seq_cst, align 8")

    def change(self, how: str, pointer: str, operand: str | int) -> str:
        """An atomic update, which gives the old value."""
        return self.value(f"atomicrmw {how} ptr {pointer}, i64 {operand} seq_cst")

    def has_seat(self, gate: str) -> str:
        return self.value(f"icmp ne i32 {self.value(f'trunc i64 {gate} to i32')}, 0")

    def pause(self) -> None:
        if self.triple.startswith("x86"):
            self.effect("llvm.x86.sse2.pause")
        elif self.triple.startswith(("aarch64", "arm64")):
            self.effect("llvm.aarch64.isb", ("i32", "15"))

    def work(self, kernel: str, parameters: str, operands: str, seat: str, tickets: str) -> None:
        arrays = self.pointer(self.advance(self.offset(operands, TUPLE_ITEMS), seat, 8))
        self.do(f"call void {kernel}(ptr {parameters}, ptr {arrays}, ptr {tickets}, i64 0)")


def lead_text(triple: str) -> str:
    """`%counter` is the board, `%band` the kernel, and `%arrays` the operands for each seat."""
    f = _Writer(triple, "%counter")
    kernel = f.value("inttoptr i64 %band to ptr")
    with f.seldom(f.test("ne", f.change("xchg", f.at(BOARD_TAKEN), 1), 0)):
        f.work(kernel, "%parameters", "%arrays", "0", "null")  # another caller has the helpers
        f.leave()
    for word, pointer in ((KERNEL, kernel), (PARAMETERS, "%parameters"), (OPERANDS, "%arrays")):
        f.do(f"store ptr {pointer}, ptr {f.at(word)}")
    for word in (TICKETS, RESTS):
        f.do(f"store i64 0, ptr {f.at(word)}")
    seats = f.integer("sub", f.word("%arrays", object.__basicsize__), 1)  # from the tuple's length
    f.change("xchg", f.at(GATE), seats)
    with f.loop(0, seats) as (number, _):
        helper = f.advance(f.at(HELPERS), number, 8 * HELPER_WORDS)
        with f.when(f.test("ne", f.change("xchg", f.at(ASLEEP, helper), 0), 0)):
            f.do(f"call void {f.pointer(f.at(RELEASE))}(ptr {f.pointer(f.at(LOCK, helper))})")
    f.work(kernel, "%parameters", "%arrays", "0", f.at(TICKETS))
    f.change("and", f.at(GATE), -_AT_WORK)
    with f.forever():
        with f.when(f.test("eq", f.read(f.at(GATE)), 0)):
            f.change("xchg", f.at(BOARD_TAKEN), 0)
            f.leave()
        f.pause()
    return "\n".join([f.text(HEADER), *f.declarations, BRANCH_WEIGHTS])


def serve_text(triple: str) -> str:
    """A thread's whole life. It never touches Python, so it needs no interpreter lock."""
    f = _Writer(triple)
    f.board, idle = f.pointer(f.at(BOARD, "%helper")), f.slot("i64")
    with f.forever():
        with f.when(f.has_seat(gate := f.read(f.at(GATE)))):
            _take_seat(f, gate)
            f.do(f"store i64 0, ptr {idle}")
        f.pause()
        pauses = f.integer("add", f.word(idle, 0), 1)
        f.do(f"store i64 {pauses}, ptr {idle}")
        rests = f.test("ne", f.read(f.at(RESTS)), 0)
        with f.seldom(f.value(f"or i1 {rests}, {f.test('sgt', pauses, _PAUSES_BEFORE_SLEEP)}")):
            _sleep(f)
            f.do(f"store i64 0, ptr {idle}")
    header = "define void @kernel(ptr %helper) nounwind"
    return "\n".join([f.text(header), *f.declarations, BRANCH_WEIGHTS])


def _take_seat(f: _Writer, gate: str) -> None:
    entered = f.integer("add", gate, _AT_WORK - 1)
    swap = f.value(f"cmpxchg ptr {f.at(GATE)}, i64 {gate}, i64 {entered} seq_cst seq_cst")
    with f.when(f.value(f"extractvalue {{i64, i1}} {swap}, 1")):
        kernel, parameters, operands = (f.pointer(f.at(w)) for w in (KERNEL, PARAMETERS, OPERANDS))
        f.work(kernel, parameters, operands, f.integer("and", gate, _AT_WORK - 1), f.at(TICKETS))
        f.change("sub", f.at(GATE), _AT_WORK)


def _sleep(f: _Writer) -> None:
    """If the leader clears the flag, it releases the lock. If the helper does, it stays up."""
    asleep = f.at(ASLEEP, "%helper")
    f.change("xchg", asleep, 1)
    with f.when(f.has_seat(f.read(f.at(GATE)))) as branch:
        stays_up = f.change("xchg", asleep, 0)
    with f.when(f.test("eq", branch.merge("i64", stays_up, "0"), 0)):
        lock = f.pointer(f.at(LOCK, "%helper"))
        f.value(f"call i32 {f.pointer(f.at(ACQUIRE))}(ptr {lock}, i32 1)")
