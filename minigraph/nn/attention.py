"""Attention."""

import math
from typing import Any

import minigraph as mg
from minigraph.core.base.errors import AttrError, DTypeError, ShapeError
from minigraph.core.graph import attrs
from minigraph.core.graph import dtypes as dt
from minigraph.core.graph.sizes import differ
from minigraph.core.tensors.dispatch import as_tensor
from minigraph.core.tensors.tensor import Tensor
from minigraph.nn.arguments import explained, floats, fraction, widened
from minigraph.nn.layers import dropout


def _for_each_head(x: Tensor, query: Tensor) -> Tensor:
    if min(x.ndim, query.ndim) < 3 or differ(query.shape[-3] % x.shape[-3], 0):
        raise ShapeError("with enable_gqa, the heads of key and value must divide those of query")
    return mg.repeat(x, query.shape[-3] // x.shape[-3], axis=-3)


def _masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """A query that may attend to nothing gets zeros, and no NaN in its gradient either."""
    if mask.dtype != dt.bool_ and not dt.within(mask.dtype, dt.FLOAT):
        raise DTypeError(f"attn_mask must hold bools or floats, not {mask.dtype}")
    whole = mg.broadcast_shapes(mask.shape, scores.shape)
    if len(whole) > scores.ndim or any(map(differ, whole, scores.shape)):
        raise ShapeError(f"attn_mask has shape {mask.shape}, but the scores {scores.shape}")
    mask = mask if mask.ndim else mask[None]
    allowed = mask if mask.dtype == dt.bool_ else mask != -math.inf
    attends = mg.any(allowed, axis=-1, keepdims=True)
    if mask.dtype == dt.bool_:
        scores = mg.where(allowed | ~attends, scores, -math.inf)
    else:
        scores = scores + mg.where(attends, mg.astype(mask, scores.dtype), 0)
    return mg.where(attends, mg.softmax(scores), 0)


@explained
def scaled_dot_product_attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """`softmax(query @ key.mT * scale) @ value`, for shapes `(..., length, features)`.

    `attn_mask` is True where a query may attend to a key, or holds floats to add to the scores.
    """
    given = floats("query", query), floats("key", key), floats("value", value)
    q, k, v = map(widened, given)
    is_ranked = min(q.ndim, k.ndim, v.ndim) >= 2
    if not is_ranked or differ(q.shape[-1], k.shape[-1]) or differ(k.shape[-2], v.shape[-2]):
        raise ShapeError("expected shapes (..., L, E), (..., S, E) and (..., S, Ev)")
    if attrs.flag("enable_gqa", enable_gqa):
        k, v = _for_each_head(k, q), _for_each_head(v, q)
    factor = q.shape[-1] ** -0.5 if scale is None else attrs.finite("scale", scale)
    scores = (q * factor) @ k.mT
    if attrs.flag("is_causal", is_causal):
        if attn_mask is not None:
            raise AttrError("give attn_mask or is_causal, not both")
        is_earlier = mg.arange(k.shape[-2]) <= mg.arange(q.shape[-2])[:, None]
        scores = mg.where(is_earlier, scores, -math.inf)
    shares = (
        mg.softmax(scores) if attn_mask is None else _masked_softmax(scores, as_tensor(attn_mask))
    )
    result = dropout(shares, fraction("dropout_p", dropout_p)) @ v
    return mg.astype(result, dt.common(*(x.dtype for x in given)), copy=False)
