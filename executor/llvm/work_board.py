"""The native side of the thread pool: `launch`, which posts a job and works on it, and `serve`.

They share a control block of 64-bit words, the board. The low half of its `GATE` word identifies
the job, by a serial number and a count of workers, and the high half counts the helpers at work.
The caller never waits for a helper that has not begun.
"""

from minigraph.executor.llvm import tasks
from minigraph.executor.llvm.function import BRANCH_WEIGHTS, Function

# The board's words. Those that different threads write lie in different cache lines.
GATE, RESTS, KERNEL, PARAMETERS, ARRAYS, SCRATCH, SCRATCH_STRIDE = range(7)
BOARD_TAKEN, SERIAL, ACQUIRE, RELEASE, SIZE, MEMBERS = 16, 17, 32, 33, 34, 48
# A member's words, from `MEMBERS` on. The caller is number 0. A helper sleeps on its lock.
BOARD, LOCK, ASLEEP, NUMBER, WORKER, MEMBER_WORDS = 0, 1, 2, 3, 16, 32

_LAUNCH = (
    "define void @kernel(ptr %board, ptr %kernel, ptr %parameters, ptr %arrays, ptr %worker, "
    "ptr %scratch, i64 %stride, i64 %wanted) nounwind"
)
_SERIAL_STEP, _AT_WORK = 1 << 12, 1 << 32
# 0.1 to 0.5 ms, by processor: time for a call to Python between two jobs.
_PAUSES_BEFORE_SLEEP = 12_000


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

    def is_wanted(self, gate: str, last_job: str) -> str:
        workers = self.integer("and", gate, _SERIAL_STEP - 1)
        wanted = self.test("slt", self.word("%helper", 8 * NUMBER), workers)
        is_new = self.test("ne", self.job(gate), self.word(last_job, 0))
        return self.value(f"and i1 {wanted}, {is_new}")

    def pause(self) -> None:
        if self.triple.startswith("x86"):
            self.effect("llvm.x86.sse2.pause")
        elif self.triple.startswith(("aarch64", "arm64")):
            self.effect("llvm.aarch64.isb", ("i32", "15"))

    def work(self, kernel: str, parameters: str, arrays: str, worker: str, scratch: str) -> None:
        self.do(f"call void {kernel}(ptr {parameters}, ptr {arrays}, ptr {worker}, ptr {scratch})")


def launch_text(triple: str) -> str:
    """Run a kernel on some threads. `%worker` is the caller's record, ready to work alone."""
    f = _Writer(triple, "%board")
    f.define("%threads", f.least("%wanted", f.read(f.at(SIZE))))
    with f.when(f.test("sle", "%threads", 1)):
        f.work("%kernel", "%parameters", "%arrays", "%worker", "%scratch")
        f.leave()
    with f.seldom(f.test("ne", f.change("xchg", f.at(BOARD_TAKEN), 1), 0)):
        # Another caller has the helpers.
        f.work("%kernel", "%parameters", "%arrays", "%worker", "%scratch")
        f.leave()
    given = {KERNEL: "%kernel", PARAMETERS: "%parameters", ARRAYS: "%arrays", SCRATCH: "%scratch"}
    for word, pointer in given.items():
        f.set_pointer(f.board, 8 * word, pointer)
    f.set_word(f.board, 8 * SCRATCH_STRIDE, "%stride")
    f.set_word(f.board, 8 * RESTS, 0)
    own = _init_workers(f)
    serial = f.job(f.change("add", f.at(SERIAL), _SERIAL_STEP))
    f.change("xchg", f.at(GATE), f.integer("or", serial, "%threads"))
    with f.loop(1, "%threads") as (number, _):
        helper = f.member(number)
        asleep = f.at(ASLEEP, helper)
        with (
            f.when(f.test("ne", f.read(asleep), 0)),
            f.when(f.test("ne", f.change("xchg", asleep, 0), 0)),
        ):
            f.do(f"call void {f.pointer(f.at(RELEASE))}(ptr {f.pointer(f.at(LOCK, helper))})")
    f.work("%kernel", "%parameters", "%arrays", own, "%scratch")
    f.change("and", f.at(GATE), -_AT_WORK)
    with f.forever():
        with f.when(f.test("eq", f.read(f.at(GATE)), 0)):
            f.change("xchg", f.at(BOARD_TAKEN), 0)
            f.leave()
        tasks.poll(f)
        f.pause()
    return "\n".join([f.text(_LAUNCH), *f.declarations, BRANCH_WEIGHTS])


def _init_workers(f: _Writer) -> str:
    """Returns the caller's record on the board."""
    run = f.pointer(f.offset("%worker", tasks.RUN))
    with f.loop(0, "%threads") as (number, _):
        following = f.integer("urem", f.add(number, 1), "%threads")
        worker, neighbour = (f.at(WORKER, f.member(each)) for each in (number, following))
        tasks.init_worker(f, worker, number, "%threads", neighbour)
        f.set_pointer(worker, tasks.RUN, run)
    own = f.at(WORKER, f.member("0"))
    f.set_pointer(own, tasks.POLL, f.pointer(f.offset("%worker", tasks.POLL)))
    return own


def serve_text(triple: str) -> str:
    """A helper's main loop. It never touches Python, so it needs no interpreter lock."""
    f = _Writer(triple)
    f.board, idle, last_job = f.pointer(f.at(BOARD, "%helper")), f.slot("i64"), f.slot("i64")
    with f.forever():
        with f.when(f.is_wanted(gate := f.read(f.at(GATE)), last_job)):
            _join(f, gate, last_job)
            f.set_word(idle, 0, 0)
        f.pause()
        pauses = f.add(f.word(idle, 0), 1)
        f.set_word(idle, 0, pauses)
        rests = f.test("ne", f.read(f.at(RESTS)), 0)
        with f.seldom(f.value(f"or i1 {rests}, {f.test('sgt', pauses, _PAUSES_BEFORE_SLEEP)}")):
            _sleep(f, last_job)
            f.set_word(idle, 0, 0)
    header = "define void @kernel(ptr %helper) nounwind"
    return "\n".join([f.text(header), *f.declarations, BRANCH_WEIGHTS])


def _join(f: _Writer, gate: str, last_job: str) -> None:
    entered = f.add(gate, _AT_WORK)
    swap = f.value(f"cmpxchg ptr {f.at(GATE)}, i64 {gate}, i64 {entered} seq_cst seq_cst")
    with f.when(f.value(f"extractvalue {{i64, i1}} {swap}, 1")):
        fields = KERNEL, PARAMETERS, ARRAYS, SCRATCH
        kernel, parameters, arrays, scratch = (f.pointer(f.at(each)) for each in fields)
        own = f.advance(scratch, f.word("%helper", 8 * NUMBER), f.word(f.board, 8 * SCRATCH_STRIDE))
        f.work(kernel, parameters, arrays, f.at(WORKER, "%helper"), own)
        f.do(f"store i64 {f.job(gate)}, ptr {last_job}")
        f.change("sub", f.at(GATE), _AT_WORK)


def _sleep(f: _Writer, last_job: str) -> None:
    """If the caller clears the flag, it releases the lock. If the helper does, it stays up."""
    asleep = f.at(ASLEEP, "%helper")
    f.change("xchg", asleep, 1)
    with f.when(f.is_wanted(f.read(f.at(GATE)), last_job)) as branch:
        stays_up = f.change("xchg", asleep, 0)
    with f.when(f.test("eq", branch.merge("i64", stays_up, "0"), 0)):
        lock = f.pointer(f.at(LOCK, "%helper"))
        f.value(f"call i32 {f.pointer(f.at(ACQUIRE))}(ptr {lock}, i32 1)")
