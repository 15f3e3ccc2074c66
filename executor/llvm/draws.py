"""Draws from NumPy's generators: its bit generators here, and its distributions by their address.

NumPy's distributions take a `bitgen_t`, which is a state and four functions that advance it. The
state is laid out as `ops/control/numpy_draws.py` says.
"""

from typing import NamedTuple

from minigraph.executor.llvm.function import Function
from minigraph.executor.llvm.tasks import stop_if_interrupted

_HAS_SPARE, _SPARE, _BITS = 0, 8, 16  # offsets in the state
_PCG_MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645
_MT_WORDS, _MT_SHIFT, _MT_MATRIX = 624, 397, 0x9908B0DF
_MT_TEMPERING = (
    ("lshr", 11, -1),
    ("shl", 7, 0x9D2C5680),
    ("shl", 15, 0xEFC60000),
    ("lshr", 18, -1),
)
_BINOMIAL_BYTES = 256  # room for NumPy's `binomial_t`, whose first word says that it is unset
_DRAWS_UNPOLLED = 1 << 16


class Draw(NamedTuple):
    kind: str  # of the bit generator
    method: str
    legacy: bool
    parameters: tuple[str, ...]  # their types
    result: str


def _defined(f: Function, name: str, type_: str, result: str) -> str:
    f.do(f"ret {type_} {result}")
    return f.text(f"define internal {type_} @{name}(ptr %state) nounwind")


def _pcg64() -> list[str]:
    """A 128-bit congruential generator, whose halves are folded and then rotated."""
    f = Function()
    at = [f.offset("%state", _BITS + 16 * i) for i in range(2)]
    old, increment = (f.value(f"load i128, ptr {each}, align 8") for each in at)
    new = f.value(f"add i128 {f.value(f'mul i128 {old}, {_PCG_MULTIPLIER}')}, {increment}")
    f.do(f"store i128 {new}, ptr {at[0]}, align 8")
    low, high = (f.value(f"trunc i128 {x} to i64") for x in (new, f.value(f"lshr i128 {new}, 64")))
    folded, turn = ("i64", f.integer("xor", low, high)), ("i64", f.integer("lshr", high, 58))
    bits64 = _defined(f, "bits64", "i64", f.call("i64", "llvm.fshr.i64", folded, folded, turn))
    declarations = list(f.declarations)

    f = Function()  # the upper half of a word is kept for the next call
    has_half, half = f.word("%state", _BITS + 32), f.word("%state", _BITS + 40)
    with f.when(f.test("eq", has_half, 0)) as branch:
        word = f.value("call i64 @bits64(ptr %state)")
        f.set_word("%state", _BITS + 40, f.integer("lshr", word, 32))
    chosen = branch.merge("i64", word, half)
    f.set_word("%state", _BITS + 32, f.integer("xor", has_half, 1))
    bits32 = _defined(f, "bits32", "i32", f.value(f"trunc i64 {chosen} to i32"))

    f = Function()
    fraction = _fraction(f, f.integer("lshr", f.value("call i64 @bits64(ptr %state)"), 11))
    return [bits64, bits32, _defined(f, "fraction", "double", fraction), *declarations]


def _mt19937() -> list[str]:
    """The Mersenne Twister, with each of its 32-bit words in a word of the state."""
    f, position_at = Function(), _BITS + 8 * _MT_WORDS
    key = f.offset("%state", _BITS)
    with f.seldom(f.test("uge", f.word("%state", position_at), _MT_WORDS)):
        with f.loop(0, _MT_WORDS) as (i, _):
            places = (f.integer("urem", f.add(i, n), _MT_WORDS) for n in (1, _MT_SHIFT))
            own, following, far = (f.word(f.advance(key, at, 8), 0) for at in (i, *places))
            parts = f.integer("and", own, 1 << 31), f.integer("and", following, (1 << 31) - 1)
            joined = f.integer("or", *parts)
            twist = f.mul(f.integer("and", joined, 1), _MT_MATRIX)
            new = f.integer("xor", f.integer("xor", far, f.integer("lshr", joined, 1)), twist)
            f.set_word(f.advance(key, i, 8), 0, new)
        f.set_word("%state", position_at, 0)
    position = f.word("%state", position_at)
    f.set_word("%state", position_at, f.add(position, 1))
    word = f.word(f.advance(key, position, 8), 0)
    for shift, count, mask in _MT_TEMPERING:
        word = f.integer("xor", word, f.integer("and", f.integer(shift, word, count), mask))
    bits32 = _defined(f, "bits32", "i32", f.value(f"trunc i64 {word} to i32"))

    def two_words(f: Function, high_bits: int, low_bits: int) -> str:
        high, low = (
            f.value(f"zext i32 {f.value('call i32 @bits32(ptr %state)')} to i64") for _ in range(2)
        )
        high = f.integer("shl", f.integer("lshr", high, 32 - high_bits), low_bits)
        return f.integer("or", high, f.integer("lshr", low, 32 - low_bits))

    f, g = Function(), Function()
    bits64 = _defined(f, "bits64", "i64", two_words(f, 32, 32))
    fraction = _defined(g, "fraction", "double", _fraction(g, two_words(g, 27, 26)))
    return [bits32, bits64, fraction]


def _fraction(f: Function, bits: str) -> str:
    return f.value(f"fdiv double {f.value(f'sitofp i64 {bits} to double')}, {1 << 53}.0")


def _uniform(f: Function, state: str) -> str:
    return f.value(f"call double @fraction(ptr {state})")


def _legacy_normal(f: Function, state: str) -> str:
    """Marsaglia's polar method, which makes two draws and keeps one."""
    has_spare = f.word(state, _HAS_SPARE)
    spare = f.value(f"load double, ptr {f.offset(state, _SPARE)}")
    f.set_word(state, _SPARE, 0)
    with f.when(f.test("eq", has_spare, 0)) as branch:
        again, accepted = f.label(), f.label()
        f.continue_at(again)
        doubled = [f.value(f"fmul double {_uniform(f, state)}, 2.0") for _ in range(2)]
        x, y = (f.value(f"fsub double {each}, 1.0") for each in doubled)
        squares = (f.value(f"fmul double {each}, {each}") for each in (x, y))
        radius = f.value(f"fadd double {', '.join(squares)}")
        inside = f.value(f"fcmp olt double {radius}, 1.0")
        nonzero = f.value(f"fcmp one double {radius}, 0.0")
        f.do(f"br i1 {f.value(f'and i1 {inside}, {nonzero}')}, label %{accepted}, label %{again}")
        f.enter(accepted)
        logarithm = f.value(f"fmul double {f.call('double', 'log', ('double', radius))}, -2.0")
        ratio = f.value(f"fdiv double {logarithm}, {radius}")
        factor = f.call("double", "llvm.sqrt.f64", ("double", ratio))
        kept, drawn = (f.value(f"fmul double {factor}, {each}") for each in (x, y))
        f.do(f"store double {kept}, ptr {f.offset(state, _SPARE)}")
    result = branch.merge("double", drawn, spare)
    f.set_word(state, _HAS_SPARE, f.integer("xor", has_spare, 1))
    return result


def _legacy_exponential(f: Function, state: str) -> str:
    rest = f.value(f"fsub double 1.0, {_uniform(f, state)}")
    return f.value(f"fneg double {f.call('double', 'log', ('double', rest))}")


BIT_GENERATORS = {"PCG64": _pcg64, "MT19937": _mt19937}
# By the method and whether it is a `RandomState`'s: the draws that NumPy exports no function for.
OWN_DRAWS = {
    ("random", False): _uniform,
    ("random", True): _uniform,
    ("standard_normal", True): _legacy_normal,
    ("standard_exponential", True): _legacy_exponential,
}


def _numpys_draw(f: Function, draw: Draw, state: str, function: str, given: list[str]) -> str:
    bit_generator = f.buffer(40, 8)
    for i, pointer in enumerate((state, "@bits64", "@bits32", "@fraction", "@bits64")):
        f.set_pointer(bit_generator, 8 * i, pointer)
    call = f"{f.value(f'inttoptr i64 {function} to ptr')}(ptr {bit_generator}"
    if draw.method in ("integers", "randint"):
        span = f.sub(f.sub(given[1], given[0]), 1)
        rest = f"i64 {given[0]}, i64 {span}, i64 1, i8 zeroext {int(draw.legacy)}"
        f.do(f"call void {call}, {rest}, ptr {(result := f.buffer(8, 8))})")
        return f.word(result, 0)
    arguments = list(map(" ".join, zip(draw.parameters, given, strict=True)))
    if draw.method == "binomial":
        f.set_word(cache := f.buffer(_BINOMIAL_BYTES, 8), 0, 0)
        arguments = [*arguments[::-1], f"ptr {cache}"]
    return f.value(f"call {draw.result} {', '.join([call, *arguments])})")


def draw_text(draw: Draw) -> str:
    """Its words are the number of draws and NumPy's function. Its arrays are the state, the result
    and the distribution's parameters."""
    f = Function()
    (count, function), state, result = f.words(2), f.array(0), f.array(1)
    given = [
        f.value(f"load {t}, ptr {f.array(i)}, align 1") for i, t in enumerate(draw.parameters, 2)
    ]
    with f.loop(0, count, hints="!prof !0") as (i, _):
        own = OWN_DRAWS.get((draw.method, draw.legacy))
        drawn = own(f, state) if own else _numpys_draw(f, draw, state, function, given)
        f.do(f"store {draw.result} {drawn}, ptr {f.advance(result, i, 8)}")
        with f.seldom(f.test("eq", f.integer("and", i, _DRAWS_UNPOLLED - 1), _DRAWS_UNPOLLED - 1)):
            stop_if_interrupted(f)
    return f.kernel_text(*BIT_GENERATORS[draw.kind]())
