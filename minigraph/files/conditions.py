"""Conditions on sizes in a document.

Inference finds most of them again, but not all: it never sees the -1 of a `reshape`.
"""

import string
from typing import Any

from minigraph.core.base import errors
from minigraph.core.base.errors import Error, GraphFileError
from minigraph.core.graph.conditions import Condition
from minigraph.files.fields import expect, fields
from minigraph.files.sizes import SizeDecoder, SizeEncoder
from minigraph.ops.linalg.operands import MatrixShapeError

_ERRORS: dict[str, type[Error]] = {
    "shape": errors.ShapeError,
    "matrix_shape": MatrixShapeError,
    "index": errors.BoundsError,
    "attribute": errors.AttrError,
    "feed": errors.FeedError,
    "other": Error,
}
_ERROR_NAMES = {error: name for name, error in _ERRORS.items()}


def write_condition(condition: Condition, sizes: SizeEncoder) -> dict[str, Any]:
    # The text around each side, since a format string from a file could do more than insert it.
    pieces = [""]
    for text, field, _, _ in string.Formatter().parse(condition.message):
        pieces[-1:] = [pieces[-1] + text, *[""] * (field is not None)]
    return {
        "left": sizes.write(condition.left),
        "is": "==" if condition.equal else ">=",
        "right": sizes.write(condition.right),
        "error": next(_ERROR_NAMES[e] for e in condition.error.__mro__ if e in _ERROR_NAMES),
        "message": pieces,
    }


def read_condition(given: Any, sizes: SizeDecoder) -> Condition:
    wanted = {"left": object, "is": str, "right": object, "error": str, "message": list}
    left, relation, right, error, pieces = fields(given, **wanted)
    if relation not in ("==", ">=") or error not in _ERRORS or len(pieces) > 3:
        raise GraphFileError("a condition has an unknown relation or error, or too long a message")
    texts = (expect(piece, str, "a message") for piece in pieces)
    message = "{}".join(text.replace("{", "{{").replace("}", "}}") for text in texts)
    return Condition(sizes.read(left), sizes.read(right), relation == "==", message, _ERRORS[error])
