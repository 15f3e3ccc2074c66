"""Our spelling of what PyTorch's users write out of habit, for the errors that they then get."""

import opcode
from collections.abc import Iterable
from types import FrameType

SIZE_IS_CALLED = "x.size is the number of elements; for PyTorch's x.size(0), write x.shape[0]"
VIEW_OF_SHAPE = "x.view takes a dtype, as in NumPy; for another shape, write x.reshape(b, -1)"
_KEYWORDS = {"dim": "axis", "dims": "axes", "keepdim": "keepdims"}

# Python 3.12 merged the first instruction into the second, as the lowest bit of its argument.
_LOAD_METHOD, _LOAD_ATTR = opcode.opmap.get("LOAD_METHOD", 256), opcode.opmap["LOAD_ATTR"]


def keyword_hint(keywords: Iterable[str]) -> str:
    """The end of a message about a call with these keywords."""
    pairs = [f"{_KEYWORDS[name]}= for {name}=" for name in keywords if name in _KEYWORDS]
    return f"; write {' and '.join(pairs)}" if pairs else ""


def loads_a_method(frame: FrameType) -> bool:
    """Whether the attribute that the frame is reading will be called at once."""
    code, at = frame.f_code.co_code, frame.f_lasti
    if _LOAD_METHOD < 256:
        return code[at] == _LOAD_METHOD
    return code[at] == _LOAD_ATTR and bool(code[at + 1] & 1)
