"""The native side of the crew: `lead`, which posts a job and works on it, and `serve`, a helper.

They meet on a board of 64-bit words. The low half of its gate names the job, by a serial number and
how many seats it has, and the high half counts the helpers at work. The leader never waits for a
helper that has not begun.
"""

from minigraph.executor.llvm import tickets
from minigraph.executor.llvm.function import BRANCH_WEIGHTS, HEADER, TUPLE_ITEMS, Function

# The board's words. Those that different threads write lie in different cache lines.
GATE, RESTS, KERNEL, PARAMETERS, OPERANDS, BOARD_TAKEN, SERIAL = 0, 1, 2, 3, 4, 16, 17
ACQUIRE, RELEASE, MEMBERS = 32, 33, 48
# A member's words, from `MEMBERS` on. The leader is number 0. A helper sleeps on its lock.
BOARD, LOCK, ASLEEP, NUMBER, SEAT, MEMBER_WORDS = 0, 1, 2, 3, 16, 32

_SERIAL_STEP, _AT_WORK = 1 << 12, 1 << 32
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

    def member(self, number: str) -> str:
        return self.advance(self.at(MEMBERS), number, 8 * MEMBER_WORDS)

    def job(self, gate: str) -> str:
        return self.integer("and", gate, _AT_WORK - 1)

    def has_seat(self, gate: str, last_job: str) -> str:
        seats = self.integer("and", gate, _SERIAL_STEP - 1)
        wanted = self.test("slt", self.word("%helper", 8 * NUMBER), seats)
        return self.value(
            f"and i1 {wanted}, {self.test('ne', self.job(gate), self.word(last_job, 0))}"
        )

    def pause(self) -> None:
        if self.triple.startswith("x86"):
            self.effect("llvm.x86.sse2.pause")
        elif self.triple.startswith(("aarch64", "arm64")):
            self.effect("llvm.aarch64.isb", ("i32", "15"))

    def work(self, kernel: str, parameters: str, operands: str, number: str, seat: str) -> None:
        arrays = self.pointer(self.advance(self.offset(operands, TUPLE_ITEMS), number, 8))
        self.do(f"call void {kernel}(ptr {parameters}, ptr {arrays}, ptr {seat}, i64 0)")


def lead_text(triple: str) -> str:
    """`%counter` is the board, `%band` the kernel, and `%arrays` the operands for each seat."""
    f = _Writer(triple, "%counter")
    kernel = f.value("inttoptr i64 %band to ptr")
    with f.seldom(f.test("ne", f.change("xchg", f.at(BOARD_TAKEN), 1), 0)):
        f.work(kernel, "%parameters", "%arrays", "0", "null")  # another caller has the helpers
        f.leave()
    for word, pointer in ((KERNEL, kernel), (PARAMETERS, "%parameters"), (OPERANDS, "%arrays")):
        f.do(f"store ptr {pointer}, ptr {f.at(word)}")
    f.do(f"store i64 0, ptr {f.at(RESTS)}")
    seats = f.word("%arrays", object.__basicsize__)  # the tuple's length
    _lay_seats(f, seats)
    serial = f.job(f.change("add", f.at(SERIAL), _SERIAL_STEP))
    f.change("xchg", f.at(GATE), f.integer("or", serial, seats))
    with f.loop(1, seats) as (number, _):
        helper = f.member(number)
        with f.when(f.test("ne", f.change("xchg", f.at(ASLEEP, helper), 0), 0)):
            f.do(f"call void {f.pointer(f.at(RELEASE))}(ptr {f.pointer(f.at(LOCK, helper))})")
    f.work(kernel, "%parameters", "%arrays", "0", f.at(SEAT, f.member("0")))
    f.change("and", f.at(GATE), -_AT_WORK)
    with f.forever():
        with f.when(f.test("eq", f.read(f.at(GATE)), 0)):
            f.change("xchg", f.at(BOARD_TAKEN), 0)
            f.leave()
        f.pause()
    return "\n".join([f.text(HEADER), *f.declarations, BRANCH_WEIGHTS])


def _lay_seats(f: _Writer, seats: str) -> None:
    with f.loop(0, seats) as (number, _):
        following = f.integer("urem", f.integer("add", number, 1), seats)
        seat, neighbour = (f.at(SEAT, f.member(each)) for each in (number, following))
        fields = {
            tickets.TAKEN: "i64 0",
            tickets.NUMBER: f"i64 {number}",
            tickets.SEATS: f"i64 {seats}",
            tickets.NEXT: f"ptr {neighbour}",
            tickets.SOURCE: f"ptr {seat}",
        }
        for offset, value in fields.items():
            f.do(f"store {value}, ptr {f.offset(seat, offset)}")


def serve_text(triple: str) -> str:
    """A thread's whole life. It never touches Python, so it needs no interpreter lock."""
    f = _Writer(triple)
    f.board, idle, last_job = f.pointer(f.at(BOARD, "%helper")), f.slot("i64"), f.slot("i64")
    with f.forever():
        with f.when(f.has_seat(gate := f.read(f.at(GATE)), last_job)):
            _take_seat(f, gate, last_job)
            f.do(f"store i64 0, ptr {idle}")
        f.pause()
        pauses = f.integer("add", f.word(idle, 0), 1)
        f.do(f"store i64 {pauses}, ptr {idle}")
        rests = f.test("ne", f.read(f.at(RESTS)), 0)
        with f.seldom(f.value(f"or i1 {rests}, {f.test('sgt', pauses, _PAUSES_BEFORE_SLEEP)}")):
            _sleep(f, last_job)
            f.do(f"store i64 0, ptr {idle}")
    header = "define void @kernel(ptr %helper) nounwind"
    return "\n".join([f.text(header), *f.declarations, BRANCH_WEIGHTS])


def _take_seat(f: _Writer, gate: str, last_job: str) -> None:
    entered = f.integer("add", gate, _AT_WORK)
    swap = f.value(f"cmpxchg ptr {f.at(GATE)}, i64 {gate}, i64 {entered} seq_cst seq_cst")
    with f.when(f.value(f"extractvalue {{i64, i1}} {swap}, 1")):
        kernel, parameters, operands = (f.pointer(f.at(w)) for w in (KERNEL, PARAMETERS, OPERANDS))
        f.work(kernel, parameters, operands, f.word("%helper", 8 * NUMBER), f.at(SEAT, "%helper"))
        f.do(f"store i64 {f.job(gate)}, ptr {last_job}")
        f.change("sub", f.at(GATE), _AT_WORK)


def _sleep(f: _Writer, last_job: str) -> None:
    """If the leader clears the flag, it releases the lock. If the helper does, it stays up."""
    asleep = f.at(ASLEEP, "%helper")
    f.change("xchg", asleep, 1)
    with f.when(f.has_seat(f.read(f.at(GATE)), last_job)) as branch:
        stays_up = f.change("xchg", asleep, 0)
    with f.when(f.test("eq", branch.merge("i64", stays_up, "0"), 0)):
        lock = f.pointer(f.at(LOCK, "%helper"))
        f.value(f"call i32 {f.pointer(f.at(ACQUIRE))}(ptr {lock}, i32 1)")
